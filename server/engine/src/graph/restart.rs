//! Starts a task again from its original files and prompt, until an attempt passes the tests.

use kairo_protocol::{Ending, Level};
use kairo_store::Cause;

use super::attempts::Attempts;
use super::{GraphState, parallel};
use crate::extensions::ExtensionChain;
use crate::task::Task;
use crate::{Turn, TurnError};

pub(super) async fn run_attempts(
    state: &mut GraphState<'_>,
    chain: &ExtensionChain,
) -> Result<Option<String>, TurnError> {
    let turn = state.pipeline.turn();
    let Some(mut attempts) = Attempts::new(state).await else { return state.run_workers().await };
    state.services.baseline.enable_selection();
    // By default the first attempt runs alone, so that a task that passes at once pays for nothing else.
    let mut may_run_in_parallel =
        turn.project().settings().agent.attempts.is_some() && state.services.baseline.has_failed();
    let mut can_isolate = true;
    loop {
        let mut result = None;
        let remaining_count = (attempts.limit - attempts.count) as usize;
        if may_run_in_parallel && can_isolate && remaining_count > 1 {
            let slot_count = turn.run_until_cancelled(attempts.model.count_free_slots()).await?;
            if slot_count > 1 {
                attempts.plan_remaining(state).await;

                (result, can_isolate) =
                    parallel::run_batch(state, chain, &mut attempts, slot_count.min(remaining_count)).await;
            }
        }
        let result = match result {
            Some(result) => result,
            None => {
                attempts.count += 1;
                attempts.prepare_state(state, attempts.count).await;
                state.services.task.set_attempts_left(attempts.count < attempts.limit);
                let result = state.run_workers().await;
                if result.is_err() {
                    attempts.record_failure(state, attempts.count);
                }
                result
            }
        };
        let Err(error) = result else { return result };
        let has_failed = matches!(error.ending, Ending::CheckFailed | Ending::Stalled);
        if has_failed && turn.is_steered() && state.pipeline.process_steering(&mut state.messages).await? {
            state.services.task.set_attempts_left(false);
            return state.run_workers().await;
        }
        let may_restart = has_failed && state.may_restart() && is_selection_possible(state).await;
        // What a first attempt leaves after an error or a cancellation is the user's to keep or undo.
        if turn.is_steered() || attempts.count <= 1 && !may_restart {
            return Err(error);
        }
        if let Err(cause) = discard_changes(turn).await {
            turn.notify(Level::Warning, format!("The files stay as this attempt left them, because {cause:#}."));
            return Err(error);
        }
        if !may_restart || attempts.count >= attempts.limit {
            return Err(attempts.conclude(state, error).await);
        }
        if error.ending == Ending::CheckFailed {
            state.services.task.set(Task { has_failed_attempt: true, ..state.services.task.get() });
        }
        attempts.plan_remaining(state).await;
        let (number, limit) = (attempts.count + 1, attempts.limit);
        turn.notify(
            Level::Info,
            format!("Attempt {number} of {limit} starts from the original files: {}.", error.message),
        );
        may_run_in_parallel = true;
    }
}

/// Without tests, only the user's own setting makes a stall worth another attempt.
async fn is_selection_possible(state: &GraphState<'_>) -> bool {
    let (turn, task) = (state.pipeline.turn(), state.services.task.get());
    let is_change =
        task.is_known_change() || !turn.list_task_changes().is_empty() || state.services.baseline.has_failed();
    turn.project().settings().agent.attempts.is_some()
        || is_change && state.services.baseline.detect_runner(turn, task.named_files.first().map(String::as_str)).await
}

async fn discard_changes(turn: &Turn) -> anyhow::Result<()> {
    let histories = turn.list_task_changes();
    let is_known = !turn.list_changes_after(0).iter().any(|change| change.cause == Cause::Unwatched);
    anyhow::ensure!(is_known, "not all of its changes are known");
    if histories.is_empty() {
        return Ok(());
    }
    let ran_commands =
        histories.iter().any(|history| history.has_cause(Cause::Command)) || !turn.list_commands().is_empty();
    if ran_commands && let Some(path) = turn.project().workspace().find_committed_path(histories.clone()).await {
        anyhow::bail!("its change to {path} is committed");
    }
    turn.revert_changes(histories).await
}

impl GraphState<'_> {
    /// A fresh attempt would lose what the user has said or refused since, or the stronger model's work.
    pub(super) fn may_restart(&self) -> bool {
        let turn = self.pipeline.turn();
        !turn.is_steered() && !turn.has_denials() && self.escalation_model.is_none()
    }
}
