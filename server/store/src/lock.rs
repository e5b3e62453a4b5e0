//! Locks between processes. The operating system holds them, so a crash releases them.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::private_files::open_private_file;
use crate::{Result, StoreError};

#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Returns `None` if the lock is already held.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = open_private_file(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(StoreError::io(path)(cause)),
        }
    }

    /// Blocks until the lock is free.
    pub fn acquire(path: &Path) -> Result<Self> {
        let file = open_private_file(path)?;
        file.lock().map_err(StoreError::io(path))?;
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A forked child may still share the descriptor, so closing it is not enough.
        let _ = self.0.unlock();
    }
}
