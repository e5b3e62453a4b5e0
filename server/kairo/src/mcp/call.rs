//! Runs one turn and converts its events into a tool result.

use anyhow::Context as _;
use kairo_engine::{Events, Thread};
use kairo_protocol::{Answer, Ending, EventKind, Level, Op, Outcome, Question, WorkerOutputs};
use rmcp::model::{CallToolResult, ContentBlock};
use tokio::sync::OwnedMutexGuard;

use super::order::QueueTicket;
use super::progress::Progress;
use super::task::Report;

/// Dropping an unfinished call cancels its turn.
pub(super) struct Call {
    thread: Thread,
    events: Events,
    is_task: bool,
    has_finished: bool,
    tool_output: Option<String>,
    worker_outputs: WorkerOutputs,
    /// Included in the result, since the client has no other way to display them.
    warnings: Vec<String>,
    pub thread_guard: Option<OwnedMutexGuard<Thread>>,
    pub ticket: Option<QueueTicket>,
}

pub(super) enum CallState {
    Asked { id: String, question: Question },
    Finished(CallToolResult),
}

impl Call {
    pub(super) fn new(thread: Thread, events: Events, is_task: bool) -> Self {
        Self {
            is_task,
            events,
            thread,
            has_finished: false,
            tool_output: None,
            worker_outputs: WorkerOutputs::new(),
            warnings: Vec::new(),
            thread_guard: None,
            ticket: None,
        }
    }

    pub(super) async fn run_until_question(&mut self, progress: &mut Progress<'_>) -> anyhow::Result<CallState> {
        loop {
            let event =
                progress.run_with_heartbeat(self.events.next()).await.context("the turn's events ended early")?;
            progress.report_event(&event.kind, self.is_task).await;
            match &event.kind {
                EventKind::ToolFinished { output, .. } => self.tool_output = Some(output.clone()),
                EventKind::WorkerFinished { worker_outputs, .. } => self.worker_outputs = worker_outputs.clone(),
                EventKind::Notice { level: Level::Warning, text } => self.add_warning(text.clone()),
                EventKind::Asked { id, question } => {
                    // Release the ticket, since the user may take minutes to answer.
                    self.ticket = None;
                    return Ok(CallState::Asked { id: id.clone(), question: question.clone() });
                }
                EventKind::Finished { outcome } => {
                    self.has_finished = true;
                    return Ok(CallState::Finished(self.build_result(outcome)));
                }
                _ => {}
            }
        }
    }

    pub(super) fn submit_answer(&self, question: String, answer: Answer) {
        // Fails only if the question is no longer pending.
        let _ = self.thread.submit(Op::Answer { question, answer });
    }

    pub(super) fn add_warning(&mut self, text: String) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    fn build_result(&mut self, outcome: &Outcome) -> CallToolResult {
        let mut result = if self.is_task {
            Report::new(self.thread.id(), outcome, &self.worker_outputs, &self.warnings).into()
        } else {
            let output = self.tool_output.take().or_else(|| outcome.message.clone());
            CallToolResult::success(output.iter().chain(&self.warnings).map(ContentBlock::text).collect())
        };
        result.is_error = Some(outcome.ending != Ending::Done);
        result
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if !self.has_finished {
            self.thread.cancel();
        }
    }
}
