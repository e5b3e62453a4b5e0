//! Changes several paths as one: each is logged first, and a failure rolls back the others.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use kairo_store::{Cause, Change, ChangeStore, Lock, StoreError, Version};

use crate::change_log::{is_same_content, read_mode, read_text, read_version};
use crate::disk::{self, WriteOptions};
use crate::editor::ApplyError;
use crate::error::FileError;
use crate::{Document, Workspace, run_blocking};

/// Beyond this many files, syncing each one takes too long, and the log has the content anyway.
const MAX_SYNCED_FILES: usize = 64;

/// Both versions' content is in the store.
#[derive(Clone, Debug)]
pub struct FileWrite {
    pub path: String,
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// `from` is the text of the file's editor buffer.
    pub is_buffer: bool,
    pub is_ignored: bool,
}

/// The turn that makes a change, and why.
#[derive(Clone, Debug)]
pub struct Author {
    pub thread: String,
    pub turn: u32,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct TransactionError {
    pub path: String,
    pub cause: Box<FileError>,
    /// The paths that could not be rolled back. Their changes stay in the log.
    pub changed_paths: Vec<String>,
}

impl<E: Into<FileError>> From<(&str, E)> for TransactionError {
    fn from((path, cause): (&str, E)) -> Self {
        Self { path: path.to_owned(), cause: Box::new(cause.into()), changed_paths: Vec::new() }
    }
}

impl Workspace {
    /// Held from reading a file to writing it, so that two Kairo processes do not keep invalidating each other's edit.
    pub async fn lock_edits(&self) -> Result<Lock, StoreError> {
        let path = self.change_log.get_write_lock_path().with_file_name("edit.lock");
        run_blocking(move || Lock::acquire(&path)).await
    }

    /// Changes the file at the canonical `path` from `base`, as [`Self::read`] returned it, to `text`.
    pub async fn write(
        &self,
        author: &Author,
        path: &Path,
        base: Option<&Document>,
        text: &str,
    ) -> Result<(), FileError> {
        let is_buffer = base.is_some_and(Document::is_open);
        if !is_buffer && self.read_buffer(path).await.is_some() {
            return Err(FileError::Stale);
        }
        let contents = [
            base.map(|base| base.encode(&base.text)).transpose()?,
            Some(base.map_or(Ok(text.into()), |base| base.encode(text))?),
        ];
        let mode = match self.find_overlay_version(&self.to_relative_path(path)) {
            Some(version) => version.and_then(|version| version.mode),
            None => path.metadata().ok().and_then(|file| read_mode(&file)),
        };
        let store = self.change_log.open_store()?;
        let put = move |bytes: Vec<u8>| store.put_content(&bytes).map(|content| Version { content, mode });
        let [from, to] = run_blocking(move || contents.map(|bytes| bytes.map(&put).transpose())).await;
        let write = FileWrite { path: self.to_relative_path(path), from: from?, to: to?, is_buffer, is_ignored: false };
        self.commit(author, vec![write]).await.map(drop).map_err(|error| *error.cause)
    }

    /// Makes all of `writes`, or none, and returns them as logged. Missing parent directories are created.
    pub async fn commit(&self, author: &Author, mut writes: Vec<FileWrite>) -> Result<Vec<Change>, TransactionError> {
        self.add_parent_directories(&mut writes);
        let Some(first_path) = writes.first().map(|write| write.path.clone()) else { return Ok(Vec::new()) };
        let store = self.change_log.open_store().map_err(|error| (&*first_path, error))?;
        let mut changes: Vec<_> = writes.iter().map(|write| write.to_change(author)).collect();
        if let Some(overlay) = &self.overlay {
            for step in order_steps(writes) {
                overlay.write_version(&step.path, step.to).map_err(|error| (&*step.path, error))?;
            }
            return Ok(changes.into_iter().map(|change| overlay.log_change(change)).collect());
        }
        let (thread, logging_store) = (author.thread.clone(), store.clone());
        let log_changes = move || {
            let add_all = || changes.iter_mut().try_for_each(|change| logging_store.add_change(&thread, change, None));
            logging_store.transact(add_all).map(|()| changes)
        };
        let changes = run_blocking(log_changes).await.map_err(|error: StoreError| (&*first_path, error))?;

        let options = WriteOptions {
            is_forced: author.cause != Cause::Tool,
            is_synced: writes.len() <= MAX_SYNCED_FILES,
            keeps_hard_links: false,
        };
        let steps = order_steps(writes);
        for (index, step) in steps.iter().enumerate() {
            let Err(cause) = self.apply_step(&store, step.clone(), options).await else { continue };
            let mut changed_paths = Vec::new();
            // An editor that did not confirm an edit may have made it all the same.
            if step.is_buffer && self.has_buffer_text(&store, &step.path, step.to).await {
                changed_paths.push(step.path.clone());
            }
            for done in steps[..index].iter().rev() {
                let inverse = FileWrite { from: done.to, to: done.from, ..done.clone() };
                if self.apply_step(&store, inverse, WriteOptions { is_forced: true, ..options }).await.is_err() {
                    changed_paths.push(done.path.clone());
                }
            }
            let unmade: Vec<_> = changes.into_iter().filter(|change| !changed_paths.contains(&change.path)).collect();
            if let Err(error) = store.delete_changes(&unmade) {
                tracing::warn!("a change that was not made is still in the log: {error}");
            }
            return Err(TransactionError { path: step.path.clone(), cause: Box::new(cause), changed_paths });
        }
        Ok(changes)
    }

