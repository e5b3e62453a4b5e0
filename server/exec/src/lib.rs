//! Runs commands: child processes, the sandbox, and the analysis on which command policy rests.
//!
//! Invariant: this crate does not depend on models or threads, and asks the user nothing.

pub mod policy;
pub mod process;
pub mod sandbox;
