//! Updates the code index from the file watcher, so that a search does not need a full scan.

use std::io;
use std::path::{Path, PathBuf};

use kairo_index::{Index, IndexFilter, Snapshot};

use super::{FileWatcher, Subscription};

pub struct WatchedIndex {
    index: Index,
    root: PathBuf,
    project_state: PathBuf,
    subscription: Option<Subscription>,
    has_tried_watching: bool,
}

impl WatchedIndex {
    /// Does no I/O. `root` is canonical.
    pub fn new(root: &Path, project_state: &Path) -> Self {
        Self {
            index: Index::new(root, project_state),
            root: root.to_owned(),
            project_state: project_state.to_owned(),
            subscription: None,
            has_tried_watching: false,
        }
    }

    /// Indexes the changed files, and returns a current snapshot.
    pub fn update(&mut self, filter: &IndexFilter) -> io::Result<Snapshot> {
        let changed_paths = self.subscription.as_mut().and_then(Subscription::take_changed_paths);
        self.index.update(changed_paths.as_deref(), filter)
    }

    /// Does a full scan, since a network drive reports no changes, and subscribes to the file watcher. This speeds up
    /// later updates, for a process that will search again.
    pub fn watch(&mut self, filter: &IndexFilter) -> io::Result<()> {
        if self.index.is_empty() {
            self.index.update(None, filter)?;
        }
        if self.should_watch() {
            self.has_tried_watching = true;
            self.subscription = FileWatcher::subscribe(&self.root, &self.project_state).ok();
        }
        self.index.update(None, filter).map(drop)
    }

    pub fn should_watch(&self) -> bool {
        !self.has_tried_watching && self.index.should_watch()
    }
}
