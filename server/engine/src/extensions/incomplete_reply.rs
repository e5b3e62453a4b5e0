//! Handles empty, truncated and repetitive replies: retries once with a warning, then reports a stall.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use kairo_config::Protocol;
use kairo_models::model::{Chunk, ChunkStream, StopReason};
use kairo_protocol::Level;
use kairo_protocol::message::{Message, Role};
use parking_lot::Mutex;

use crate::pipeline::{Extension, Step, StepOutcome};
use crate::{Turn, TurnError, prompts};

/// A reply is repetitive once a sequence recurs twice and the repeats span this many bytes (about 130 tokens).
const MIN_REPEATED_BYTES: usize = 440;
const MAX_PERIOD_BYTES: usize = 1_000;
const CHECK_INTERVAL_BYTES: usize = 40;
/// The length of the suffix of interrupted thinking that is sent back to the model.
const RETAINED_THINKING_BYTES: usize = 1_200;

/// Parts of a stalled turn's message, for a front end whose protocol has a stop reason for them.
pub const REFUSED_REASON: &str = "the provider withheld the model's reply; reword the task";
pub const TRUNCATED_REASON: &str = "reached its token limit";

#[derive(Default)]
pub(super) struct IncompleteReply(Arc<Mutex<DefectState>>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReplyDefect {
    Empty,
    Truncated,
    Repeating,
    ThinkingBudgetExceeded,
}

#[derive(Default)]
struct DefectState {
    /// Why Kairo interrupted the current reply.
    interrupted: Option<ReplyDefect>,
    previous: Option<ReplyDefect>,
}

#[async_trait]
impl Extension for IncompleteReply {
    async fn config_model(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        step.options.thinking_budget = Some(turn.project().settings().agent.thinking_budget);
        if self.0.lock().previous == Some(ReplyDefect::ThinkingBudgetExceeded) {
            step.options.thinking = Some(false);
        }
        Ok(())
    }

    fn stream_transform(&self, turn: &Arc<Turn>, step: &Step<'_>, mut reply: ChunkStream) -> ChunkStream {
        let state = self.0.clone();
        state.lock().interrupted = None;
        let estimator = turn.project().get_estimator(&*step.model);
        // A server that enforces the budget counts exactly, so the estimate must not interrupt it first.
        let margin = if step.model.capabilities().thinking_budget { 2 } else { 1 };
        let budget = estimator.estimate_bytes(turn.project().settings().agent.thinking_budget).saturating_mul(margin);
        let messages = step.transcript.messages().to_vec();
        let guarded = async_stream::try_stream! {
            let (mut streamed, mut thinking_bytes) = (Vec::new(), 0);
            while let Some(chunk) = reply.next().await.transpose()? {
                let previous_length = streamed.len();
                match &chunk {
                    Chunk::Text(text) => streamed.extend(text.bytes()),
                    Chunk::Thinking(text) => {
                        streamed.extend(text.bytes());
                        thinking_bytes += text.len();
                    }
                    Chunk::Retry { .. } => (streamed, thinking_bytes) = (Vec::new(), 0),
                    _ => {}
                }
                yield chunk;
                let is_due = streamed.len() / CHECK_INTERVAL_BYTES > previous_length / CHECK_INTERVAL_BYTES;
                let defect = (is_due && is_repetitive(&streamed, &messages)).then_some(ReplyDefect::Repeating);
                if let Some(defect) = defect.or((thinking_bytes > budget).then_some(ReplyDefect::ThinkingBudgetExceeded)) {
                    state.lock().interrupted = Some(defect);
                    yield Chunk::Done(StopReason::Length);
                    break;
                }
            }
        };
        guarded.boxed()
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let reply = &step.reply;
        if reply.stop == StopReason::Refused {
            step.outcome = StepOutcome::Stalled(REFUSED_REASON.into());
            return Ok(());
        }
        let mut state = self.0.lock();
        let defect = match reply.stop {
            _ if step.outcome != StepOutcome::Done => None,
            StopReason::Length => state.interrupted.or(Some(ReplyDefect::Truncated)),
            _ => reply.message.text.trim().is_empty().then_some(ReplyDefect::Empty),
        };
        let previous = std::mem::replace(&mut state.previous, defect);
        let Some(defect) = defect else { return Ok(()) };

        let (description, retry_prompt) = match defect {
            ReplyDefect::Empty => ("gave neither an answer nor a tool call", prompts::EMPTY_REPLY),
            ReplyDefect::Truncated => (TRUNCATED_REASON, prompts::CUT_OFF_REPLY),
            ReplyDefect::Repeating => ("repeated one passage without end", prompts::REPEATING_REPLY),
            ReplyDefect::ThinkingBudgetExceeded => ("exceeded thinking_budget", prompts::OVERTHINKING),
        };
        // A partial code block cannot be continued, and a model without tools cannot be told to call one.
        let retry_prompt =
            if step.get_protocol() == Protocol::Edits { prompts::EDITS_UNFINISHED } else { retry_prompt };
        if previous.is_some() {
            state.previous = None;
            step.outcome = StepOutcome::Stalled(format!(
                "the model {description}, even after a warning; try again, or use another model"
            ));
            return Ok(());
        }
        turn.notify(Level::Warning, format!("The model {description}, so Kairo is asking it again."));
        let thinking = &reply.message.thinking;
        let thinking_tail =
            &thinking[thinking.ceil_char_boundary(thinking.len().saturating_sub(RETAINED_THINKING_BYTES))..];
        step.transcript.push(Message::user(prompts::render_template(retry_prompt, &[("thought", thinking_tail)])));
        step.outcome = StepOutcome::Continue;
        Ok(())
    }
}

/// Repetition copied from a file in `messages` does not count.
fn is_repetitive(streamed: &[u8], messages: &[Arc<Message>]) -> bool {
    let find_repetition = |period: usize| {
        let tail = &streamed[streamed.len().checked_sub(period + MIN_REPEATED_BYTES.max(2 * period))?..];
        (tail[period..] == tail[..tail.len() - period]).then_some(tail)
    };
    let Some(tail) = (1..=MAX_PERIOD_BYTES).find_map(find_repetition) else { return false };
    let tail = String::from_utf8_lossy(tail);
    let mut sources = messages.iter().filter(|message| message.role != Role::Assistant);
    !sources
        .any(|message| message.text.len() >= streamed.len() / 2 && message.text.contains(tail.trim_matches('\u{FFFD}')))
}
