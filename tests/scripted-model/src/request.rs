//! A request as the server recorded it.

use std::collections::BTreeMap;
use std::time::Instant;

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub method: String,
    /// With its query, if it has one.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// A body that is not JSON is a string.
    pub body: Value,
    /// The client closed the connection before the reply had ended.
    pub hung_up: bool,
    #[serde(skip)]
    pub received: Instant,
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Whether this request classifies the user's message as a question or a change.
    pub fn is_intent_request(&self) -> bool {
        // A server without schemas gets one more message, and the Responses API calls its messages `input`.
        let messages = self.body["input"].as_array().map_or(self.messages(), Vec::as_slice);
        messages.iter().rev().take(2).any(|message| message.to_string().contains("What must you do?"))
    }

    /// The text of the last message: the user's input or a tool result.
    pub fn get_last_text(&self) -> String {
        self.messages().last().map(get_message_text).unwrap_or_default()
    }

    /// The text of all messages, joined with newlines.
    pub fn get_text(&self) -> String {
        self.messages().iter().map(get_message_text).collect::<Vec<_>>().join("\n")
    }

    /// The text of each tool result, oldest first.
    pub fn get_tool_results(&self) -> Vec<String> {
        self.messages().iter().filter(|message| message["role"] == "tool").map(get_message_text).collect()
    }

    pub fn get_tool_names(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The JSON Schema that constrains the reply, in either API.
    pub fn get_schema(&self) -> Option<&Value> {
        self.body.get("format").or_else(|| self.body.pointer("/response_format/json_schema/schema"))
    }

    /// The path without its query.
    pub(crate) fn get_route(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }
}

fn get_message_text(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().to_owned(),
    }
}
