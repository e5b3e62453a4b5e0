//! Anthropic's Messages API, with prompt caching and signed thinking.

use kairo_protocol::message::{Message, Role};
use serde_json::{Value, json};

use super::accumulator::append_delta;
use super::calls::ToolCallDelta;
use super::schema::visit_schemas;
use super::{
    EncodedRequest, Framing, ReplyAccumulator, get_count, get_items, get_provider_metadata, get_text, get_tool_call_id,
    parse_arguments,
};
use crate::model::{Request, StopReason};
use crate::model_info::ModelInfo;

const PROVIDER_KEY: &str = "anthropic";
const MIN_THINKING_BUDGET: u32 = 1024;
/// Structured output rejects a schema that has any of these keywords.
const UNSUPPORTED_KEYWORDS: [&str; 7] =
    ["$schema", "minimum", "maximum", "minLength", "maxLength", "maxItems", "format"];

pub fn encode_request(
    info: &ModelInfo,
    max_tokens: u32,
    (thinks_adaptively, no_thinking_type): (bool, Option<&str>),
    request: &Request,
) -> EncodedRequest {
    let options = &request.options;
    let max_tokens = options.max_tokens.map_or(max_tokens, |requested| requested.min(max_tokens));
    let tools = request.tools.iter();
    let tools =
        tools.map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}));
    let system = request.messages.iter().filter(|message| message.role == Role::System);
    let mut system: Vec<Value> = system.flat_map(|message| encode_content(message)).collect();
    // This cache breakpoint also covers the tools, and stays valid after compaction.
    add_cache_breakpoint(&mut system);
    let mut body = json!({
        "model": info.name,
        "stream": true,
        "max_tokens": max_tokens,
        "stop_sequences": options.stop,
        "system": system,
        "tools": tools.collect::<Value>(),
    });
    body["messages"] = encode_turns(request);
    let budget = max_tokens / 2;
    body["thinking"] = match options.thinking.filter(|_| info.capabilities.thinking) {
        Some(true) if thinks_adaptively => json!({"type": "adaptive", "display": "summarized"}),
        Some(true) if budget >= MIN_THINKING_BUDGET => {
            json!({"type": "enabled", "budget_tokens": budget})
        }
        Some(false) => json!(no_thinking_type.map(|name| json!({"type": name}))),
        _ => Value::Null,
    };
    if let Some(schema) = &request.schema {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": adapt_schema(schema.clone())}});
        body["tool_choice"] = json!((!request.tools.is_empty()).then(|| json!({"type": "none"})));
    }
    EncodedRequest::new("messages", body, Framing::Events, PROVIDER_KEY, decode_event)
}

/// Roles must alternate, and tool results belong to the user turn.
fn encode_turns(request: &Request) -> Value {
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in &request.messages {
        let (role, blocks) = match message.role {
            Role::System => continue,
            Role::User => ("user", encode_content(message)),
            Role::Tool => ("user", vec![encode_tool_result(message)]),
            Role::Assistant => ("assistant", encode_assistant_blocks(message)),
        };
        match turns.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ if blocks.is_empty() => {}
            _ => turns.push((role, blocks)),
        }
    }
    // The last breakpoint writes the cache; the one before it reads what the previous request wrote.
    for (_, blocks) in turns.iter_mut().rev().filter(|(role, _)| *role == "user").take(2) {
        add_cache_breakpoint(blocks);
    }
    turns.into_iter().map(|(role, blocks)| json!({"role": role, "content": blocks})).collect()
}

fn add_cache_breakpoint(blocks: &mut [Value]) {
    if let Some(last) = blocks.last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

/// The API rejects a blank text block.
fn encode_content(message: &Message) -> Vec<Value> {
    let images = message.images.iter().map(|image| {
        json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}})
    });
    let text = (!message.text.trim().is_empty()).then(|| json!({"type": "text", "text": message.text}));
    images.chain(text).collect()
}

fn encode_tool_result(message: &Message) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": sanitize_id(get_tool_call_id(message)),
        "content": encode_content(message),
        "is_error": message.answers.as_ref().is_some_and(|call| call.failed),
    })
}

fn encode_assistant_blocks(message: &Message) -> Vec<Value> {
    let mut blocks = encode_content(message);
    blocks.extend(message.tool_calls.iter().map(|call| {
        let input = parse_arguments(&call.arguments);
        json!({"type": "tool_use", "id": sanitize_id(&call.id), "name": call.name, "input": input})
    }));
    if blocks.is_empty() {
        return blocks;
    }
    for thought in get_items(&get_provider_metadata(&message.opaque, PROVIDER_KEY)["thoughts"]) {
        let position = get_count(&thought["index"]).unwrap_or_default() as usize;
        blocks.insert(position.min(blocks.len()), thought["block"].clone());
    }
    blocks
}

