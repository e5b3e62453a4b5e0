//! The index on disk: segments, and a manifest that lists them. Writers take an exclusive lock; readers take none.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::segment::{FileRecord, Segment, SegmentContents};
use crate::files::compute_stamp;

/// Each format has a separate directory, so that Kairo versions do not overwrite each other's index.
const FORMAT_DIRECTORY: &str = "index-v1";
const MANIFEST_FILE: &str = "manifest.json";
const LOCK_FILE: &str = "lock";

/// A segment as the manifest lists it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ManifestEntry {
    name: String,
    stamp: u64,
    /// The indices of the files that were changed or deleted after the segment was written.
    pub(crate) outdated: BTreeSet<u32>,
}

#[derive(Clone)]
pub(crate) struct IndexPart {
    pub(crate) segment: Arc<Segment>,
    pub(crate) manifest_entry: ManifestEntry,
}

impl IndexPart {
    /// Yields the index, path and record of each file that is not outdated.
    pub(crate) fn iter_files(&self) -> impl Iterator<Item = (u32, &str, &FileRecord)> {
        let current = (0..).zip(self.segment.files()).filter(|(id, _)| !self.manifest_entry.outdated.contains(id));
        current.map(|(id, file)| (id, self.segment.get_text(file.path), file))
    }
}

pub(crate) struct IndexDirectory(PathBuf);

impl IndexDirectory {
    pub(crate) fn new(project_state: &Path) -> Self {
        Self(project_state.join(FORMAT_DIRECTORY))
    }

    /// Waits for any other writer. The lock lasts as long as the file is open.
    pub(crate) fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        let file = File::options().create(true).truncate(false).write(true).open(self.0.join(LOCK_FILE))?;
        file.lock()?;
        Ok(file)
    }

    /// Empty if the manifest is missing or corrupt.
    pub(crate) fn read_manifest(&self) -> Vec<ManifestEntry> {
        serde_json::from_slice(&fs::read(self.0.join(MANIFEST_FILE)).unwrap_or_default()).unwrap_or_default()
    }

    /// Returns `None` if the segment file was modified. Its files are then indexed again.
    pub(crate) fn open_part(&self, manifest_entry: ManifestEntry) -> Option<IndexPart> {
        let segment = self.is_unmodified(&manifest_entry).then(|| Segment::open(&self.0.join(&manifest_entry.name)))?;
        Some(IndexPart { segment: Arc::new(segment.ok()?), manifest_entry })
    }

    /// Like [`Self::open_part`], but also verifies the checksum, unless the segment is already in `open_parts`.
    pub(crate) fn open_verified_part(
        &self,
        manifest_entry: ManifestEntry,
        open_parts: &[IndexPart],
    ) -> Option<IndexPart> {
        match open_parts.iter().find(|part| {
            (&part.manifest_entry.name, part.manifest_entry.stamp) == (&manifest_entry.name, manifest_entry.stamp)
        }) {
            Some(part) => {
                self.is_unmodified(&manifest_entry).then(|| IndexPart { segment: part.segment.clone(), manifest_entry })
            }
            None => self.open_part(manifest_entry).filter(|part| self.has_valid_checksum(part)),
        }
    }

    fn is_unmodified(&self, manifest_entry: &ManifestEntry) -> bool {
        fs::metadata(self.0.join(&manifest_entry.name)).is_ok_and(|file| compute_stamp(&file) == manifest_entry.stamp)
    }

    fn has_valid_checksum(&self, part: &IndexPart) -> bool {
        part.segment.verify_checksum(&self.0.join(&part.manifest_entry.name)).unwrap_or(false)
    }

    pub(crate) fn write_segment(&self, contents: &SegmentContents) -> io::Result<IndexPart> {
        let name = format!("{}.segment", uuid::Uuid::new_v4().simple());
        let path = self.0.join(&name);
        contents.write(File::create_new(&path)?)?;
        let manifest_entry =
            ManifestEntry { name, stamp: compute_stamp(&fs::metadata(&path)?), outdated: BTreeSet::new() };
        Ok(IndexPart { segment: Arc::new(Segment::open(&path)?), manifest_entry })
    }

    /// Replaces the manifest, and removes the segments that it does not list.
    pub(crate) fn commit(&self, parts: &[IndexPart]) -> io::Result<()> {
        let manifest_entries: Vec<&ManifestEntry> = parts.iter().map(|part| &part.manifest_entry).collect();
        let temporary_path = self.0.join("manifest.new");
        fs::write(&temporary_path, serde_json::to_vec(&manifest_entries)?)?;
        fs::rename(temporary_path, self.0.join(MANIFEST_FILE))?;
        self.remove_unlisted_segments(parts)
    }

    pub(crate) fn remove_unlisted_segments(&self, parts: &[IndexPart]) -> io::Result<()> {
        for path in fs::read_dir(&self.0)?.flatten().map(|entry| entry.path()) {
            let is_segment = path.extension().is_some_and(|extension| extension == "segment");
            if is_segment && !parts.iter().any(|part| path.ends_with(&part.manifest_entry.name)) {
                // This fails on Windows while another process has the file open; a later commit retries.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
