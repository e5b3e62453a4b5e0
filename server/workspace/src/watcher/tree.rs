//! The system's watches on one root, and the files and directories that they cover.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, mem};

use kairo_index::walk::{create_filtered_walker, is_dependency_directory};
use notify::event::ModifyKind;
use notify::{Config, ErrorKind, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Condvar, Mutex};
use tokio::sync::watch;

use super::WatchError;

const MARKER_DIRECTORY: &str = "markers";
const MARKER_TIMEOUT: Duration = Duration::from_millis(250);
const MAX_RECORDED_PATHS: usize = 10_000;
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".kairoignore"];
/// These platforms watch a tree with one handle. The others need one for each directory.
const USE_RECURSIVE_WATCH: bool = cfg!(any(target_os = "macos", windows));

/// Of two changes to one path, the greater kind is retained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PathKind {
    /// Deleted before it was classified. It may have been ignored, or a full scan may have seen it.
    Transient,
    File,
    Directory,
}

pub(super) struct WatchedTree {
    backend: RecommendedWatcher,
    root: PathBuf,
    /// Shared with the backend's thread. Calls to `backend` wait for that thread, so they must not hold this lock.
    listing: Arc<Mutex<Listing>>,
    marker_received: Arc<Condvar>,
}

#[derive(Default)]
struct Listing {
    project_state: PathBuf,
    /// Each watched directory's files, as hashes, since a project has thousands and they are retained for days.
    directories: BTreeMap<PathBuf, HashSet<u64>>,
    hasher: RandomState,
    ignored_paths: HashSet<PathBuf>,
    event_paths: HashSet<PathBuf>,
    needs_restart: bool,
    /// The file whose event is awaited.
    marker: Option<PathBuf>,
}

impl WatchedTree {
    pub fn start(root: &Path, project_state: &Path, event_signal: watch::Sender<()>) -> Result<Self, WatchError> {
        let project_state = dunce::canonicalize(project_state).map_err(notify::Error::io)?;
        let marker_directory = project_state.join(MARKER_DIRECTORY);
        fs::create_dir_all(&marker_directory).map_err(notify::Error::io)?;
        let listing = Arc::new(Mutex::new(Listing { project_state, ..Listing::default() }));
        let marker_received = Arc::new(Condvar::new());
        let (callback_listing, callback_condvar) = (listing.clone(), marker_received.clone());
        let handle_event = move |event| {
            if callback_listing.lock().record_event(event) {
                event_signal.send_replace(());
            }
            callback_condvar.notify_all();
        };
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut backend = RecommendedWatcher::new(handle_event, config)?;
        backend.watch(&marker_directory, RecursiveMode::NonRecursive)?;
        if USE_RECURSIVE_WATCH {
            backend.watch(root, RecursiveMode::Recursive)?;
        }
        let mut tree = Self { backend, root: root.to_owned(), listing, marker_received };
        tree.add_paths(HashSet::from([root.to_owned()]))?;
        Ok(tree)
    }

    /// Waits until all earlier events are recorded. Returns false after `MARKER_TIMEOUT`.
    pub fn flush_events(&self) -> bool {
        // Events arrive in order, so the marker file's event implies that all earlier events were received.
        let mut listing = self.listing.lock();
        let Ok(marker) = tempfile::NamedTempFile::new_in(listing.project_state.join(MARKER_DIRECTORY)) else {
            return false;
        };
        listing.marker = Some(marker.path().to_owned());
        self.marker_received.wait_while_for(&mut listing, |listing| listing.marker.is_some(), MARKER_TIMEOUT);
        listing.marker.take().is_none()
    }

    /// Classifies the recorded events and updates the watches. Returns `None` if the tree must be restarted: events
    /// were lost, ignore rules changed, or a watch failed.
    pub fn take_changes(&mut self) -> Option<Vec<(PathBuf, PathKind)>> {
        let mut listing = self.listing.lock();
        if listing.needs_restart {
            return None;
        }
        let event_paths = mem::take(&mut listing.event_paths);
        let previous: Vec<_> = event_paths.into_iter().map(|path| (listing.get_kind(&path), path)).collect();
        drop(listing);

        let mut unclassified_paths = HashSet::new();
        for (previous_kind, path) in &previous {
            if *previous_kind != Some(PathKind::File) || !path.symlink_metadata().is_ok_and(|file| file.is_file()) {
                self.remove_path(path);
                unclassified_paths.insert(path.clone());
            }
        }
        if !unclassified_paths.is_empty() {
            self.add_paths(unclassified_paths).ok()?;
        }
        let classify = |(previous_kind, path): (Option<PathKind>, PathBuf)| {
            let kind = self.listing.lock().classify_change(&path, previous_kind)?;
            Some((path, kind))
        };
        Some(previous.into_iter().filter_map(classify).collect())
    }

    fn remove_path(&mut self, path: &Path) {
        let mut listing = self.listing.lock();
        listing.set_file_present(path, false);
        let following = listing.directories.range(path.to_owned()..).map(|(directory, _)| directory);
        let removed: Vec<_> = following.take_while(|directory| directory.starts_with(path)).cloned().collect();
        removed.iter().for_each(|directory| _ = listing.directories.remove(directory));
        drop(listing);
        // This fails for a deleted directory, whose watch the system has removed.
        removed.iter().filter(|_| !USE_RECURSIVE_WATCH).for_each(|directory| _ = self.backend.unwatch(directory));
    }

