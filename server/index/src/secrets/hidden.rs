//! The rules of `.kairoignore` files, which are written like `.gitignore`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::Mutex;

pub(super) const FILE_NAME: &str = ".kairoignore";

/// Each directory's compiled rules, cached until the text of its `.kairoignore` changes.
#[derive(Default)]
pub(super) struct RuleCache(Mutex<HashMap<PathBuf, (String, Arc<Gitignore>)>>);

/// The rules that apply in one directory, outermost first.
#[derive(Clone, Default)]
pub(super) struct Rules(Vec<Arc<Gitignore>>);

impl RuleCache {
    pub(super) fn load_ancestor_rules(&self, root: &Path, path: &Path) -> Rules {
        let directories: Vec<_> =
            path.ancestors().skip(1).take_while(|directory| directory.starts_with(root)).collect();
        directories.into_iter().rev().fold(Rules::default(), |rules, directory| self.append_rules(rules, directory))
    }

    /// Returns `rules` followed by the rules of `directory`.
    pub(super) fn append_rules(&self, mut rules: Rules, directory: &Path) -> Rules {
        let Some(text) = super::read_text(&directory.join(FILE_NAME)) else { return rules };
        let mut compiled = self.0.lock();
        if compiled.get(directory).is_none_or(|(cached_text, _)| *cached_text != text) {
            let mut builder = GitignoreBuilder::new(directory);
            for line in text.lines() {
                // As in Git, an invalid pattern matches nothing.
                let _ = builder.add_line(None, line);
            }
            let matcher = builder.build().unwrap_or_else(|_| Gitignore::empty());
            compiled.insert(directory.to_owned(), (text, Arc::new(matcher)));
        }
        rules.0.push(compiled[directory].1.clone());
        rules
    }
}

impl Rules {
    /// A match in any file hides `path`, so that a nested `.kairoignore` cannot negate an outer rule.
    pub(super) fn is_hidden(&self, path: &Path, is_directory: bool) -> bool {
        self.0.iter().any(|rules| rules.matched_path_or_any_parents(path, is_directory).is_ignore())
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.0.iter().map(Arc::as_ptr).eq(other.0.iter().map(Arc::as_ptr))
    }
}