    fn add_parent_directories(&self, writes: &mut Vec<FileWrite>) {
        let mut names: std::collections::HashSet<_> = writes.iter().map(|write| write.path.clone()).collect();
        let mut directories = Vec::new();
        for write in writes.iter().filter(|write| write.from.is_none() && write.to.is_some()) {
            let path = self.root.join(&write.path);
            for directory in path.ancestors().skip(1).take_while(|directory| !directory.exists()) {
                let (path, to) = (self.to_relative_path(directory), Some(Version::NEW_DIRECTORY));
                if names.insert(path.clone()) {
                    directories.push(FileWrite {
                        path,
                        from: None,
                        to,
                        is_buffer: false,
                        is_ignored: write.is_ignored,
                    });
                }
            }
        }
        writes.splice(..0, directories);
    }

    async fn has_buffer_text(&self, store: &ChangeStore, name: &str, version: Option<Version>) -> bool {
        let (buffer, text) = (self.read_buffer(&self.root.join(name)).await, read_text(store, version).ok().flatten());
        buffer.zip(text).is_some_and(|(buffer, (text, _))| buffer.text == text)
    }

    async fn apply_step(
        &self,
        store: &Arc<ChangeStore>,
        step: FileWrite,
        options: WriteOptions,
    ) -> Result<(), FileError> {
        let path = self.root.join(&step.path);
        if step.is_buffer {
            let (Some(editor), Some(base)) = (&self.editor, self.read_buffer(&path).await) else {
                return Err(FileError::Stale);
            };
            if read_text(store, step.from)?.is_none_or(|(text, _)| text != base.text) {
                return Err(FileError::Stale);
            }
            if let Some((text, _)) = read_text(store, step.to)? {
                if text != base.text {
                    editor.apply(&path, &base, &text).await.map_err(|error| match error {
                        ApplyError::Stale => FileError::Stale,
                        ApplyError::Refused(reason) => FileError::EditorRefused(reason),
                    })?;
                }
                return Ok(disk::set_permissions(&path, step.get_new_permissions())?);
            }
        }
        let (store, lock_path) = (store.clone(), self.change_log.get_write_lock_path());
        run_blocking(move || {
            // The lock spans the comparison and the write, so that no other Kairo process writes in between.
            let lock_and_compare = || {
                let lock = Lock::acquire(&lock_path)?;
                let is_expected = step.is_buffer || is_same_content(read_version(&store, &path, |_| false)?, step.from);
                if is_expected { Ok(lock) } else { Err(FileError::Stale) }
            };
            match step.to {
                None => lock_and_compare().and_then(|_lock| Ok(disk::remove_path(&path)?)),
                Some(_) if is_same_content(step.from, step.to) => {
                    Ok(disk::set_permissions(&path, step.get_new_permissions())?)
                }
                Some(version) => {
                    // A link that the reverted command made must not carry the old content to another file.
                    let options = WriteOptions { keeps_hard_links: version.has_hard_links(), ..options };
                    let bytes =
                        if version.is_directory() { Some(Vec::new()) } else { store.get_content(version.content)? };
                    let version = Version {
                        mode: version.mode.filter(|_| step.from.is_none() || step.get_new_permissions().is_some()),
                        ..version
                    };
                    disk::write_path(&path, version, &bytes.ok_or(FileError::NotKept)?, options, lock_and_compare)
                }
            }
        })
        .await
    }
}

impl FileWrite {
    fn to_change(&self, Author { turn, cause, .. }: &Author) -> Change {
        let Self { path, from: before, to: after, is_ignored, .. } = self.clone();
        Change { turn: *turn, cause: *cause, path, before, after, is_ignored, ..Change::default() }
    }

    fn get_new_permissions(&self) -> Option<u32> {
        let [from, to] = [self.from, self.to].map(|version| version.and_then(Version::permissions));
        to.filter(|_| from != to)
    }
}

/// Splits each write that changes a path's type, and orders the steps so that each directory exists and is writable
/// while its entries change.
fn order_steps(writes: Vec<FileWrite>) -> Vec<FileWrite> {
    const OWNER_ACCESS: u32 = 0o700;
    let (mut openings, mut removals, mut creations, mut closings) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for write in writes {
        let are_both = |is_kind: fn(Version) -> bool| write.from.is_some_and(is_kind) && write.to.is_some_and(is_kind);
        let is_accessible =
            write.to.and_then(Version::permissions).is_none_or(|mode| mode & OWNER_ACCESS == OWNER_ACCESS);
        if are_both(Version::is_file) {
            creations.push(write);
        } else if are_both(Version::is_directory) {
            if is_accessible { &mut openings } else { &mut closings }.push(write);
        } else {
            removals.extend(write.from.map(|_| FileWrite { to: None, ..write.clone() }));
            let mut creation = FileWrite { from: None, is_buffer: false, ..write };
            if creation.to.is_some_and(Version::is_directory) && !is_accessible {
                closings.push(FileWrite { from: Some(Version::NEW_DIRECTORY), ..creation.clone() });
                creation.to = Some(Version::NEW_DIRECTORY);
            }
            creations.extend(creation.to.map(|_| creation));
        }
    }
    [&mut openings, &mut creations].into_iter().for_each(|steps| steps.sort_by_cached_key(|step| step.path.clone()));
    [&mut removals, &mut closings]
        .into_iter()
        .for_each(|steps| steps.sort_by_cached_key(|step| Reverse(step.path.clone())));
    [openings, removals, creations, closings].concat()
}
