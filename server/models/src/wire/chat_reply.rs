//! Replies in the chat completions format, and in the older completions format.

use serde_json::{Map, Value, json};

use super::accumulator::{TokenCounts, append_delta};
use super::calls::ToolCallDelta;
use super::{ReplyAccumulator, get_count, get_items, get_text};
use crate::model::StopReason;

const CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];

pub fn decode_frame(frame: &Value, accumulator: &mut ReplyAccumulator) -> Result<(), Value> {
    if let Some(error) = get_text(&frame["x_groq"]["error"]) {
        return Err(json!({"error": error}));
    }
    if let Some(usage) = [&frame["usage"], &frame["x_groq"]["usage"]].into_iter().find(|usage| usage.is_object()) {
        accumulator.tokens = Some(parse_usage(usage));
    }
    let choice = &frame["choices"][0];
    accumulator.push_text(&choice["text"]);
    if choice["delta"].is_object() {
        decode_message(&choice["delta"], false, accumulator);
    } else {
        decode_message(&choice["message"], true, accumulator);
    }
    match get_text(&choice["finish_reason"]) {
        None => {}
        Some("length" | "max_tokens" | "model_length") => accumulator.stop = Some(StopReason::Length),
        Some("content_filter") => accumulator.stop = Some(StopReason::Refused),
        Some(_) if choice["error"].is_object() => return Err(choice.clone()),
        Some(reason) if reason == "error" || reason.contains("MALFORMED_FUNCTION_CALL") => {
            return Err(json!({"error": format!("the reply ended with {reason}")}));
        }
        Some(_) => _ = accumulator.stop.get_or_insert(StopReason::Finished),
    }
    Ok(())
}

fn decode_message(message: &Value, is_complete: bool, accumulator: &mut ReplyAccumulator) {
    // Reasoning is sent back in the field that the server used.
    if let Some(field) =
        ["reasoning_content", "reasoning"].into_iter().find(|field| get_text(&message[field]).is_some())
    {
        accumulator.push_thinking(&message[field]);
        append_delta(accumulator.provider_metadata.entry(field).or_insert(Value::Null), &message[field]);
    }
    for detail in get_items(&message["reasoning_details"]) {
        merge_reasoning_detail(accumulator.get_metadata_list("reasoning_details"), detail);
    }
    if message["extra_content"].is_object() {
        accumulator.provider_metadata.insert("extra_content".to_owned(), message["extra_content"].clone());
    }
    accumulator.push_text(&message["content"]);
    for part in get_items(&message["content"]) {
        accumulator.push_text(&part["text"]);
    }
    accumulator.push_text(&message["refusal"]);
    for call in get_items(&message["tool_calls"]) {
        if is_complete {
            accumulator.calls.add_complete_call(parse_call_delta(call));
        } else {
            accumulator.calls.add_delta(parse_call_delta(call));
        }
    }
}

fn parse_call_delta(call: &Value) -> ToolCallDelta<'_> {
    let fields = call.as_object().into_iter().flatten();
    let extras = fields.filter(|(name, value)| !CALL_FIELDS.contains(&name.as_str()) && !value.is_null());
    let extras: Map<String, Value> = extras.map(|(name, value)| (name.clone(), value.clone())).collect();
    ToolCallDelta {
        index: call["index"].as_u64(),
        id: get_text(&call["id"]),
        name: get_text(&call["function"]["name"]),
        arguments: &call["function"]["arguments"],
        provider_metadata: (!extras.is_empty()).then_some(Value::Object(extras)),
    }
}

/// OpenRouter streams each reasoning block as deltas, and requires the merged block in later requests.
fn merge_reasoning_detail(details: &mut Vec<Value>, delta: &Value) {
    let field = if delta["type"] == "reasoning.summary" { "summary" } else { "text" };
    let continued = details.last_mut().filter(|last| {
        last["type"] == delta["type"] && last["index"] == delta["index"] && delta["type"] != "reasoning.encrypted"
    });
    match continued {
        Some(Value::Object(detail)) => {
            append_delta(detail.entry(field).or_insert(Value::Null), &delta[field]);
            if let Some(signature) = get_text(&delta["signature"]) {
                detail.insert("signature".to_owned(), signature.into());
            }
        }
        _ => details.push(delta.clone()),
    }
}

fn parse_usage(usage: &Value) -> TokenCounts {
    let details = &usage["prompt_tokens_details"];
    TokenCounts {
        input: get_count(&usage["prompt_tokens"]).unwrap_or_default(),
        cache_read: get_count(&details["cached_tokens"])
            .or(get_count(&usage["prompt_cache_hit_tokens"]))
            .unwrap_or_default(),
        cache_write: get_count(&details["cache_write_tokens"]).unwrap_or_default(),
        output: get_count(&usage["completion_tokens"]).unwrap_or_default(),
        cost: usage["cost"].as_f64(),
    }
}
