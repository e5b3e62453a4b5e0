//! Edits and saves the editor's buffers. Editors misreport `applied`, so each edit is verified by the buffer text.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use kairo_protocol::sidecar::{SaveBuffersParams, method};
use kairo_workspace::{ApplyError, Buffer, Editor, FileDiagnostic, UnsavedFile};
use ropey::Rope;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::diagnostics::DiagnosticStore;
use super::documents::{Document, DocumentState, Documents, Mark};
use super::peer::{ApplyEdit, KnownEditor, Peer};
use super::text::{Edit, compute_minimal_edits};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(30);
/// The maximum delay between a successful response and its change or save notification.
const NOTIFICATION_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than the editors' debounce interval for `didChange`.
const DEBOUNCE_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_ATTEMPTS: u32 = 20;

pub struct Buffers {
    peer: Arc<Peer>,
    documents: Arc<Documents>,
    pub diagnostics: DiagnosticStore,
    edit_lock: tokio::sync::Mutex<()>,
}

impl Buffers {
    pub fn new(peer: Arc<Peer>, documents: Arc<Documents>) -> Self {
        Self { peer, documents, diagnostics: DiagnosticStore::default(), edit_lock: Default::default() }
    }

    /// Replaces the current range of `mark` with `replacement`.
    pub async fn replace_mark(&self, mark: &Mark, replacement: &str) -> anyhow::Result<()> {
        self.edit_document(&mark.uri, |document| replace_marked_text(document, mark, replacement)).await
    }

    /// Sets the document's text to the result of `change`, and retries if the user edits it concurrently.
    pub async fn edit_document(
        &self,
        uri: &str,
        change: impl Fn(&Document) -> anyhow::Result<String>,
    ) -> anyhow::Result<()> {
        for _ in 0..MAX_ATTEMPTS {
            let (version, text) = self.documents.with_document(uri, |document| (document.version, change(document)))?;
            match self.apply_text(uri, version, &text?).await {
                Err(ApplyError::Stale) => {}
                result => return Ok(result?),
            }
        }
        bail!("the text kept changing, so the edit was not applied")
    }

    async fn apply_text(&self, uri: &str, version: i32, text: &str) -> Result<(), ApplyError> {
        let _edit_guard = self.edit_lock.lock().await;
        let base =
            self.documents.with_document(uri, |document| (document.version == version).then(|| document.text.clone()));
        let base = base.ok().flatten().ok_or(ApplyError::Stale)?;
        let old = base.to_string();
        let is_neovim = self.peer.features().editor == KnownEditor::Neovim;
        // Neovim's trailing newline is implicit, and an edit that extends past it adds a blank line.
        let editable = |text| if is_neovim { strip_trailing_newline(text) } else { text };
        let (old_part, new_part) = (editable(&old), editable(text));
        let edits = compute_minimal_edits(old_part, new_part);
        if edits.is_empty() {
            return Ok(());
        }
        self.check_line_breaks(&old)?;
        let expected_text = [new_part, &old[old_part.len()..]].concat();
        let _ = self.documents.with_document(uri, |document| document.set_expected_text(&expected_text));
        // Neovim skips the version check for 0, its initial version, so send at least 1: any change exceeds it.
        // The plugin compares versions exactly.
        let sent_version = if is_neovim && !self.peer.features().has_plugin { version.max(1) } else { version };
        let request = self.peer.send_request::<ApplyEdit>(self.build_workspace_edit(uri, sent_version, &base, &edits));
        let failure_reason = match timeout(RESPONSE_TIMEOUT, request).await {
            Ok(Ok(response)) if response.applied => None,
            Ok(Ok(response)) => Some(response.failure_reason.unwrap_or_else(|| "it gave no reason".into())),
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some("it did not answer".into()),
        };
        if self.wait_for_expected_text(uri, version, failure_reason.is_none()).await {
            return Ok(());
        }
        let current_text = self.documents.with_document(uri, |document| {
            document.clear_expected_text();
            (document.version != version).then(|| document.text.to_string())
        });
        Err(match (current_text.map_err(|error| ApplyError::Refused(error.to_string()))?, failure_reason) {
            (Some(_), Some(_)) => ApplyError::Stale,
            // Neovim skips a stale edit but reports it as applied.
            (Some(current_text), None)
                if sent_version != 0 && !has_overlap(&compute_minimal_edits(&old, &current_text), &edits) =>
            {
                ApplyError::Stale
            }
            (Some(_), None) => ApplyError::Refused("its text is not what the edit should give; check the file".into()),
            (None, failure_reason) => {
                ApplyError::Refused(failure_reason.unwrap_or_else(|| "its text did not change".into()))
            }
        })
    }

