//! How a turn and its workers ended.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub ending: Ending,
    pub status: ExecutionStatus,
    /// The reason for the ending, in one line; always present when the ending is not `done`.
    pub message: Option<String>,
    pub files_modified: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Done,
    Cancelled,
    /// Kairo was killed while the turn ran.
    Interrupted,
    /// The turn reached its step limit.
    Budget,
    /// The model repeated itself or gave no usable reply.
    Stalled,
    /// The configured check still fails.
    CheckFailed,
    ModelError,
    /// The settings or the request are invalid.
    BadRequest,
    Error,
}

/// The result of verifying the changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ExecutionStatus {
    /// The check or the project's tests passed after the last edit.
    Success,
    Failed,
    #[default]
    Unverified,
}

/// Each worker's output for the current task, by worker name.
pub type WorkerOutputs = BTreeMap<String, WorkerOutput>;

/// The field names are those of the HTTP API's `node_update`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct WorkerOutput {
    pub summary: String,
    /// The unified diff of what the worker changed.
    pub generated_code: String,
    pub execution_status: ExecutionStatus,
    pub files_modified: Vec<String>,
    pub commands_run: Vec<String>,
}

impl WorkerOutput {
    /// Merges a later run of the same worker: replaces `summary` and `execution_status`, and appends to the other
    /// fields.
    pub fn merge(&mut self, later: Self) {
        self.summary = later.summary;
        self.execution_status = later.execution_status;
        self.generated_code.push_str(&later.generated_code);
        self.commands_run.extend(later.commands_run);
        for path in later.files_modified {
            if !self.files_modified.contains(&path) {
                self.files_modified.push(path);
            }
        }
    }
}
