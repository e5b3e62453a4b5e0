//! What the attempts at a task share: their limit, the original transcript, and the best failure so far.

use std::sync::Arc;

use kairo_config::Protocol;
use kairo_models::model::Model;
use kairo_protocol::message::Message;
use kairo_protocol::{ExecutionStatus, Mode};
use kairo_workspace::FileHistory;

use super::{GraphState, get_built_in_worker};
use crate::read_tracking::ReadTracker;
use crate::task::{Focus, Task, list_shown_files, plan_attempts, set_shown_files};
use crate::worker::CODER;
use crate::{TurnError, prompts};

/// An attempt without tools is one short reply, and one with tools explores the project again.
const DEFAULT_EDITS_ATTEMPTS: u32 = 8;
const DEFAULT_TOOLS_ATTEMPTS: u32 = 4;
/// At a profile's temperature, a repeated request too often gives the same reply.
const RETRY_TEMPERATURE: f64 = 0.9;

pub(super) struct Attempts {
    pub limit: u32,
    /// The attempts that have started.
    pub count: u32,
    pub model: Arc<dyn Model>,
    protocol: Protocol,
    /// One for each attempt after the first, once it is known that there are any.
    plan: Option<Vec<Focus>>,

    /// The transcript up to the task's message, which the server has cached.
    pub origin: Snapshot,
    /// The failed attempt that fixed the most and broke nothing, with its number of remaining failures.
    best: Option<(usize, Snapshot)>,
}

/// The state of a task at the end of an attempt, or before the first.
pub(super) struct Snapshot {
    pub number: u32,
    messages: Vec<Arc<Message>>,
    reads: ReadTracker,
    shown_files: Vec<String>,
    pub changes: Vec<FileHistory>,
}

impl Snapshot {
    pub fn capture(state: &GraphState<'_>, number: u32) -> Self {
        let turn = state.pipeline.turn();
        let (messages, reads) = (state.messages.messages().to_vec(), state.messages.reads().fork());
        Self { number, messages, reads, shown_files: list_shown_files(turn), changes: turn.list_task_changes() }
    }

    pub fn restore_transcript(&self, state: &mut GraphState<'_>) {
        if state.messages.messages() != self.messages {
            state.messages.replace(self.messages.clone());
        }
        state.messages.reads().restore(&self.reads);
        set_shown_files(state.pipeline.turn(), &self.shown_files);
    }
}

impl Attempts {
    /// `None` if the task gets one attempt.
    pub async fn new(state: &GraphState<'_>) -> Option<Self> {
        let turn = state.pipeline.turn();
        let worker = state.named_worker.unwrap_or_else(|| get_built_in_worker(turn, CODER));
        if turn.mode() != Mode::Agent || worker.read_only {
            return None;
        }
        let resolve = turn.project().resolve_model(worker.model.as_deref().or(state.model.as_deref()), &worker.name);
        // The first step reports a model that cannot be reached.
        let model = turn.run_until_cancelled(resolve).await.ok()?.ok()?;
        let protocol = worker.get_protocol(&*model);
        let limit = match (turn.project().settings().agent.attempts, protocol) {
            (Some(limit), _) => limit.get(),
            _ if !model.is_local() => 1,
            (None, Protocol::Edits) => DEFAULT_EDITS_ATTEMPTS,
            (None, Protocol::Tools) => DEFAULT_TOOLS_ATTEMPTS,
        };
        (limit > 1).then(|| Self {
            limit,
            count: 0,
            model,
            protocol,
            plan: None,
            origin: Snapshot::capture(state, 0),
            best: None,
        })
    }

    /// Call it on the original files, before any attempt but the first. It may raise the default limit.
    pub async fn plan_remaining(&mut self, state: &GraphState<'_>) {
        let (turn, task) = (state.pipeline.turn(), state.services.task.get());
        if self.plan.is_some() || self.protocol != Protocol::Edits || !task.is_about_failure {
            return;
        }
        let shown_text = self.origin.messages.last().map_or("", |message| &message.text);
        let (rewrite_count, duration) = (DEFAULT_EDITS_ATTEMPTS as usize - 1, state.services.baseline.get_duration());
        let plan = self.plan.insert(plan_attempts(turn, &task, shown_text, rewrite_count, duration).await);
        if turn.project().settings().agent.attempts.is_none() {
            self.limit = plan.len() as u32 + 1;
        }
    }

    /// Gives `state`, whose files are the original ones, the prompt and sampling of attempt `number`.
    pub async fn prepare_state(&self, state: &mut GraphState<'_>, number: u32) {
        if number == 1 {
            return;
        }
        self.origin.restore_transcript(state);
        if let Some(focus) = self.plan.as_ref().map(|plan| &plan[(number as usize - 2) % plan.len()]) {
            focus.apply(state.pipeline.turn(), &*self.model, &mut state.messages).await;
            let suspect_lines = if let Focus::Lines(lines, _) = focus { lines.clone() } else { Vec::new() };
            state.services.task.set(Task { suspect_lines, ..state.services.task.get() });
        }

        // A paid provider's default is random enough, and some of them reject the parameter.
        state.temperature = self.model.is_local().then_some(RETRY_TEMPERATURE);
        state.runs.clear();
        state.worker_outputs.clear();
        state.pipeline.begin_attempt();
    }

    pub fn record_failure(&mut self, state: &GraphState<'_>, number: u32) {
        let failure_count = state.services.baseline.measure_progress(state.pipeline.turn());
        if let Some(count) = failure_count.filter(|count| self.best.as_ref().is_none_or(|(best, _)| count < best)) {
            self.best = Some((count, Snapshot::capture(state, number)));
        }
    }

    /// Ends a task whose files are the original ones again.
    pub async fn conclude(&self, state: &mut GraphState<'_>, error: TurnError) -> TurnError {
        let (turn, count) = (state.pipeline.turn(), self.count);
        let mut result = "the files are as they were".to_owned();
        self.origin.restore_transcript(state);
        if let Some((_, best)) = &self.best
            && let Ok(changes) = turn.apply_changes(&best.changes).await
        {
            turn.report_changes(None, &changes).await;
            best.restore_transcript(state);
            result = format!("the files have attempt {}, which fixed some tests and broke none", best.number);
        } else {
            state.messages.push(Message::assistant(prompts::ATTEMPTS_FAILED));
        }
        if state.services.baseline.has_failed() {
            turn.set_status(ExecutionStatus::Failed);
        }
        TurnError::new(error.ending, format!("{}; none of {count} attempts passed, so {result}", error.message))
    }
}
