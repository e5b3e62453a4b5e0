//! Logs what one command changes.
//!
//! A traced command reports each path before it writes to it, so only its own changes are logged, and nothing is
//! scanned. For any other command, the project is compared with the baseline.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use kairo_store::{CaptureRecord, Cause, Change, ChangeStore, ContentId, Lock, StoreError, Version};
use parking_lot::Mutex;

use super::ChangeLog;
use super::history::FileHistory;
use super::scope::Scope;
use super::versions::{ByteBudget, is_same_content, read_version};
use crate::disk::is_open_for_writing;
use crate::location::to_relative_path;

/// A write that is about to happen. Paths are canonical, except that the last component may be a link.
#[derive(Debug)]
pub enum PathWrite {
    Path(PathBuf),
    /// The path, and everything below it.
    Tree(PathBuf),
    Rename(PathBuf, PathBuf),
    /// The path could not be determined.
    Unknown,
}

pub struct Capture {
    log: Arc<ChangeLog>,
    store: Arc<ChangeStore>,
    record: CaptureRecord,
    state: Mutex<State>,
}

struct State {
    /// Held until the capture ends, so that any process can tell a running command from a killed one.
    lock: Option<Lock>,
    scope: Scope,
    budget: ByteBudget,
    /// The paths that are pending already.
    recorded: HashSet<PathBuf>,

    /// The last change in the log when the pending versions were current.
    last_change_id: i64,
    is_complete: bool,
    /// The command's Kairo process was killed.
    is_recovery: bool,
}

impl ChangeLog {
    /// Call this before a command of `thread` starts.
    pub fn begin_capture(self: &Arc<Self>, thread: &str, turn: u32, is_traced: bool) -> anyhow::Result<Capture> {
        let store = self.open_store()?;
        self.recover_captures(&store)?;
        let (record, state) = store.transact(|| {
            let is_complete = is_traced || self.update_baseline(&store)?;
            let record = store.add_capture(thread, turn, is_traced)?;
            let lock = Lock::acquire(&self.get_capture_lock_path(&record))?;
            let state = State { last_change_id: store.get_last_change_id()?, is_complete, ..State::new(self, lock) };
            Ok::<_, StoreError>((record, state))
        })?;
        Ok(Capture { log: self.clone(), store, record, state: Mutex::new(state) })
    }

    /// Logs the changes of commands whose Kairo process was killed. The user may have changed the same files since.
    pub(super) fn recover_captures(&self, store: &ChangeStore) -> Result<(), StoreError> {
        for record in store.list_captures()? {
            let Some(lock) = Lock::try_acquire(&self.get_capture_lock_path(&record))? else { continue };
            store.transact(|| {
                let mut state = State { is_recovery: true, ..State::new(self, lock) };
                // The capture may have ended since it was listed.
                if store.list_captures()?.iter().any(|current| current.id == record.id) {
                    state.last_change_id = store.get_last_change_id()?;
                    self.collect_changes(store, &record, &mut state, (None, Cause::Uncertain), &|_| false)?;
                }
                self.end_capture(store, &record, &mut state)
            })?;
        }
        Ok(())
    }

    fn get_capture_lock_path(&self, record: &CaptureRecord) -> PathBuf {
        self.project_state.join(format!("capture-{}.lock", record.id))
    }

    fn end_capture(&self, store: &ChangeStore, record: &CaptureRecord, state: &mut State) -> Result<(), StoreError> {
        store.delete_capture(record.id)?;
        state.lock = None;
        // A lock file that stays is harmless, since ids are not reused.
        let _ = std::fs::remove_file(self.get_capture_lock_path(record));
        Ok(())
    }

    /// Turns the pending versions into changes of `turn`, or else of the turn that started the command.
    fn collect_changes(
        &self,
        store: &ChangeStore,
        record: &CaptureRecord,
        state: &mut State,
        (turn, cause): (Option<u32>, Cause),
        is_users_change: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<Change>, StoreError> {
        let mut changes = Vec::new();
        if !((record.is_traced || self.update_baseline(store)?) && state.is_complete) {
            changes.push(Change { cause: Cause::Unwatched, ..Change::default() });
        }
        let logged = FileHistory::from_changes(store.list_all_changes_after(state.last_change_id)?);
        let logged: HashMap<_, _> = logged.iter().map(|history| (&history.path, history)).collect();
        let scope = Scope::new(self);
        for (name, before) in store.list_pending(record.id)? {
            let path = self.root.join(&name);
            if before.is_none() && !scope.contains(&path) {
                continue;
            }
            let is_directory = path.is_dir() || before.is_some_and(Version::is_directory);
            let is_ignored = cause != Cause::Tool && scope.is_ignored(&path, is_directory);
            let after = read_version(store, &path, |size| state.budget.try_take(size, is_ignored))?;
            // Another thread's changes, or a tool's, are in the log already. The command made those around them.
            let steps = match logged.get(&name) {
                Some(logged) => Vec::from_iter(
                    [(before, logged.before()), (logged.after(), after)]
                        .into_iter()
                        .filter(|(before, after)| !is_same_content(*before, *after)),
                ),
                None => Vec::from_iter((before != after).then_some((before, after))),
            };
            for (before, after) in steps.into_iter().filter(|_| record.is_traced || !is_users_change(&path)) {
                // Restoring a deleted file cannot overwrite the user's work.
                let cause = if state.is_recovery && after.is_none() { Cause::Command } else { cause };
                changes.push(Change { cause, path: name.clone(), before, after, is_ignored, ..Change::default() });
            }
        }
        store.clear_pending(record.id)?;
        for change in &mut changes {
            // A server's logs and databases belong to the turn that started it.
            change.turn = turn.filter(|_| !change.is_ignored).unwrap_or(record.turn);

            store.add_change(&record.thread, change, None)?;
        }
        Ok(changes)
    }
}

impl State {
    fn new(log: &ChangeLog, lock: Lock) -> Self {
        Self {
            lock: Some(lock),
            scope: Scope::new(log),
            budget: ByteBudget::new(),
            recorded: HashSet::new(),

            last_change_id: 0,
            is_complete: true,
            is_recovery: false,
        }
    }
}

impl Capture {
    pub fn is_traced(&self) -> bool {
        self.record.is_traced
    }

