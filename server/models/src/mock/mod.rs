//! The scripted offline model. It calls the real tools and branches on their results. It does no inference, and its
//! replies state that.

mod agent;

use futures::stream;
use kairo_protocol::message::{Message, Role};
use serde_json::{Value, json};

use crate::json::{get_items, get_text};
use crate::model::{Capabilities, Chunk, ChunkStream, Model, Request, StopReason};

pub const NAME: &str = "mock";
const DISCLAIMER: &str = "I am Kairo's scripted offline model, not a language model.";

pub struct MockModel;

impl Model for MockModel {
    fn name(&self) -> &str {
        NAME
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { tools: true, schema: true, ..Capabilities::default() }
    }

    fn is_local(&self) -> bool {
        true
    }

    fn stream(&self, request: Request) -> ChunkStream {
        let Message { text, tool_calls, .. } = generate_reply(&request);
        let words = text.split_inclusive(' ').map(|word| Chunk::Text(word.to_owned()));
        let chunks = words.chain(tool_calls.into_iter().map(Chunk::ToolCall));
        let chunks: Vec<_> = chunks.chain([Chunk::Done(StopReason::Finished)]).map(Ok).collect();
        Box::pin(stream::iter(chunks))
    }
}

fn generate_reply(request: &Request) -> Message {
    match &request.schema {
        _ if request.fill.is_some() => Message::assistant(""),
        Some(schema) if schema["properties"]["next_worker"].is_object() => {
            Message::assistant(select_next_worker(request, schema))
        }
        Some(schema) => Message::assistant(build_minimal_value(schema).to_string()),
        None if request.tools.is_empty() => {
            let selection = request.messages.last().and_then(|message| find_last_fence(&message.text));
            Message::assistant(selection.map_or(DISCLAIMER.to_owned(), format_refactor_reply))
        }
        None => agent::generate_next_step(request),
    }
}

fn select_next_worker(request: &Request, schema: &Value) -> String {
    let choices = schema["properties"]["next_worker"]["enum"].as_array();
    let may_finish = choices.is_none_or(|choices| choices.iter().any(|choice| choice == "FINISH"));
    let decision = if may_finish && request.messages.iter().any(|message| message.role == Role::Assistant) {
        json!({"next_worker": "FINISH", "reasoning": "Scripted: a worker has answered."})
    } else {
        json!({"next_worker": "coder_agent", "reasoning": "Scripted: the coder starts every task."})
    };
    decision.to_string()
}

/// Returns the minimal value that is valid for `schema`.
fn build_minimal_value(schema: &Value) -> Value {
    if let Some(constant) = schema.get("const").or(schema["enum"].get(0)) {
        return constant.clone();
    }
    if let Some(first) = schema["anyOf"].get(0) {
        return build_minimal_value(first);
    }
    match get_text(&schema["type"]) {
        Some("object") => {
            let required = get_items(&schema["required"]).iter().filter_map(get_text);
            required.map(|name| (name, build_minimal_value(&schema["properties"][name]))).collect()
        }
        Some("array") => json!([]),
        Some("string") => json!(DISCLAIMER),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(0),
        _ => Value::Null,
    }
}

struct Fence<'a> {
    delimiter: &'a str,
    language: &'a str,
    lines: Vec<&'a str>,
}

fn find_last_fence(message: &str) -> Option<Fence<'_>> {
    let (mut open, mut closed) = (None::<Fence<'_>>, None);
    for line in message.lines() {
        match &mut open {
            Some(fence) if line.trim_end() == fence.delimiter => closed = open.take(),
            Some(fence) => fence.lines.push(line),
            None if line.starts_with("```") => {
                let language = line.trim_start_matches('`');
                let delimiter = &line[..line.len() - language.len()];
                open = Some(Fence { delimiter, language: language.trim(), lines: Vec::new() });
            }
            None => {}
        }
    }
    closed
}

/// Returns the code unchanged, below a comment that shows that the edit was applied.
fn format_refactor_reply(Fence { delimiter, language, lines }: Fence<'_>) -> String {
    let marker = match language {
        "rust" | "rs" | "c" | "cpp" | "csharp" | "go" | "java" | "kotlin" | "swift" | "javascript" | "js"
        | "typescript" | "ts" => Some("//"),
        "python" | "py" | "ruby" | "sh" | "bash" | "shellscript" | "toml" | "yaml" => Some("#"),
        "lua" | "sql" | "haskell" => Some("--"),
        _ => None,
    };
    let indent = lines.first().map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    let comment = marker.map(|marker| format!("{indent}{marker} Kairo's scripted model left this code as it was.\n"));
    format!("{DISCLAIMER}\n{delimiter}{language}\n{}{}\n{delimiter}", comment.unwrap_or_default(), lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn get_reply_text(messages: &[Message], schema: Option<Value>) -> String {
        generate_reply(&Request {
            messages: messages.iter().cloned().map(Arc::new).collect(),
            schema,
            ..Request::default()
        })
        .text
    }

    #[test]
    fn a_refactor_uses_the_last_fence() {
        let request = "Context:\n```py\na = 1\n```\nSelection:\n````py\n  b = '''\n```\n'''\n````\nBe brief.";
        let expected = "````py\n  # Kairo's scripted model left this code as it was.\n  b = '''\n```\n'''\n````";
        assert_eq!(get_reply_text(&[Message::user(request)], None), format!("{DISCLAIMER}\n{expected}"));
    }

    #[test]
    fn the_supervisor_starts_the_coder_and_then_finishes() {
        let schema = json!({"type": "object", "properties": {"next_worker": {}, "reasoning": {}}});
        let (task, question) = (Message::user("Fix it."), Message::user("Who is next?"));
        assert!(get_reply_text(&[task.clone(), question.clone()], Some(schema.clone())).contains("coder_agent"));
        assert!(get_reply_text(&[task, Message::assistant("Done."), question], Some(schema)).contains("FINISH"));
    }
}