    /// Lists and watches `paths` and their descendants, unless they are ignored.
    fn add_paths(&mut self, paths: HashSet<PathBuf>) -> Result<(), WatchError> {
        let ancestors: HashSet<_> =
            paths.iter().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
        let project_state = self.listing.lock().project_state.clone();
        let is_excluded = move |path: &Path| {
            let is_selected = ancestors.contains(path) || path.ancestors().any(|path| paths.contains(path));
            !is_selected || path == project_state || is_dependency_directory(path)
        };
        // The walk starts at the root, so that the same ignore rules apply for any `paths`.
        for entry in create_filtered_walker(&self.root, &self.root, is_excluded).build().flatten() {
            let mut listing = self.listing.lock();
            if !entry.file_type().is_some_and(|kind| kind.is_dir()) {
                listing.set_file_present(entry.path(), true);
            } else if !listing.directories.contains_key(entry.path()) {
                listing.directories.insert(entry.path().to_owned(), HashSet::new());
                drop(listing);
                self.watch_directory(entry.path())?;
            }
        }
        // No watch would report a recreated root.
        let has_root = self.listing.lock().directories.contains_key(&self.root);
        if has_root { Ok(()) } else { Err(WatchError::Failed(format!("{} does not exist", self.root.display()))) }
    }

    fn watch_directory(&mut self, directory: &Path) -> Result<(), WatchError> {
        if USE_RECURSIVE_WATCH {
            return Ok(());
        }
        self.backend.watch(directory, RecursiveMode::NonRecursive).or_else(|error| match &error.kind {
            // A deleted or unreadable directory has no files to report.
            ErrorKind::PathNotFound => Ok(()),
            ErrorKind::Io(cause) if cause.kind() == io::ErrorKind::NotFound || fs::read_dir(directory).is_err() => {
                Ok(())
            }
            _ => Err(error.into()),
        })
    }
}

impl Listing {
    /// Returns whether `event` may be relevant. Does no disk I/O.
    fn record_event(&mut self, event: notify::Result<Event>) -> bool {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.needs_restart = true;
            return true;
        };
        // A change of permissions can make a directory readable.
        let is_structural = matches!(
            event.kind,
            EventKind::Create(_)
                | EventKind::Remove(_)
                | EventKind::Modify(ModifyKind::Name(_) | ModifyKind::Metadata(_))
        );
        let mut has_relevant_path = false;
        for path in event.paths {
            let is_relevant = if path.starts_with(&self.project_state) {
                self.marker.take_if(|marker| *marker == path);
                false
            } else if self.directories.contains_key(&path) {
                is_structural
            } else {
                // A rule such as `build/` may not match what replaces an ignored path.
                if is_structural {
                    self.ignored_paths.remove(&path);
                }
                path.parent().is_some_and(|parent| self.directories.contains_key(parent))
                    && !self.ignored_paths.contains(&path)
            };
            if is_relevant {
                has_relevant_path = true;
                self.needs_restart |= self.event_paths.len() >= MAX_RECORDED_PATHS
                    || IGNORE_FILES.iter().any(|name| path.ends_with(name));
                self.event_paths.extend((!self.needs_restart).then_some(path));
            }
        }
        has_relevant_path
    }

    /// Returns `None` if `path` exists and is ignored.
    fn classify_change(&mut self, path: &Path, previous_kind: Option<PathKind>) -> Option<PathKind> {
        if let Some(kind) = self.get_kind(path).max(previous_kind) {
            return Some(kind);
        }
        // A `.env` file is usually ignored, but a scanner reads it.
        if path.file_name()?.as_encoded_bytes().starts_with(b".env") && !path.is_dir() {
            return Some(PathKind::File);
        }
        if path.symlink_metadata().is_err() {
            return Some(PathKind::Transient);
        }
        // A path that was created after the walk has a new event, and is classified again.
        if self.event_paths.contains(path) {
            return None;
        }
        if self.ignored_paths.len() >= MAX_RECORDED_PATHS {
            self.ignored_paths.clear();
        }
        self.ignored_paths.insert(path.to_owned());
        None
    }

    fn get_kind(&self, path: &Path) -> Option<PathKind> {
        if self.directories.contains_key(path) {
            return Some(PathKind::Directory);
        }
        self.directories.get(path.parent()?)?.contains(&self.hasher.hash_one(path)).then_some(PathKind::File)
    }

    fn set_file_present(&mut self, path: &Path, is_present: bool) {
        let hash = self.hasher.hash_one(path);
        if let Some(files) = path.parent().and_then(|parent| self.directories.get_mut(parent)) {
            _ = if is_present { files.insert(hash) } else { files.remove(&hash) };
        }
    }
}

impl From<notify::Error> for WatchError {
    fn from(error: notify::Error) -> Self {
        match error.kind {
            ErrorKind::MaxFilesWatch => Self::LimitReached,
            _ => Self::Failed(error.to_string()),
        }
    }
}
