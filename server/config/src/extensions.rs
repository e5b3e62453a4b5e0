//! Extensions in other processes.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Exactly one of `command`, `module` and `url` locates the extension.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExtensionSettings {
    /// A program that implements the protocol on stdio.
    pub command: Option<String>,
    /// That program's arguments.
    pub args: Vec<String>,
    /// A JavaScript module, to run in a worker thread of Node.js.
    pub module: Option<String>,
    /// The address of an HTTP service.
    pub url: Option<String>,
    /// The bearer token for that service.
    pub token: Option<String>,
    /// The working directory and base for relative paths; by default the project, or the user's config directory.
    pub folder: Option<String>,
    /// More environment variables for the program or module.
    pub env: BTreeMap<String, String>,
    /// Arbitrary options that are passed to the extension.
    pub options: Map<String, Value>,
    /// Whether to run it.
    pub enabled: bool,
    /// Stop the turn if the extension fails, instead of continuing without it.
    pub required: bool,
    /// Ask before each call to one of its tools that is not read-only.
    pub ask: bool,
    /// Extensions run in ascending order of this value, and then by name.
    pub order: i32,
    /// The timeout in seconds for startup and for each stage request.
    pub timeout: NonZeroU32,
    /// The timeout in seconds for one of its tools to respond or report progress.
    pub tool_timeout: NonZeroU32,
}

impl Default for ExtensionSettings {
    fn default() -> Self {
        Self {
            command: None,
            args: Vec::new(),
            module: None,
            url: None,
            token: None,
            folder: None,
            env: BTreeMap::new(),
            options: Map::new(),
            enabled: true,
            required: false,
            ask: true,
            order: 0,
            timeout: const { NonZeroU32::new(10).unwrap() },
            tool_timeout: const { NonZeroU32::new(120).unwrap() },
        }
    }
}
