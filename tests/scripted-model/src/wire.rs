//! The frame encoding of a streamed reply in each API.

use serde_json::{Value, json};

use crate::Request;

/// How a reply ended.
pub struct ReplyEnd {
    pub is_truncated: bool,
    pub has_tool_calls: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

/// Each `encode_*` method returns one or more frames.
pub trait Format {
    fn content_type(&self) -> &'static str;
    fn encode_text(&self, text: &str) -> String;
    fn encode_thinking(&self, text: &str) -> String;
    /// `index` counts within the reply.
    fn encode_call(&self, index: usize, id: &str, name: &str, arguments: &Value) -> String;
    fn encode_end(&self, end: &ReplyEnd) -> String;
}

/// Whether `request` is a generation request, which consumes a step. Routes without a dedicated [`Format`] are
/// scripted with raw frames.
pub fn is_generation_request(request: &Request) -> bool {
    const ROUTE_SUFFIXES: [&str; 6] =
        ["/api/chat", "/api/generate", "/completions", "/responses", "/messages", "/infill"];
    request.method == "POST" && ROUTE_SUFFIXES.iter().any(|suffix| request.get_route().ends_with(suffix))
}

pub fn select_format(request: &Request) -> Box<dyn Format> {
    let model = request.body["model"].clone();
    match request.get_route() {
        "/api/chat" => Box::new(Ollama { model, chat: true }),
        "/api/generate" => Box::new(Ollama { model, chat: false }),
        _ => Box::new(ChatCompletions { model }),
    }
}

pub fn build_error_body(path: &str, message: &str) -> Value {
    if path.starts_with("/api/") {
        json!({"error": message})
    } else {
        json!({"error": {"message": message, "type": "invalid_request_error"}})
    }
}

struct Ollama {
    model: Value,
    chat: bool,
}

impl Ollama {
    fn build_frame(&self, field: &str, value: Value) -> Value {
        let mut frame = json!({"model": self.model, "created_at": "2026-01-01T00:00:00Z", "done": false});
        if self.chat {
            frame["message"] = json!({"role": "assistant", "content": ""});
            frame["message"][field] = value;
        } else {
            frame["response"] = json!("");
            frame[if field == "content" { "response" } else { field }] = value;
        }
        frame
    }
}

impl Format for Ollama {
    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn encode_text(&self, text: &str) -> String {
        format!("{}\n", self.build_frame("content", text.into()))
    }

    fn encode_thinking(&self, text: &str) -> String {
        format!("{}\n", self.build_frame("thinking", text.into()))
    }

    fn encode_call(&self, index: usize, id: &str, name: &str, arguments: &Value) -> String {
        let calls = json!([{"id": id, "function": {"index": index, "name": name, "arguments": arguments}}]);
        format!("{}\n", self.build_frame("tool_calls", calls))
    }

    fn encode_end(&self, end: &ReplyEnd) -> String {
        let mut frame = self.build_frame("content", "".into());
        frame["done"] = true.into();
        frame["done_reason"] = if end.is_truncated { "length" } else { "stop" }.into();
        frame["prompt_eval_count"] = end.input_tokens.into();
        frame["eval_count"] = end.output_tokens.into();
        format!("{frame}\n")
    }
}

struct ChatCompletions {
    model: Value,
}

impl ChatCompletions {
    fn encode_event(&self, choices: Value, usage: Value) -> String {
        let chunk = json!({
            "id": "chatcmpl-scripted",
            "object": "chat.completion.chunk",
            "created": 0,
            "model": self.model,
            "choices": choices,
            "usage": usage,
        });
        format!("data: {chunk}\n\n")
    }

    fn encode_delta(&self, delta: Value) -> String {
        self.encode_event(json!([{"index": 0, "delta": delta, "finish_reason": null}]), Value::Null)
    }
}

impl Format for ChatCompletions {
    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    fn encode_text(&self, text: &str) -> String {
        self.encode_delta(json!({"content": text}))
    }

    fn encode_thinking(&self, text: &str) -> String {
        self.encode_delta(json!({"reasoning_content": text}))
    }

    /// The name comes first, and the arguments follow in two halves.
    fn encode_call(&self, index: usize, id: &str, name: &str, arguments: &Value) -> String {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        let (first, second) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let deltas = [
            json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}}),
            json!({"index": index, "function": {"arguments": first}}),
            json!({"index": index, "function": {"arguments": second}}),
        ];
        deltas.iter().map(|delta| self.encode_delta(json!({"tool_calls": [delta]}))).collect()
    }

    fn encode_end(&self, end: &ReplyEnd) -> String {
        let reason = match end {
            ReplyEnd { is_truncated: true, .. } => "length",
            ReplyEnd { has_tool_calls: true, .. } => "tool_calls",
            ReplyEnd { .. } => "stop",
        };
        let usage = json!({
            "prompt_tokens": end.input_tokens,
            "completion_tokens": end.output_tokens,
            "total_tokens": end.input_tokens + end.output_tokens,
        });
        let finish = self.encode_event(json!([{"index": 0, "delta": {}, "finish_reason": reason}]), Value::Null);
        finish + &self.encode_event(json!([]), usage) + "data: [DONE]\n\n"
    }
}
