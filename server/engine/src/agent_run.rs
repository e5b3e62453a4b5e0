//! One worker's run: its model, transcript, step budget, and share of the turn's changes.

use std::sync::Arc;

use kairo_models::model::Model;
use kairo_protocol::WorkerOutput;
use kairo_store::Cause;
use kairo_workspace::{FileHistory, run_blocking};

use crate::{Transcript, Turn, TurnError, Worker};

/// A command can change any number of files, and the diff goes into an event and other workers' prompts.
const MAX_DIFFED_FILES: usize = 200;

pub(crate) struct AgentRun<'a> {
    turn: &'a Arc<Turn>,
    pub worker: &'a Worker,
    /// Resolved with its profile before the first request, so that the prompt's prefix stays the same.
    pub model: Arc<dyn Model>,
    /// It also tracks what the model has read.
    pub transcript: &'a mut Transcript,
    pub remaining_steps: u32,
    /// Replaces the profile's temperature.
    pub temperature: Option<f64>,
    last_change_id: i64,
    earlier_command_count: usize,
}

impl<'a> AgentRun<'a> {
    /// `role` selects the model if `model_name` is `None`.
    pub async fn begin(
        turn: &'a Arc<Turn>,
        worker: &'a Worker,
        (model_name, role): (Option<&str>, &str),
        transcript: &'a mut Transcript,
    ) -> Result<Self, TurnError> {
        Ok(Self {
            model: turn.run_until_cancelled(turn.project().resolve_model(model_name, role)).await??,
            temperature: None,
            remaining_steps: worker.max_steps.unwrap_or(u32::MAX),
            last_change_id: turn.get_last_change_id(),
            earlier_command_count: turn.list_commands().len(),
            turn,
            worker,
            transcript,
        })
    }

    /// Whether it changed any file, even if that change was reverted later.
    pub fn has_made_changes(&self) -> bool {
        self.turn.list_changes_after(self.last_change_id).iter().any(|change| change.cause != Cause::Check)
    }

    pub async fn build_output(&self, summary: String) -> Result<WorkerOutput, TurnError> {
        let mut histories = FileHistory::from_changes(self.turn.list_changes_after(self.last_change_id));
        histories.retain(FileHistory::is_listed);
        let (project, files_modified) =
            (self.turn.project().clone(), histories.iter().map(|file| file.path.clone()).collect());
        let build_diffs = move || -> Result<String, _> {
            histories
                .iter()
                .take(MAX_DIFFED_FILES)
                .map(|file| project.build_masked_diff(file).map(|diff| diff.unified))
                .collect()
        };
        let commands = self.turn.list_commands().into_iter().skip(self.earlier_command_count);
        Ok(WorkerOutput {
            summary,
            generated_code: run_blocking(build_diffs).await?,
            execution_status: self.turn.status(),
            files_modified,
            commands_run: commands.map(|run| run.command).collect(),
        })
    }
}
