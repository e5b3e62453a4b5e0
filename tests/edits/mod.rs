//! The file tools: edits that are applied or rejected, on realistic files.

mod distort;
mod guards;
mod matching;
mod reading;
mod reference_edit;
mod review;
pub mod script;
mod undo;
mod writing;
