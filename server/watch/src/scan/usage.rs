//! Decides from its directory whether a file that is never imported is in use, in any language.

use std::collections::{HashMap, HashSet};

use super::project::{Candidate, Project};
use super::{conventions, create_finding, path};
use crate::{Finding, FindingKind};

/// A directory with this many unimported files, if they are the majority, is a collection such as plugins or locales.
const MIN_COLLECTION_FILES: usize = 6;

pub(super) struct Usage<'a> {
    project: &'a Project<'a>,
    module_count: usize,
    /// How many files directly in each directory are imported.
    imported: HashMap<&'a str, usize>,
    /// Directories inside the sources that are named like `bin` or `templates`, but most of whose files are imported.
    libraries: HashSet<&'a str>,
}

impl<'a> Usage<'a> {
    /// `modules` are all the files of one language, in order.
    pub fn new(project: &'a Project, modules: impl Iterator<Item = &'a str>, imported: &HashSet<&str>) -> Self {
        let modules: Vec<_> = modules.collect();
        let module_count = modules.len();
        let (mut by_directory, mut import_balances) = (HashMap::new(), HashMap::<_, isize>::new());
        for siblings in modules.chunk_by(|a, b| path::parent(a) == path::parent(b)) {
            let counted = || siblings.iter().filter(|path| !path.ends_with("__init__.py"));
            let (first, used) = (siblings[0], counted().filter(|path| imported.contains(*path)).count());
            *by_directory.entry(path::parent(first)).or_default() += used;
            for directory in
                conventions::find_script_directories(first).chain(conventions::find_template_directories(first))
            {
                *import_balances.entry(directory).or_default() += 2 * used as isize - counted().count() as isize;
            }
        }
        let is_in_sources = |directory: &str| {
            path::is_in_any(directory, conventions::SOURCE_DIRECTORIES)
                || project.files.contains_key(&format!("{}/__init__.py", path::parent(directory)))
        };
        let libraries =
            import_balances.into_iter().filter(|(directory, balance)| *balance > 0 && is_in_sources(directory));
        Self {
            project,
            module_count,
            imported: by_directory,
            libraries: libraries.map(|(directory, _)| directory).collect(),
        }
    }

    /// Whether files at such a path are in use with nothing importing them.
    pub fn is_standalone(&self, path: &str) -> bool {
        conventions::is_tooling(path)
            || self.is_template(path)
            || conventions::find_script_directories(path).any(|directory| !self.libraries.contains(directory))
    }

    pub fn is_template(&self, path: &str) -> bool {
        conventions::find_template_directories(path).any(|directory| !self.libraries.contains(directory))
    }

    /// Reports the `candidates` that are unreferenced and not in a collection.
    pub fn find_unused(&self, candidates: &[Candidate]) -> Vec<Finding> {
        // A project's only module is its entry point.
        if self.module_count < 2 {
            return Vec::new();
        }
        let get_directory = |index: usize| path::parent(candidates[index].0);
        let sizes = count_by_directory((0..candidates.len()).map(get_directory));
        let (mut referenced, mut listed) = (HashSet::new(), HashSet::new());
        for (file, indices) in self.project.find_references(candidates, |_| true) {
            // Code that references at least 80% of a directory's candidates is the registry that loads them.
            if !indices.is_empty() && !conventions::is_prose(file) && !self.is_standalone(file) {
                let counts = count_by_directory(indices.iter().copied().map(get_directory)).into_iter();
                listed.extend(
                    counts
                        .filter(|(directory, count)| count * 5 >= sizes[directory] * 4)
                        .map(|(directory, _)| directory),
                );
            }
            referenced.extend(indices);
        }
        let is_collection = |directory: &str| {
            sizes[directory] >= MIN_COLLECTION_FILES
                && sizes[directory] > self.imported.get(directory).copied().unwrap_or_default()
                && !listed.contains(directory)
        };
        let report = |path| create_finding(FindingKind::UnusedFile, path, None, format!("Nothing imports {path}"));
        (0..candidates.len())
            .filter(|index| !referenced.contains(index) && !is_collection(get_directory(*index)))
            .map(|index| report(candidates[index].0))
            .collect()
    }
}

fn count_by_directory<'a>(directories: impl Iterator<Item = &'a str>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    directories.for_each(|directory| *counts.entry(directory).or_default() += 1);
    counts
}
