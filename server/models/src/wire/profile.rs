//! Adds a model's profile to a request: its sampling and thinking parameters, under each server's field names.

use serde_json::{Value, json};

use crate::model::{Request, SamplingOptions};
use crate::model_info::{Dialect, ModelInfo, ServerKind};

/// Fields set in `options` override the profile's.
pub(super) fn apply_default_options(info: &ModelInfo, options: &mut SamplingOptions) {
    options.temperature = options.temperature.or(info.profile.temperature);
    options.thinking = options.thinking.or(info.profile.thinking);
}

/// Adds the profile fields that `SamplingOptions` lacks, if the server supports them.
pub(super) fn add_sampling_fields(info: &ModelInfo, request: &Request, body: &mut Value) {
    let profile = &info.profile;
    let (has_top_k, has_penalties, repeat_penalty_field) = match info.dialect {
        Dialect::Ollama { .. } | Dialect::Chat(ServerKind::LlamaCpp | ServerKind::Unknown) => {
            (true, true, Some("repeat_penalty"))
        }
        Dialect::Chat(ServerKind::Vllm | ServerKind::OpenRouter) => (true, true, Some("repetition_penalty")),
        Dialect::Chat(_) => (false, true, None),
        Dialect::Anthropic { .. } => (true, false, None),
        Dialect::Responses => (false, false, None),
    };
    let is_anthropic = matches!(info.dialect, Dialect::Anthropic { .. });
    let fields = [
        (is_anthropic.then_some("temperature"), json!(profile.temperature)),
        (Some("top_p"), json!(profile.top_p)),
        (has_top_k.then_some("top_k"), json!(profile.top_k)),
        (repeat_penalty_field.map(|_| "min_p"), json!(profile.min_p)),
        (has_penalties.then_some("presence_penalty"), json!(profile.presence_penalty)),
        (has_penalties.then_some("frequency_penalty"), json!(profile.frequency_penalty)),
        (repeat_penalty_field, json!(profile.repeat_penalty)),
    ];
    let target = if matches!(info.dialect, Dialect::Ollama { .. }) { &mut body["options"] } else { &mut *body };
    for (name, value) in fields {
        if let Some(name) = name.filter(|_| !value.is_null()) {
            target[name] = value;
        }
    }

    let effort = match request.options.thinking {
        // gpt-oss always thinks, and takes only a level.
        Some(false) => info.is_family("gptoss").then_some("low"),
        _ => profile.reasoning_effort.as_deref(),
    };
    let Some(effort) = effort else { return };
    match info.dialect {
        Dialect::Ollama { .. } if info.capabilities.thinking => body["think"] = json!(effort),
        Dialect::Ollama { .. } => {}
        Dialect::Chat(ServerKind::LlamaCpp) => body["chat_template_kwargs"]["reasoning_effort"] = json!(effort),
        Dialect::Chat(ServerKind::OpenRouter) => body["reasoning"] = json!({"effort": effort}),
        Dialect::Responses => body["reasoning"]["effort"] = json!(effort),
        Dialect::Chat(_) => body["reasoning_effort"] = json!(effort),
        Dialect::Anthropic { .. } => body["output_config"]["effort"] = json!(effort),
    }
}
