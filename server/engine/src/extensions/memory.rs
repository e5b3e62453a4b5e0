//! The memory extension: `/remember`, recall, and the log of finished tasks. It does not require the watcher.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::{Ending, Level};
use kairo_store::{Memory, to_single_line, truncate_with_ellipsis};
use kairo_workspace::run_blocking;
use parking_lot::Mutex;

use crate::pipeline::{Extension, Input, Step, StepOutcome};
use crate::{Turn, TurnError, prompts};

/// About 200 tokens.
const RECALL_BYTES: usize = 800;
const MAX_FACT_BYTES: usize = 2000;
const LOGGED_BYTES: usize = 400;

#[derive(Default)]
pub(super) struct MemoryExtension(Mutex<Option<TaskLogState>>);

struct TaskLogState {
    request: String,
    /// The files changed when the task was last logged.
    files: Option<Vec<String>>,
}

#[async_trait]
impl Extension for MemoryExtension {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        let is_steering = self.0.lock().is_some();
        self.0.lock().get_or_insert_with(|| TaskLogState { request: input.prompt.text.clone(), files: None });
        let Some(fact) = parse_remember_command(&input.prompt.text) else { return Ok(()) };
        let outcome = store_fact(turn, fact).await.unwrap_or_else(|error| error);
        if !is_steering {
            return Err(outcome);
        }
        turn.notify(if outcome.ending == Ending::Done { Level::Info } else { Level::Warning }, outcome.message);
        Ok(())
    }

    async fn retrieve_memory(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        if !turn.project().settings().watch.memory {
            return Ok(());
        }
        let facts = open_memory(turn).recall(&input.prompt.text, RECALL_BYTES).unwrap_or_else(|error| {
            turn.notify(Level::Warning, format!("Memory was left out: {error}"));
            Vec::new()
        });
        let lines = facts.iter().map(|fact| format!("\n- {}: {}", fact.topic, fact.text));
        let unsent: String = lines.filter(|line| !input.is_already_sent(line)).collect();
        if !unsent.is_empty() {
            input.context.push(format!("{}{unsent}", prompts::RECALLED));
        }
        Ok(())
    }

    async fn persist_context(&self, turn: &Arc<Turn>, step: &Step<'_>) -> Result<(), TurnError> {
        if step.outcome != StepOutcome::Done || step.schema.is_some() || !turn.project().settings().watch.memory {
            return Ok(());
        }
        let files = turn.list_modified_files();
        // A later worker that changed nothing, such as the reviewer, does not log the task again.
        let request = self.0.lock().as_mut().and_then(|logged| {
            (logged.files.replace(files.clone()).as_ref() != Some(&files)).then(|| logged.request.clone())
        });
        let Some(request) = request else { return Ok(()) };
        let masker = turn.project().load_masker().await;
        let summarize = |text: &str| truncate_with_ellipsis(&to_single_line(&masker.mask(text)), LOGGED_BYTES);
        let mut entry = format!("{} => {}", summarize(&request), summarize(&step.reply.message.text));
        if !files.is_empty() {
            entry += &format!(" (changed {})", summarize(&files.join(", ")));
        }
        if let Err(error) = open_memory(turn).append_log("task", [entry]) {
            turn.notify(Level::Warning, format!("The task was not logged in memory: {error}"));
        }
        Ok(())
    }
}

fn open_memory(turn: &Turn) -> Memory {
    Memory::new(turn.project().project_state())
}

fn parse_remember_command(message: &str) -> Option<&str> {
    let rest = message.trim_start().strip_prefix("/remember")?;
    rest.chars().next().is_none_or(char::is_whitespace).then(|| rest.trim())
}

/// Both `Ok` and `Err` end the turn without a model request.
async fn store_fact(turn: &Turn, fact: &str) -> Result<TurnError, TurnError> {
    if fact.is_empty() || fact.len() > MAX_FACT_BYTES {
        let message = format!("write /remember and then one fact, of at most {MAX_FACT_BYTES} bytes");
        return Err(TurnError::new(Ending::BadRequest, message));
    }
    turn.project().scan_project().await;
    let fact = to_single_line(&turn.project().secrets().masker().mask(fact));
    let (memory, saved) = (open_memory(turn), format!("Remembered: {fact}"));
    run_blocking(move || memory.remember(&fact)).await?;
    Ok(TurnError::new(Ending::Done, saved))
}
