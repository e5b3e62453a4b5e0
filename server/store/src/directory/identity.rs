//! Recognizes a project that was moved within a file system, by its root's inode number and birth time.
//!
//! An empty file in a project's state directory names the identity that owns it, and a file in `ROOTS_DIRECTORY` holds
//! that identity's last path. A new directory at a known path, such as a fresh clone, becomes the owner of its state.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::StateDirectory;
use crate::{Lock, Result, StoreError, create_private_directory};

const ROOTS_DIRECTORY: &str = "roots-v1";
const OWNER_FILE_PREFIX: &str = "owner-";

#[derive(PartialEq)]
pub(super) struct DirectoryIdentity(String);

impl DirectoryIdentity {
    /// Returns `None` without a birth time, since inode numbers are reused.
    pub(super) fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let birth_time = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
        let inode = get_inode(metadata).filter(|_| !birth_time.is_zero())?;
        Some(Self(format!("{inode}-{}", birth_time.as_nanos())))
    }

    fn read_owner(directory: &Path) -> Option<Self> {
        let mut entries = fs::read_dir(directory).ok()?.flatten();
        entries.find_map(|entry| Some(Self(entry.file_name().to_str()?.strip_prefix(OWNER_FILE_PREFIX)?.to_owned())))
    }

    pub(super) fn is_owner_of(&self, directory: &Path) -> bool {
        self.get_owner_file(directory).exists()
    }

    /// Moves the state that this identity owns at a previous path, if any, to `directory`.
    pub(super) fn move_previous_state(&self, state: &StateDirectory, root: &Path, directory: &Path) -> Result<()> {
        let roots = state.path().join(ROOTS_DIRECTORY);
        let Ok(previous_root) = fs::read_to_string(roots.join(&self.0)).map(PathBuf::from) else { return Ok(()) };
        let _lock = Lock::acquire(&roots.join("lock"))?;
        let candidates = [state.get_project_directory(&previous_root), self.get_displaced_path(directory)];
        let Some(source) = candidates.iter().find(|candidate| self.is_owner_of(candidate)) else { return Ok(()) };
        if self.is_owner_of(directory) || !self.has_moved(&previous_root, root) {
            return Ok(());
        }
        if directory.exists() {
            // State without an owner was written by an older Kairo, possibly for this project.
            let Some(owner) = Self::read_owner(directory) else { return Ok(()) };
            fs::rename(directory, owner.get_displaced_path(directory)).map_err(StoreError::io(directory))?;
        }
        fs::rename(source, directory).map_err(StoreError::io(source))
    }

    pub(super) fn record_ownership(&self, state: &StateDirectory, root: &Path, directory: &Path) -> Result<()> {
        let roots = state.path().join(ROOTS_DIRECTORY);
        create_private_directory(&roots)?;
        fs::write(roots.join(&self.0), root.as_os_str().as_encoded_bytes()).map_err(StoreError::io(&roots))?;
        let owner_file = self.get_owner_file(directory);
        match Self::read_owner(directory) {
            Some(owner) => fs::rename(owner.get_owner_file(directory), &owner_file),
            None => fs::write(&owner_file, ""),
        }
        .map_err(StoreError::io(&owner_file))
    }

    /// A bind mount or a snapshot has the same identity, but leaves the original at `previous_root`.
    fn has_moved(&self, previous_root: &Path, root: &Path) -> bool {
        match previous_root.metadata() {
            Ok(metadata) => {
                let is_symlink_to_root = previous_root.canonicalize().is_ok_and(|target| target == root);
                is_symlink_to_root || Self::from_metadata(&metadata).as_ref() != Some(self)
            }
            Err(error) => matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
        }
    }

    fn get_owner_file(&self, directory: &Path) -> PathBuf {
        directory.join(format!("{OWNER_FILE_PREFIX}{}", self.0))
    }

    /// The sibling of `directory` that holds this identity's state after another project was moved to its path.
    fn get_displaced_path(&self, directory: &Path) -> PathBuf {
        directory.with_file_name(format!("displaced-{}", self.0))
    }
}

#[cfg(unix)]
fn get_inode(metadata: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(metadata))
}

/// The standard library has no stable file index on Windows, and copying tools can preserve the creation time.
#[cfg(not(unix))]
fn get_inode(_: &Metadata) -> Option<u64> {
    None
}
