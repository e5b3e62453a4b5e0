//! A chat as a Markdown buffer. The user writes below its last heading, and the thread is streamed in above it.
//!
//! The file is only a view: it is regenerated from the thread each time it is opened.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use kairo_engine::Engine;
use kairo_protocol::Event;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tower_lsp_server::ls_types::{MessageType, Position, Range, ShowDocumentParams};
use url::form_urlencoded;

use crate::lsp::documents::{Document, Mark};
use crate::lsp::folders::WorkspaceFolder;
use crate::lsp::markdown::Markdown;
use crate::lsp::peer::KnownEditor;
use crate::lsp::{Session, uri};

/// Relative to the project's state directory.
const CHAT_DIRECTORY: &str = "kairo-chat";
const DRAFT_HEADING: &str = "## Your next message";
/// Each edit adds a step to the editor's undo history, and can conflict with a keystroke.
const EDIT_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Chat {
    pub uri: String,
    path: PathBuf,
    markdown: watch::Sender<Markdown>,
    stream_task: Mutex<Option<JoinHandle<()>>>,
}

pub fn is_chat(uri: &str) -> bool {
    uri.contains(CHAT_DIRECTORY)
        && uri::to_path(uri).parent().is_some_and(|directory| directory.ends_with(CHAT_DIRECTORY))
}

/// Returns the workspace folder and thread id of the chat file at `uri`.
pub(super) fn find_chat_thread(session: &Session, uri: &str) -> Option<(Arc<WorkspaceFolder>, String)> {
    let path = uri::canonicalize_path(&uri::to_path(Some(uri).filter(|uri| is_chat(uri))?));
    let (thread, _) = form_urlencoded::parse(path.file_stem()?.as_encoded_bytes()).next()?;
    let contains_path = |engine: Engine| path.starts_with(uri::canonicalize_path(engine.project_state()));
    // With a single workspace folder, report invalid settings rather than an unknown chat.
    let folders = session.folders.list_all();
    let folder = folders.iter().find(|folder| folder.get_engine().map_or(folders.len() == 1, contains_path))?;
    Some((folder.clone(), thread.into_owned()))
}

impl Chat {
    pub fn new(engine: &Engine, thread: &str) -> Arc<Self> {
        let name: String = form_urlencoded::byte_serialize(thread.as_bytes()).collect();
        let path = engine.project_state().join(CHAT_DIRECTORY).join(format!("{name}.md"));
        let markdown = watch::Sender::new(Markdown::for_standard_client());
        Arc::new(Self { uri: uri::from_path(&path), path, markdown, stream_task: Mutex::default() })
    }

    pub fn append_event(&self, event: &Event) {
        self.markdown.send_modify(|markdown| markdown.append_event(event));
    }

    pub fn show_if_closed(self: &Arc<Self>, session: &Arc<Session>) -> anyhow::Result<()> {
        if session.documents.is_open(&self.uri) {
            self.ensure_streaming(session);
            return Ok(());
        }
        self.show_document(session)
    }

    pub fn show_document(self: &Arc<Self>, session: &Arc<Session>) -> anyhow::Result<()> {
        let line_count = match session.documents.with_document(&self.uri, |document| document.text.len_lines()) {
            Ok(line_count) => {
                self.ensure_streaming(session);
                line_count
            }
            Err(_) => self.write_file(session)?,
        };
        let last_line = Position::new(line_count.saturating_sub(2) as u32, 0);
        // Helix opens and focuses a split only if `take_focus` is unset.
        let take_focus = (session.peer.features().editor != KnownEditor::Helix).then_some(true);
        let selection = Some(Range::new(last_line, last_line));
        let params = ShowDocumentParams { uri: self.uri.parse()?, external: None, take_focus, selection };
        let (peer, path) = (session.peer.clone(), self.path.clone());
        tokio::spawn(async move {
            if peer.client.show_document(params).await != Ok(true) {
                peer.show_message(MessageType::INFO, format!("the chat is in {}", path.display())).await;
            }
        });
        Ok(())
    }

    /// Preserves a saved, unsent draft. Returns the file's line count, as `Rope::len_lines` defines it.
    fn write_file(self: &Arc<Self>, session: &Arc<Session>) -> anyhow::Result<usize> {
        let rendered = self.markdown.borrow().text.clone();
        let text = format!("{rendered}\n\n{DRAFT_HEADING}\n\n{}\n", self.read_saved_draft());
        kairo_store::create_private_directory(self.path.parent().context("a chat path has a parent directory")?)?;
        std::fs::write(&self.path, &text).with_context(|| format!("cannot write {}", self.path.display()))?;
        self.start_streaming(session, rendered.len());
        Ok(text.matches('\n').count() + 1)
    }

