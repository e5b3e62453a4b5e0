//! What the sandbox refused to a command, and the least permission that would allow it.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequiredPermission {
    /// Hidden files and secret variables.
    Secrets,
    Read(PathBuf),
    Directory(PathBuf),
    /// The command must run outside the sandbox.
    Unsandboxed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub required_permission: RequiredPermission,
    /// A clause that follows "The sandbox".
    pub reason: String,
    /// The file or variable by which a command would refer to it.
    pub name: String,
}
