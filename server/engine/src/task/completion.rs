//! Retries a worker once if it ends without the change that the task asks for.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use kairo_config::Protocol;
use kairo_protocol::Level;
use kairo_protocol::message::Message;

use super::{Intent, TaskState};
use crate::pipeline::{Extension, Step, StepOutcome};
use crate::{Turn, TurnError, prompts};

const NO_CHANGE_REASON: &str = "the task asks for a change, but no file changed";

pub(crate) struct Completion(pub Arc<TaskState>);

#[async_trait]
impl Extension for Completion {
    fn begin_attempt(&self) {
        self.0.has_retried.store(false, Ordering::Relaxed);
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        if step.outcome != StepOutcome::Done || step.worker.read_only {
            return Ok(());
        }
        // Punctuation shows in any language that a reply announces a next step.
        let text = step.reply.message.text.trim_end();
        let is_announcement =
            step.get_protocol() == Protocol::Tools && (text.ends_with([':', '：', '…']) || text.ends_with("..."));
        let has_changes = !turn.list_task_changes().is_empty();
        if has_changes && !is_announcement {
            return Ok(());
        }
        match self.0.get_intent(turn, step).await? {
            Intent::Answer if !has_changes && !self.0.get().has_failed_attempt => {}
            _ if is_announcement => self.0.request_retry(
                turn,
                step,
                prompts::ANNOUNCED_ONLY,
                "the model announced a step and did not take it",
            ),
            _ if self.0.prefers_fresh_attempt(step) => {
                step.outcome = StepOutcome::Incomplete(NO_CHANGE_REASON.to_owned())
            }
            _ => {
                let feedback =
                    if step.get_protocol() == Protocol::Edits { prompts::EDITS_NO_CHANGE } else { prompts::NO_CHANGE };
                self.0.request_retry(turn, step, feedback, NO_CHANGE_REASON);
            }
        }
        Ok(())
    }
}

impl TaskState {
    /// A small model that sees its own useless reply repeats it.
    pub(crate) fn prefers_fresh_attempt(&self, step: &Step<'_>) -> bool {
        step.get_protocol() == Protocol::Edits && self.get().is_about_failure && self.has_attempts_left()
    }

    /// Gives the worker `feedback` the first time in a turn, and otherwise ends its run for `reason`.
    pub(crate) fn request_retry(&self, turn: &Turn, step: &mut Step<'_>, feedback: &str, reason: &str) {
        // After the user has refused something, trying again would only repeat the question.
        if turn.has_denials() || self.has_retried.swap(true, Ordering::Relaxed) {
            step.outcome = StepOutcome::Incomplete(reason.to_owned());
            return;
        }
        turn.notify(Level::Warning, format!("Asking the model again, because {reason}."));
        step.transcript.push(Message::user(feedback));
        step.outcome = StepOutcome::Continue;
    }
}
