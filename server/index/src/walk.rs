//! Walks the files of a project that `.gitignore`, `.ignore` and `.kairoignore` do not exclude.

use std::path::{Path, PathBuf};
use std::thread;

use ignore::WalkBuilder;

pub const VERSION_CONTROL_DIRECTORIES: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

const MIN_DIRECTORIES_PER_THREAD: usize = 32;

/// Applies `read` to one level of a directory tree on all cores, and keeps the order.
pub fn map_directories<T: Sync, U: Send>(directories: &[T], read: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let read_chunk = |chunk: &[T]| chunk.iter().map(&read).collect::<Vec<_>>();
    if directories.len() <= MIN_DIRECTORIES_PER_THREAD {
        return read_chunk(directories);
    }
    let thread_count = thread::available_parallelism().map_or(1, usize::from);
    let mut chunks = directories.chunks(directories.len().div_ceil(thread_count).max(MIN_DIRECTORIES_PER_THREAD));
    let own_chunk = chunks.next().unwrap_or_default();
    thread::scope(|threads| {
        let handles: Vec<_> = chunks.map(|chunk| threads.spawn(move || read_chunk(chunk))).collect();
        let others = handles.into_iter().flat_map(|handle| handle.join().expect("listing does not panic"));
        read_chunk(own_chunk).into_iter().chain(others).collect()
    })
}

/// Starts at `start`, even if it is ignored, in the project at `root`. Includes dotfiles; does not follow symlinks.
pub fn create_walker(root: &Path, start: &Path) -> WalkBuilder {
    create_filtered_walker(root, start, |_| false)
}

/// Also omits the files and directories for which `is_excluded` returns true.
pub fn create_filtered_walker(
    root: &Path,
    start: &Path,
    is_excluded: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> WalkBuilder {
    let in_repository = start.ancestors().any(|directory| directory.join(".git").exists());
    let mut builder = WalkBuilder::new(start);
    builder
        .hidden(false)
        .require_git(in_repository)
        // Outside a repository, ignore files in the ancestors of `root` do not apply to the project.
        .parents(in_repository || start != root)
        .add_custom_ignore_filename(".kairoignore")
        .filter_entry(move |entry| {
            !VERSION_CONTROL_DIRECTORIES.iter().any(|name| entry.file_name() == *name) && !is_excluded(entry.path())
        });
    builder
}

/// Every regular file at or below `start`, ignored or not.
pub fn list_all_files(start: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkBuilder::new(start).standard_filters(false).build().flatten();
    entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).map(|entry| entry.into_path())
}

/// Installed packages and caches, which search and the file watcher exclude even if no ignore rule matches them.
pub fn is_dependency_directory(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    matches!(name, Some("node_modules" | "site-packages" | "__pycache__" | ".venv" | ".tox"))
}
