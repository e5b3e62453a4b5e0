//! Tracks across processes whether a model server or an editor is active, and when it was last active.
//!
//! Each client holds a shared lock on one empty file, which a crash releases, and updates that file's mtime.

use std::fs::{File, OpenOptions, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::{Result, StateDirectory, StoreError, create_private_directory};

#[derive(Clone, Debug)]
pub struct ActivityLock(PathBuf);

/// The activity lasts until this guard is dropped.
#[derive(Debug)]
pub struct ActivityGuard(File);

impl ActivityLock {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Tracks foreground requests to a model server, for which background work waits.
    pub fn for_server(state: &StateDirectory, server_id: &str) -> Self {
        Self(state.path().join("servers").join(server_id))
    }

    pub fn begin(&self) -> Result<ActivityGuard> {
        self.0.parent().map(create_private_directory).transpose()?;
        let open = || {
            let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(&self.0)?;
            file.lock_shared().map(|()| ActivityGuard(file))
        };
        open().inspect(ActivityGuard::touch).map_err(StoreError::io(&self.0))
    }

    pub fn is_in_use(&self) -> bool {
        let Ok(file) = File::open(&self.0) else { return false };
        let locked = file.try_lock();
        let _ = file.unlock();
        matches!(locked, Err(TryLockError::WouldBlock))
    }

    /// Returns the time since an activity last began, ended or called `touch`.
    pub fn get_idle_duration(&self) -> Option<Duration> {
        Some(self.0.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_else(|error| error.duration()))
    }
}

impl ActivityGuard {
    pub fn touch(&self) {
        let _ = self.0.set_modified(SystemTime::now());
    }
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        self.touch();
        // A forked child may still share the descriptor, so closing it is not enough.
        let _ = self.0.unlock();
    }
}
