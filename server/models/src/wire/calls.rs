//! Assembles tool calls from streamed deltas, when neither `index` nor `id` is reliable.

use std::collections::HashSet;

use kairo_protocol::message::ToolCall;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::model::StopReason;

#[derive(Default)]
pub struct ToolCallAssembler(Vec<PartialCall>);

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    provider_metadata: Option<Value>,
    /// The first delta had no id and the previous call's name, so it may be a trailing duplicate of that call.
    may_be_duplicate: bool,
}

#[derive(Default)]
pub struct ToolCallDelta<'a> {
    pub index: Option<u64>,
    pub id: Option<&'a str>,
    pub name: Option<&'a str>,
    /// Text to append, or the complete arguments as a value.
    pub arguments: &'a Value,
    /// Provider metadata to send back with this call.
    pub provider_metadata: Option<Value>,
}

impl ToolCallAssembler {
    pub fn count_calls(&self) -> usize {
        self.0.len()
    }

    /// Appends `delta` to the call that it continues, or starts a new call.
    pub fn add_delta(&mut self, delta: ToolCallDelta<'_>) {
        let by_id = self.0.iter().rposition(|call| delta.id == Some(&call.id) && call.matches_index(delta.index));
        let latest = by_id.or_else(|| self.0.iter().rposition(|call| call.matches_index(delta.index)));
        match latest.filter(|&index| self.0[index].is_continued_by(&delta)) {
            Some(index) => self.0[index].apply_delta(delta),
            None if by_id.is_some_and(|index| self.0[index].is_repeated_by(&delta)) => {}
            None => {
                let repeats_name = latest.is_some_and(|index| delta.name == Some(&self.0[index].name));
                self.start_call(repeats_name && delta.id.is_none(), delta);
            }
        }
    }

    pub fn add_complete_call(&mut self, delta: ToolCallDelta<'_>) {
        self.start_call(false, delta);
    }

    fn start_call(&mut self, may_be_duplicate: bool, delta: ToolCallDelta<'_>) {
        let mut call = PartialCall { index: delta.index, may_be_duplicate, ..PartialCall::default() };
        call.apply_delta(delta);
        self.0.push(call);
    }

    pub fn finish(self, provider_key: &str, stop: StopReason) -> impl Iterator<Item = ToolCall> {
        let mut ids = HashSet::new();
        let calls = self.0.into_iter().filter(|call| !call.is_spurious());
        calls.map(move |call| {
            let has_unique_id = !call.id.is_empty() && ids.insert(call.id.clone());
            // In a truncated reply, empty arguments may mean that they were not generated yet.
            let has_no_arguments = call.arguments.trim().is_empty() && stop == StopReason::Finished;
            ToolCall {
                id: if has_unique_id { call.id } else { generate_id() },
                name: call.name,
                arguments: if has_no_arguments { "{}".to_owned() } else { call.arguments },
                opaque: call.provider_metadata.map(|metadata| json!({provider_key: metadata})),
            }
        })
    }
}

impl PartialCall {
    fn matches_index(&self, index: Option<u64>) -> bool {
        index.is_none() || self.index.is_none() || self.index == index
    }

    fn is_continued_by(&self, delta: &ToolCallDelta<'_>) -> bool {
        let Some(name) = delta.name.filter(|_| !self.name.is_empty()) else { return true };
        let arguments = delta.arguments;
        let starts_object = arguments.is_object() || arguments.as_str().is_some_and(|text| text.starts_with('{'));
        match delta.id.filter(|_| !self.id.is_empty()) {
            Some(id) if id != self.id => false,
            // With the same id the name is a repeat, unless a second arguments object starts.
            Some(_) => name == self.name && !(starts_object && self.is_complete()),
            // Without an id, a name after complete arguments starts the next call.
            None => name == self.name && !self.is_complete(),
        }
    }

    /// Some servers resend the complete call after streaming it.
    fn is_repeated_by(&self, delta: &ToolCallDelta<'_>) -> bool {
        delta.name == Some(&self.name) && delta.arguments.as_str() == Some(&self.arguments)
    }

    fn is_spurious(&self) -> bool {
        self.arguments.trim().is_empty() && (self.name.is_empty() || self.may_be_duplicate)
    }

    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    fn apply_delta(&mut self, delta: ToolCallDelta<'_>) {
        if self.id.is_empty() {
            self.id.push_str(delta.id.unwrap_or_default());
        }
        if self.name.is_empty() {
            self.name.push_str(delta.name.unwrap_or_default());
        }
        match delta.arguments {
            Value::Null => {}
            Value::String(text) => self.arguments.push_str(text),
            value => self.arguments = value.to_string(),
        }
        self.provider_metadata = delta.provider_metadata.or(self.provider_metadata.take());
    }
}

/// Nine alphanumeric characters, the only format that Mistral's templates accept.
fn generate_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..9].to_owned()
}
