//! OpenAI's Responses API, without server-side storage: encrypted reasoning is sent back with each request.

use kairo_protocol::message::{Message, Role};
use serde_json::{Value, json};

use super::accumulator::TokenCounts;
use super::calls::ToolCallDelta;
use super::{
    EncodedRequest, Framing, ReplyAccumulator, format_data_url, get_count, get_items, get_provider_metadata, get_text,
    get_tool_call_id, remove_empty_fields, sanitize_arguments,
};
use crate::model::{Request, StopReason};
use crate::model_info::ModelInfo;

const PROVIDER_KEY: &str = "responses";

pub fn encode_request(info: &ModelInfo, request: &Request) -> EncodedRequest {
    let options = &request.options;
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            // Strict mode would make every optional argument a required one.
            "strict": false,
        })
    });
    let mut body = json!({
        "model": info.name,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "tools": tools.collect::<Value>(),
        "max_output_tokens": options.max_tokens,
        "temperature": options.temperature,
        "reasoning": match options.thinking {
            Some(false) => json!({"effort": "low"}),
            _ => json!({"summary": "auto"}),
        },
    });
    body["input"] = request.messages.iter().flat_map(|message| encode_input_items(message)).collect();
    if let Some(schema) = &request.schema {
        body["text"] = json!({"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": false}});
        body["tool_choice"] = json!((!request.tools.is_empty()).then_some("none"));
    }
    EncodedRequest::new("responses", body, Framing::Events, PROVIDER_KEY, decode_event)
}

fn encode_input_items(message: &Message) -> Vec<Value> {
    match message.role {
        Role::Assistant => encode_assistant_items(message),
        Role::Tool => {
            let call_id = get_tool_call_id(message);
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": encode_content(message)})]
        }
        Role::System | Role::User => vec![json!({"role": message.role, "content": encode_content(message)})],
    }
}

fn encode_assistant_items(message: &Message) -> Vec<Value> {
    let metadata = get_provider_metadata(&message.opaque, PROVIDER_KEY);
    let mut output = Vec::new();
    if !message.text.is_empty() {
        output.push(remove_empty_fields(
            json!({"role": "assistant", "content": message.text, "phase": metadata["phase"]}),
        ));
    }
    for call in &message.tool_calls {
        let arguments = sanitize_arguments(&call.arguments);
        output.push(json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}));
    }
    // The API rejects a reasoning item that no output item follows.
    if !output.is_empty() {
        output.splice(..0, get_items(&metadata["reasoning"]).iter().cloned());
    }
    output
}

fn encode_content(message: &Message) -> Value {
    if message.images.is_empty() {
        return json!(message.text);
    }
    let images = message.images.iter();
    let images =
        images.map(|image| json!({"type": "input_image", "detail": "auto", "image_url": format_data_url(image)}));
    std::iter::once(json!({"type": "input_text", "text": message.text})).chain(images).collect()
}

fn decode_event(event: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    let response = &event["response"];
    match get_text(&event["type"]).unwrap_or_default() {
        "response.output_text.delta" | "response.refusal.delta" => accumulator.push_text(&event["delta"]),
        "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
            accumulator.push_thinking(&event["delta"])
        }
        "response.reasoning_summary_part.done" => accumulator.push_thinking(&json!("\n\n")),
        "response.output_item.done" => decode_item(&event["item"], accumulator),
        "response.failed" => return Err(json!({"error": response["error"]})),
        "response.completed" | "response.incomplete" => decode_final_response(response, accumulator),
        _ if event["object"] == "response" => decode_final_response(event, accumulator),
        _ => {}
    }
    Ok(())
}

fn decode_item(item: &Value, accumulator: &mut ReplyAccumulator) {
    match get_text(&item["type"]) {
        Some("function_call") => accumulator.calls.add_complete_call(ToolCallDelta {
            index: None,
            id: get_text(&item["call_id"]),
            name: get_text(&item["name"]),
            arguments: &item["arguments"],
            provider_metadata: None,
        }),
        Some("reasoning") if get_text(&item["encrypted_content"]).is_some() => {
            accumulator.get_metadata_list("reasoning").push(item.clone());
        }
        Some("message") => {
            if !accumulator.has_text {
                get_items(&item["content"]).iter().for_each(|part| accumulator.push_text(&part["text"]));
            }
            if let Some(phase) = get_text(&item["phase"]) {
                accumulator.provider_metadata.insert("phase".to_owned(), phase.into());
            }
        }
        _ => {}
    }
}

fn decode_final_response(response: &Value, accumulator: &mut ReplyAccumulator) {
    // If the server streamed no items, they are all in `output`.
    if accumulator.calls.count_calls() == 0 && accumulator.provider_metadata.is_empty() {
        get_items(&response["output"]).iter().for_each(|item| decode_item(item, accumulator));
    }
    accumulator.stop = match get_text(&response["incomplete_details"]["reason"]) {
        Some("content_filter") => Some(StopReason::Refused),
        reason => (reason.is_some() || response["status"] == "incomplete").then_some(StopReason::Length),
    };
    let usage = &response["usage"];
    accumulator.tokens = get_count(&usage["input_tokens"]).map(|input| TokenCounts {
        input,
        cache_read: get_count(&usage["input_tokens_details"]["cached_tokens"]).unwrap_or_default(),
        cache_write: get_count(&usage["input_tokens_details"]["cache_write_tokens"]).unwrap_or_default(),
        output: get_count(&usage["output_tokens"]).unwrap_or_default(),
        cost: usage["cost"].as_f64(),
    });
    accumulator.close();
}
