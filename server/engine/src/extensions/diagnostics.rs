//! Continues a worker if the editor's other language servers report errors that its edits introduced.
//!
//! The check runs only after the worker's final reply, since errors between related edits are transient.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::Level;
use kairo_protocol::message::Message;
use kairo_protocol::sidecar::Severity;
use kairo_workspace::{Editor, FileDiagnostic};
use parking_lot::Mutex;

use crate::pipeline::{Extension, Input, Step, StepOutcome};
use crate::{Turn, TurnError, prompts};

const MAX_ROUNDS: u32 = 2;
const MAX_REPORTED_ERRORS: usize = 10;
const MAX_MESSAGE_CHARACTERS: usize = 300;

#[derive(Default)]
pub(super) struct NewErrors(Mutex<DiagnosticState>);

#[derive(Default)]
struct DiagnosticState {
    /// The errors at the start of the turn, plus those reported to the model since.
    errors: Option<Vec<FileDiagnostic>>,
    round_count: u32,
}

#[async_trait]
impl Extension for NewErrors {
    async fn enrich_input(&self, turn: &Arc<Turn>, _input: &mut Input<'_>) -> Result<(), TurnError> {
        if let Some(editor) = turn.project().workspace().editor() {
            self.0.lock().errors.get_or_insert_with(|| collect_errors(turn, &**editor));
        }
        Ok(())
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let Some(editor) = turn.project().workspace().editor() else { return Ok(()) };
        if step.outcome != StepOutcome::Done || step.worker.read_only || turn.list_modified_files().is_empty() {
            return Ok(());
        }
        turn.run_until_cancelled(editor.wait_for_diagnostics()).await?;
        let mut state = self.0.lock();
        let new_errors =
            subtract_diagnostics(collect_errors(turn, &**editor), state.errors.clone().unwrap_or_default());
        if new_errors.is_empty() || state.round_count == MAX_ROUNDS {
            return Ok(());
        }
        let lines: Vec<_> =
            new_errors.iter().take(MAX_REPORTED_ERRORS).map(|error| format_diagnostic(turn, error)).collect();
        let errors = lines.join("\n");
        turn.notify(Level::Info, format!("The editor reports new errors, which go back to the model:\n{errors}"));
        step.transcript.push(Message::user(prompts::render_template(prompts::NEW_ERRORS, &[("errors", &errors)])));
        step.outcome = StepOutcome::Continue;
        state.round_count += 1;
        state.errors.get_or_insert_default().extend(new_errors);
        Ok(())
    }
}

fn collect_errors(turn: &Turn, editor: &dyn Editor) -> Vec<FileDiagnostic> {
    let root = turn.project().workspace().root();
    let mut diagnostics = editor.get_diagnostics();
    diagnostics.retain(|entry| entry.diagnostic.severity == Severity::Error && entry.path.starts_with(root));
    diagnostics
}

/// Returns `errors` minus `known`. Line numbers are not compared, since edits shift them.
fn subtract_diagnostics(mut errors: Vec<FileDiagnostic>, mut known: Vec<FileDiagnostic>) -> Vec<FileDiagnostic> {
    errors.retain(|error| {
        let is_same =
            |old: &FileDiagnostic| old.path == error.path && old.diagnostic.message == error.diagnostic.message;
        known.iter().position(is_same).map(|index| known.swap_remove(index)).is_none()
    });
    errors
}

fn format_diagnostic(turn: &Turn, FileDiagnostic { path, diagnostic }: &FileDiagnostic) -> String {
    let path = path.strip_prefix(turn.project().workspace().root()).unwrap_or(path);
    let message: String = diagnostic.message.chars().take(MAX_MESSAGE_CHARACTERS).collect();
    format!("{}:{}: {message}", path.display(), diagnostic.line)
}
