//! Settings that depend on the model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A field that is not set keeps the value of the built-in profile, or else the server's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProfileSettings {
    /// Whether the model calls tools, or is shown code and replies with code.
    pub protocol: Option<Protocol>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u32>,
    pub min_p: Option<f64>,
    pub presence_penalty: Option<f64>,
    pub frequency_penalty: Option<f64>,
    /// A factor, where 1 is no penalty.
    pub repeat_penalty: Option<f64>,
    /// Whether the model reasons before it replies.
    pub thinking: Option<bool>,
    /// A level that the provider supports, such as `low`, `medium` or `high`.
    pub reasoning_effort: Option<String>,
    /// The context window in tokens. It overrides the provider's `context_window`.
    pub context_window: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Tools,
    Edits,
}

impl ProfileSettings {
    /// Takes each field that is not set from `defaults`.
    #[must_use]
    pub fn with_defaults(self, defaults: Self) -> Self {
        Self {
            protocol: self.protocol.or(defaults.protocol),
            temperature: self.temperature.or(defaults.temperature),
            top_p: self.top_p.or(defaults.top_p),
            top_k: self.top_k.or(defaults.top_k),
            min_p: self.min_p.or(defaults.min_p),
            presence_penalty: self.presence_penalty.or(defaults.presence_penalty),
            frequency_penalty: self.frequency_penalty.or(defaults.frequency_penalty),
            repeat_penalty: self.repeat_penalty.or(defaults.repeat_penalty),
            thinking: self.thinking.or(defaults.thinking),
            reasoning_effort: self.reasoning_effort.or(defaults.reasoning_effort),
            context_window: self.context_window.or(defaults.context_window),
        }
    }
}
