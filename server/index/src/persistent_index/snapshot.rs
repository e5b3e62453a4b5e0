//! An immutable snapshot of the index. It needs no lock, and later changes do not affect it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builder::{SegmentBuilder, SplitStrategy};
use super::directory::{IndexDirectory, IndexPart, ManifestEntry};
use super::scan::ScannedFile;
use super::segment::{FileRecord, Segment};
use crate::files::{self, FileKind, IndexFilter, MAX_FILE_BYTES, to_relative_path};
use crate::terms::{Field, Term, hash_name, hash_pair};
use crate::walk::create_filtered_walker;

/// Limits for a project that can be indexed in a few milliseconds.
const SMALL_PROJECT_ENTRIES: usize = 300;
const SMALL_PROJECT_BYTES: u64 = 400 << 10;

#[derive(Clone, Default)]
pub struct Snapshot {
    pub(crate) parts: Vec<IndexPart>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    pub(crate) part_index: usize,
    pub(crate) file_index: u32,
}

pub(crate) struct Occurrence<'a> {
    pub(crate) file_id: FileId,
    pub(crate) file: &'a FileRecord,
    pub(crate) chunk: usize,
}

impl Snapshot {
    pub(crate) fn new(parts: Vec<IndexPart>) -> Self {
        Self { parts }
    }

    /// Loads the last persisted index, which may be stale. Takes no lock.
    pub fn load(project_state: &Path) -> Self {
        let directory = IndexDirectory::new(project_state);
        Self::new(directory.read_manifest().into_iter().filter_map(|entry| directory.open_part(entry)).collect())
    }

    /// Builds an in-memory index if the project is within `SMALL_PROJECT_ENTRIES` and `SMALL_PROJECT_BYTES`.
    pub fn from_small_project(root: &Path, filter: &IndexFilter) -> Option<Self> {
        let mut builder = SegmentBuilder::default();
        for ScannedFile { name, stamp, size } in scan_small_project(root, filter)? {
            builder.add_file(
                &name,
                stamp,
                filter.read_masked_text(&root.join(&name), size).as_deref(),
                SplitStrategy::ByLines,
            );
        }
        Some(Self::default().with_segment(builder))
    }

    /// Whether it has more files than [`Self::from_small_project`] accepts.
    pub fn is_large(&self) -> bool {
        self.iter_paths().nth(SMALL_PROJECT_ENTRIES).is_some()
    }

    /// Whether the file `name` has changed on disk since it was indexed.
    pub fn is_stale(&self, root: &Path, name: &str) -> bool {
        let stamp = root.join(name).symlink_metadata().map(|metadata| files::compute_stamp(&metadata).to_ne_bytes());
        self.find_file(name).is_none_or(|(_, file)| stamp.ok() != Some(file.stamp))
    }

    /// Overlays `texts`, such as unsaved editor buffers, on the indexed files. A file on disk that the index excludes
    /// stays excluded.
    pub fn with_texts(mut self, root: &Path, texts: &HashMap<PathBuf, String>, filter: &IndexFilter) -> Self {
        let mut builder = SegmentBuilder::default();
        for (path, text) in texts.iter().filter(|(_, text)| text.len() as u64 <= MAX_FILE_BYTES) {
            let Some(name) = to_relative_path(root, path) else { continue };
            match self.find_file(&name).map(|(file_id, _)| file_id) {
                Some(file_id) => _ = self.parts[file_id.part_index].manifest_entry.outdated.insert(file_id.file_index),
                None if path.exists() || !files::is_indexable(path) || filter.is_excluded(path) => continue,
                None => {}
            }
            builder.add_file(&name, 0, Some(&filter.masker.mask(text)), SplitStrategy::ByLines);
        }
        self.with_segment(builder)
    }

    /// Finds the file `name`, if its text is indexed.
    pub(crate) fn find_file(&self, name: &str) -> Option<(FileId, &FileRecord)> {
        let mut same_name_files = self.find_occurrences(Field::Location.tag_term(hash_name(name.rsplit('/').next()?)));
        let occurrence = same_name_files.find(|occurrence| {
            self.parts[occurrence.file_id.part_index].segment.get_text(occurrence.file.path) == name
        })?;
        Some((occurrence.file_id, occurrence.file))
    }

    pub(crate) fn find_occurrences(&self, term: Term) -> impl Iterator<Item = Occurrence<'_>> {
        self.parts.iter().enumerate().flat_map(move |(index, part)| {
            part.segment.get_postings(term).filter_map(move |(chunk, _)| {
                let id = part.segment.chunks().get(chunk)?.file;
                let file =
                    part.segment.files().get(id as usize).filter(|_| !part.manifest_entry.outdated.contains(&id))?;
                Some(Occurrence { file_id: FileId { part_index: index, file_index: id }, file, chunk })
            })
        })
    }

    fn with_segment(mut self, mut builder: SegmentBuilder) -> Self {
        if !builder.is_empty()
            && let Ok(segment) = Segment::from_contents(&builder.finish())
        {
            self.parts.push(IndexPart { segment: Arc::new(segment), manifest_entry: ManifestEntry::default() });
        }
        self
    }

    /// Every file path, relative and with `/`, in unspecified order.
    pub fn iter_paths(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().flat_map(IndexPart::iter_files).map(|(_, name, _)| name)
    }

    /// Each name that code defines, with its file.
    pub fn iter_symbols(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parts.iter().flat_map(|part| {
            let code = part.iter_files().filter(|(.., file)| file.kind != FileKind::Text as u16);
            code.flat_map(|(_, path, file)| {
                let names =
                    file.chunks.get_slice(part.segment.chunks()).iter().map(|chunk| part.segment.get_text(chunk.name));
                names.filter(|name| !name.is_empty()).map(move |name| (name, path))
            })
        })
    }

    /// Returns the files that define `name`, ignoring case: source before tests.
    pub fn find_defining_files(&self, parent: Option<&str>, name: &str) -> Vec<&str> {
        let term = Field::Symbol
            .tag_term(parent.map_or(hash_name(name), |parent| hash_pair(hash_name(parent), hash_name(name))));
        let files: HashSet<(u16, &str)> = self
            .find_occurrences(term)
            .map(|entry| (entry.file.kind, self.parts[entry.file_id.part_index].segment.get_text(entry.file.path)))
            .filter(|(kind, _)| *kind != FileKind::Text as u16)
            .collect();
        let mut files = Vec::from_iter(files);
        files.sort_unstable();
        files.into_iter().map(|(_, path)| path).collect()
    }
}

fn scan_small_project(root: &Path, filter: &IndexFilter) -> Option<Vec<ScannedFile>> {
    let mut files = Vec::new();
    let mut bytes = 0;
    let filter = filter.clone();
    let walk = create_filtered_walker(root, root, move |path| filter.is_excluded(path)).build();
    for (count, entry) in walk.flatten().enumerate() {
        if count > SMALL_PROJECT_ENTRIES || bytes > SMALL_PROJECT_BYTES {
            return None;
        }
        if let Some(file) = ScannedFile::from_entry(root, &entry).filter(|_| files::is_indexable(entry.path())) {
            bytes += file.size;
            files.push(file);
        }
    }
    (bytes <= SMALL_PROJECT_BYTES).then_some(files)
}
