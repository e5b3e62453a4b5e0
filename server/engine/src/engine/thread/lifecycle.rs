//! Starts a turn, runs its op, and always records an `Ending`.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kairo_protocol::{Ending, EventKind, ExecutionStatus, Op, Outcome, Prompt, limits};
use kairo_store::Lock;

use super::{Thread, ThreadError};
use crate::extensions::{ExtensionChain, TaskServices};
use crate::pipeline::Pipeline;
use crate::turn::Journal;
use crate::{Engine, Turn, TurnError, Worker, graph, undo};

/// Lets an edit in progress complete and be recorded.
const CANCEL_GRACE: Duration = Duration::from_secs(3);

/// Acquires the thread's lock and emits `TurnStarted`. Also returns the `seq` of the preceding event.
pub(super) fn begin_turn(thread: &Thread, op: &Op, is_unattended: bool) -> Result<(Arc<Turn>, u32), ThreadError> {
    let engine = thread.engine();
    match op {
        Op::Prompt(prompt) => check_prompt(engine, prompt)?,
        Op::Answer { .. } | Op::Cancel => {
            return Err(ThreadError::BadRequest("that op is not a turn".into()));
        }
        _ => {}
    }
    let writer = engine.store().lock(thread.id())?.ok_or_else(|| thread.create_busy_error())?;
    let seq = end_interrupted_turn(thread, &writer)?;
    let number = engine.store().get_summary(thread.id())?.map_or(0, |summary| summary.turns) + 1;
    let journal = Journal::new(engine.0.project.clone(), thread.id(), thread.0.live.clone(), writer, seq);
    Ok((Turn::begin(journal, number, op, is_unattended), seq))
}

/// Ends a turn that a killed process left open, unless another process is running it.
pub(super) fn close_interrupted_turn(thread: &Thread) -> Result<(), ThreadError> {
    let store = thread.engine().store();
    let is_open = store.get_last_event(thread.id())?.is_some_and(|(_, kind)| !is_finished(kind.as_ref()));
    if is_open && let Some(writer) = store.lock(thread.id())? {
        end_interrupted_turn(thread, &writer)?;
    }
    Ok(())
}

pub(super) async fn run_turn(engine: &Engine, turn: &Arc<Turn>, op: Op) -> Outcome {
    let (services, chain) = (TaskServices::default(), &engine.0.extensions);
    let pipeline = Pipeline::new(turn.clone(), engine.tools().to_vec(), chain.create_for_turn(services.clone()));
    let work = AssertUnwindSafe(execute_op(&pipeline, chain, &services, op)).catch_unwind();
    let grace_timeout = turn.cancelled().then(|()| tokio::time::sleep(CANCEL_GRACE));
    let result = tokio::select! {
        result = work => result.unwrap_or_else(|_| {
            Err(TurnError::new(Ending::Error, "internal error: Kairo panicked; the thread is saved, so try again"))
        }),
        () = grace_timeout => Err(TurnError::cancelled()),
    };
    turn.set_active_run(None);
    turn.log_job_changes().await;
    turn.report_new_ports();
    let (ending, message) = match result.and_then(|message| Ok(turn.save().map(|()| message)?)) {
        Ok(message) => (Ending::Done, message),
        Err(error) => (error.ending, Some(error.message)),
    };
    let remarks: Vec<_> = message.into_iter().chain(pipeline.finish_turn()).collect();
    let message = (!remarks.is_empty()).then(|| remarks.join("; "));
    Outcome { ending, message, status: turn.status(), files_modified: turn.list_modified_files() }
}

/// Returns an optional message for the user on success.
async fn execute_op(
    pipeline: &Pipeline,
    chain: &ExtensionChain,
    services: &TaskServices,
    op: Op,
) -> Result<Option<String>, TurnError> {
    let turn = pipeline.turn();
    for job in turn.project().commands().list_jobs(turn.thread_id()).into_values() {
        job.collect_changes(None).await?;
    }
    match op {
        Op::Prompt(prompt) => graph::run_task(pipeline, chain, services, prompt).await,
        Op::CallTool { name, arguments } => pipeline.call_tool_directly(name, arguments).await,
        Op::Compact => graph::compact_thread(pipeline).await,
        Op::Undo(request) => undo::undo_changes(turn, request).await,
        Op::Redo => undo::redo_changes(turn).await,
        Op::Answer { .. } | Op::Cancel => unreachable!("`begin_turn` refuses ops that are not turns"),
    }
}

pub(super) fn check_prompt(engine: &Engine, prompt: &Prompt) -> Result<(), ThreadError> {
    if prompt.text.trim().is_empty() && prompt.images.is_empty() {
        return Err(ThreadError::BadRequest("the task is empty; say what Kairo should do".into()));
    }
    let images: usize = prompt.images.iter().map(|image| image.base64.len()).sum();
    if prompt.text.len() > limits::MESSAGE_BYTES || images > limits::IMAGE_BYTES {
        let (text, images) = (limits::MESSAGE_BYTES >> 20, limits::IMAGE_BYTES >> 20);
        return Err(ThreadError::BadRequest(format!(
            "a message is limited to {text} MiB of text and {images} MiB of images; save it in a file and name that"
        )));
    }
    if let Some(name) = &prompt.worker {
        Worker::find(engine.workers(), name).map_err(ThreadError::BadRequest)?;
    }
    Ok(())
}

fn is_finished(kind: Option<&EventKind>) -> bool {
    matches!(kind, Some(EventKind::Finished { .. }))
}

/// Returns the number of the thread's last event.
fn end_interrupted_turn(thread: &Thread, _writer: &Lock) -> Result<u32, ThreadError> {
    let store = thread.engine().store();
    let Some((seq, last)) = store.get_last_event(thread.id())? else { return Ok(0) };
    if is_finished(last.as_ref()) {
        return Ok(seq);
    }
    let outcome = Outcome {
        ending: Ending::Interrupted,
        status: ExecutionStatus::Unverified,
        message: Some("Kairo was closed before this turn ended".into()),
        files_modified: Vec::new(),
    };
    let event = kairo_protocol::Event { seq: seq + 1, run: None, kind: EventKind::Finished { outcome } };
    store.append(thread.id(), &[kairo_store::Record::Event(Arc::new(event))])?;
    Ok(seq + 1)
}
