//! Lists the paths to protect, breadth-first. `.gitignore` is not applied, because it often lists secret files.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use kairo_text::secrets::{FileKind, classify_file};

use super::hidden::{RuleCache, Rules};
use super::{ChangeTime, hidden};
use crate::walk::map_directories;

/// Write access to these allows running a program through Git or Kairo, or exposing hidden files.
pub const PROTECTED_NAMES: [&str; 4] = [".git", ".kairo", "kairo-mcp.config.json", hidden::FILE_NAME];

/// Dependency and cache directories are large, and contain no user files.
pub const DEPENDENCY_DIRECTORIES: [&str; 5] = ["node_modules", "__pycache__", ".gradle", ".next", ".tox"];
pub const CACHE_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

#[derive(Clone, Debug, Default)]
pub struct ProtectedPaths {
    /// Symlinks are resolved, so a path may be outside the project.
    pub secret_files: Vec<PathBuf>,
    /// Files of settings, some of which may be secrets.
    pub config_files: Vec<PathBuf>,
    /// The paths that `.kairoignore` hides. A directory includes its descendants.
    pub hidden: Vec<PathBuf>,
    /// The paths whose file name is in [`PROTECTED_NAMES`].
    pub write_protected: Vec<PathBuf>,
}

#[derive(Default)]
pub(super) struct Scanner(HashMap<OsString, Listing>);

#[derive(Default)]
struct Listing {
    stamp: Option<ChangeTime>,
    has_rules: bool,
    rules: Rules,
    directories: Vec<PathBuf>,
    protected_paths: ProtectedPaths,
}

impl Scanner {
    pub(super) fn scan_directories(
        &mut self,
        root: &Path,
        rule_cache: &RuleCache,
        max_directories: usize,
    ) -> ProtectedPaths {
        let mut protected_paths = ProtectedPaths::default();
        let (mut level, mut remaining) = (vec![(root.to_owned(), Rules::default())], max_directories - 1);
        while !level.is_empty() {
            let updates = map_directories(&level, |(directory, inherited)| {
                let stamp = ChangeTime::from_path(directory);
                let is_current = |known: &Listing| match known.has_rules {
                    true => known.rules.is_same_as(&rule_cache.append_rules(inherited.clone(), directory)),
                    false => known.rules.is_same_as(inherited),
                };
                let known = self.0.get(directory.as_os_str()).filter(|known| stamp.is_some() && known.stamp == stamp);
                (!known.is_some_and(is_current))
                    .then(|| Listing { stamp, ..list_directory(directory, inherited, rule_cache, directory == root) })
            });
            for ((directory, _), update) in std::mem::take(&mut level).into_iter().zip(updates) {
                let listing = self.0.entry(directory.into_os_string()).or_default();
                update.into_iter().for_each(|update| *listing = update);
                let subdirectories = &listing.directories[..listing.directories.len().min(remaining)];
                remaining -= subdirectories.len();
                level.extend(subdirectories.iter().map(|directory| (directory.clone(), listing.rules.clone())));
                protected_paths.secret_files.extend_from_slice(&listing.protected_paths.secret_files);
                protected_paths.config_files.extend_from_slice(&listing.protected_paths.config_files);
                protected_paths.hidden.extend_from_slice(&listing.protected_paths.hidden);
                protected_paths.write_protected.extend_from_slice(&listing.protected_paths.write_protected);
            }
        }
        protected_paths
    }
}

fn list_directory(directory: &Path, inherited: &Rules, rule_cache: &RuleCache, is_root: bool) -> Listing {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let entries: Vec<_> = entries.map(|entry| (entry.file_name(), entry)).collect();
    let has_rules = entries.iter().any(|(name, _)| name.eq_ignore_ascii_case(hidden::FILE_NAME));
    let rules = if has_rules { rule_cache.append_rules(inherited.clone(), directory) } else { inherited.clone() };
    let (mut listing, mut is_cache) = (Listing { has_rules, ..Listing::default() }, false);
    for (name, entry) in entries {
        let path = entry.path();
        let is_any_of = |names: &[&str]| names.iter().any(|known| name.eq_ignore_ascii_case(known));
        let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
        is_cache |= !is_root && is_any_of(&CACHE_MARKERS);

        if is_any_of(&PROTECTED_NAMES) {
            listing.protected_paths.write_protected.push(path);
            continue;
        }
        if is_directory && is_any_of(&DEPENDENCY_DIRECTORIES) {
            continue;
        }
        match if is_directory { FileKind::Text } else { classify_file(&path) } {
            FileKind::Secret => listing.protected_paths.secret_files.extend(dunce::canonicalize(&path)),
            FileKind::Text => {}
            _ => listing.protected_paths.config_files.push(path.clone()),
        }
        if rules.is_hidden(&path, is_directory) {
            // Builds need their caches, even if these are hidden from the model.
            if !CACHE_MARKERS.iter().any(|marker| is_directory && path.join(marker).exists()) {
                listing.protected_paths.hidden.push(path);
            }
        } else if is_directory {
            listing.directories.push(path);
        }
    }
    if is_cache {
        listing.directories.clear();
    }
    Listing { rules, ..listing }
}
