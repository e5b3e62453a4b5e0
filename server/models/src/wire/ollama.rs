//! Ollama's native chat API. Its OpenAI-compatible route cannot set `num_ctx`, and silently truncates long prompts.

use kairo_protocol::message::Message;
use serde_json::{Value, json};

use super::accumulator::TokenCounts;
use super::calls::ToolCallDelta;
use super::{
    EncodedRequest, Framing, ReplyAccumulator, encode_tools, get_count, get_items, get_text, parse_arguments,
    remove_empty_fields, select_cache_preserving_tools,
};
use crate::model::{Request, SamplingOptions, StopReason};
use crate::model_info::ModelInfo;

pub fn encode_request(info: &ModelInfo, num_ctx: u32, request: &Request) -> EncodedRequest {
    let mut encoded = build_base_request("api/chat", info, num_ctx, &request.options);
    let body = &mut encoded.body;
    body["messages"] = request.messages.iter().map(|entry| encode_message(entry)).collect();
    body["tools"] = encode_tools(select_cache_preserving_tools(info, request));
    body["format"] = json!(request.schema);
    encoded
}

/// Builds the fields common to chat and fill-in-the-middle. Any change of `num_ctx` would reload the model.
pub fn build_base_request(
    route: &'static str,
    info: &ModelInfo,
    num_ctx: u32,
    options: &SamplingOptions,
) -> EncodedRequest {
    let body = json!({
        "model": info.name,
        "stream": true,
        "truncate": false,
        "shift": false,
    "keep_alive": info.keep_alive,
        "think": options.thinking.filter(|_| info.capabilities.thinking),
        "options": remove_empty_fields(json!({
            "num_ctx": num_ctx,
            "num_predict": options.max_tokens,
            "temperature": options.temperature,
            "stop": options.stop,
        })),
    });
    EncodedRequest::new(route, body, Framing::Lines, "ollama", decode_frame)
}

fn encode_message(message: &Message) -> Value {
    let calls = message.tool_calls.iter().map(
        |call| json!({"id": call.id, "function": {"name": call.name, "arguments": parse_arguments(&call.arguments)}}),
    );
    remove_empty_fields(json!({
        "role": message.role,
        "content": message.text,
        "thinking": Some(&message.thinking).filter(|thinking| !thinking.is_empty()),
        "images": message.images.iter().map(|image| &image.base64).collect::<Vec<_>>(),
        "tool_calls": calls.collect::<Value>(),
        "tool_name": message.answers.as_ref().map(|call| &call.name),
        "tool_call_id": message.answers.as_ref().map(|call| &call.id),
    }))
}

fn decode_frame(frame: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    let message = &frame["message"];
    accumulator.push_thinking(&message["thinking"]);
    accumulator.push_text(&message["content"]);
    accumulator.push_text(&frame["response"]);
    for call in get_items(&message["tool_calls"]) {
        let function = &call["function"];
        let (id, name, arguments) = (get_text(&call["id"]), get_text(&function["name"]), &function["arguments"]);
        accumulator.calls.add_complete_call(ToolCallDelta { id, name, arguments, ..Default::default() });
    }
    if frame["done"] == true {
        accumulator.stop = (frame["done_reason"] == "length").then_some(StopReason::Length);
        accumulator.tokens = get_count(&frame["prompt_eval_count"]).map(|input| TokenCounts {
            input,
            output: get_count(&frame["eval_count"]).unwrap_or_default(),
            ..TokenCounts::default()
        });
        tracing::debug!(
            load_ns = frame["load_duration"].as_u64(),
            prompt_ns = frame["prompt_eval_duration"].as_u64(),
            reply_ns = frame["eval_duration"].as_u64(),
            "Ollama's timings"
        );
        accumulator.close();
    }
    Ok(())
}
