//! The paths whose changes are logged: the whole project, except version control, dependency and build directories.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use ignore::IncrementalIgnore;
use kairo_index::secrets::{CACHE_MARKERS, DEPENDENCY_DIRECTORIES};
use kairo_index::walk::{VERSION_CONTROL_DIRECTORIES, create_walker, map_directories};
use parking_lot::Mutex;

use super::ChangeLog;

/// These hold build output only if the project also ignores them.
const BUILD_DIRECTORIES: [&str; 14] = [
    "_build",
    ".cache",
    ".nuxt",
    ".svelte-kit",
    "bin",
    "build",
    "coverage",
    "deps",
    "dist",
    "obj",
    "out",
    "Pods",
    "target",
    "vendor",
];
/// A larger tree is a home directory or a disk.
const MAX_ENTRIES: usize = 300_000;

/// It caches ignore rules and decisions, so each use after a command needs a new one.
pub(super) struct Scope {
    root: PathBuf,
    state_directory: PathBuf,
    rules: Mutex<IncrementalIgnore>,
    is_excluded: Mutex<HashMap<PathBuf, bool>>,
}

pub(super) struct Entry {
    pub path: PathBuf,
    pub metadata: Metadata,
    /// A directory whose entries are not listed.
    pub is_excluded: bool,
}

impl Scope {
    pub fn new(log: &ChangeLog) -> Self {
        Self {
            root: log.root.clone(),
            state_directory: log.state_directory.clone(),
            rules: Mutex::new(create_walker(&log.root, &log.root).build_matchers().remove(0)),
            is_excluded: Mutex::default(),
        }
    }

    pub fn is_ignored(&self, path: &Path, is_directory: bool) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|path| self.rules.lock().matched(path, is_directory).is_ignore())
    }

    /// Whether Kairo may write to `path` in an undo.
    pub fn is_restorable(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(|path| !path.iter().any(is_version_control))
    }

    pub fn contains(&self, path: &Path) -> bool {
        let Ok(relative_path) = path.strip_prefix(&self.root) else { return false };
        let mut directory = self.root.clone();
        // Decisions are cached, so that deleting a directory's marker does not bring the rest of it into scope.
        let mut cache = self.is_excluded.lock();
        !relative_path.iter().any(|name| {
            directory.push(name);
            match cache.get(&directory) {
                Some(is_excluded) => *is_excluded,
                None if directory == path && !path.is_dir() => is_version_control(name),
                None => {
                    let has_marker = CACHE_MARKERS.iter().any(|marker| directory.join(marker).exists());
                    *cache.entry(directory.clone()).or_insert(has_marker || self.is_excluded_by_path(&directory))
                }
            }
        }) && path != self.root
    }

    fn is_excluded_by_path(&self, directory: &Path) -> bool {
        let name = directory.file_name().unwrap_or_default();
        let is_any_of = |names: &[&str]| names.iter().any(|known| name == *known);
        is_version_control(name)
            || is_any_of(&DEPENDENCY_DIRECTORIES)
            || directory == self.state_directory
            || is_any_of(&BUILD_DIRECTORIES) && self.is_ignored(directory, true)
    }

    /// Everything below `start`. `None` if that is more than `MAX_ENTRIES`.
    pub fn list_entries(&self, start: &Path) -> Option<Vec<Entry>> {
        let mut entries = Vec::new();
        let mut level = self.read_directory(start, false).unwrap_or_default();
        while !level.is_empty() {
            let (directories, files): (Vec<_>, _) = level.into_iter().partition(|entry| entry.metadata.is_dir());
            entries.extend(files);
            let listings = map_directories(&directories, |entry| self.read_directory(&entry.path, true));
            level = Vec::new();
            for (directory, listing) in directories.into_iter().zip(listings) {
                entries.push(Entry { is_excluded: listing.is_none(), ..directory });
                level.extend(listing.unwrap_or_default());
            }
            if entries.len() + level.len() > MAX_ENTRIES {
                return None;
            }
        }
        Some(entries)
    }

    /// `None` if the directory is excluded or unreadable.
    fn read_directory(&self, directory: &Path, may_exclude: bool) -> Option<Vec<Entry>> {
        if may_exclude && self.is_excluded_by_path(directory) {
            return None;
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(directory).ok()?.flatten() {
            let name = entry.file_name();
            if may_exclude && CACHE_MARKERS.iter().any(|marker| name == *marker) {
                return None;
            }
            if let Some(metadata) = entry.metadata().ok().filter(|_| !is_version_control(&name)) {
                entries.push(Entry { path: entry.path(), metadata, is_excluded: false });
            }
        }
        Some(entries)
    }
}

fn is_version_control(name: &OsStr) -> bool {
    VERSION_CONTROL_DIRECTORIES.iter().any(|known| name == *known)
}
