//! Operations that a front end submits to a thread.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::Answer;
use crate::message::Image;

/// Every op but `Answer` and `Cancel` is a turn: it runs alone, from `TurnStarted` to `Finished`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Op {
    /// Starts a task. While one runs, the text steers it at its next step.
    Prompt(Prompt),
    /// Runs one tool, subject to permission checks, without a model.
    CallTool {
        name: String,
        arguments: Value,
    },
    /// Reverts file changes.
    Undo(Undo),
    /// Reverts the latest undo.
    Redo,
    /// Compacts the model's context now.
    Compact,
    Answer {
        question: String,
        answer: Answer,
    },
    Cancel,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[ts(optional_fields)]
pub struct Prompt {
    pub text: String,
    #[serde(default)]
    pub mode: Mode,
    /// The worker to start with; otherwise the supervisor picks.
    #[serde(default)]
    pub worker: Option<String>,
    #[serde(default)]
    pub model: Option<String>,
    #[serde(default)]
    pub selections: Vec<Selection>,
    #[serde(default)]
    pub images: Vec<Image>,
    /// Discards the conversation from this turn on before the task starts, to retry or to resend an edited message.
    #[serde(default)]
    pub replaces_turn: Option<u32>,
    /// The session is non-interactive, so every question is answered no.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[ts(skip)]
    pub unattended: bool,
}

impl Prompt {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Agent,
    /// Read-only.
    Plan,
    /// Each edit is shown first, and the user accepts or rejects it.
    Review,
}

/// Lines of a file that the user attached to a message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    pub path: String,
    /// From 1, inclusive.
    pub start_line: u32,
    pub end_line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[ts(optional_fields)]
pub struct Undo {
    /// Restores the files to their state before this turn. By default, reverts the last turn that is not yet undone.
    pub before_turn: Option<u32>,
    /// Reverts only this turn, instead of using `before_turn`.
    pub turn: Option<u32>,
    /// Only this file.
    pub path: Option<String>,
    /// Only these hunks, from 0, of that turn's diff of that file.
    pub hunks: Option<Vec<u32>>,
}
