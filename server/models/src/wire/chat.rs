//! Requests in OpenAI's chat completions format, which most other servers implement with variations.

use kairo_protocol::message::{Image, Message, Role, ToolCall};
use serde_json::{Value, json};

use super::{
    EncodedRequest, Framing, chat_reply, encode_tools, format_data_url, get_provider_metadata, get_tool_call_id,
    remove_empty_fields, sanitize_arguments, select_cache_preserving_tools,
};
use crate::model::Request;
use crate::model_info::{ModelInfo, ServerKind};

pub fn encode_request(info: &ModelInfo, server_kind: ServerKind, request: &Request) -> EncodedRequest {
    let options = &request.options;
    let tools = match server_kind {
        _ if request.schema.is_none() => &request.tools,
        ServerKind::LlamaCpp | ServerKind::OpenAi => select_cache_preserving_tools(info, request),
        // Other servers reject tools together with a schema.
        _ => &[],
    };
    let limit_field = if server_kind == ServerKind::OpenAi { "max_completion_tokens" } else { "max_tokens" };
    let mut body = json!({
        "model": info.name,
        "stream": true,
        // Groq reports usage by default.
        "stream_options": (server_kind != ServerKind::Groq).then(|| json!({"include_usage": true})),
        limit_field: options.max_tokens,
        "temperature": options.temperature,
        "stop": options.stop,
    });
    body["messages"] = request.messages.iter().map(|message| encode_message(server_kind, message)).collect();
    body["tools"] = encode_tools(tools);
    if let Some(schema) = &request.schema {
        body["response_format"] = json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        body["tool_choice"] = json!((!tools.is_empty()).then_some("none"));
    }
    match (server_kind, options.thinking) {
        (ServerKind::Unknown, _) | (_, None) => {}
        (ServerKind::LlamaCpp | ServerKind::Vllm, Some(is_enabled)) => {
            body["chat_template_kwargs"] = json!({"enable_thinking": is_enabled});
        }
        (ServerKind::OpenRouter, Some(is_enabled)) => body["reasoning"] = json!({"enabled": is_enabled}),
        (_, Some(is_enabled)) => body["reasoning_effort"] = json!(if is_enabled { "medium" } else { "low" }),
    }
    if info.capabilities.thinking_budget {
        body["reasoning_budget_tokens"] = json!(options.thinking_budget);
    }
    if server_kind == ServerKind::OpenRouter && info.name.starts_with("anthropic/") {
        // Claude caches prompts only if `cache_control` is set.
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    let (route, provider_key) = ("chat/completions", get_provider_key(server_kind));
    EncodedRequest::new(route, body, Framing::Events, provider_key, chat_reply::decode_frame)
}

fn get_provider_key(server_kind: ServerKind) -> &'static str {
    match server_kind {
        ServerKind::OpenAi => "openai",
        ServerKind::Groq => "groq",
        ServerKind::Gemini => "gemini",
        ServerKind::OpenRouter => "openrouter",
        ServerKind::LlamaCpp | ServerKind::Vllm | ServerKind::Unknown => "compatible",
    }
}

fn encode_message(server_kind: ServerKind, message: &Message) -> Value {
    match message.role {
        Role::Tool => {
            json!({"role": "tool", "tool_call_id": get_tool_call_id(message), "content": message.text})
        }
        Role::Assistant => encode_assistant_message(server_kind, message),
        _ if message.images.is_empty() => json!({"role": message.role, "content": message.text}),
        _ => {
            let text = json!({"type": "text", "text": message.text});
            let parts: Value = std::iter::once(text).chain(message.images.iter().map(encode_image)).collect();
            json!({"role": message.role, "content": parts})
        }
    }
}

fn encode_assistant_message(server_kind: ServerKind, message: &Message) -> Value {
    let mut calls: Vec<Value> = message.tool_calls.iter().map(|entry| encode_call(server_kind, entry)).collect();
    if let Some(first) = calls.first_mut()
        && server_kind == ServerKind::Gemini
        && first.get("extra_content").is_none()
    {
        // Gemini rejects an unsigned call, and accepts this placeholder for calls that it did not generate.
        first["extra_content"] = json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
    }
    // Chat templates expect a string `content` even with tool calls, but Gemini rejects an empty one there.
    let has_content = server_kind != ServerKind::Gemini || calls.is_empty() || !message.text.is_empty();
    let content = has_content.then_some(&message.text);
    let fields = json!({"role": "assistant", "content": content, "tool_calls": calls});
    let metadata = get_provider_metadata(&message.opaque, get_provider_key(server_kind));
    let mut fields = merge_provider_metadata(remove_empty_fields(fields), metadata);
    // OpenRouter takes `reasoning_details` instead, and Groq takes no reasoning.
    if matches!(server_kind, ServerKind::OpenRouter | ServerKind::Groq)
        && let Some(fields) = fields.as_object_mut()
    {
        fields.shift_remove("reasoning");
    }
    fields
}

fn encode_call(server_kind: ServerKind, call: &ToolCall) -> Value {
    let function = json!({"name": call.name, "arguments": sanitize_arguments(&call.arguments)});
    let fields = json!({"id": call.id, "type": "function", "function": function});
    merge_provider_metadata(fields, get_provider_metadata(&call.opaque, get_provider_key(server_kind)))
}

fn merge_provider_metadata(mut fields: Value, metadata: &Value) -> Value {
    for (name, value) in metadata.as_object().into_iter().flatten() {
        fields[name] = value.clone();
    }
    fields
}

fn encode_image(image: &Image) -> Value {
    json!({"type": "image_url", "image_url": {"url": format_data_url(image)}})
}
