//! Runs several attempts at once, each on an isolated copy of the project, and applies the first that passes.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use kairo_protocol::{Ending, EventKind, ExecutionStatus, Level};
use kairo_store::Cause;

use super::GraphState;
use super::attempts::{Attempts, Snapshot};
use crate::extensions::{ExtensionChain, TaskServices};
use crate::pipeline::Pipeline;
use crate::tool_context::ToolContext;
use crate::{Turn, TurnError};

type TaskResult = Result<Option<String>, TurnError>;

/// Returns the batch's result, and whether isolation suits the task. There is no result if it does not, and nothing
/// passed: the next attempt then runs on the user's files.
pub(super) async fn run_batch(
    state: &mut GraphState<'_>,
    chain: &ExtensionChain,
    attempts: &mut Attempts,
    size: usize,
) -> (Option<TaskResult>, bool) {
    let turn = state.pipeline.turn();
    let Some(forks) = create_forks(state, chain, size).await else { return (None, false) };
    let (first_number, limit) = (attempts.count + 1, attempts.limit);
    attempts.count += size as u32;
    turn.notify(Level::Info, format!("Attempts {first_number} to {} of {limit} run in parallel.", attempts.count));
    attempts.origin.restore_transcript(state);
    let mut running = FuturesUnordered::new();
    for (number, (pipeline, services)) in (first_number..).zip(&forks) {
        let mut fork = state.fork(pipeline, services);
        attempts.prepare_state(&mut fork, number).await;
        running.push(async move { (number, fork.run_workers().await, fork) });
    }

    let (mut winner, mut last_error, mut can_isolate) = (None, None, true);
    while let Some((number, result, fork)) = running.next().await {
        let fork_turn = fork.pipeline.turn();
        let is_known = !fork_turn.list_changes_after(0).iter().any(|change| change.cause == Cause::Unwatched);
        match result {
            Ok(_) if winner.is_none() && is_known => {
                forks.iter().for_each(|(pipeline, _)| pipeline.turn().cancel());
                winner = Some((number, fork));
                continue;
            }
            Err(error) if winner.is_none() && is_known && !fork_turn.has_denials() => {
                if error.ending != Ending::Cancelled {
                    turn.notify(Level::Info, format!("Attempt {number} failed: {}.", error.message));
                }
                attempts.record_failure(&fork, number);
                last_error = Some(error);
            }
            _ => can_isolate = false,
        }
        let events = fork_turn.journal().take_withheld_events();
        let usages = events.iter().filter(|event| matches!(event.kind, EventKind::Usage { .. }));
        usages.for_each(|event| turn.emit(event.kind.clone()));
    }
    futures::future::join_all(forks.iter().map(|(pipeline, _)| pipeline.turn().project().commands().shut_down())).await;

    match winner {
        Some((number, fork)) => (Some(adopt_winner(state, fork, number).await), true),
        None if can_isolate || turn.is_cancelled() => (last_error.map(Err), true),
        None => {
            // These attempts needed the user or the real files, so one of them is made up for.
            attempts.count = attempts.count.min(limit - 1);
            attempts.origin.restore_transcript(state);
            (None, false)
        }
    }
}

/// `None` if this system or the project's file system cannot isolate commands.
async fn create_forks(
    state: &GraphState<'_>,
    chain: &ExtensionChain,
    size: usize,
) -> Option<Vec<(Pipeline, TaskServices)>> {
    let turn = state.pipeline.turn();
    if !turn.project().settings().safety.sandbox.enabled {
        return None;
    }
    let turns = futures::future::try_join_all((0..size).map(|_| turn.fork())).await;
    let turns = turns.inspect_err(|error| tracing::debug!("attempts cannot be isolated: {error:#}")).ok()?;
    let create_fork = |turn: &Arc<Turn>| {
        let services = TaskServices { task: Arc::default(), baseline: state.services.baseline.clone() };
        services.task.set(state.services.task.get());
        services.task.set_attempts_left(true);
        (
            Pipeline::new(turn.clone(), state.pipeline.tools().to_vec(), chain.create_for_turn(services.clone())),
            services,
        )
    };
    let can_run_commands = ToolContext::for_program(turns.first()?.clone(), "").can_run_commands().await;
    can_run_commands.then(|| turns.iter().map(create_fork).collect())
}

/// Applies the winner's changes as one transaction, shows its steps, and runs the tests on the user's files.
async fn adopt_winner(state: &mut GraphState<'_>, mut fork: GraphState<'_>, number: u32) -> TaskResult {
    let (turn, fork_turn) = (state.pipeline.turn(), fork.pipeline.turn());
    let (remarks, snapshot) = (fork.pipeline.finish_turn(), Snapshot::capture(&fork, number));
    if let Err(error) = turn.apply_changes(&snapshot.changes).await {
        return Err(TurnError::new(Ending::Stalled, format!("attempt {number} was not applied, because {error:#}")));
    }
    turn.notify(Level::Info, format!("Attempt {number} finished first, and is applied."));
    for event in fork_turn.journal().take_withheld_events() {
        turn.set_active_run(event.run.map(|run| state.run_count + run));
        turn.emit(event.kind.clone());
    }
    turn.set_active_run(None);
    snapshot.restore_transcript(state);
    state.run_count += fork.run_count;
    state.finish_event = fork.finish_event.take();
    if fork_turn.status() == ExecutionStatus::Success {
        state.services.baseline.confirm_pass(turn).await?;
    } else {
        turn.set_status(fork_turn.status());
    }
    if state.pipeline.process_steering(&mut state.messages).await? {
        state.services.task.set_attempts_left(false);
        state.runs.clear();
        return state.run_workers().await;
    }
    Ok((!remarks.is_empty() && turn.status() != ExecutionStatus::Success).then(|| remarks.join("; ")))
}

impl<'a> GraphState<'a> {
    fn fork<'b>(&self, pipeline: &'b Pipeline, services: &'b TaskServices) -> GraphState<'b>
    where
        'a: 'b,
    {
        GraphState {
            pipeline,
            services,
            messages: self.messages.fork(pipeline.turn()),
            worker_outputs: Default::default(),
            task: self.task.clone(),
            task_reads: self.task_reads.fork(),
            named_worker: self.named_worker,
            model: self.model.clone(),
            escalation_model: None,
            has_new_message: false,
            runs: Vec::new(),
            run_count: 0,
            temperature: None,
            finish_event: None,
        }
    }
}
