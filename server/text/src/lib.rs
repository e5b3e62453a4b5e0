//! Text without I/O: edit matching, diffs, encodings, code fences, truncation, term ranking and secret masking.
//!
//! Invariant: this crate uses no file, network or async runtime, so it also builds for WebAssembly.
//! That build omits term ranking, which the webview does not use.

pub mod change;
pub mod diff_view;
mod duration;
pub mod edit;
pub mod encoding;
pub mod fence;
mod file_diff;
pub mod front_matter;
pub mod lines;
#[cfg(not(target_arch = "wasm32"))]
pub mod ranking;
#[cfg(not(target_arch = "wasm32"))]
pub mod secrets;
#[cfg(not(target_arch = "wasm32"))]
pub mod terms;
mod truncation;

pub use duration::is_duration;
pub use file_diff::{ChangeKind, FileDiff};
pub use truncation::truncate_middle;
