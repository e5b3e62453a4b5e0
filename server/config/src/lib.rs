//! The typed schema of `config.toml`, and the layers that are merged into it: files, environment variables and flags.

mod agent;
mod extensions;
mod layers;
mod models;
mod profile;
mod safety;
mod watch;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use agent::*;
pub use extensions::*;
pub use layers::*;
pub use models::*;
pub use profile::*;
pub use safety::*;
pub use watch::*;

/// The groups are flattened, so their keys are top-level keys of `config.toml`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    #[serde(flatten)]
    pub models: ModelSettings,
    #[serde(flatten)]
    pub agent: AgentSettings,
    #[serde(flatten)]
    pub safety: SafetySettings,
    #[serde(flatten)]
    pub watch: WatchSettings,
    /// Extensions in other processes, by name.
    #[serde(default)]
    pub extensions: BTreeMap<String, ExtensionSettings>,
}
