//! Detects model capabilities on servers other than Ollama, from metadata routes and without generating.

use kairo_config::{Api, Provider};
use serde_json::Value;

use crate::json::{get_count, get_items, get_text};
use crate::model::{Capabilities, ModelError, ModelErrorKind};
use crate::model_info::{ASSUMED_CAPABILITIES, Dialect, ModelInfo, ServerKind, TemplateLimits};
use crate::server::Server;
use crate::server::failure::{LOADING_DELAY, LOADING_RETRIES};

/// Anthropic requires `max_tokens`. This value fits a large file and leaves enough of the window for the prompt.
const ANTHROPIC_MAX_TOKENS: u32 = 32_000;

/// vLLM batches any number of requests, so this only bounds the test runs at one time.
const VLLM_SLOTS: usize = 4;

/// The context window field in the model lists of vLLM, Groq, OpenRouter and gateways.
const WINDOW_FIELDS: [&str; 5] =
    ["max_model_len", "context_window", "context_length", "max_context_length", "max_input_tokens"];

pub async fn fetch_model_info(server: &Server, name: Option<&str>) -> Result<ModelInfo, ModelError> {
    let name = name.or(server.vendor.model);
    let mut info = match (server.provider, name) {
        (Provider::Anthropic, Some(name)) => fetch_anthropic_info(server, name).await?,
        _ => fetch_compatible_info(server, name).await?,
    };
    let capabilities = &mut info.capabilities;
    let assumed_window = server.vendor.window.filter(|_| server.is_default());
    capabilities.window = server.settings.context_window.or(capabilities.window).or(assumed_window);
    Ok(info)
}

pub async fn list_models(server: &Server) -> Result<Vec<String>, ModelError> {
    let route = if server.provider == Provider::Anthropic { "models?limit=1000" } else { "models" };
    let listing = server.get(route).await?;
    let names = get_items(&listing["data"]).iter().filter_map(|entry| get_text(&entry["id"]));
    // Gemini lists names with the prefix `models/`, and accepts them without it.
    let prefix = if server.provider == Provider::Gemini { "models/" } else { "" };
    Ok(names.map(|name| name.strip_prefix(prefix).unwrap_or(name).to_owned()).collect())
}

pub async fn count_free_slots(server: &Server, info: &ModelInfo) -> usize {
    match info.dialect {
        Dialect::Chat(ServerKind::Vllm) => VLLM_SLOTS,
        Dialect::Chat(ServerKind::LlamaCpp) if info.slot_count > 1 => {
            // `--no-slots` turns this route off.
            let slots = server.get(&format!("../slots?model={}", info.name)).await.unwrap_or_default();
            let busy_count = get_items(&slots).iter().filter(|slot| slot["is_processing"] == true).count();
            info.slot_count.saturating_sub(busy_count)
        }
        _ => 1,
    }
}

pub async fn fetch_loaded_window(server: &Server, route: &str) -> Option<u32> {
    get_count(&server.get(route).await.ok()?["loaded_context_length"])
}

async fn fetch_anthropic_info(server: &Server, name: &str) -> Result<ModelInfo, ModelError> {
    let metadata = server.probe(&format!("models/{name}")).await?;
    let supports = |capability: &Value| capability["supported"] != false;
    let reported = &metadata["capabilities"];
    let capabilities = Capabilities {
        schema: supports(&reported["structured_outputs"]),
        thinking: supports(&reported["thinking"]),
        images: supports(&reported["image_input"]),
        window: get_count(&metadata["max_input_tokens"]),
        ..ASSUMED_CAPABILITIES
    };
    let dialect = Dialect::Anthropic {
        max_tokens: get_count(&metadata["max_tokens"]).unwrap_or(u32::MAX).min(ANTHROPIC_MAX_TOKENS),
        thinks_adaptively: supports(&reported["thinking"]["types"]["adaptive"]),
        no_thinking_type: ["disabled", "between_tools"]
            .into_iter()
            .find(|name| supports(&reported["thinking"]["types"][name])),
    };
    Ok(ModelInfo::new(name, dialect, capabilities))
}