/// Call ids from other providers, earlier in the thread, may contain characters that Anthropic rejects.
fn sanitize_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Adapts `schema` for structured output: sets `additionalProperties: false` and removes unsupported keywords.
fn adapt_schema(mut schema: Value) -> Value {
    visit_schemas(&mut schema, &|keywords| {
        keywords.retain(|keyword, _| !UNSUPPORTED_KEYWORDS.contains(&keyword.as_str()));
        if keywords.get("type").is_some_and(|kind| kind == "object") {
            keywords.insert("additionalProperties".to_owned(), false.into());
        }
        if let Some(choices) = keywords.remove("oneOf") {
            keywords.insert("anyOf".to_owned(), choices);
        }
    });
    schema
}

fn decode_event(event: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    let index = event["index"].as_u64();
    match get_text(&event["type"]).unwrap_or_default() {
        "message_start" => decode_usage(&event["message"]["usage"], accumulator),
        "content_block_start" => open_block(index, &event["content_block"], accumulator),
        "content_block_delta" => extend_block(index, &event["delta"], accumulator),
        "message_delta" => decode_stop_reason(&event["delta"], &event["usage"], accumulator),
        "message_stop" => accumulator.close(),
        "message" => {
            (0..)
                .zip(get_items(&event["content"]))
                .for_each(|(index, block)| open_block(Some(index), block, accumulator));
            decode_stop_reason(event, &event["usage"], accumulator);
        }
        _ => {}
    }
    Ok(())
}

fn open_block(index: Option<u64>, block: &Value, accumulator: &mut ReplyAccumulator) {
    match get_text(&block["type"]) {
        Some("text") => accumulator.push_text(&block["text"]),
        Some("thinking" | "redacted_thinking") => {
            accumulator.push_thinking(&block["thinking"]);
            accumulator.get_metadata_list("thoughts").push(json!({"index": index, "block": block}));
        }
        Some("tool_use") => {
            // A streamed call starts with an empty object that is not part of its arguments.
            let arguments = if block["input"] == json!({}) { &Value::Null } else { &block["input"] };
            let (id, name) = (get_text(&block["id"]), get_text(&block["name"]));
            accumulator.calls.add_complete_call(ToolCallDelta { index, id, name, arguments, provider_metadata: None });
        }
        _ => {}
    }
}

fn extend_block(index: Option<u64>, delta: &Value, accumulator: &mut ReplyAccumulator) {
    let field = match get_text(&delta["type"]) {
        Some("text_delta") => return accumulator.push_text(&delta["text"]),
        Some("input_json_delta") => {
            let arguments = &delta["partial_json"];
            return accumulator.calls.add_delta(ToolCallDelta { index, arguments, ..Default::default() });
        }
        Some("thinking_delta") => "thinking",
        Some("signature_delta") => "signature",
        _ => return,
    };
    accumulator.push_thinking(&delta["thinking"]);
    if let Some(thought) = accumulator.get_metadata_list("thoughts").last_mut() {
        append_delta(&mut thought["block"][field], &delta[field]);
    }
}

fn decode_stop_reason(message: &Value, usage: &Value, accumulator: &mut ReplyAccumulator) {
    decode_usage(usage, accumulator);
    accumulator.stop = get_text(&message["stop_reason"]).map(|reason| match reason {
        "max_tokens" | "model_context_window_exceeded" => StopReason::Length,
        "refusal" | "schema_enforcement_failed" => StopReason::Refused,
        _ => StopReason::Finished,
    });
}

/// Each count is cumulative, and `input_tokens` excludes cache reads and writes.
fn decode_usage(usage: &Value, accumulator: &mut ReplyAccumulator) {
    let tokens = accumulator.tokens.get_or_insert_default();
    let uncached = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
    let uncached = get_count(&usage["input_tokens"]).unwrap_or(uncached);
    tokens.cache_read = get_count(&usage["cache_read_input_tokens"]).unwrap_or(tokens.cache_read);
    tokens.cache_write = get_count(&usage["cache_creation_input_tokens"]).unwrap_or(tokens.cache_write);
    tokens.input = uncached.saturating_add(tokens.cache_read).saturating_add(tokens.cache_write);
    tokens.output = get_count(&usage["output_tokens"]).unwrap_or(tokens.output);
}
