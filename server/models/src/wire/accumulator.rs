//! Accumulates a streaming reply. Text is forwarded immediately; tool calls are buffered until the reply is complete,
//! so that a retry cannot duplicate one.

use kairo_config::Price;
use kairo_protocol::Usage;
use serde_json::{Map, Value, json};

use super::calls::ToolCallAssembler;
use super::get_text;
use crate::model::{Chunk, StopReason};

#[derive(Default)]
pub struct ReplyAccumulator {
    /// Chunks that can be emitted now.
    pub ready_chunks: Vec<Chunk>,
    pub stop: Option<StopReason>,
    /// No further frame is expected.
    pub is_closed: bool,
    pub(super) calls: ToolCallAssembler,
    /// Provider metadata to send back with this message.
    pub(super) provider_metadata: Map<String, Value>,
    pub(super) tokens: Option<TokenCounts>,
    pub(super) has_text: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct TokenCounts {
    /// All prompt tokens, including `cache_read` and `cache_write`.
    pub input: u32,
    pub cache_read: u32,
    pub cache_write: u32,
    pub output: u32,
    pub cost: Option<f64>,
}

impl ReplyAccumulator {
    pub(super) fn push_text(&mut self, delta: &Value) {
        if let Some(delta) = get_text(delta) {
            self.has_text = true;
            self.ready_chunks.push(Chunk::Text(delta.to_owned()));
        }
    }

    pub(super) fn push_thinking(&mut self, delta: &Value) {
        self.ready_chunks.extend(get_text(delta).map(|delta| Chunk::Thinking(delta.to_owned())));
    }

    /// Returns the array at `field` in the provider metadata, and creates it if absent.
    pub(super) fn get_metadata_list(&mut self, field: &str) -> &mut Vec<Value> {
        let entry = self.provider_metadata.entry(field).or_insert_with(|| json!([]));
        entry.as_array_mut().expect("the provider metadata at `field` is an array")
    }

    /// Whether the model has generated anything since `ready_chunks` was last drained.
    pub fn has_output(&self) -> bool {
        !self.ready_chunks.is_empty() || self.calls.count_calls() > 0
    }

    pub fn close(&mut self) {
        self.stop.get_or_insert(StopReason::Finished);
        self.is_closed = true;
    }

    /// Returns the final chunks, or `None` if the stream ended without a stop reason.
    pub fn finish(self, provider_key: &str, price: Option<Price>) -> Option<Vec<Chunk>> {
        let stop = self.stop?;
        let mut chunks = self.ready_chunks;
        chunks.extend(self.calls.finish(provider_key, stop).map(Chunk::ToolCall));
        if !self.provider_metadata.is_empty() {
            chunks.push(Chunk::Opaque(json!({provider_key: self.provider_metadata})));
        }
        chunks.extend(self.tokens.map(|tokens| Chunk::Usage(tokens.into_usage(price))));
        chunks.push(Chunk::Done(stop));
        Some(chunks)
    }
}

impl TokenCounts {
    fn into_usage(self, price: Option<Price>) -> Usage {
        let uncached = self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write);
        let cost = price.map(|price| {
            let millionths = f64::from(uncached) * price.input
                + f64::from(self.cache_read) * price.cache_read.unwrap_or(price.input)
                + f64::from(self.cache_write) * price.cache_write.unwrap_or(price.input)
                + f64::from(self.output) * price.output;
            millionths / 1e6
        });
        Usage {
            input_tokens: self.input,
            cached_tokens: self.cache_read,
            output_tokens: self.output,
            cost: self.cost.or(cost),
        }
    }
}

/// Appends `delta` to the string `field`.
pub(super) fn append_delta(field: &mut Value, delta: &Value) {
    match (field, get_text(delta)) {
        (Value::String(existing), Some(delta)) => existing.push_str(delta),
        (field, Some(delta)) => *field = delta.into(),
        (_, None) => {}
    }
}
