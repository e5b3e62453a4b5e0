//! The arguments and result of `orchestrate_coding_task`.

use kairo_protocol::{Ending, ExecutionStatus, Outcome, WorkerOutput, WorkerOutputs};
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) const NAME: &str = "orchestrate_coding_task";

/// The caller's context window is limited, and it can read the files instead.
const MAX_DIFF_BYTES: usize = 16_000;

#[derive(Deserialize)]
pub(super) struct Arguments {
    pub prompt: String,
    pub thread_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Report<'a> {
    /// Pass it back to continue this conversation.
    thread_id: &'a str,
    ending: Ending,
    /// The workers' final messages, and why the task ended if it is not done.
    summary: String,
    execution_status: ExecutionStatus,
    files_modified: &'a [String],
    commands_run: Vec<&'a str>,
    /// A unified diff of the changes.
    generated_code: String,
    warnings: &'a [String],
}

impl<'a> Report<'a> {
    pub(super) fn new(
        thread_id: &'a str,
        outcome: &'a Outcome,
        workers: &'a WorkerOutputs,
        warnings: &'a [String],
    ) -> Self {
        let get_nonempty =
            |get_field: fn(&WorkerOutput) -> &str| workers.values().map(get_field).filter(|text| !text.is_empty());
        let summaries: Vec<_> = get_nonempty(|worker| &worker.summary).chain(outcome.message.as_deref()).collect();
        let mut diff: String = get_nonempty(|worker| &worker.generated_code).collect();
        if diff.len() > MAX_DIFF_BYTES {
            diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
            diff.push_str("\n[The rest of the diff is left out; read the files.]");
        }
        Self {
            thread_id,
            ending: outcome.ending,
            summary: summaries.join("\n\n"),
            execution_status: outcome.status,
            files_modified: &outcome.files_modified,
            commands_run: workers.values().flat_map(|worker| &worker.commands_run).map(String::as_str).collect(),
            generated_code: diff,
            warnings,
        }
    }
}

impl From<Report<'_>> for CallToolResult {
    fn from(report: Report<'_>) -> Self {
        let fields = json!(report);
        let metadata = ["thread_id", "ending", "execution_status", "files_modified", "commands_run"]
            .map(|name| format!("{name}: {}", fields[name].as_str().map_or(fields[name].to_string(), str::to_owned)));
        let parts = [report.summary, report.warnings.join("\n"), metadata.join("\n"), report.generated_code];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
        let mut result = Self::success(vec![ContentBlock::text(text)]);
        result.structured_content = Some(fields);
        result
    }
}
