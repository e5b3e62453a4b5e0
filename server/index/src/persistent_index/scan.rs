//! Lists the project's files, or those under given paths.

use std::path::{Path, PathBuf};

use ignore::{DirEntry, WalkState};
use parking_lot::Mutex;

use crate::files::{IndexFilter, compute_stamp, to_relative_path};
use crate::walk::create_walker;

/// A directory with more files is a home directory or a disk rather than a project.
pub(super) const MAX_FILES: usize = 300_000;

pub(crate) struct ScannedFile {
    pub(crate) name: String,
    pub(crate) stamp: u64,
    pub(crate) size: u64,
}

impl ScannedFile {
    pub(crate) fn from_entry(root: &Path, entry: &DirEntry) -> Option<Self> {
        entry.file_type().filter(|kind| kind.is_file())?;
        let metadata = entry.metadata().ok()?;
        Some(Self {
            name: to_relative_path(root, entry.path())?,
            stamp: compute_stamp(&metadata),
            size: metadata.len(),
        })
    }
}

/// Always starts at `root`, so that the same ignore rules apply for any `paths`.
pub(crate) fn scan_paths(root: &Path, paths: &[PathBuf], filter: &IndexFilter) -> Vec<ScannedFile> {
    let files = Mutex::new(Vec::new());
    // 0 selects one thread per core.
    let thread_count = usize::from(paths != [root]);
    create_walker(root, root).threads(thread_count).build_parallel().run(|| {
        Box::new(|entry| {
            let Ok(entry) = entry else { return WalkState::Continue };
            let path = entry.path();
            if entry.depth() > 0 && filter.is_excluded(path) {
                return WalkState::Skip;
            }
            if !paths.iter().any(|target| path.starts_with(target)) {
                let is_ancestor = paths.iter().any(|target| target.starts_with(path));
                return if is_ancestor { WalkState::Continue } else { WalkState::Skip };
            }
            let file = ScannedFile::from_entry(root, &entry);
            let mut files = files.lock();
            files.extend(file);
            if files.len() < MAX_FILES { WalkState::Continue } else { WalkState::Quit }
        })
    });
    files.into_inner()
}
