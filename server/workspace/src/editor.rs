//! The protocol-independent editor interface. Paths are canonical.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use kairo_protocol::sidecar::Diagnostic;

#[async_trait]
pub trait Editor: Send + Sync {
    /// The file's text in the editor, if it is open there.
    async fn read_buffer(&self, path: &Path) -> Option<Buffer>;

    /// The open files whose text may differ from the disk's.
    fn list_unsaved_files(&self) -> Vec<UnsavedFile>;

    /// Changes an open file from `base` to `text`, and returns once the editor has confirmed the change.
    async fn apply(&self, path: &Path, base: &Buffer, text: &str) -> Result<(), ApplyError>;

    /// Whether the editor saves on request. If not, only the user can.
    fn can_save(&self) -> bool;

    /// Returns once these files are on disk: saved without formatters, or by the user if the editor cannot.
    async fn save(&self, paths: &[PathBuf]) -> anyhow::Result<()>;

    /// Returns the current diagnostics of the editor's other language servers.
    fn get_diagnostics(&self) -> Vec<FileDiagnostic> {
        Vec::new()
    }

    /// Waits briefly for those servers to publish diagnostics for the latest change.
    async fn wait_for_diagnostics(&self) {}

    /// Whether the user has saved their own typing to this file since `time`.
    fn was_saved_by_user(&self, _path: &Path, _time: std::time::Instant) -> bool {
        false
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiagnostic {
    pub path: PathBuf,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Without a byte-order mark, and with the line endings that the editor holds.
    pub text: String,
    pub version: i32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsavedFile {
    pub path: PathBuf,
    /// False if Kairo alone has changed it since it was saved.
    pub has_user_edits: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Nothing was applied, so the edit can be matched again on the new text.
    #[error("the file changed in the editor meanwhile")]
    Stale,
    #[error("the editor did not apply the edit: {0}")]
    Refused(String),
}
