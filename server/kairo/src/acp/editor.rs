//! The client's file access as the engine's [`Editor`].
//!
//! ACP reads and writes whole files, and has no versions, encodings or saved state. So each client text is compared
//! with the file on disk, and the disk is used wherever the client would lose data.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent_client_protocol::v1::schema::{ReadTextFileRequest, WriteTextFileRequest};
use async_trait::async_trait;
use kairo_workspace::{ApplyError, Buffer, Editor, MAX_FILE_BYTES, UnsavedFile, run_blocking};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::client::Client;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A write may run a formatter.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the editor has to reload a file that changed on disk.
const RELOAD_DELAY: Duration = Duration::from_millis(300);
const BOM: char = '\u{feff}';

pub struct ClientFiles {
    client: Arc<Client>,
    snapshots: Mutex<HashMap<PathBuf, BufferSnapshot>>,
    hasher: RandomState,
}

/// The hash and state of the text last read from the client.
#[derive(Clone, Copy)]
struct BufferSnapshot {
    hash: u64,
    state: BufferState,
}

#[derive(Clone, Copy)]
enum BufferState {
    Saved,
    /// `disk_modified` is the file's modification time when the buffer was read.
    Unsaved {
        by_user: bool,
        disk_modified: Option<SystemTime>,
    },
}

impl ClientFiles {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, snapshots: Mutex::default(), hasher: RandomState::new() }
    }

    /// Rereads unsaved buffers, since the user may have saved or discarded changes since the last turn.
    pub async fn refresh_unsaved(&self) {
        for UnsavedFile { path, .. } in self.list_unsaved_files() {
            self.read_buffer(&path).await;
        }
    }

    async fn read_file(&self, path: &Path) -> Option<String> {
        let request = ReadTextFileRequest::new(self.client.session_id(), self.client.to_client_path(path));
        let response = timeout(READ_TIMEOUT, self.client.connection.send_request(request).block_task()).await;
        Some(response.ok()?.ok()?.content)
    }

    async fn write_file(&self, path: &Path, text: String) -> Result<(), String> {
        if !self.can_save() {
            return Err("the file has unsaved changes, and this editor takes no edits; save it first".into());
        }
        let request = WriteTextFileRequest::new(self.client.session_id(), self.client.to_client_path(path), text);
        match timeout(WRITE_TIMEOUT, self.client.connection.send_request(request).block_task()).await {
            Ok(response) => response.map(drop).map_err(|error| error.to_string()),
            Err(_) => Err("it gave no answer".into()),
        }
    }

    /// Records the client's text for `path`, and returns it if it should be used instead of the file on disk.
    async fn sync_buffer(&self, path: &Path, is_kairo_edit: bool) -> Option<String> {
        // Only UTF-8 text round-trips through JSON.
        let mut disk = read_from_disk(path).await.ok()?;
        let previous = self.snapshots.lock().get(path).copied();
        let mut client_text = self.read_file(path).await?;
        let is_unchanged =
            |client_text: &str| previous.is_some_and(|previous| previous.hash == self.hasher.hash_one(client_text));
        let age = get_modified_time(path).and_then(|time| time.elapsed().ok());
        if !is_kairo_edit
            && !is_unchanged(&client_text)
            && !disk.as_ref().is_some_and(|disk| is_same_text(disk, &client_text))
            && let Some(wait) = age.and_then(|age| RELOAD_DELAY.checked_sub(age))
        {
            sleep(wait).await;
            (client_text, disk) = (self.read_file(path).await?, read_from_disk(path).await.ok()?);
        }

        let state = match (&disk, previous.map(|previous| previous.state)) {
            (Some(disk), _) if is_same_text(disk, &client_text) => BufferState::Saved,
            // Some editors return empty text for a missing file.
            (None, _) if client_text.is_empty() => BufferState::Saved,
            // The file changed on disk, as after a command, and the editor has not reloaded it.
            (_, Some(BufferState::Saved)) if is_unchanged(&client_text) => return None,
            (_, before) => {
                let had_user_edits = matches!(before, Some(BufferState::Unsaved { by_user: true, .. }));
                BufferState::Unsaved {
                    by_user: had_user_edits || !(is_kairo_edit || is_unchanged(&client_text)),
                    disk_modified: get_modified_time(path),
                }
            }
        };
        let hash = self.hasher.hash_one(&client_text);
        self.snapshots.lock().insert(path.to_owned(), BufferSnapshot { hash, state });
        match state {
            BufferState::Unsaved { .. } => Some(client_text),
            // An editor that normalizes line endings or strips the byte-order mark may not restore them on write.
            BufferState::Saved => disk.filter(|disk| *disk == client_text && self.can_save() && !is_read_only(path)),
        }
    }
}

