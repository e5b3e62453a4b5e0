//! Project-wide queries that the checks of all languages share.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use ignore::gitignore::Gitignore;

use super::Code;
use super::names::Key;
use super::{File, create_finding, path};
use crate::{Finding, FindingKind};

pub(super) type Files = BTreeMap<String, File>;

pub(super) struct Project<'a> {
    pub root: &'a Path,
    pub files: &'a Files,
}

/// A possibly unused file, and the keys by which other files could reference it.
pub(super) type Candidate<'a> = (&'a str, Vec<Key>);

impl<'a> Project<'a> {
    pub fn iter_code(&self) -> impl Iterator<Item = (&'a str, &'a Code)> + use<'a> {
        self.files.iter().filter_map(|(path, file)| Some((path.as_str(), file.facts.code.as_deref()?)))
    }

    /// The files for which `select` returns a module.
    pub fn list_modules<M>(&self, select: fn(&Code) -> Option<&M>) -> Vec<(&'a str, &'a M)> {
        self.iter_code().filter_map(|(path, code)| Some((path, select(code)?))).collect()
    }

    /// Each file that passes `include`, with the indices of the other `candidates` that it references.
    pub fn find_references(
        &self,
        candidates: &[Candidate],
        include: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (&'a str, Vec<usize>)> {
        let indexed = candidates.iter().enumerate();
        let mut sorted_keys: Vec<_> =
            indexed.flat_map(|(index, (_, keys))| keys.iter().map(move |key| (*key, index))).collect();
        sorted_keys.sort_unstable();
        let files = self.files.iter().filter(move |(path, _)| !candidates.is_empty() && include(path));
        files.map(move |(path, file)| {
            let with_key = |key: &Key| {
                let from = sorted_keys.partition_point(|(candidate_key, _)| candidate_key < key);
                let count = sorted_keys[from..].iter().take_while(|(candidate_key, _)| candidate_key == key).count();
                sorted_keys[from..from + count].iter().map(|(_, index)| *index)
            };
            let mut referenced: Vec<_> =
                file.facts.names.iter().flat_map(with_key).filter(|index| candidates[*index].0 != path).collect();
            referenced.sort_unstable();
            referenced.dedup();
            (path.as_str(), referenced)
        })
    }

    /// The `candidates` that are not referenced by any other file that passes `include`.
    pub fn find_unreferenced<'s>(&self, candidates: &[Candidate<'s>], include: impl Fn(&str) -> bool) -> Vec<&'s str> {
        let referenced: HashSet<_> =
            self.find_references(candidates, include).flat_map(|(_, referenced)| referenced).collect();
        (0..candidates.len()).filter(|index| !referenced.contains(index)).map(|index| candidates[index].0).collect()
    }

    /// Whether git would ignore a file at `path`, which implies that a build or each user creates it.
    pub fn is_ignored(&self, path: &str) -> bool {
        path::ancestors(path).any(|directory| {
            let rules = self.root.join(directory).join(".gitignore");
            rules.is_file()
                && Gitignore::new(rules).0.matched_path_or_any_parents(self.root.join(path), false).is_ignore()
        })
    }
}

pub(super) fn create_dangling_import_finding(path: &str, line: u32, import: &str) -> Finding {
    let message = format!("The import {} leads to no file", import.replace(char::is_control, " "));
    create_finding(FindingKind::DanglingImport, path, Some(line), message)
}
