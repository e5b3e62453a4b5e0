//! The scanners: marker comments, unused files, unresolved imports, and missing `.env` keys.
//!
//! Each file is read once into `Facts`, from which findings are computed. No text or syntax tree is retained.
//!
//! Invariant: a false positive is worse than a false negative, so uncertain results are not reported.

mod conventions;
mod env;
mod facts;
mod javascript;
mod names;
mod path;
mod project;
mod python;
mod rust;
mod todo;
mod tokens;
mod usage;

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::SystemTime;

use ignore::WalkState;
use kairo_index::walk::create_walker;

use self::names::Key;
use self::project::{Files, Project};
use crate::{Finding, FindingKind};

/// Every method blocks, and returns findings in order of path and line.
pub struct Scanner {
    root: PathBuf,
    files: Files,
    /// Import resolution does disk I/O, so results are cached until a file is created or deleted.
    links: javascript::Links,
}

struct File {
    stamp: Stamp,
    facts: Facts,
}

#[derive(Default)]
struct Facts {
    todos: Box<[(u32, String)]>,
    /// What the file refers to other than by an import.
    names: Box<[Key]>,
    code: Option<Box<Code>>,
}

enum Code {
    Python(python::Module),
    JavaScript(javascript::Module),
    Package(javascript::Package),
    Rust(rust::Module),
}

type Stamp = (u64, Option<SystemTime>);

fn get_stamp(metadata: &Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

impl Scanner {
    /// `root` is a canonical path. Nothing is read yet.
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), files: Files::new(), links: javascript::Links::default() }
    }

    /// Walks the project, and reads the files whose size or modification time has changed.
    pub fn scan(&mut self) -> Vec<Finding> {
        let (sender, receiver) = mpsc::channel();
        let (root, known) = (&self.root, &self.files);
        create_walker(root, root).build_parallel().run(|| {
            let sender = sender.clone();
            Box::new(move |entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let Some(name) = path::to_relative(root, entry.path()) else { return WalkState::Skip };
                if conventions::is_installed(&name) {
                    return WalkState::Skip;
                }
                if let Some(metadata) = entry.metadata().ok().filter(Metadata::is_file) {
                    let is_known = known.get(&name).is_some_and(|file| file.stamp == get_stamp(&metadata));
                    let file = (!is_known).then(|| File::read(root, &name, &metadata));
                    let _ = sender.send((name, file));
                }
                WalkState::Continue
            })
        });
        drop(sender);
        let mut before = std::mem::take(&mut self.files);
        let current = |(name, file): (String, Option<File>)| {
            let file = file.or_else(|| before.remove(&name))?;
            Some((name, file))
        };
        self.files = receiver.into_iter().filter_map(current).collect();
        self.links.clear();
        self.compute_findings()
    }

    /// Returns all findings after re-reading `changed`: absolute, non-ignored paths of modified, new or deleted files.
    pub fn rescan(&mut self, changed: &[PathBuf]) -> Vec<Finding> {
        for path in changed {
            let name = path::to_relative(&self.root, path).filter(|name| !conventions::is_installed(name));
            let Some(name) = name else { continue };
            let metadata = path.symlink_metadata().ok().filter(Metadata::is_file);
            let file = metadata.map(|metadata| File::read(&self.root, &name, &metadata));
            self.replace_file(&name, file);
        }
        self.compute_findings()
    }

    fn replace_file(&mut self, name: &str, file: Option<File>) {
        let exists = file.is_some();
        let old = match file {
            Some(file) => self.files.insert(name.to_owned(), file),
            None => self.files.remove(name),
        };
        if old.is_some() != exists || javascript::affects_resolution(name) {
            self.links.clear();
        } else {
            self.links.remove(name);
        }
    }

    fn compute_findings(&mut self) -> Vec<Finding> {
        let project = Project { root: &self.root, files: &self.files };
        let mut findings = env::find_missing_keys(&project);
        for (path, file) in &self.files {
            for (line, text) in &file.facts.todos {
                findings.push(create_finding(FindingKind::Todo, path, Some(*line), text.clone()));
            }
        }
        findings.extend(python::collect_findings(&project));
        findings.extend(javascript::collect_findings(&project, &mut self.links));
        findings.extend(rust::collect_findings(&project));
        findings.retain(|finding| !conventions::is_vendored(&finding.path));
        findings.sort();
        findings.dedup();
        findings
    }
}

impl File {
    fn read(root: &Path, name: &str, metadata: &Metadata) -> Self {
        Self { stamp: get_stamp(metadata), facts: Facts::from_file(root, name, metadata.len()) }
    }
}

fn create_finding(kind: FindingKind, path: &str, line: Option<u32>, message: String) -> Finding {
    Finding { path: path.to_owned(), line, kind, message }
}
