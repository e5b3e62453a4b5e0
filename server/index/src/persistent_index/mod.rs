//! The persistent index of one project, updated incrementally.
//!
//! A changed file is added to a new segment and marked outdated in its old one. Segments are never merged: the files of
//! a mostly outdated segment are indexed again.

pub(crate) mod builder;
pub(crate) mod directory;
pub(crate) mod scan;
pub(crate) mod segment;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use self::builder::{SegmentBuilder, SplitStrategy};
use self::directory::{IndexDirectory, IndexPart};
use self::scan::{MAX_FILES, ScannedFile, scan_paths};
use self::snapshot::Snapshot;
use crate::files::{self, FileKind, IndexFilter, to_relative_path};
use crate::scope::is_under;

/// The source bytes that one update parses, at a few megabytes per second. The rest is split by line heuristics.
const MAX_PARSED_BYTES: u64 = 6 << 20;
const MAX_SEGMENTS: usize = 32;
const MAX_THREADS: usize = 4;
const FILES_PER_BATCH: usize = 16;
/// Fewer files are quicker to scan than to watch.
const MIN_WATCHED_FILES: usize = 200;
/// With more changed paths than this, a full scan is faster.
const MAX_CHANGED_PATHS: usize = 100;

pub struct Index {
    root: PathBuf,
    directory: IndexDirectory,
    parts: Vec<IndexPart>,
    /// Whether the last update succeeded. A failed one has consumed its changed paths.
    is_synchronized: bool,
}

impl Index {
    /// Does no I/O. `root` is canonical.
    pub fn new(root: &Path, project_state: &Path) -> Self {
        let directory = IndexDirectory::new(project_state);
        Self { root: root.to_owned(), directory, parts: Vec::new(), is_synchronized: false }
    }

    /// Indexes the changes, and returns a current snapshot. `changed_paths` has the absolute paths of all files and
    /// directories that changed since the last update; `None` means that any may have.
    pub fn update(&mut self, changed_paths: Option<&[PathBuf]>, filter: &IndexFilter) -> io::Result<Snapshot> {
        let was_synchronized = std::mem::take(&mut self.is_synchronized);
        self.update_paths(changed_paths.filter(|paths| was_synchronized && paths.len() <= MAX_CHANGED_PATHS), filter)?;
        self.is_synchronized = true;
        Ok(Snapshot::new(self.parts.clone()))
    }

    /// Whether no files are loaded, as before the first update.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether a file watcher is cheaper than a full scan for each update, given the number of indexed files.
    pub fn should_watch(&self) -> bool {
        let file_count: usize = self.parts.iter().map(|part| part.segment.files().len()).sum();
        (MIN_WATCHED_FILES..MAX_FILES).contains(&file_count)
    }

    fn update_paths(&mut self, paths: Option<&[PathBuf]>, filter: &IndexFilter) -> io::Result<()> {
        let _lock = self.directory.lock()?;
        let is_complete = self.load_persisted_parts();
        let reported = paths.filter(|_| is_complete);
        let paths = reported.map_or_else(|| vec![self.root.clone()], <[_]>::to_vec);
        if paths.is_empty() {
            return Ok(());
        }
        let scanned = scan_paths(&self.root, &paths, filter);
        // Two writes in quick succession can leave the same stamp, so a watcher event overrides an equal stamp.
        let (mut changed_files, has_outdated_files) = self.mark_outdated_files(&paths, scanned, reported.is_some());
        if changed_files.is_empty() && !has_outdated_files {
            return Ok(());
        }
        // A process that exited during indexing may have left segments that the manifest does not list.
        self.directory.remove_unlisted_segments(&self.parts)?;
        changed_files.extend(self.drop_fragmented_parts());
        let is_large = changed_files.len() >= MIN_WATCHED_FILES;
        let added = self.build_parts(changed_files, filter)?;
        if is_large {
            crate::heap::release_free_memory();
        }
        self.parts.extend(added);
        self.directory.commit(&self.parts)
    }

    /// Loads the segments that any process last committed, skipping corrupt ones. Returns true if there are some and
    /// all are valid.
    fn load_persisted_parts(&mut self) -> bool {
        let manifest_entries = self.directory.read_manifest();
        let entry_count = manifest_entries.len();
        self.parts = manifest_entries
            .into_iter()
            .filter_map(|entry| self.directory.open_verified_part(entry, &self.parts))
            .collect();
        entry_count > 0 && self.parts.len() == entry_count
    }

