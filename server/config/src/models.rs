//! Which models Kairo uses, and where they are served.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ProfileSettings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelSettings {
    pub provider: Provider,
    /// The model for any provider. It overrides the provider's `model`.
    pub model: Option<String>,
    /// Use the scripted offline model.
    pub mock: bool,
    /// Models by role: a worker's name, `supervisor`, `escalation`, `refactor`, `completion`, `embedding`, `tick` or
    /// `dream`. Any model name may start with its provider, as in `ollama:llama3.2`.
    pub roles: BTreeMap<String, String>,
    /// Prices by model name, for providers that report no cost.
    pub prices: BTreeMap<String, Price>,
    /// Settings for the models whose names match a pattern, such as `qwen*`.
    pub profiles: BTreeMap<String, ProfileSettings>,
    pub ollama: ProviderSettings,
    pub openai: ProviderSettings,
    pub anthropic: ProviderSettings,
    pub groq: ProviderSettings,
    pub gemini: ProviderSettings,
    pub openrouter: ProviderSettings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Ollama,
    /// Any OpenAI-compatible server.
    OpenAi,
    Anthropic,
    Groq,
    Gemini,
    OpenRouter,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderSettings {
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub api_key: Option<String>,
    /// The context window in tokens. For Ollama it is the `num_ctx` of every request.
    pub context_window: Option<u32>,
    /// The API that an OpenAI-compatible server is called through. By default `responses` at OpenAI's own address, and
    /// `chat` elsewhere.
    pub api: Option<Api>,
    /// Seconds of silence in the middle of a reply before a retry; 180 by default, and 0 for no limit.
    pub idle_timeout: Option<u32>,
    /// How long Ollama keeps a model loaded: seconds, -1 for ever, or a duration such as "30m".
    pub keep_alive: Option<KeepAlive>,
    /// Whether the models call tools natively. Overrides what the server reports.
    pub tools: Option<bool>,
    /// Whether the models complete between a prefix and a suffix. Overrides what the server reports.
    pub fill_in_middle: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected seconds, or a duration such as \"30m\"")]
pub enum KeepAlive {
    Seconds(i64),
    Duration(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Chat completions.
    Chat,
    Responses,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Prompt tokens read from the provider's cache; by default as `input`.
    pub cache_read: Option<f64>,
    /// Prompt tokens written to the provider's cache; by default as `input`.
    pub cache_write: Option<f64>,
}

impl ModelSettings {
    pub fn get_provider_settings(&self, provider: Provider) -> &ProviderSettings {
        match provider {
            Provider::Ollama => &self.ollama,
            Provider::OpenAi => &self.openai,
            Provider::Anthropic => &self.anthropic,
            Provider::Groq => &self.groq,
            Provider::Gemini => &self.gemini,
            Provider::OpenRouter => &self.openrouter,
        }
    }
}

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Ollama, Self::OpenAi, Self::Anthropic, Self::Groq, Self::Gemini, Self::OpenRouter];

    /// The name in settings, and before the colon in a model name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ollama => "ollama",
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Groq => "groq",
            Self::Gemini => "gemini",
            Self::OpenRouter => "openrouter",
        }
    }
}
