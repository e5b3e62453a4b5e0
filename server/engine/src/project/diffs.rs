//! Turns the change log's histories into diffs.

use std::path::PathBuf;

use kairo_protocol::FileDiff;
use kairo_store::StoreError;
use kairo_text::change::build_file_diff;
use kairo_workspace::FileHistory;

use super::Project;

/// What is left of a turn's changes to one file. `None` stands for a file that does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TurnChange {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    pub diff: FileDiff,
}

impl Project {
    /// For the user's own editor, so nothing is masked.
    pub(crate) fn build_turn_change(&self, history: &FileHistory) -> Result<TurnChange, StoreError> {
        let (before, after) = history.read_texts(&*self.workspace().change_log().open_store()?)?;
        let diff = build_file_diff(&history.path, before.as_deref(), after.as_deref());
        Ok(TurnChange { path: self.workspace().root().join(&history.path), before, after, diff })
    }

    /// For events and models: secrets are masked, and a hidden file has no lines.
    pub(crate) fn build_masked_diff(&self, history: &FileHistory) -> Result<FileDiff, StoreError> {
        let (before, after) = history.read_texts(&*self.workspace().change_log().open_store()?)?;
        let path = self.workspace().root().join(&history.path);
        let mask = |text: String| match self.secrets().is_hidden(&path) {
            true => String::new(),
            false => self.secrets().get_file_masker(&path, &text).mask(&text).into_owned(),
        };
        Ok(build_file_diff(&history.path, before.map(mask).as_deref(), after.map(mask).as_deref()))
    }
}
