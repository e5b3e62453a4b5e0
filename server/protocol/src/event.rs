//! Events that a thread emits to its front ends.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::{Answer, Op, Outcome, Question, WorkerOutputs};
use crate::FileDiff;

/// The supervisor's `next_worker` when the task is over.
pub const FINISH: &str = "FINISH";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct Event {
    /// Counts from 1 within a thread.
    pub seq: u32,
    /// The worker run that the event belongs to, counted from 1 within the turn. Absent outside a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub run: Option<u32>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum EventKind {
    /// Always first in a turn. Turns count from 1.
    TurnStarted {
        thread_id: String,
        turn: u32,
        op: Op,
    },
    /// A message that the user sent mid-run has reached the model.
    Steered {
        text: String,
    },
    /// The supervisor chose a worker, or [`FINISH`].
    Routed {
        next_worker: String,
        reasoning: String,
        by_model: bool,
    },
    /// A request was sent to the model. The deltas that follow are one reply.
    Generating {
        model: String,
    },
    TextDelta {
        text: String,
    },
    ThinkingDelta {
        text: String,
    },
    /// The deltas since the last `Generating` are discarded, and the reply restarts.
    ReplyDiscarded {
        reason: String,
    },
    /// One reply's token usage and context window size.
    Usage {
        usage: Usage,
        window: Option<u32>,
    },
    /// `subject` is the path, command or query, for a one-line display.
    ToolStarted {
        call: String,
        name: String,
        subject: String,
        effect: Effect,
        arguments: Value,
    },
    /// Output of a running command, with terminal escapes removed.
    ToolOutput {
        call: String,
        text: String,
    },
    /// `summary` is one line; `output` is the result sent to the model.
    ToolFinished {
        call: String,
        failed: bool,
        summary: String,
        output: String,
    },
    /// `call` is absent when no tool made the change, as with an undo.
    FileChanged {
        call: Option<String>,
        diff: FileDiff,
    },
    Asked {
        id: String,
        question: Question,
    },
    Answered {
        id: String,
        answer: Answer,
    },
    Notice {
        level: Level,
        text: String,
    },
    /// The configured check ran.
    Checked {
        command: String,
        passed: bool,
        output: String,
    },
    WorkerFinished {
        worker: String,
        worker_outputs: WorkerOutputs,
    },
    /// Always last in a turn and sent once, even after a cancel.
    Finished {
        outcome: Outcome,
    },
}

/// The maximum side effect of a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Read,
    Write,
    Execute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Info,
    Warning,
}

/// A row in a list of threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ThreadSummary {
    pub id: String,
    /// The start of the first message.
    pub title: String,
    pub turns: u32,
    /// Milliseconds since the Unix epoch.
    #[ts(type = "number")]
    pub updated: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Usage {
    /// The whole prompt, cached part included.
    pub input_tokens: u32,
    pub cached_tokens: u32,
    pub output_tokens: u32,
    /// In US dollars, if the provider or the settings give prices.
    pub cost: Option<f64>,
}
