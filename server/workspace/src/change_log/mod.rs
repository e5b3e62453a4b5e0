//! The one record of what Kairo changed. The file list, diffs, review, undo and the verdict all read it.
//!
//! Invariant: a path's content is stored before it is changed. A revert looks at what the path holds now, so it skips a
//! logged change that a kill prevented or that the user has undone. Every function here blocks.

mod baseline;
mod capture;
mod history;
mod overlay;
mod scope;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kairo_store::{Change, ChangeStore, StoreError};
use parking_lot::Mutex;

pub use self::capture::{Capture, PathWrite};
pub use self::history::FileHistory;
pub use self::overlay::Overlay;
pub(crate) use self::versions::{ByteBudget, is_same_content, read_mode, read_text, read_version};

pub struct ChangeLog {
    root: PathBuf,
    state_directory: PathBuf,
    project_state: PathBuf,
    /// Opened on first use, so that a turn that only reads pays nothing.
    store: Mutex<Option<Arc<ChangeStore>>>,
}

impl ChangeLog {
    pub(crate) fn new(root: &Path, state_directory: &Path, project_state: &Path) -> Self {
        let state_directory = dunce::canonicalize(state_directory).unwrap_or_else(|_| state_directory.into());
        Self { root: root.into(), state_directory, project_state: project_state.into(), store: Mutex::default() }
    }

    pub fn open_store(&self) -> Result<Arc<ChangeStore>, StoreError> {
        let mut store = self.store.lock();
        match &*store {
            Some(store) => Ok(store.clone()),
            None => Ok(store.insert(Arc::new(ChangeStore::open(&self.project_state)?)).clone()),
        }
    }

    /// The store, complete with what killed commands changed. `None` if nothing was ever logged.
    pub fn open_existing_store(&self) -> Result<Option<Arc<ChangeStore>>, StoreError> {
        if !ChangeStore::exists(&self.project_state) {
            return Ok(None);
        }
        let store = self.open_store()?;
        self.recover_captures(&store)?;
        Ok(Some(store))
    }

    pub(crate) fn list_turn_changes(&self, thread: &str, turn: u32) -> Result<Vec<Change>, StoreError> {
        let store = self.store.lock().clone();
        store.map_or(Ok(Vec::new()), |store| store.list_changes(thread, turn))
    }

    /// Every Kairo process of the user holds this file's lock while it compares and replaces a file.
    pub(crate) fn get_write_lock_path(&self) -> PathBuf {
        self.state_directory.join("write.lock")
    }
}