#[async_trait]
impl Editor for ClientFiles {
    async fn read_buffer(&self, path: &Path) -> Option<Buffer> {
        if !self.client.capabilities.fs.read_text_file || !path.starts_with(&self.client.root) {
            return None;
        }
        let client_text = self.sync_buffer(path, false).await?;
        Some(Buffer { text: strip_bom(&client_text).to_owned(), version: 0 })
    }

    fn list_unsaved_files(&self) -> Vec<UnsavedFile> {
        let unsaved = |(path, snapshot): (&PathBuf, &BufferSnapshot)| match snapshot.state {
            BufferState::Unsaved { by_user, disk_modified } if disk_modified == get_modified_time(path) => {
                Some(UnsavedFile { path: path.clone(), has_user_edits: by_user })
            }
            _ => None,
        };
        self.snapshots.lock().iter().filter_map(unsaved).collect()
    }

    async fn apply(&self, path: &Path, base: &Buffer, text: &str) -> Result<(), ApplyError> {
        let before = self.sync_buffer(path, false).await.filter(|client_text| strip_bom(client_text) == base.text);
        let before = before.ok_or(ApplyError::Stale)?;
        let bom = &before[..before.len() - base.text.len()];
        self.write_file(path, format!("{bom}{text}")).await.map_err(ApplyError::Refused)?;
        // A formatter may have modified the text, so any change counts as success.
        match self.sync_buffer(path, true).await {
            Some(after) if after == before && text != base.text => {
                Err(ApplyError::Refused("its text is still the same".into()))
            }
            _ => Ok(()),
        }
    }

    fn can_save(&self) -> bool {
        self.client.capabilities.fs.write_text_file
    }

    /// A write is the protocol's only way to save.
    async fn save(&self, paths: &[PathBuf]) -> anyhow::Result<()> {
        let is_unsaved = |path: &PathBuf| self.list_unsaved_files().iter().any(|file| file.path == *path);
        while !self.can_save() && paths.iter().any(is_unsaved) {
            sleep(RELOAD_DELAY).await;
        }
        for path in paths {
            if let Some(client_text) = self.sync_buffer(path, false).await.filter(|_| is_unsaved(path)) {
                self.write_file(path, client_text).await.map_err(anyhow::Error::msg)?;
                self.sync_buffer(path, true).await;
            }
        }
        Ok(())
    }
}

/// Returns `None` if the file does not exist, and an error if it is not UTF-8 text.
async fn read_from_disk(path: &Path) -> Result<Option<String>, ()> {
    let path = path.to_owned();
    run_blocking(move || match path.metadata() {
        Ok(metadata) if metadata.is_file() && metadata.len() <= MAX_FILE_BYTES => {
            std::fs::read_to_string(&path).ok().filter(|text| !text.contains('\0')).map(Some).ok_or(())
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        _ => Err(()),
    })
    .await
}

fn get_modified_time(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
}

fn strip_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

fn is_same_text(disk: &str, client_text: &str) -> bool {
    let normalize = |text| strip_bom(text).replace("\r\n", "\n").replace('\r', "\n");
    disk == client_text || normalize(disk) == normalize(client_text)
}
