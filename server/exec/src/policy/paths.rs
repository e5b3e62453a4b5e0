//! Protected paths: writing to one can cause a program to run later, outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use kairo_index::secrets::PROTECTED_NAMES;

/// Paths, relative to the home directory, that run at the next login or build. They matter if it is writable.
pub const HOME_STARTUP_PATHS: &[&str] = &[
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".gitconfig",
    ".config",
    ".local/bin",
    ".cargo/bin",
    ".cargo/config.toml",
    "bin",
    "Library/LaunchAgents",
];

/// Returns the user's home directory, with symlinks resolved.
pub fn get_home_directory() -> Option<PathBuf> {
    dunce::canonicalize(std::env::home_dir()?).ok()
}

/// Whether the canonical `directory` is a file system root, the home directory or one of its ancestors.
pub fn contains_home_directory(directory: &Path) -> bool {
    directory.parent().is_none() || get_home_directory().is_some_and(|home| home.starts_with(directory))
}

/// `path` is `raw_path` resolved. A symlink or a gitfile can alias a protected file, so both are checked.
pub fn is_protected_path(root: &Path, raw_path: &Path, path: &Path) -> bool {
    let has_protected_name = |path: &Path| {
        // Windows strips trailing dots and spaces from a name, and most desktop file systems ignore case.
        let mut names = path.strip_prefix(root).into_iter().flatten().map(|name| name.to_string_lossy());
        let is_protected = |name: &str| PROTECTED_NAMES.iter().any(|protected| protected.eq_ignore_ascii_case(name));
        names.any(|name| is_protected(name.trim_end_matches(['.', ' '])))
    };
    let parent_directories = path.ancestors().skip(1).take_while(|directory| directory.starts_with(root));
    let mut protected_paths = parent_directories.flat_map(|directory| PROTECTED_NAMES.map(|name| directory.join(name)));
    has_protected_name(path)
        || has_protected_name(&root.join(raw_path))
        || protected_paths
            .any(|protected| resolve_protected_targets(&protected).iter().any(|target| path.starts_with(target)))
        || get_home_directory()
            .is_some_and(|home| HOME_STARTUP_PATHS.iter().any(|name| path.starts_with(home.join(name))))
}

/// Returns the canonical `protected_path` and, for a worktree's or submodule's `.git` file, its Git directories.
pub fn resolve_protected_targets(protected_path: &Path) -> Vec<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() < 4096)?;
        dunce::canonicalize(file.parent()?.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim())).ok()
    };
    let Ok(canonical_path) = dunce::canonicalize(protected_path) else { return Vec::new() };
    let git_directory = follow(protected_path, "gitdir:");
    let common_directory = git_directory.as_ref().and_then(|directory| follow(&directory.join("commondir"), ""));
    [Some(canonical_path), git_directory, common_directory].into_iter().flatten().collect()
}