    /// Stores the present version of each path that `write` affects. The write must not happen if this fails.
    ///
    /// Returns whether all of their content is in the log.
    pub fn prepare_write(&self, write: &PathWrite) -> Result<bool, StoreError> {
        let state = &mut *self.state.lock();
        let roots = match write {
            PathWrite::Path(path) | PathWrite::Tree(path) => vec![path],
            PathWrite::Rename(from, to) => vec![from, to],
            PathWrite::Unknown => {
                state.is_complete = false;
                return Ok(false);
            }
        };
        // Both ends of a rename count, or an undo would delete the only copy of a file from a build directory.
        let targets: Vec<_> = roots.iter().copied().filter(|root| state.scope.is_restorable(root)).collect();
        if state.lock.is_none() || !roots.iter().any(|root| state.scope.contains(root)) {
            return Ok(false);
        }
        let (mut paths, mut is_stored): (Vec<PathBuf>, _) = (targets.iter().copied().cloned().collect(), true);
        for root in
            roots.iter().filter(|root| !matches!(write, PathWrite::Path(_)) && root.is_dir() && !root.is_symlink())
        {
            let entries = state.scope.list_entries(root);
            state.is_complete &= entries.is_some();
            is_stored &=
                entries.iter().flatten().all(|entry| !entry.is_excluded || entry.path.ends_with("__pycache__"));
            for entry in entries.iter().flatten().filter(|entry| !entry.is_excluded) {
                paths.extend(
                    entry
                        .path
                        .strip_prefix(root)
                        .iter()
                        .flat_map(|rest| targets.iter().map(move |target| target.join(rest))),
                );
            }
        }
        paths.retain(|path| !state.recorded.contains(path));
        if paths.is_empty() {
            return Ok(state.is_complete);
        }

        self.store.transact(|| {
            paths.iter().try_for_each(|path| {
                let should_store = |size| state.budget.try_take(size, state.scope.is_ignored(path, false));
                let mut version = read_version(&self.store, path, should_store)?;
                if let Some(version) = version.as_mut().filter(|version| !version.is_directory()) {
                    // The log's names are UTF-8, so such a file could not be restored under its own name.
                    if path.to_str().is_none() {
                        version.content = ContentId([1; 32]);
                    }
                    is_stored &= self.store.touch_content(version.content)?;
                }
                self.store.add_pending(self.record.id, &to_relative_path(&self.log.root, path), version)
            })
        })?;
        state.recorded.extend(paths);
        Ok(is_stored && state.is_complete)
    }

    /// Logs the changes so far as made in `turn`, and ends the capture unless `is_running`.
    ///
    /// `is_users_change` is consulted only if the command is not traced.
    pub fn collect_changes(
        &self,
        turn: Option<u32>,
        cause: Cause,
        is_running: bool,
        is_users_change: &dyn Fn(&Path) -> bool,
    ) -> anyhow::Result<Vec<Change>> {
        let state = &mut *self.state.lock();
        if state.lock.is_none() {
            return Ok(Vec::new());
        }
        let record = &self.record;
        let collected = self.store.transact(|| {
            let pending = if is_running && record.is_traced { self.store.list_pending(record.id)? } else { Vec::new() };
            let changes = self.log.collect_changes(&self.store, record, state, (turn, cause), is_users_change)?;
            if !is_running {
                return self.log.end_capture(&self.store, record, state).map(|()| changes);
            }
            state.budget = ByteBudget::new();
            (state.last_change_id, state.is_complete) = (self.store.get_last_change_id()?, true);
            state.recorded.clear();
            // A job writes to a file that it still has open without another report.
            for (name, _) in pending {
                let path = self.log.root.join(&name);
                if is_open_for_writing(&path) {
                    let should_store = |size| state.budget.try_take(size, state.scope.is_ignored(&path, false));
                    self.store.add_pending(record.id, &name, read_version(&self.store, &path, should_store)?)?;
                }
            }
            Ok(changes)
        });
        if collected.is_err() && !is_running {
            // The next use of the log then recovers it.
            state.lock = None;
        }
        collected.context("the command's changes were not logged")
    }
}