    /// Marks the outdated files under `paths`. Returns the files to index, and whether any file was marked.
    fn mark_outdated_files(
        &mut self,
        paths: &[PathBuf],
        scanned: Vec<ScannedFile>,
        are_reported: bool,
    ) -> (Vec<ScannedFile>, bool) {
        let paths: Vec<String> = paths.iter().filter_map(|path| to_relative_path(&self.root, path)).collect();
        let mut changed_files: FxHashMap<String, ScannedFile> =
            scanned.into_iter().map(|file| (file.name.clone(), file)).collect();
        let mut has_marked = false;
        for part in &mut self.parts {
            let mut outdated = Vec::new();
            for (id, name, file) in part.iter_files() {
                let Some(path) = paths.iter().find(|path| is_under(name, path)) else { continue };
                let is_same = changed_files.get(name).is_some_and(|scanned| scanned.stamp.to_ne_bytes() == file.stamp);
                if is_same && !(are_reported && path == name) {
                    changed_files.remove(name);
                } else {
                    outdated.push(id);
                }
            }
            has_marked |= !outdated.is_empty();
            part.manifest_entry.outdated.extend(outdated);
        }
        (changed_files.into_values().collect(), has_marked)
    }

    /// Drops mostly outdated segments, and all small ones if they exceed `MAX_SEGMENTS`. Returns their current files.
    fn drop_fragmented_parts(&mut self) -> Vec<ScannedFile> {
        self.parts.sort_by_key(|part| std::cmp::Reverse(part.segment.chunks().len()));
        let is_small = |part: &IndexPart| part.segment.files().len() < 100;
        let has_too_many_small = self.parts.iter().filter(|part| is_small(part)).count() > MAX_SEGMENTS;
        let should_drop = |part: &mut IndexPart| {
            part.manifest_entry.outdated.len() * 2 > part.segment.files().len() || has_too_many_small && is_small(part)
        };
        let dropped: Vec<IndexPart> = self.parts.extract_if(.., should_drop).collect();
        let rescan_file = |(_, name, _): (_, &str, _)| {
            let metadata = self.root.join(name).symlink_metadata().ok().filter(|file| file.is_file())?;
            Some(ScannedFile { name: name.to_owned(), stamp: files::compute_stamp(&metadata), size: metadata.len() })
        };
        dropped.iter().flat_map(IndexPart::iter_files).filter_map(rescan_file).collect()
    }

    fn build_parts(&self, mut changed_files: Vec<ScannedFile>, filter: &IndexFilter) -> io::Result<Vec<IndexPart>> {
        changed_files.sort_unstable_by(|first, second| first.name.cmp(&second.name));
        let splits = choose_splits(&changed_files);
        let batches: Vec<_> = changed_files.chunks(FILES_PER_BATCH).zip(splits.chunks(FILES_PER_BATCH)).collect();
        let next = AtomicUsize::new(0);
        let work = || -> io::Result<Vec<IndexPart>> {
            let (mut builder, mut parts) = (SegmentBuilder::default(), Vec::new());
            while let Some((batch, splits)) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
                for (ScannedFile { name, stamp, size }, split) in batch.iter().zip(*splits) {
                    builder.add_file(
                        name,
                        *stamp,
                        filter.read_masked_text(&self.root.join(name), *size).as_deref(),
                        *split,
                    );
                    if builder.is_full() {
                        parts.push(self.directory.write_segment(&builder.finish())?);
                    }
                }
            }
            if !builder.is_empty() {
                parts.push(self.directory.write_segment(&builder.finish())?);
            }
            Ok(parts)
        };
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..threads.min(batches.len())).map(|_| scope.spawn(work)).collect();
            let mut parts = work()?;
            for other in others {
                parts.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(parts)
        })
    }
}

/// Allocates [`MAX_PARSED_BYTES`] to source files first, and then to supporting files.
fn choose_splits(files: &[ScannedFile]) -> Vec<SplitStrategy> {
    let kinds: Vec<FileKind> = files.iter().map(|file| FileKind::from_path(&file.name)).collect();
    let (mut splits, mut remaining_bytes) = (vec![SplitStrategy::ByLines; files.len()], MAX_PARSED_BYTES);
    for kind in [FileKind::Source, FileKind::Supporting] {
        for index in (0..files.len()).filter(|index| kinds[*index] == kind) {
            if let Some(rest) = remaining_bytes.checked_sub(files[index].size) {
                (splits[index], remaining_bytes) = (SplitStrategy::BySyntax, rest);
            }
        }
    }
    splits
}
