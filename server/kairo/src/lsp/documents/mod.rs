//! The documents that are open in the editor, synchronized with it.

mod document;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use kairo_protocol::sidecar::TextRange;
use kairo_text::lines::detect_line_ending;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

pub use self::document::{Anchor, Document, DocumentState, adjust_range, read_text};
use super::text::Encoding;
use super::uri;

const TYPING_IDLE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Documents {
    encoding: OnceLock<Encoding>,
    /// Neovim omits a missing trailing newline in `didOpen`, but assumes one in later changes.
    implies_trailing_newline: OnceLock<()>,
    /// By the path in the URI. Two buffers can refer to one file through a symlink.
    open: Mutex<HashMap<PathBuf, Document>>,
    /// The URI of the document in the most recent notification.
    active_uri: watch::Sender<Option<String>>,
    last_typed_at: Mutex<Option<Instant>>,
}

/// A snapshot of a text range, and an anchor that tracks its current position.
pub struct Mark {
    pub uri: String,
    pub text: String,
    anchor: Arc<Anchor>,
}

impl Mark {
    pub fn new(document: &mut Document, range: Range<usize>) -> Self {
        let text = document.text.byte_slice(range.clone()).to_string();
        Self { uri: document.uri.clone(), text, anchor: document.create_anchor(range) }
    }

    /// Returns `None` if the marked text has changed.
    pub fn get_current_range(&self, document: &Document) -> Option<Range<usize>> {
        let range = self.anchor.lock().clone()?;
        (document.text.get_byte_slice(range.clone())? == self.text).then_some(range)
    }
}

/// The params of all four synchronization notifications. The LSP types would reject some URIs that editors send.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SyncParams {
    text_document: TextDocument,
    #[serde(default)]
    content_changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TextDocument {
    uri: String,
    language_id: Option<String>,
    version: Option<i32>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct Change {
    range: Option<TextRange>,
    text: String,
}

impl Documents {
    pub fn set_encoding(&self, encoding: Encoding) {
        let _ = self.encoding.set(encoding);
    }

    pub fn imply_trailing_newline(&self) {
        let _ = self.implies_trailing_newline.set(());
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding.get().copied().unwrap_or_default()
    }

    /// Consumes `params` and returns true if `method` is a text synchronization notification.
    pub fn handle_notification(&self, method: &str, params: &mut Option<Value>) -> bool {
        let handle = match method {
            "textDocument/didOpen" => Self::handle_open,
            "textDocument/didChange" => Self::handle_change,
            "textDocument/didSave" => Self::handle_save,
            "textDocument/didClose" => Self::handle_close,
            _ => return false,
        };
        let params = serde_json::from_value::<SyncParams>(params.take().unwrap_or_default());
        let handled = params.map_err(anyhow::Error::from).and_then(|params| {
            let uri = params.text_document.uri.clone();
            handle(self, params).map(|()| self.active_uri.send_replace(Some(uri)))
        });
        if let Err(error) = handled {
            tracing::warn!("ignored a {method}: {error:#}");
        }
        true
    }

    fn handle_open(&self, params: SyncParams) -> anyhow::Result<()> {
        let TextDocument { uri, language_id, version, text } = params.text_document;
        let (version, mut text) = version.zip(text).context("it lacks the version or the text")?;
        if self.implies_trailing_newline.get().is_some() && !text.ends_with('\n') {
            text.push_str(detect_line_ending(&text));
        }
        let path = uri::to_path(&uri);
        let mut document =
            Document::new(uri, uri::canonicalize_path(&path), language_id.unwrap_or_default(), version, &text);
        document.compare_with_disk();
        self.open.lock().insert(path, document);
        Ok(())
    }

    fn handle_change(&self, params: SyncParams) -> anyhow::Result<()> {
        self.with_document(&params.text_document.uri, |document| {
            let is_kairo_edit = document.has_expected_text();
            for Change { range, text } in params.content_changes {
                let range = range.map(|range| self.encoding().to_byte_range(&document.text, range));
                document.apply_change(range.unwrap_or(0..document.text.len_bytes()), &text);
            }
            if !is_kairo_edit {
                *self.last_typed_at.lock() = Some(Instant::now());
            }
            document.version = params.text_document.version.unwrap_or(document.version);
        })
    }

    fn handle_save(&self, params: SyncParams) -> anyhow::Result<()> {
        self.with_document(&params.text_document.uri, Document::handle_save)
    }

    fn handle_close(&self, params: SyncParams) -> anyhow::Result<()> {
        self.open.lock().remove(&uri::to_path(&params.text_document.uri));
        Ok(())
    }

    pub fn with_document<T>(&self, uri: &str, read: impl FnOnce(&mut Document) -> T) -> anyhow::Result<T> {
        let path = uri::to_path(uri);
        let result = self.open.lock().get_mut(&path).map(read);
        result.with_context(|| format!("{} is not open in the editor", path.display()))
    }

    /// Calls `read` on the document at the canonical `path`. If there are several, a modified one takes precedence.
    pub fn with_file<T>(&self, path: &Path, read: impl FnOnce(&mut Document) -> T) -> Option<T> {
        let mut open = self.open.lock();
        let candidates = open.values_mut().filter(|document| document.path == path);
        candidates.min_by_key(|document| matches!(document.state, DocumentState::Saved(_))).map(read)
    }

    pub fn filter_map<T>(&self, read: impl FnMut(&mut Document) -> Option<T>) -> Vec<T> {
        self.open.lock().values_mut().filter_map(read).collect()
    }

    pub fn is_open(&self, uri: &str) -> bool {
        self.open.lock().contains_key(&uri::to_path(uri))
    }

    /// Returns the editor's URI for `path` if the file is open, or else a generated URI.
    pub fn get_uri(&self, path: &Path) -> String {
        self.with_file(path, |document| document.uri.clone()).unwrap_or_else(|| uri::from_path(path))
    }

    pub fn active_uri(&self) -> Option<String> {
        self.active_uri.borrow().clone()
    }

    pub fn is_user_typing(&self) -> bool {
        self.last_typed_at.lock().is_some_and(|typed_at| typed_at.elapsed() < TYPING_IDLE_TIMEOUT)
    }

    /// The receiver is notified after each synchronization notification.
    pub fn subscribe_to_notifications(&self) -> watch::Receiver<Option<String>> {
        self.active_uri.subscribe()
    }

    /// Evaluates `condition` immediately and after each notification.
    pub async fn wait_until(&self, mut condition: impl FnMut() -> bool) {
        let mut notifications = self.subscribe_to_notifications();
        while !condition() {
            let _ = notifications.changed().await;
        }
    }
}
