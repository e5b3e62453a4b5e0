//! Detects repeated tool calls: warns the model first, then stops the worker.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::message::Message;
use kairo_protocol::{Effect, Level};
use kairo_text::is_duration;
use parking_lot::Mutex;

use crate::pipeline::{Extension, Step, StepOutcome};
use crate::{Turn, TurnError, prompts, tools};

const MAX_CYCLE_LENGTH: usize = 4;

/// A fingerprint of each step since the worker last ended.
#[derive(Default)]
pub(super) struct LoopDetection(Mutex<Vec<u64>>);

#[async_trait]
impl Extension for LoopDetection {
    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let mut history = self.0.lock();
        if step.results.is_empty() {
            history.clear();
            return Ok(());
        }
        history.push(hash_step(step));
        for cycle_length in 1..=MAX_CYCLE_LENGTH {
            let repeat_count =
                history.iter().rev().zip(history.iter().rev().skip(cycle_length)).take_while(|(a, b)| a == b).count();
            // Repeating a single step once is normal; repeating a longer cycle once is a loop.
            let warning_threshold = cycle_length.max(2);
            if repeat_count == warning_threshold {
                turn.notify(Level::Warning, "The model is repeating itself, and has been told so.");
                step.transcript.push(Message::user(prompts::LOOP_WARNING));
            } else if repeat_count >= 2 * warning_threshold {
                let name = &step.reply.message.tool_calls[0].name;
                step.outcome = StepOutcome::Stalled(format!(
                    "stopped a loop: the model kept repeating {name} with the same result, even after a warning"
                ));
                history.clear();
            }
            if repeat_count >= warning_threshold {
                break;
            }
        }
        Ok(())
    }
}

fn hash_step(step: &Step<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (call, result) in step.reply.message.tool_calls.iter().zip(&step.results) {
        (&call.name, &call.arguments).hash(&mut hasher);
        // An identical write counts as a repetition regardless of its result.
        if !tools::find_tool(&step.tools, &call.name).is_ok_and(|tool| tool.effect() == Effect::Write) {
            result.text.split_whitespace().filter(|word| !is_duration(word)).for_each(|word| word.hash(&mut hasher));
        }
    }
    hasher.finish()
}
