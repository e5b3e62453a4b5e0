//! The file watcher: one for each root in a process, running while it has subscriptions.
//!
//! Ignored directories are not watched, so builds cause no work. Events are only recorded as they arrive; they are
//! compared with the disk when a subscription asks for changes.

mod index;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

pub use self::index::WatchedIndex;
use self::tree::{PathKind, WatchedTree};
use crate::run_blocking;

/// One save produces several events.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(15);
const MAX_DEBOUNCE_DELAY: Duration = Duration::from_secs(1);
/// The pause after events that were all about ignored files.
const IGNORED_EVENT_BACKOFF: Duration = Duration::from_millis(250);
/// Bounds the memory of a subscription that is not read.
const MAX_PENDING_PATHS: usize = 2_000;

static WATCHERS: Mutex<Vec<Weak<FileWatcher>>> = Mutex::new(Vec::new());

pub struct FileWatcher {
    root: PathBuf,
    project_state: PathBuf,
    event_signal: watch::Sender<()>,
    state: Mutex<WatcherState>,
}

#[derive(Default)]
struct WatcherState {
    /// `None` until the first subscription starts it.
    tree: Option<Result<WatchedTree, WatchError>>,
    queues: Vec<Weak<Mutex<PendingChanges>>>,
}

/// `None` if any path may have changed.
type PendingChanges = Option<BTreeMap<PathBuf, PathKind>>;

/// Receives every change after its creation, independently of other subscriptions.
pub struct Subscription {
    watcher: Arc<FileWatcher>,
    queue: Arc<Mutex<PendingChanges>>,
    event_signal: watch::Receiver<()>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum WatchError {
    #[error("the system's limit on watches is reached")]
    LimitReached,
    #[error("{0}")]
    Failed(String),
}

impl FileWatcher {
    /// Blocks while the first subscription walks `root`, which is canonical. `project_state` is the project's state
    /// directory: marker files are created in it, and changes in it are not reported.
    pub fn subscribe(root: &Path, project_state: &Path) -> Result<Subscription, WatchError> {
        let watcher = Self::get_or_create(root, project_state);
        let event_signal = watcher.event_signal.subscribe();
        let queue = Arc::new(Mutex::new(Some(BTreeMap::new())));
        let mut state = watcher.state.lock();
        if !matches!(state.tree, Some(Ok(_))) {
            watcher.restart(&mut state);
        }
        state.get_tree()?;
        state.queues.push(Arc::downgrade(&queue));
        drop(state);
        Ok(Subscription { watcher, queue, event_signal })
    }

    fn get_or_create(root: &Path, project_state: &Path) -> Arc<Self> {
        let mut watchers = WATCHERS.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.iter().filter_map(Weak::upgrade).find(|watcher| watcher.root == root).unwrap_or_else(|| {
            let watcher = Arc::new(Self {
                root: root.to_owned(),
                project_state: project_state.to_owned(),
                event_signal: watch::Sender::default(),
                state: Mutex::default(),
            });
            watchers.push(Arc::downgrade(&watcher));
            watcher
        })
    }

    fn restart(&self, state: &mut WatcherState) {
        // The old watches count against the system's limit.
        state.tree = None;
        state.tree = Some(WatchedTree::start(&self.root, &self.project_state, self.event_signal.clone()));
        state.queues.iter().filter_map(Weak::upgrade).for_each(|queue| *queue.lock() = None);
        self.event_signal.send_replace(());
    }

    /// Converts the recorded events into changes, and adds those to every subscription.
    fn dispatch_events(&self) -> Result<(), WatchError> {
        let mut state = self.state.lock();
        state.queues.retain(|queue| queue.strong_count() > 0);
        let Some(changes) = state.get_tree()?.take_changes() else {
            self.restart(&mut state);
            return state.get_tree().map(drop);
        };
        for queue in state.queues.iter().filter_map(Weak::upgrade) {
            let mut pending = queue.lock();
            pending.take_if(|paths| paths.len() + changes.len() > MAX_PENDING_PATHS);
            let Some(paths) = pending.as_mut() else { continue };
            for (path, kind) in &changes {
                paths.entry(path.clone()).and_modify(|known| *known = (*known).max(*kind)).or_insert(*kind);
            }
        }
        Ok(())
    }
}

impl WatcherState {
    fn get_tree(&mut self) -> Result<&mut WatchedTree, WatchError> {
        self.tree.as_mut().expect("the first subscription starts the tree").as_mut().map_err(|error| error.clone())
    }
}

impl Subscription {
    /// Returns every file and directory that changed between the last call and now, or `None` if any may have. Ignored
    /// paths may be included. Blocks until the system has delivered the pending events.
    pub fn take_changed_paths(&mut self) -> Option<Vec<PathBuf>> {
        let is_flushed = self.watcher.state.lock().get_tree().is_ok_and(|tree| tree.flush_events());
        let is_complete = self.watcher.dispatch_events().is_ok() && is_flushed;
        self.take_pending_changes().filter(|_| is_complete).map(|paths| paths.into_keys().collect())
    }

    /// Waits for a debounced change. Returns the modified, created and deleted files that are not ignored, and `.env`
    /// files; or `None` if directories or ignore rules changed, or events were lost. After an error, poll instead.
    pub async fn wait_for_changed_files(&mut self) -> Result<Option<Vec<PathBuf>>, WatchError> {
        loop {
            // This cannot fail, since `self.watcher` holds a sender.
            _ = self.event_signal.changed().await;
            let first_event_at = Instant::now();
            while first_event_at.elapsed() < MAX_DEBOUNCE_DELAY
                && timeout(DEBOUNCE_INTERVAL, self.event_signal.changed()).await.is_ok()
            {}
            let watcher = self.watcher.clone();
            run_blocking(move || watcher.dispatch_events()).await?;
            let Some(mut paths) = self.take_pending_changes() else { return Ok(None) };
            paths.retain(|_, kind| *kind != PathKind::Transient);
            if !paths.is_empty() {
                let has_only_files = paths.values().all(|kind| *kind == PathKind::File);
                return Ok(has_only_files.then(|| paths.into_keys().collect()));
            }
            sleep(IGNORED_EVENT_BACKOFF).await;
        }
    }

    fn take_pending_changes(&self) -> PendingChanges {
        self.queue.lock().replace(BTreeMap::new())
    }
}
