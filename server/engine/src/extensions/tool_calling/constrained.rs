//! Runs the agent loop on a model without tool support: each reply is one JSON object, a call or the answer.
//!
//! Messages are rewritten identically at every step, so the prompt stays append-only. Calls are emitted as plain JSON,
//! which the tool call parser accepts.

use futures::StreamExt;
use kairo_models::model::{Capabilities, Chunk, ChunkStream, Model, Request};
use kairo_models::tool_call_parser::decode_string_start;
use kairo_protocol::message::{Message, Role, ToolCall, ToolSpec};
use serde_json::{Value, json};

use crate::model_middleware::ModelMiddleware;
use crate::transcript::join_plain_turns;
use crate::{prompts, tools};

pub(super) struct ConstrainedToolCalling;

impl ModelMiddleware for ConstrainedToolCalling {
    fn capabilities(&self, model: &dyn Model) -> Capabilities {
        Capabilities { tools: false, ..model.capabilities() }
    }

    fn stream(&self, model: &dyn Model, mut request: Request) -> ChunkStream {
        let tools = std::mem::take(&mut request.tools);
        if tools.is_empty() {
            return model.stream(request);
        }
        request.messages = join_plain_turns(&request.messages, |message| render_message(message, &tools));
        if request.schema.is_none() && model.capabilities().schema {
            request.schema = Some(build_reply_schema(&tools));
        }
        let mut reply = model.stream(request);
        let unwrapped = async_stream::try_stream! {
            let mut answer = AnswerDecoder::default();
            while let Some(chunk) = reply.next().await.transpose()? {
                match chunk {
                    Chunk::Text(text) => yield Chunk::Text(answer.push(&text)),
                    Chunk::Retry { .. } | Chunk::Done(_) => {
                        if let AnswerDecoder::Undecided(text) = std::mem::take(&mut answer) {
                            yield Chunk::Text(text);
                        }
                        yield chunk;
                    }
                    other => yield other,
                }
            }
        };
        unwrapped.boxed()
    }
}

fn build_reply_schema(tools: &[ToolSpec]) -> Value {
    let object = |properties: Value| {
        let required: Vec<_> = properties.as_object().into_iter().flat_map(|object| object.keys().cloned()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let calls = tools.iter().map(|tool| object(json!({"name": {"const": tool.name}, "arguments": tool.parameters})));
    json!({"anyOf": calls.chain([object(json!({"answer": {"type": "string"}}))]).collect::<Vec<_>>()})
}

fn render_message(message: &Message, tools: &[ToolSpec]) -> String {
    match (message.role, &message.answers) {
        (Role::System, _) => format!("{}\n\n{}", message.text, format_tool_descriptions(tools)),
        (Role::Assistant, _) if message.tool_calls.is_empty() => json!({"answer": message.text}).to_string(),
        (Role::Assistant, _) => message.tool_calls.iter().map(format_tool_call).collect::<Vec<_>>().join("\n"),
        (_, Some(call)) => {
            prompts::render_template(prompts::TOOL_RESULT, &[("tool", &call.name), ("result", &message.text)])
        }
        (_, None) => message.text.clone(),
    }
}

fn format_tool_descriptions(specs: &[ToolSpec]) -> String {
    let lines: Vec<_> =
        specs.iter().map(|tool| format!("{}: {}", tools::format_signature(tool), tool.description)).collect();
    prompts::render_template(prompts::JSON_TOOLS, &[("tools", &lines.join("\n"))])
}

fn format_tool_call(call: &ToolCall) -> String {
    format!(r#"{{"name":{},"arguments":{}}}"#, json!(call.name), call.arguments)
}

/// Streams the string value of `{"answer": ".."}`, and passes any other reply through.
enum AnswerDecoder {
    Undecided(String),
    /// Buffers an incomplete escape sequence.
    InString(String),
    Ended,
    Passthrough,
}

impl Default for AnswerDecoder {
    fn default() -> Self {
        Self::Undecided(String::new())
    }
}

impl AnswerDecoder {
    fn push(&mut self, delta: &str) -> String {
        match self {
            Self::Undecided(text) => {
                text.push_str(delta);
                let text = std::mem::take(text);
                let mut rest = text.as_str();
                for token in ["{", "\"answer\"", ":", "\""] {
                    rest = rest.trim_start();
                    let Some(after) = rest.strip_prefix(token) else {
                        let is_undecided = token.starts_with(rest);
                        *self = if is_undecided { Self::Undecided(text.clone()) } else { Self::Passthrough };
                        return if is_undecided { String::new() } else { text };
                    };
                    rest = after;
                }
                *self = Self::InString(String::new());
                self.push(rest)
            }
            Self::InString(pending) => {
                pending.push_str(delta);
                let (text, consumed_bytes, is_closed) = decode_string_start(pending);
                pending.drain(..consumed_bytes);
                if is_closed {
                    *self = Self::Ended;
                }
                text
            }
            Self::Ended => String::new(),
            Self::Passthrough => delta.to_owned(),
        }
    }
}
