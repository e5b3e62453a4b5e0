//! Logs what a command or an external tool changes, reports it, and in review mode lets the user reject it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use anyhow::Context as _;
use kairo_protocol::{Answer, Level, Mode, Question, QuestionKind};
use kairo_store::{Cause, Change};
use kairo_workspace::{Capture, FileHistory, run_blocking};

use super::ToolContext;
use crate::prompts;
use crate::turn::join_names;

/// More files than this are reviewed in one question.
const MAX_REVIEW_QUESTIONS: usize = 20;

impl ToolContext {
    /// An error means that nothing may be changed, since it could not be undone.
    pub(crate) async fn begin_capture(&self, is_traced: bool) -> anyhow::Result<Arc<Capture>> {
        let (log, author) = (self.workspace().change_log().clone(), self.turn.create_author(Cause::Command));
        let capture = run_blocking(move || log.begin_capture(&author.thread, author.turn, is_traced)).await;
        Ok(Arc::new(capture.context("Nothing was run, because the change log cannot be written")?))
    }

    /// Logs and reports the changes since `start`. Returns notes for the model.
    pub(crate) async fn collect_changes(
        &self,
        capture: Arc<Capture>,
        cause: Cause,
        start: Instant,
        is_running: bool,
    ) -> Vec<String> {
        let (editor, earlier) = (self.workspace().editor().cloned(), self.turn.list_changes_after(0));
        let is_users_change =
            move |path: &Path| editor.as_ref().is_some_and(|editor| editor.was_saved_by_user(path, start));
        let changes =
            match run_blocking(move || capture.collect_changes(None, cause, is_running, &is_users_change)).await {
                Ok(changes) => changes,
                Err(error) => {
                    self.turn.notify(Level::Warning, format!("{error:#}"));
                    vec![Change { cause: Cause::Unwatched, ..Change::default() }]
                }
            };
        self.turn.report_changes(Some(&*self.call_id).filter(|call| !call.is_empty()), &changes).await;
        if cause == Cause::Tool {
            return Vec::new();
        }
        let was_edited =
            |change: &&Change| earlier.iter().any(|edit| edit.cause == Cause::Tool && edit.path == change.path);
        let edited: Vec<_> = changes.iter().filter(was_edited).map(|change| change.path.clone()).collect();
        let note = (!edited.is_empty())
            .then(|| prompts::render_template(prompts::CHANGED_MEANWHILE, &[("files", &join_names(&edited))]));
        note.into_iter().chain(self.review_changes(changes).await).collect()
    }

    pub(crate) async fn collect_overlay_changes(&self, cause: Cause, start: SystemTime) -> anyhow::Result<()> {
        let Some(overlay) = self.workspace().overlay().cloned() else { return Ok(()) };
        let changes = run_blocking(move || overlay.collect_changes(cause, start)).await?;
        self.turn.report_changes(Some(&*self.call_id).filter(|call| !call.is_empty()), &changes).await;
        Ok(())
    }

    /// In review mode, reverts what the user rejects. Returns a note for the model if they rejected any.
    pub(crate) async fn review_changes(&self, changes: Vec<Change>) -> Option<String> {
        if self.turn.mode() != Mode::Review {
            return None;
        }
        match self.revert_rejected_changes(FileHistory::from_changes(changes)).await {
            Ok(names) if names.is_empty() => None,
            Ok(names) => Some(prompts::render_template(prompts::CHANGES_REJECTED, &[("files", &join_names(&names))])),
            Err(error) => {
                self.turn.notify(Level::Warning, format!("The rejected change was not fully reverted: {error:#}"));
                None
            }
        }
    }

    async fn revert_rejected_changes(&self, histories: Vec<FileHistory>) -> anyhow::Result<Vec<String>> {
        // A lock file that the tests create is not worth a question.
        let needs_review =
            |history: &FileHistory| history.is_listed() && !(history.is_from_check() && history.before().is_none());
        let (reviewed, others): (Vec<_>, Vec<_>) = histories.into_iter().partition(needs_review);
        let (store, mut rejected) = (self.workspace().change_log().open_store()?, Vec::new());
        let ask = async |text: String, diff| {
            self.turn.ask_user(Question { diff, ..Question::new(QuestionKind::ReviewEdit, text) }).await
        };
        if reviewed.len() > MAX_REVIEW_QUESTIONS {
            let names: Vec<_> = reviewed.iter().map(|history| history.path.clone()).collect();
            if !ask(format!("Keep the command's changes to {}?", join_names(&names)), None).await.is_approval() {
                rejected.clone_from(&reviewed);
            }
        } else {
            for history in &reviewed {
                let diff = self.turn.project().build_masked_diff(history)?;
                match ask(format!("Keep the command's change to {}?", history.path), Some(diff)).await {
                    Answer::Yes | Answer::Always => {}
                    Answer::No => rejected.push(history.clone()),
                    Answer::Hunks(accepted) => {
                        let (_, selected, hunk_count) =
                            history.split_hunks(&store, |hunk| !accepted.contains(&hunk))?;
                        rejected
                            .extend((0..hunk_count as u32).any(|hunk| !accepted.contains(&hunk)).then_some(selected));
                    }
                }
            }
        }
        let names: Vec<_> = rejected.iter().map(|history| history.path.clone()).collect();
        let parents: HashSet<_> = names.iter().flat_map(|name| Path::new(name).ancestors()).collect();
        rejected.extend(others.into_iter().filter(|history| parents.contains(Path::new(&history.path))));
        self.turn.revert_changes(rejected).await?;
        Ok(names)
    }
}