async fn fetch_compatible_info(server: &Server, name: Option<&str>) -> Result<ModelInfo, ModelError> {
    let mut server_kind = match server.provider {
        Provider::Groq => ServerKind::Groq,
        Provider::Gemini => ServerKind::Gemini,
        Provider::OpenRouter => ServerKind::OpenRouter,
        _ if server.base.host_str() == Some("api.openai.com") => ServerKind::OpenAi,
        _ => ServerKind::Unknown,
    };
    // These two list only names, so skip the request.
    let listing = match server_kind {
        ServerKind::OpenAi | ServerKind::Gemini => Value::Null,
        _ => server.probe("models").await?,
    };
    let entries = get_items(&listing["data"]);
    let name = match name {
        Some(name) => name,
        None => select_only_model(server, server_kind, entries)?,
    };
    let is_named = |entry: &&Value| entry["id"] == name;
    // A server with one model accepts any model name.
    let entry = entries.iter().find(is_named).or(entries.first().filter(|_| entries.len() == 1));
    let entry = entry.unwrap_or(&Value::Null);
    let (mut capabilities, mut props) = (parse_listed_capabilities(entry), Value::Null);

    let mut loaded_window_route = None;
    match get_text(&entry["owned_by"]) {
        _ if server_kind != ServerKind::Unknown => {}
        Some("vllm") => server_kind = ServerKind::Vllm,
        Some("organization_owner") => {
            // LM Studio chooses the window when it loads the model. Until then, the model's limit is the best guess.
            let route = format!("../api/v0/models/{name}");
            let metadata = server.probe(&route).await?;
            let loaded_window = get_count(&metadata["loaded_context_length"]);
            capabilities.window = loaded_window.or(get_count(&metadata["max_context_length"]));
            loaded_window_route =
                (loaded_window.is_none() && server.settings.context_window.is_none()).then_some(route);
        }
        _ => {
            // A llama-server in router mode needs the `model` parameter, and loads that model before it answers.
            props = if entry["owned_by"] == "llamacpp" && entry["status"].is_object() {
                server.probe_with_timeout(&format!("../props?model={name}"), LOADING_DELAY * LOADING_RETRIES).await?
            } else {
                server.probe("../props").await?
            };
            if let Some(reported) = parse_llama_capabilities(&props) {
                (server_kind, capabilities) = (ServerKind::LlamaCpp, reported);
            }
        }
    }
    let dialect = select_dialect(server.settings.api, server_kind);
    let template = &props["chat_template_caps"];
    let is_mistral = name.to_lowercase().contains("stral")
        || get_text(&props["chat_template"]).is_some_and(|text| text.contains("[TOOL_CALLS]"));
    let template_limits = TemplateLimits {
        drops_tool_calls: template["supports_tool_calls"] == false,
        has_single_calls: template["supports_parallel_tool_calls"] == false,
        has_short_ids: is_mistral,
    };
    Ok(ModelInfo {
        parameter_count: entry["meta"]["n_params"].as_u64(),
        base_name: get_text(&props["model_path"])
            .and_then(|path| path.rsplit(['/', '\\']).next())
            .unwrap_or_default()
            .to_owned(),
        slot_count: get_count(&props["total_slots"]).unwrap_or(1) as usize,
        template_limits,
        loaded_window_route,
        ..ModelInfo::new(name, dialect, capabilities)
    })
}

fn select_dialect(api: Option<Api>, server_kind: ServerKind) -> Dialect {
    match (api, server_kind) {
        // OpenAI's current models do not take tools on chat completions.
        (Some(Api::Responses), _) | (None, ServerKind::OpenAi) => Dialect::Responses,
        _ => Dialect::Chat(server_kind),
    }
}

/// Returns the model to use when none is configured, or an error if `entries` does not determine one.
fn select_only_model<'a>(
    server: &Server,
    server_kind: ServerKind,
    entries: &'a [Value],
) -> Result<&'a str, ModelError> {
    let names = entries.iter().filter_map(|entry| get_text(&entry["id"])).filter(|name| !name.contains("embed"));
    let names: Vec<&str> = names.collect();
    let examples = match names[..] {
        [] if server_kind == ServerKind::Unknown => return Ok("default"),
        [name] => return Ok(name),
        [] => String::new(),
        _ => format!(", such as {}", names[..names.len().min(5)].join(", ")),
    };
    let message = format!("no model is named for {server}; set OPENAI_MODEL or --model to one{examples}");
    Err(ModelError::new(ModelErrorKind::Settings, message))
}

fn parse_listed_capabilities(entry: &Value) -> Capabilities {
    let contains_item = |list: &Value, item: &str| list.as_array().map(|list| list.iter().any(|entry| entry == item));
    let parameters = &entry["supported_parameters"];
    Capabilities {
        tools: contains_item(parameters, "tools").unwrap_or(true),
        thinking: contains_item(parameters, "reasoning").unwrap_or(false),
        images: contains_item(&entry["architecture"]["input_modalities"], "image").unwrap_or(true),
        window: WINDOW_FIELDS.iter().find_map(|field| get_count(&entry[field])),
        ..ASSUMED_CAPABILITIES
    }
}

/// Parses llama-server's `/props`. The server accepts `tools` for any model, and drops them if the chat template does
/// not render them.
fn parse_llama_capabilities(props: &Value) -> Option<Capabilities> {
    let window = get_count(&props["default_generation_settings"]["n_ctx"]).or(get_count(&props["n_ctx"]));
    let template = &props["chat_template_caps"];
    (window.is_some() || template.is_object()).then(|| Capabilities {
        tools: template["supports_tools"] != false,
        schema: true,
        thinking: get_text(&props["chat_template"]).is_some_and(|template| template.contains("think")),
        thinking_budget: true,
        images: props["modalities"]["vision"] == true,
        fill_in_middle: true,
        window,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn responses_is_the_default_only_for_openai_itself() {
        assert_eq!(select_dialect(None, ServerKind::OpenAi), Dialect::Responses);
        assert_eq!(select_dialect(Some(Api::Chat), ServerKind::OpenAi), Dialect::Chat(ServerKind::OpenAi));
        assert_eq!(select_dialect(None, ServerKind::Unknown), Dialect::Chat(ServerKind::Unknown));
    }
}
