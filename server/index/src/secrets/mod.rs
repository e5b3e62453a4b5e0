//! Finds a project's secret, hidden and protected files, and maintains a [`Masker`] for the secret values.
//!
//! Files are read lazily, and a repeated scan costs one `stat` per directory.

mod hidden;
mod scanner;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kairo_text::secrets::{FileKind, Masker, classify_file};
use parking_lot::Mutex;

use self::hidden::RuleCache;
use self::scanner::Scanner;
pub use self::scanner::{CACHE_MARKERS, DEPENDENCY_DIRECTORIES, PROTECTED_NAMES, ProtectedPaths};

/// Covers the usual locations of a `.env` file in well under a millisecond.
const MAX_TOP_DIRECTORIES: usize = 32;
const MAX_DIRECTORIES: usize = 20_000;
/// Those nearest the root. Any other is examined when a tool reads it.
const MAX_CONFIG_FILES: usize = 2_000;
/// For the rest of the repository, if the project is a part of one.
const MAX_OUTER_DIRECTORIES: usize = 500;
const MAX_SECRET_FILE_BYTES: u64 = 1 << 20;

pub struct Secrets {
    root: PathBuf,
    scanner: Mutex<Scanner>,
    rules: RuleCache,
    registered_files: Mutex<HashMap<PathBuf, (FileKind, Option<ChangeTime>)>>,
    /// Append-only: a value stays masked after its file is deleted.
    masker: Mutex<Arc<Masker>>,
}

impl Secrets {
    /// `root` must be a canonical path.
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            scanner: Mutex::default(),
            rules: RuleCache::default(),
            registered_files: Mutex::default(),
            masker: Mutex::default(),
        }
    }

    /// Masks the values registered so far. Call [`Self::scan_project`] first to register those of the whole project.
    pub fn masker(&self) -> Arc<Masker> {
        self.masker.lock().clone()
    }

    pub fn register_variables<'a>(&self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        Arc::make_mut(&mut self.masker.lock()).register_variables(variables);
    }

    /// Returns the masker for `text`, the buffer or disk content of `path`. The file's own secrets are
    /// registered first.
    pub fn get_file_masker(&self, path: &Path, text: &str) -> Arc<Masker> {
        // A link's target has the kind of the link.
        let file = self.registered_files.lock().get(path).map_or_else(|| classify_file(path), |(file, _)| *file);
        if file != FileKind::Text {
            Arc::make_mut(&mut self.masker.lock()).register_file(text, file);
        }
        self.masker()
    }

    /// Whether a `.kairoignore` hides this canonical path.
    pub fn is_hidden(&self, path: &Path) -> bool {
        self.rules.load_ancestor_rules(&self.root, path).is_hidden(path, path.is_dir())
    }

    /// Lists the project's paths, and reads no file. Blocks.
    pub fn list_protected_paths(&self) -> ProtectedPaths {
        self.scanner.lock().scan_directories(&self.root, &self.rules, MAX_DIRECTORIES)
    }

    /// Scans the project, and registers the secrets in its files. Blocks.
    pub fn scan_project(&self) -> ProtectedPaths {
        let protected_paths = self.list_protected_paths();
        self.register_paths(&protected_paths);
        protected_paths
    }

    pub fn register_paths(&self, paths: &ProtectedPaths) {
        paths.secret_files.iter().for_each(|path| self.register_file(path, FileKind::Secret));
        paths.config_files.iter().take(MAX_CONFIG_FILES).for_each(|path| self.register_file(path, classify_file(path)));
        paths.write_protected.iter().for_each(|path| self.register_file(&path.join("config"), FileKind::Config));
    }

    /// Registers the secrets in `files` and under `directories`, which commands can read outside the project. Blocks.
    pub fn register_outside_paths(&self, files: &[PathBuf], directories: &[PathBuf]) {
        files.iter().for_each(|path| self.register_file(path, classify_file(path).max(FileKind::Config)));
        for directory in directories {
            let paths = self.scanner.lock().scan_directories(directory, &self.rules, MAX_OUTER_DIRECTORIES);
            self.register_paths(&paths);
        }
    }

    /// Scans the directories nearest the root for secret files, and rereads the known ones. Fast enough to run for every request.
    pub fn scan_top_directories(&self) {
        // A full scan in progress covers these directories too, but may hold the lock for a long time.
        let top_paths = match self.scanner.try_lock() {
            Some(mut scanner) => scanner.scan_directories(&self.root, &self.rules, MAX_TOP_DIRECTORIES),
            None => Scanner::default().scan_directories(&self.root, &self.rules, MAX_TOP_DIRECTORIES),
        };
        let mut paths = top_paths.secret_files;
        paths.extend(
            self.registered_files
                .lock()
                .iter()
                .filter(|(_, (file, _))| *file == FileKind::Secret)
                .map(|(path, _)| path.clone()),
        );
        paths.iter().for_each(|path| self.register_file(path, FileKind::Secret));
    }

    /// Drops the cached directory listings, when no scan is expected soon. Registered secrets are retained.
    pub fn clear_directory_cache(&self) {
        if let Some(mut scanner) = self.scanner.try_lock() {
            *scanner = Scanner::default();
        }
    }

    fn register_file(&self, path: &Path, file: FileKind) {
        let stamp = ChangeTime::from_path(path);
        let mut registered_files = self.registered_files.lock();
        if registered_files
            .insert(path.to_owned(), (file, stamp))
            .and_then(|(_, known)| known)
            .is_none_or(|known| Some(known) != stamp)
            && let Some(text) = read_text(path)
        {
            Arc::make_mut(&mut self.masker.lock()).register_file(&text, file);
        }
    }
}

/// Opening a FIFO can block forever, so only a regular file is read.
fn read_text(path: &Path) -> Option<String> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_SECRET_FILE_BYTES)?;
    Some(kairo_text::encoding::decode(&fs::read(path).ok()?)?.0)
}

/// The last change time of a file or directory.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ChangeTime(SystemTime);

impl ChangeTime {
    /// The coarsest timestamp resolution of common file systems.
    const RESOLUTION: Duration = Duration::from_secs(2);

    /// Returns `None` if `path` is missing or changed within `RESOLUTION`, since another change could get the same
    /// time.
    fn from_path(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        // Unlike mtime, ctime cannot be reset by a program.
        #[cfg(unix)]
        let changed = {
            use std::os::unix::fs::MetadataExt;
            SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32)
        };
        #[cfg(not(unix))]
        let changed = metadata.modified().ok()?;
        changed.elapsed().is_ok_and(|age| age > Self::RESOLUTION).then_some(Self(changed))
    }
}