    fn read_saved_draft(&self) -> String {
        let text = kairo_text::encoding::decode(&std::fs::read(&self.path).unwrap_or_default()).unwrap_or_default().0;
        find_draft_range(&text).map_or("", |draft| &text[draft]).to_owned()
    }

    /// Removes the file unless it has a draft, so that the store holds the only copy of the thread.
    pub fn remove_file_unless_draft(&self) {
        if self.read_saved_draft().is_empty() {
            let _ = std::fs::remove_file(&self.path);
        }
    }

    /// Starts streaming into a buffer that is already open, as after a server restart.
    fn ensure_streaming(self: &Arc<Self>, session: &Arc<Session>) {
        if self.stream_task.lock().as_ref().is_none_or(JoinHandle::is_finished) {
            let written_len = self.markdown.borrow().text.len();
            self.start_streaming(session, written_len);
        }
    }

    fn start_streaming(self: &Arc<Self>, session: &Arc<Session>, mut written_len: usize) {
        let (session, uri, mut markdown) = (session.clone(), self.uri.clone(), self.markdown.subscribe());
        let streaming = tokio::spawn(async move {
            let documents = &session.documents;
            documents.wait_until(|| documents.is_open(&uri)).await;
            loop {
                let updated = markdown.wait_for(|markdown| markdown.text.len() > written_len).await;
                let Ok(appended) = updated.map(|markdown| markdown.text[written_len..].to_owned()) else { return };
                match session.buffers.edit_document(&uri, |document| Ok(insert_above_draft(document, &appended))).await
                {
                    Ok(()) => written_len += appended.len(),
                    Err(_) if !documents.is_open(&uri) => return,
                    Err(error) => {
                        let error = error.context("the chat buffer is out of date; reopen it");
                        return session.peer.show_error(error).await;
                    }
                }
                tokio::time::sleep(EDIT_INTERVAL).await;
            }
        });
        self.stream_task.lock().replace(streaming).iter().for_each(JoinHandle::abort);
    }

    /// Removes the draft from the buffer only after `submit` succeeds.
    pub fn send_draft(
        self: &Arc<Self>,
        session: &Arc<Session>,
        submit: impl FnOnce(&str) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let draft = session.documents.with_document(&self.uri, |document| {
            let range = find_draft_range(&document.text.to_string())?;
            Some(Mark::new(document, range))
        })?;
        let draft = draft.with_context(|| format!("write your message under the line `{DRAFT_HEADING}`"))?;
        ensure!(!draft.text.is_empty(), "write your message at the end of the chat first");
        self.ensure_streaming(session);
        submit(&draft.text)?;
        let session = session.clone();
        tokio::spawn(async move {
            if let Err(error) = session.buffers.replace_mark(&draft, "").await {
                tracing::debug!("the sent message stays in the chat: {error:#}");
            }
        });
        Ok(())
    }
}

/// Returns the offset of the last draft heading. Earlier occurrences are quotations in replies.
fn find_draft_heading(text: &str) -> Option<usize> {
    text.rmatch_indices(DRAFT_HEADING)
        .map(|(offset, _)| offset)
        .find(|&offset| offset == 0 || text[..offset].ends_with('\n'))
}

/// Returns the draft's range, excluding surrounding whitespace. If the user cleared the buffer, all text is the draft.
fn find_draft_range(text: &str) -> Option<std::ops::Range<usize>> {
    let start = match find_draft_heading(text) {
        Some(heading) => heading + DRAFT_HEADING.len(),
        None if text.contains("# Kairo") => return None,
        None => 0,
    };
    let start = text.len() - text[start..].trim_start().len();
    Some(start..text.trim_end().len().max(start))
}

fn insert_above_draft(document: &Document, appended: &str) -> String {
    let text = document.text.to_string();
    match (find_draft_heading(&text), find_draft_range(&text)) {
        (Some(heading), _) => {
            let (above, below) = text.split_at(heading);
            format!("{}{appended}\n\n{below}", above.strip_suffix("\n\n").unwrap_or(above))
        }
        (None, Some(_)) => format!("{}\n\n{DRAFT_HEADING}\n\n{text}", appended.trim_start()),
        (None, None) => format!("{}{appended}\n\n{DRAFT_HEADING}\n\n\n", text.trim_end()),
    }
}
