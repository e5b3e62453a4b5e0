//! Converts a thread's events to the API's stream. Each becomes one message, whose id is its sequence number.

use axum::response::sse;
use kairo_protocol::{Ending, Event, EventKind, Outcome, WorkerOutputs};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

/// The messages that a client needs. Any other is a thread's event, with its `type` as `event`.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Milestone<'a> {
    /// Always first.
    Started { thread_id: &'a str },
    /// After the supervisor or a worker has acted.
    NodeUpdate {
        node: &'a str,
        next_worker: Option<&'a str>,
        worker_outputs: &'a WorkerOutputs,
        messages: [NodeMessage<'a>; 1],
    },
    /// Last, if the task is done.
    Completed { thread_id: &'a str, outcome: &'a Outcome },
    /// Last, if the task is not done.
    Error { error: String, thread_id: &'a str, outcome: Option<&'a Outcome> },
}

#[derive(Serialize, JsonSchema)]
pub(super) struct NodeMessage<'a> {
    sender: &'a str,
    content: &'a str,
}

pub(super) fn to_sse_event(data: &impl Serialize) -> sse::Event {
    sse::Event::default().json_data(data).expect("events have only text keys")
}

pub(super) struct Translator {
    thread_id: String,
    worker_outputs: WorkerOutputs,
}

impl Translator {
    pub(super) fn new(thread_id: &str) -> Self {
        Self { thread_id: thread_id.to_owned(), worker_outputs: WorkerOutputs::new() }
    }

    pub(super) fn build_started_event(&self) -> sse::Event {
        to_sse_event(&Milestone::Started { thread_id: &self.thread_id })
    }

    /// Records the worker outputs, which later messages include.
    pub(super) fn record_event(&mut self, kind: &EventKind) {
        match kind {
            EventKind::TurnStarted { .. } => self.worker_outputs.clear(),
            EventKind::WorkerFinished { worker_outputs, .. } => self.worker_outputs.clone_from(worker_outputs),
            _ => {}
        }
    }

    pub(super) fn translate_event(&mut self, event: &Event) -> sse::Event {
        self.record_event(&event.kind);
        let Self { thread_id, worker_outputs } = &*self;
        let node = |node, next_worker, content| {
            let messages = [NodeMessage { sender: node, content }];
            to_sse_event(&Milestone::NodeUpdate { node, next_worker, worker_outputs, messages })
        };
        let message = match &event.kind {
            EventKind::Routed { next_worker, reasoning, .. } => node("supervisor", Some(next_worker), reasoning),
            EventKind::WorkerFinished { worker, .. } => {
                node(worker, None, worker_outputs.get(worker).map_or("", |output| &output.summary))
            }
            EventKind::Finished { outcome } if outcome.ending == Ending::Done => {
                to_sse_event(&Milestone::Completed { thread_id, outcome })
            }
            EventKind::Finished { outcome } => {
                let error = outcome.message.clone().unwrap_or_default();
                to_sse_event(&Milestone::Error { error, thread_id, outcome: Some(outcome) })
            }
            other_kind => {
                let mut fields = json!(other_kind).as_object_mut().map(std::mem::take).unwrap_or_default();
                let event_type = fields.shift_remove("type").unwrap_or_default();
                fields.shift_insert(0, "event".to_owned(), event_type);
                to_sse_event(&fields)
            }
        };
        message.id(event.seq.to_string())
    }
}
