//! Parses thinking and tool calls from a reply that the server returned as plain text.
//!
//! Prose is emitted immediately. A possible call is buffered until it is classified, so no markup is shown and the
//! result is independent of chunk boundaries.

mod cursor;
mod elements;
mod formats;
mod intent;
mod literal;
mod malformed;
mod scanner;
mod tag;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::{StreamExt, stream};
use kairo_protocol::message::{Message, ToolCall, ToolSpec};
use serde_json::Value;

pub use self::literal::{decode_string_start, parse_lenient_json};
use self::scanner::Scanner;
use crate::model::{Chunk, ChunkStream};

/// The arguments of an unterminated call. This is truncated JSON, which no tool accepts.
pub const TRUNCATED_ARGUMENTS: &str = "{";

/// The parts of the request that are needed to parse its reply.
#[derive(Clone, Default)]
pub struct ToolCallParserContext {
    /// If empty, only thinking is parsed.
    pub tools: Arc<[ToolSpec]>,
    /// A call that occurs verbatim in one of these tool results is a quotation and is not executed.
    pub messages: Vec<Arc<Message>>,
}

/// Emitted text that is later classified as thinking is retracted by a [`Chunk::Retry`] with an empty `reason`.
pub fn parse_reply_stream(reply: ChunkStream, context: ToolCallParserContext) -> ChunkStream {
    let mut parser = ToolCallParser::new(context);
    let parsed = reply.flat_map(move |chunk| {
        stream::iter(match chunk {
            Ok(chunk) => parser.push(chunk).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    });
    parsed.boxed()
}

struct ToolCallParser {
    context: ToolCallParserContext,
    scanner: Scanner,
    /// Chunks that must survive a retraction: native calls, usage and provider metadata.
    buffered: Vec<Chunk>,
}

impl ToolCallParser {
    fn new(context: ToolCallParserContext) -> Self {
        Self { context, scanner: Scanner::default(), buffered: Vec::new() }
    }

    fn push(&mut self, chunk: Chunk) -> Vec<Chunk> {
        match chunk {
            Chunk::Text(text) => self.scanner.push(&text, &self.context),
            Chunk::Thinking(_) => {
                self.scanner.end_thinking();
                vec![chunk]
            }
            Chunk::ToolCall(_) | Chunk::Opaque(_) | Chunk::Usage(_) => {
                self.buffered.push(chunk);
                Vec::new()
            }
            Chunk::Warning(_) => vec![chunk],
            Chunk::Retry { .. } => {
                *self = Self::new(self.context.clone());
                vec![chunk]
            }
            Chunk::Done(_) => {
                let (mut chunks, mut text_calls) = std::mem::take(&mut self.scanner).finish(&self.context);
                text_calls.retain(|call| {
                    !self
                        .buffered
                        .iter()
                        .any(|buffered| matches!(buffered, Chunk::ToolCall(native) if is_duplicate_call(call, native)))
                });
                chunks.append(&mut self.buffered);
                chunks.extend(text_calls.into_iter().map(Chunk::ToolCall));
                chunks.push(chunk);
                chunks
            }
        }
    }
}

/// Whether a call in the text is the same as one that the server also parsed.
fn is_duplicate_call(text_call: &ToolCall, native: &ToolCall) -> bool {
    // Tag formats have no types, and servers differ in the whitespace that they trim.
    let normalize_value =
        |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let arguments = |call: &ToolCall| {
        let object = serde_json::from_str::<serde_json::Map<String, Value>>(&call.arguments).ok()?;
        Some(
            object
                .iter()
                .map(|(name, value)| (name.clone(), normalize_value(value)))
                .collect::<std::collections::BTreeMap<_, _>>(),
        )
    };
    (text_call.name == native.name || text_call.name.is_empty())
        && arguments(text_call).is_none_or(|parsed| Some(parsed) == arguments(native))
}
