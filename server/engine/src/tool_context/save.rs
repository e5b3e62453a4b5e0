//! Saves editor buffers before a command runs, since commands read only the disk.

use std::path::PathBuf;

use kairo_protocol::{Answer, Level, Question, QuestionKind};
use kairo_workspace::{Editor, UnsavedFile};

use super::ToolContext;
use crate::prompts;

impl ToolContext {
    /// Returns a note for the model if unsaved changes remain.
    pub async fn save_buffers(&self) -> Option<String> {
        let editor = &**self.turn.project().workspace().editor()?;
        let unsaved = self.list_unsaved_files(editor);
        if unsaved.is_empty() {
            return None;
        }
        if editor.can_save() {
            self.save_with_approval(editor, unsaved).await;
        } else {
            self.wait_for_manual_save(editor, unsaved).await;
        }
        let unsaved_paths: Vec<_> = self.list_unsaved_files(editor).into_iter().map(|file| file.path).collect();
        if unsaved_paths.is_empty() || self.turn.is_cancelled() {
            return None;
        }
        let files = self.format_paths(&unsaved_paths);
        self.turn.notify(Level::Warning, format!("The command does not see the unsaved changes in {files}."));
        Some(prompts::render_template(prompts::DISK_BEHIND, &[("files", &files)]))
    }

    async fn save_with_approval(&self, editor: &dyn Editor, unsaved: Vec<UnsavedFile>) {
        let approvals = &self.turn.permissions.save_decisions;
        let is_undecided = |file: &&UnsavedFile| file.has_user_edits && !approvals.lock().contains_key(&file.path);
        let undecided: Vec<_> = unsaved.iter().filter(is_undecided).map(|file| file.path.clone()).collect();
        if !undecided.is_empty() {
            let text = format!("Save your changes to {}, so that commands see them?", self.format_paths(&undecided));
            let allowed = self.turn.ask_user(Question::new(QuestionKind::SaveBuffers, text)).await.is_approval();
            approvals.lock().extend(undecided.into_iter().map(|path| (path, allowed)));
        }
        // The user may have edited a buffer while the question was pending.
        let may_save = |file: &UnsavedFile| !file.has_user_edits || approvals.lock().get(&file.path) == Some(&true);
        let paths: Vec<_> =
            self.list_unsaved_files(editor).into_iter().filter(may_save).map(|file| file.path).collect();
        if !paths.is_empty()
            && let Ok(Err(error)) = self.turn.run_until_cancelled(editor.save(&paths)).await
        {
            self.turn.notify(Level::Warning, format!("The editor did not save: {error:#}"));
        }
    }

    /// Asks the user to save. Saving answers the question; any other answer continues with the files unsaved.
    async fn wait_for_manual_save(&self, editor: &dyn Editor, unsaved: Vec<UnsavedFile>) {
        let approvals = &self.turn.permissions.save_decisions;
        let mut paths: Vec<_> = unsaved.into_iter().map(|file| file.path).collect();
        paths.retain(|path| !approvals.lock().contains_key(path));
        if paths.is_empty() {
            return;
        }
        let text = format!("Save {}, so that the next command sees the changes.", self.format_paths(&paths));
        let saved = async { editor.save(&paths).await.map_or(Answer::No, |()| Answer::Yes) };
        if !self.turn.ask_user_until(Question::new(QuestionKind::SaveBuffers, text), saved).await.is_approval() {
            approvals.lock().extend(paths.into_iter().map(|path| (path, false)));
        }
    }

    fn list_unsaved_files(&self, editor: &dyn Editor) -> Vec<UnsavedFile> {
        let mut unsaved = editor.list_unsaved_files();
        unsaved.retain(|file| file.path.starts_with(self.turn.project().workspace().root()));
        unsaved.sort_by(|left, right| left.path.cmp(&right.path));
        unsaved
    }

    fn format_paths(&self, paths: &[PathBuf]) -> String {
        let root = self.turn.project().workspace().root();
        let names = paths.iter().map(|path| path.strip_prefix(root).unwrap_or(path).to_string_lossy());
        names.collect::<Vec<_>>().join(", ")
    }
}
