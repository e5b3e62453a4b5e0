//! The user's approvals for one project. They are stored outside the project, so a cloned repository cannot forge them.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Result, VersionedJsonFile};

const FILE_NAME: &str = "approvals.json";
const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Approvals {
    /// The digest of the configuration that the user accepted.
    pub trusted: Option<String>,
    pub grants: Vec<Grant>,
}

/// An "always" answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Grant {
    Network,
    /// Commands connect to this host, `localhost:PORT` or Unix socket.
    Host(String),
    /// Commands read hidden files and secret variables.
    Secrets,
    Folder(PathBuf),
    /// Commands read this path.
    Readable(PathBuf),
    /// These commands run without approval.
    Command(CommandRule),
    /// These commands run outside the sandbox.
    Unsandboxed(CommandRule),
    /// An external tool, by name.
    Tool(String),
    /// Commands run without approval, although this system enforces only part of the sandbox.
    PartialSandbox,
    /// This directory is allowed as a workspace, although it is or contains the home directory.
    BroadWorkspace,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CommandRule {
    /// A simple command that begins with these arguments.
    Prefix(Vec<String>),
    /// This whole command line, and no other.
    Exact(String),
}

impl Approvals {
    /// `project` is the project's subdirectory of the state directory.
    pub fn load(project: &Path) -> Result<Self> {
        VersionedJsonFile::new(project.join(FILE_NAME), FORMAT_VERSION).read()
    }

    pub fn update(project: &Path, change: impl FnOnce(&mut Self)) -> Result<()> {
        VersionedJsonFile::new(project.join(FILE_NAME), FORMAT_VERSION).update(change)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => write!(formatter, "let commands use the network"),
            Self::Host(host) => write!(formatter, "let commands connect to {host}"),
            Self::Readable(path) => write!(formatter, "let commands read {}", path.display()),
            Self::Secrets => write!(formatter, "let commands read hidden files and secret variables"),
            Self::Folder(path) => write!(formatter, "let commands use {}", path.display()),
            Self::Command(rule) => write!(formatter, "run {rule}"),
            Self::Unsandboxed(rule) => write!(formatter, "run {rule} outside the sandbox"),
            Self::Tool(name) => write!(formatter, "use the tool {name}"),
            Self::PartialSandbox => write!(formatter, "run commands in the partial sandbox"),
            Self::BroadWorkspace => write!(formatter, "work in this directory"),
        }
    }
}

impl fmt::Display for CommandRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Prefix(arguments) => write!(formatter, "`{} ...`", arguments.join(" ")),
            Self::Exact(line) if line.len() > 80 || line.contains('\n') => write!(formatter, "exactly this command"),
            Self::Exact(line) => write!(formatter, "exactly `{line}`"),
        }
    }
}
