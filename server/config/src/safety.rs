//! What commands and edits may do without approval.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SafetySettings {
    /// Prefixes of commands that need no approval, such as `cargo test`. They still run in the sandbox.
    pub allow_commands: Vec<String>,
    pub sandbox: SandboxSettings,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSettings {
    /// Run commands in the OS sandbox; without it, each command needs approval. `--no-sandbox` turns it off.
    pub enabled: bool,
    /// Let commands use the whole network without a question.
    pub network: bool,
    /// Hosts that commands reach without a question: `pypi.org`, `*.example.com` or `localhost:5432`.
    pub allowed_hosts: Vec<String>,
    /// Additional paths that commands may read: absolute, or relative to `~` or the workspace.
    pub readable: Vec<String>,
    /// Additional directories that commands may write to: absolute, or relative to `~` or the workspace.
    pub writable: Vec<String>,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self { enabled: true, network: false, allowed_hosts: Vec::new(), readable: Vec::new(), writable: Vec::new() }
    }
}
