//! Helpers shared by all test modules, imported with `use crate::support::*;`.

mod process;
mod project;
mod real_server;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use process::{ChildProcess, Output};
pub use project::Project;
pub use real_server::RealServer;
pub use scripted_model::*;
pub use serde_json::{Value, json};

/// Polls until `probe` returns `Some`, for a condition that has no notification.
#[track_caller]
pub fn wait_until<T>(description: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "timed out waiting for {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The path of a test dependency, from the environment `variable` that `cargo xtask test` sets.
#[track_caller]
pub fn get_dependency_path(variable: &str) -> PathBuf {
    let path = std::env::var_os(variable);
    path.unwrap_or_else(|| panic!("{variable} is not set; `cargo xtask test` installs the dependency and sets it"))
        .into()
}
