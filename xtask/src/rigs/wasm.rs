//! A `rustc` that can build for WebAssembly. Only the VS Code extension needs one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Rigs, install};
use crate::shell::Run;

pub const TARGET: &str = "wasm32-unknown-unknown";
/// A compiler accepts only the standard library of the same version.
const CONDA_PACKAGES: &str = "rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0";

/// The default compiler, if it has the target or rustup can add it, and otherwise one from conda-forge.
pub fn find_or_install_rustc(rigs: &Rigs) -> Result<PathBuf> {
    let library = Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).read()?;
    let prefix = rigs.directory.join("wasm-rustc");
    let add_target = || Command::new("rustup").args(["target", "add", TARGET]).read().is_ok();
    if Path::new(library.trim()).is_dir() || (!prefix.exists() && add_target()) {
        return Ok(which::which("rustc")?);
    }
    install::install_with_conda("rustc", CONDA_PACKAGES, &prefix)
        .with_context(|| format!("`rustup target add {TARGET}` failed"))
}
