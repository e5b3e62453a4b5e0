//! Snapshots of a directory tree, for exact comparison.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::Project;

/// Every entry by its relative path. It includes `.git`, so a comparison also detects a write to the repository.
pub type Tree = BTreeMap<String, Entry>;

#[derive(Clone, PartialEq)]
pub enum Entry {
    File { mode: u32, bytes: Vec<u8> },
    Directory { mode: u32 },
    Symlink { target: PathBuf },
}

pub fn read_tree(root: &Path) -> Tree {
    let (mut tree, mut directories) = (Tree::new(), vec![root.to_owned()]);
    while let Some(directory) = directories.pop() {
        for child in fs::read_dir(directory).unwrap() {
            let path = child.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let mode = metadata.mode() & 0o7777;
            let entry = if metadata.is_symlink() {
                Entry::Symlink { target: path.read_link().unwrap() }
            } else if metadata.is_dir() {
                directories.push(path.clone());
                Entry::Directory { mode }
            } else {
                Entry::File { mode, bytes: fs::read(&path).unwrap() }
            };
            tree.insert(path.strip_prefix(root).unwrap().to_str().unwrap().to_owned(), entry);
        }
    }
    tree
}

/// On failure, prints the first paths that differ.
#[track_caller]
pub fn assert_tree(project: &Project, expected: &Tree, context: &str) {
    let actual = read_tree(&project.dir);
    let paths: BTreeSet<_> = actual.keys().chain(expected.keys()).collect();
    let differences: Vec<_> = paths
        .into_iter()
        .filter(|path| actual.get(*path) != expected.get(*path))
        .take(20)
        .map(|path| {
            let [expected, actual] = [expected, &actual].map(|tree| format_entry(tree.get(path)));
            format!("{path}: expected {expected}, found {actual}")
        })
        .collect();
    assert!(differences.is_empty(), "{}\n{context}", differences.join("\n"));
}

fn format_entry(entry: Option<&Entry>) -> String {
    match entry {
        None => "no entry".to_owned(),
        Some(Entry::File { mode, bytes }) => format!("file {mode:o} \"{}\"", bytes.escape_ascii()),
        Some(Entry::Directory { mode }) => format!("directory {mode:o}"),
        Some(Entry::Symlink { target }) => format!("symlink to {}", target.display()),
    }
}