    /// Waits for a change notification, and returns whether the document reached the expected text.
    async fn wait_for_expected_text(&self, uri: &str, version: i32, is_reported_applied: bool) -> bool {
        let has_changed = || self.documents.with_document(uri, |document| document.version != version).unwrap_or(true);
        let is_text_reached = || self.documents.with_document(uri, Document::check_expected_text).unwrap_or(false);
        let wait_timeout = if is_reported_applied { NOTIFICATION_TIMEOUT } else { DEBOUNCE_TIMEOUT };
        if timeout(wait_timeout, self.documents.wait_until(has_changed)).await.is_err() {
            return false;
        }
        let wait_timeout = if is_reported_applied { DEBOUNCE_TIMEOUT } else { Duration::ZERO };
        timeout(wait_timeout, self.documents.wait_until(is_text_reached)).await.is_ok()
    }

    /// Rejects a lone CR, which ends a line in LSP but not in Helix or Neovim, so edit positions would be wrong.
    fn check_line_breaks(&self, text: &str) -> Result<(), ApplyError> {
        let has_lone_return = || text.split('\r').skip(1).any(|after| !after.starts_with('\n'));
        if matches!(self.peer.features().editor, KnownEditor::Helix | KnownEditor::Neovim) && has_lone_return() {
            return Err(ApplyError::Refused("a stray carriage return makes its line numbers unsafe".into()));
        }
        Ok(())
    }

    fn build_workspace_edit(&self, uri: &str, version: i32, base: &Rope, edits: &[Edit]) -> Value {
        let encoding = self.documents.encoding();
        let edits =
            edits.iter().map(|edit| json!({"range": encoding.to_text_range(base, &edit.range), "newText": edit.text}));
        let edits: Vec<_> = edits.collect();
        let edit = match self.peer.features().supports_document_changes {
            true => json!({"documentChanges": [{"textDocument": {"uri": uri, "version": version}, "edits": edits}]}),
            false => json!({"changes": {uri: edits}}),
        };
        json!({"label": "Kairo", "edit": edit})
    }
}

/// Returns the text of `document` with the range of `mark` replaced by `replacement`.
pub fn replace_marked_text(document: &Document, mark: &Mark, replacement: &str) -> anyhow::Result<String> {
    let range = mark.get_current_range(document).context("the selection was changed meanwhile, so it is left alone")?;
    let mut text = document.text.to_string();
    text.replace_range(range, replacement);
    Ok(text)
}

fn strip_trailing_newline(text: &str) -> &str {
    text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text)
}

fn has_overlap(changes: &[Edit], edits: &[Edit]) -> bool {
    let overlaps =
        |left: &Edit, right: &Edit| left.range.start <= right.range.end && right.range.start <= left.range.end;
    changes.iter().any(|change| edits.iter().any(|edit| overlaps(change, edit)))
}

#[async_trait]
impl Editor for Buffers {
    async fn read_buffer(&self, path: &Path) -> Option<Buffer> {
        self.documents.with_file(path, |document| {
            (!document.is_outdated()).then(|| Buffer { text: document.text.to_string(), version: document.version })
        })?
    }

    fn was_saved_by_user(&self, path: &Path, time: std::time::Instant) -> bool {
        let save_times =
            self.documents.filter_map(|document| document.user_save_time.filter(|_| document.path == path));
        save_times.iter().any(|saved| *saved > time)
    }

    fn list_unsaved_files(&self) -> Vec<UnsavedFile> {
        self.documents.filter_map(|document| {
            let is_saved = matches!(document.state, DocumentState::Saved(_)) || document.compare_with_disk();
            (!is_saved && document.path.is_absolute()).then(|| UnsavedFile {
                path: document.path.clone(),
                has_user_edits: document.state == DocumentState::ChangedByUser,
            })
        })
    }

    async fn apply(&self, path: &Path, base: &Buffer, text: &str) -> Result<(), ApplyError> {
        // Compare the text too, since versions restart when the file is reopened.
        let uri = self.documents.with_file(path, |document| (document.text == base.text).then(|| document.uri.clone()));
        self.apply_text(&uri.flatten().ok_or(ApplyError::Stale)?, base.version, text).await?;
        self.diagnostics.expect_report();
        Ok(())
    }

    fn can_save(&self) -> bool {
        self.peer.features().has_plugin
    }

    async fn save(&self, paths: &[PathBuf]) -> anyhow::Result<()> {
        let saved =
            self.documents.wait_until(|| !self.list_unsaved_files().iter().any(|file| paths.contains(&file.path)));
        if !self.can_save() {
            saved.await;
            return Ok(());
        }
        let uris = paths.iter().map(|path| self.documents.get_uri(path)).collect();
        let request = self.peer.send_request::<method::SaveBuffers>(SaveBuffersParams { uris });
        timeout(RESPONSE_TIMEOUT, request).await.context("it did not answer")??;
        timeout(NOTIFICATION_TIMEOUT, saved).await.context("the files on disk still differ")
    }

    fn get_diagnostics(&self) -> Vec<FileDiagnostic> {
        self.diagnostics.list_all()
    }

    async fn wait_for_diagnostics(&self) {
        self.diagnostics.wait_for_reports().await;
    }
}
