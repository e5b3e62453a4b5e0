//! A question to the user is an event, and an op answers it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use super::FileDiff;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub kind: QuestionKind,
    /// One self-contained line, to which "yes" means proceed.
    pub text: String,
    /// The command or other text to show with it.
    pub detail: Option<String>,
    /// The edit to accept, whole or by hunk.
    pub diff: Option<FileDiff>,
    /// What [`Answer::Always`] would remember; without it, that answer is not offered.
    pub always: Option<String>,
}

impl Question {
    pub fn new(kind: QuestionKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), detail: None, diff: None, always: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum QuestionKind {
    OutsideWorkspace,
    /// An edit to a protected path, such as one under `.git`.
    ProtectedFile,
    Command,
    /// An external tool that is not read-only.
    OutsideTool,
    /// A grant that widens the sandbox, or running without it.
    LeaveSandbox,
    TrustProject,
    ReviewEdit,
    SaveBuffers,
}

impl QuestionKind {
    /// Whether the user must approve interactively, so that `--yes` does not apply.
    pub fn requires_interactive_approval(self) -> bool {
        matches!(self, Self::LeaveSandbox | Self::TrustProject)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Yes,
    Always,
    No,
    /// Accepts only these hunks of the question's diff, counted from 0.
    Hunks(Vec<u32>),
}

impl Answer {
    pub fn is_approval(&self) -> bool {
        matches!(self, Self::Yes | Self::Always)
    }
}
