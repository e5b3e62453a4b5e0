//! Metadata of a served model, fetched before its first request.

use kairo_config::{KeepAlive, ProfileSettings};

use crate::model::Capabilities;

#[derive(Clone, Debug)]
pub struct ModelInfo {
    /// The model's name on the server.
    pub name: String,
    pub dialect: Dialect,
    pub capabilities: Capabilities,
    pub parameter_count: Option<u64>,
    /// The name or the architecture in the weights' metadata, for a model that was renamed.
    pub base_name: String,
    pub template_limits: TemplateLimits,
    /// The server only relays requests for this model to another host.
    pub is_relayed: bool,
    /// The route that reports the window once the server has loaded the model, if it has not yet.
    pub loaded_window_route: Option<String>,
    /// Ollama's `keep_alive`.
    pub keep_alive: Option<KeepAlive>,
    /// The requests that llama-server generates for at the same time.
    pub slot_count: usize,
    pub profile: ProfileSettings,
}

impl ModelInfo {
    pub fn new(name: &str, dialect: Dialect, capabilities: Capabilities) -> Self {
        let (name, base_name, profile) = (name.to_owned(), String::new(), ProfileSettings::default());
        Self {
            name,
            dialect,
            capabilities,
            parameter_count: None,
            base_name,
            template_limits: TemplateLimits::default(),
            is_relayed: false,
            loaded_window_route: None,
            keep_alive: None,
            slot_count: 1,
            profile,
        }
    }

    /// Whether the name or the base name contains `family`, in lower case and without separators.
    pub fn is_family(&self, family: &str) -> bool {
        [&self.name, &self.base_name].into_iter().any(|name| normalize_model_name(name).contains(family))
    }
}

pub fn normalize_model_name(name: &str) -> String {
    name.to_lowercase().chars().filter(char::is_ascii_alphanumeric).collect()
}

/// The parts of a history that a chat template cannot render.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TemplateLimits {
    /// It does not render an assistant's `tool_calls`.
    pub drops_tool_calls: bool,
    /// It renders one call for each assistant message, and drops or rejects the others.
    pub has_single_calls: bool,
    /// It takes only call ids of nine alphanumeric characters, as Mistral's do.
    pub has_short_ids: bool,
}

/// The wire format, with its model-specific parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Ollama {
        num_ctx: u32,
    },
    Chat(ServerKind),
    Responses,
    /// `no_thinking_type` is the type that turns thinking off, if the model has one.
    Anthropic {
        max_tokens: u32,
        thinks_adaptively: bool,
        no_thinking_type: Option<&'static str>,
    },
}

/// The server implementation behind a chat completions route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerKind {
    LlamaCpp,
    Vllm,
    OpenAi,
    Groq,
    Gemini,
    OpenRouter,
    Unknown,
}

/// The defaults for a server that reports no capabilities. Error responses update them.
pub const ASSUMED_CAPABILITIES: Capabilities = Capabilities {
    tools: true,
    schema: true,
    thinking: false,
    thinking_budget: false,
    images: true,
    fill_in_middle: false,
    window: None,
};
