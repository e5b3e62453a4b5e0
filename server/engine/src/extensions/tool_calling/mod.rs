//! Obtains tool calls from any model: natively, parsed from text, or constrained by a JSON schema.

mod constrained;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use async_trait::async_trait;
use kairo_config::Protocol;
use kairo_models::model::ChunkStream;
use kairo_models::tool_call_parser::{ToolCallParserContext, parse_reply_stream};
use kairo_protocol::Level;
use kairo_protocol::message::{Message, ToolCall};

use self::constrained::ConstrainedToolCalling;
use crate::edits_protocol::EditsProtocol;
use crate::model_middleware::ModelMiddleware;
use crate::pipeline::{Extension, RetryReason, Step};
use crate::{Turn, TurnError, prompts, tools};

/// After this many consecutive malformed replies, a JSON schema constrains the model for the rest of the thread.
const MALFORMED_LIMIT: u32 = 3;

/// Holds the number of consecutive malformed replies.
#[derive(Default)]
pub(super) struct ToolCalling(AtomicU32);

#[async_trait]
impl Extension for ToolCalling {
    async fn config_model(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        match step.retry_reasons.last() {
            Some(RetryReason::ToolsUnsupported) => turn.store_thread_value(&get_constraint_key(step), &true),
            Some(RetryReason::MalformedCall) => {
                step.transcript.push(Message::user(prompts::MALFORMED_CALL));
                record_malformed_call(&self.0, turn, step);
            }
            _ => {}
        }
        adapt_step_to_model(turn, step);
        Ok(())
    }

    fn stream_transform(&self, _turn: &Arc<Turn>, step: &Step<'_>, stream: ChunkStream) -> ChunkStream {
        if step.schema.is_some() {
            return parse_reply_stream(stream, ToolCallParserContext::default());
        }
        let request = step.build_request();
        parse_reply_stream(stream, ToolCallParserContext { tools: request.tools, messages: request.messages })
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let calls = step.reply.message.tool_calls.iter().zip(&step.results);
        let mut failed = calls.filter(|(_, result)| result.answers.as_ref().is_some_and(|call| call.failed));
        // A schema does not prevent truncation at the token limit.
        let is_malformed = |call: &ToolCall| {
            let decoded = tools::find_tool(&step.tools, &call.name)
                .and_then(|tool| tools::decode_arguments(tool.spec(), &call.arguments));
            decoded.is_err_and(|error| error != prompts::CUT_OFF_CALL)
        };
        if failed.any(|(call, _)| is_malformed(call)) {
            record_malformed_call(&self.0, turn, step);
        } else {
            self.0.store(0, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// Removes the tools from a step in the `edits` protocol. Constrains a model without working tool calls by a JSON
/// schema.
pub(crate) fn adapt_step_to_model(turn: &Turn, step: &mut Step<'_>) {
    if step.get_protocol() == Protocol::Edits {
        step.tools.clear();
        step.model = EditsProtocol.wrap_model(step.model.clone());
    } else if !step.model.capabilities().tools || turn.load_thread_value(&get_constraint_key(step)) == Some(true) {
        step.model = ConstrainedToolCalling.wrap_model(step.model.clone());
    }
}

fn record_malformed_call(malformed_count: &AtomicU32, turn: &Turn, step: &Step<'_>) {
    let count = malformed_count.fetch_add(1, Ordering::Relaxed) + 1;
    let capabilities = step.model.capabilities();
    if count == MALFORMED_LIMIT && capabilities.schema && capabilities.tools {
        turn.notify(
            Level::Info,
            "The model's tool calls are repeatedly malformed, so Kairo now constrains them by a JSON schema.",
        );
        turn.store_thread_value(&get_constraint_key(step), &true);
    }
}

fn get_constraint_key(step: &Step<'_>) -> String {
    format!("constrained:{}", step.model.name())
}
