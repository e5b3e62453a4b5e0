//! An isolated copy of the workspace that stores only what differs, so that creating one costs nothing.
//!
//! Tools read the versions recorded here. Commands see `directory` as the upper layer of a Linux overlay mount. The
//! changes stay in memory, and only their content goes to the store.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use kairo_index::secrets::PROTECTED_NAMES;
use kairo_store::{Cause, Change, StoreError, Version};
use parking_lot::Mutex;

use super::ChangeLog;
use super::scope::Scope;
use super::versions::{ByteBudget, is_same_content, read_version};
use crate::disk::{self, WriteOptions};
use crate::error::FileError;
use crate::location::to_relative_path;

pub struct Overlay {
    log: Arc<ChangeLog>,
    directory: PathBuf,
    /// Each path that no longer follows the workspace. `None` is a deleted one.
    versions: Mutex<HashMap<String, Option<Version>>>,
    changes: Mutex<Vec<Change>>,
}

impl Overlay {
    pub(crate) fn new(log: Arc<ChangeLog>, directory: PathBuf) -> Self {
        Self { log, directory, versions: Mutex::default(), changes: Mutex::default() }
    }

    /// `None` if `name` is as in the workspace.
    pub(crate) fn find_version(&self, name: &str) -> Option<Option<Version>> {
        self.versions.lock().get(name).copied()
    }

    pub(crate) fn list_names(&self) -> Vec<String> {
        self.versions.lock().keys().cloned().collect()
    }

    pub(crate) fn list_changes(&self) -> Vec<Change> {
        self.changes.lock().clone()
    }

    pub(crate) fn log_change(&self, change: Change) -> Change {
        let mut changes = self.changes.lock();
        let change = Change { id: changes.len() as i64 + 1, ..change };
        changes.push(change.clone());
        change
    }

    /// Sets `name`, a path relative to the workspace, to `version`.
    pub(crate) fn write_version(&self, name: &str, version: Option<Version>) -> Result<(), FileError> {
        if Path::new(name).is_absolute() {
            return Err(FileError::ReadOnly);
        }
        let path = self.directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.directory))?;
        if dunce::canonicalize(path.parent().unwrap_or(&self.directory)).ok().as_deref() != path.parent() {
            return Err(FileError::ReadOnly);
        }
        disk::remove_path(&path)?;
        match version {
            Some(version) => {
                let bytes = self.log.open_store()?.get_content(version.content)?.unwrap_or_default();
                let options = WriteOptions { is_forced: true, is_synced: false, keeps_hard_links: false };
                disk::write_path(&path, version, &bytes, options, || Ok(()))?;
            }
            None if self.log.root.join(name).symlink_metadata().is_ok() => create_whiteout(&path)?,
            None => {}
        }
        self.versions.lock().insert(name.to_owned(), version);
        Ok(())
    }

    /// Logs what a command that started at `start` has changed.
    pub fn collect_changes(&self, cause: Cause, start: SystemTime) -> Result<Vec<Change>, StoreError> {
        let (root, store, scope) = (&self.log.root, self.log.open_store()?, Scope::new(&self.log));
        let mut names = BTreeSet::from_iter(self.list_names());
        let entries = scope.list_entries(&self.directory);
        let mut is_complete = entries.is_some();
        for entry in entries.into_iter().flatten().filter(|entry| !entry.is_excluded) {
            let name = to_relative_path(&self.directory, &entry.path);
            let original = root.join(&name);
            if original.is_dir() && !original.is_symlink() && (!entry.metadata.is_dir() || is_opaque(&entry.path)) {
                let hidden = scope.list_entries(&original).into_iter().flatten();
                names.extend(hidden.map(|entry| to_relative_path(root, &entry.path)));
            }
            names.insert(name);
        }
        let is_protected = |name: &str| {
            name.split('/').any(|part| PROTECTED_NAMES.iter().any(|known| part.eq_ignore_ascii_case(known)))
        };
        let (mut budget, mut changes) = (ByteBudget::new(), Vec::new());
        for name in names.into_iter().filter(|name| scope.contains(&root.join(name)) && !is_protected(name)) {
            let (original, known) = (root.join(&name), self.find_version(&name));
            let is_ignored = scope.is_ignored(&original, false);
            let mut read = |path: &Path| read_version(&store, path, |size| budget.try_take(size, is_ignored));
            let (before, after) = (known.map_or_else(|| read(&original), Ok)?, read(&self.directory.join(&name))?);
            if [before, after].iter().all(|version| version.is_some_and(Version::is_directory)) {
                continue;
            }
            self.versions.lock().insert(name.clone(), after);
            let permissions = [before, after].map(|version| version.and_then(Version::permissions));
            if !is_same_content(before, after) || permissions[0].is_some() && permissions[0] != permissions[1] {
                // The command may have started from an older version than the one that the user has just saved.
                let modified = original.metadata().and_then(|file| file.modified());
                is_complete &= known.is_some() || !modified.is_ok_and(|time| time >= start);
                changes.push(Change { cause, path: name, before, after, is_ignored, ..Change::default() });
            }
        }
        changes.extend((!is_complete).then(|| Change { cause: Cause::Unwatched, ..Change::default() }));
        Ok(changes.into_iter().map(|change| self.log_change(change)).collect())
    }
}

cfg_select! {
    target_os = "linux" => {
        /// In an upper layer, device 0 hides the lower layer's entry.
        fn create_whiteout(path: &Path) -> std::io::Result<()> {
            use rustix::fs::{CWD, FileType, Mode, mknodat};
            Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
        }

        /// Whether the directory replaces the lower layer's, rather than adding to it.
        fn is_opaque(directory: &Path) -> bool {
            xattr::get(directory, "user.overlay.opaque").is_ok_and(|value| value.as_deref() == Some(b"y"))
        }
    }
    _ => {
        fn create_whiteout(_path: &Path) -> std::io::Result<()> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        fn is_opaque(_directory: &Path) -> bool {
            false
        }
    }
}
