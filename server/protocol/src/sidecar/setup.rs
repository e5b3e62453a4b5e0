//! Editor initialization options, model status and project trust.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

/// The `initializationOptions` of `initialize`.
#[derive(Clone, Default, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InitializationOptions {
    /// The editor shows threads and their questions itself, and answers `kairo/saveBuffers`.
    pub plugin: bool,
    #[serde(flatten)]
    pub client: ClientSettings,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[ts(optional_fields)]
pub struct ClientSettings {
    /// Keys by provider, such as `openai`. Kairo keeps them in memory only.
    pub api_keys: Option<BTreeMap<String, String>>,
    /// Overrides all other settings, with the schema of `config.toml`. It must never come from the workspace's files.
    pub settings: Option<Value>,
    /// The editor does not trust the workspace, so its configuration is skipped and tasks only read.
    pub restricted: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct FolderParams {
    pub folder: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusResponse {
    pub provider: String,
    /// The default model for a prompt that specifies none.
    pub model: Option<String>,
    /// The names that a user can pick from.
    pub models: Vec<String>,
    pub completion_model: Option<String>,
    /// Why no task can run.
    pub problem: Option<SetupProblem>,
    /// The project's configuration, while it is skipped because it is not trusted.
    pub untrusted: Option<UntrustedConfig>,
    /// The URI of the user's `config.toml`, which need not exist.
    pub config_file: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct SetupProblem {
    pub kind: SetupProblemKind,
    /// One line with the cause and the fix.
    pub message: String,
    /// A model that `kairo/pullModel` could fetch to solve it.
    pub pull: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SetupProblemKind {
    Settings,
    Unreachable,
    /// The key is missing or wrong.
    Key,
    MissingModel,
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct UntrustedConfig {
    /// What the user must see before trusting it.
    pub text: String,
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct TrustProjectParams {
    pub folder: Option<String>,
    /// From `kairo/status`. If the configuration has changed since, the request fails.
    pub digest: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct PullModelParams {
    pub folder: Option<String>,
    pub model: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct PullProgressParams {
    pub model: String,
    pub status: String,
    /// From 0 to 1, while a size is known.
    pub fraction: Option<f64>,
}
