//! The project's files, with editor buffers overlaid on the file system, and the log of every change to them.
//!
//! Invariant: this crate does not depend on models or threads, and never writes to `.git`.

mod change_log;
mod disk;
mod editor;
mod error;
pub mod git;
mod location;
mod private_paths;
mod revert;
mod similar_path;
mod transaction;
pub mod watcher;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kairo_store::{Change, StoreError, Version};
use kairo_text::encoding;
use kairo_text::encoding::{Encoding, Unencodable};

pub use self::change_log::{Capture, ChangeLog, FileHistory, Overlay, PathWrite};
pub use self::editor::*;
pub use self::error::{FileError, MAX_FILE_BYTES};
pub use self::location::Location;
pub use self::private_paths::list_private_paths;
pub use self::revert::RevertPlan;
pub use self::transaction::{Author, FileWrite, TransactionError};

pub struct Workspace {
    root: PathBuf,
    editor: Option<Arc<dyn Editor>>,
    change_log: Arc<ChangeLog>,
    /// Set in an isolated copy, and then takes every write.
    overlay: Option<Arc<Overlay>>,
}

/// A snapshot of a text file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// Without a byte-order mark, and with its own line endings.
    pub text: String,
    source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Disk(Encoding),
    Buffer { version: i32 },
}

impl Workspace {
    pub fn new(root: PathBuf, editor: Option<Arc<dyn Editor>>, state_directory: &Path, project_state: &Path) -> Self {
        Self {
            change_log: Arc::new(ChangeLog::new(&root, state_directory, project_state)),
            root,
            editor,
            overlay: None,
        }
    }

    /// An isolated copy that includes the unsaved buffers. `directory` is an empty one for what comes to differ.
    pub async fn create_isolated_copy(&self, directory: PathBuf) -> Result<Self, FileError> {
        let (overlay, store) = (Overlay::new(self.change_log.clone(), directory), self.change_log.open_store()?);
        for (path, text) in self.read_unsaved_buffers().await.iter().filter(|(path, _)| path.starts_with(&self.root)) {
            let mode = path.metadata().ok().and_then(|file| change_log::read_mode(&file));
            let version = Version { content: store.put_content(text.as_bytes())?, mode };
            overlay.write_version(&self.to_relative_path(path), Some(version))?;
        }
        let (root, change_log) = (self.root.clone(), self.change_log.clone());
        Ok(Self { root, editor: None, change_log, overlay: Some(Arc::new(overlay)) })
    }

    pub fn overlay(&self) -> Option<&Arc<Overlay>> {
        self.overlay.as_ref()
    }

    /// The changes of a turn that runs in this process, oldest first.
    pub fn list_turn_changes(&self, thread: &str, turn: u32) -> Result<Vec<Change>, StoreError> {
        match &self.overlay {
            Some(overlay) => Ok(overlay.list_changes()),
            None => self.change_log.list_turn_changes(thread, turn),
        }
    }

    pub fn change_log(&self) -> &Arc<ChangeLog> {
        &self.change_log
    }

    /// A canonical path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn editor(&self) -> Option<&Arc<dyn Editor>> {
        self.editor.as_ref()
    }

    /// The text at a canonical path, or `None` if there is no such file. No policy applies here.
    pub async fn read(&self, path: &Path) -> Result<Option<Document>, FileError> {
        if let Some(Buffer { text, version }) = self.read_buffer(path).await {
            return Ok(Some(Document { text, source: Source::Buffer { version } }));
        }
        if let Some(version) = self.find_overlay_version(&self.to_relative_path(path)) {
            let text = change_log::read_text(&*self.change_log.open_store()?, version)?;
            let document = text.map(|(text, encoding)| Document { text, source: Source::Disk(encoding) });
            return if document.is_none() && version.is_some() { Err(FileError::NotText) } else { Ok(document) };
        }
        let path = path.to_owned();
        run_blocking(move || {
            let Some(bytes) = disk::read_file(&path)? else { return Ok(None) };
            let (text, encoding) = encoding::decode(&bytes).ok_or(FileError::NotText)?;
            Ok(Some(Document { text, source: Source::Disk(encoding) }))
        })
        .await
    }

    /// The text of each open file that may differ from the disk's.
    pub async fn read_unsaved_buffers(&self) -> HashMap<PathBuf, String> {
        let mut texts = HashMap::new();
        for UnsavedFile { path, .. } in
            self.editor.iter().flat_map(|editor| editor.list_unsaved_files()).collect::<Vec<_>>()
        {
            if let Some(buffer) = self.read_buffer(&path).await {
                texts.insert(path, buffer.text);
            }
        }
        for path in self.overlay.iter().flat_map(|overlay| overlay.list_names()).map(|name| self.root.join(name)) {
            if let Ok(document) = self.read(&path).await {
                texts.insert(path, document.map(|document| document.text).unwrap_or_default());
            }
        }
        texts
    }

    fn find_overlay_version(&self, name: &str) -> Option<Option<Version>> {
        self.overlay.as_ref()?.find_version(name)
    }

    async fn read_buffer(&self, path: &Path) -> Option<Buffer> {
        self.editor.as_ref()?.read_buffer(path).await
    }
}

impl Document {
    /// Whether it came from the editor, so that a change to it is not on disk until it is saved.
    pub fn is_open(&self) -> bool {
        matches!(self.source, Source::Buffer { .. })
    }

    /// The name of the file's encoding, unless it is UTF-8 or the editor decodes the file.
    pub fn get_encoding_name(&self) -> Option<&'static str> {
        match self.source {
            Source::Disk(encoding) => encoding.get_name_unless_utf8(),
            Source::Buffer { .. } => None,
        }
    }

    /// `text` as the bytes of this file.
    fn encode(&self, text: &str) -> Result<Vec<u8>, Unencodable> {
        match self.source {
            Source::Disk(encoding) => encoding.encode(text),
            Source::Buffer { .. } => Ok(text.into()),
        }
    }
}

/// Runs file or CPU work off the async runtime.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
