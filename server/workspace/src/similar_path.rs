//! Finds the existing path that a model meant, when it wrote one that differs only in spacing or Unicode form.

use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::Workspace;

impl Workspace {
    /// Replaces each missing component of `raw_path` with the only entry of its directory that is spelled the same but
    /// for whitespace and Unicode normalization. A path that exists, or that leaves the workspace, is unchanged.
    pub fn correct_path_spelling(&self, raw_path: &str) -> PathBuf {
        let requested = Path::new(raw_path);
        let relative = requested.strip_prefix(&self.root).unwrap_or(requested);
        let is_inside = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !is_inside || self.root.join(relative).symlink_metadata().is_ok() {
            return requested.to_owned();
        }
        relative.iter().fold(self.root.clone(), |directory, name| {
            let exact = directory.join(name);
            let similar = || find_similar_entry(&directory, name.to_str()?);
            exact.symlink_metadata().is_err().then(similar).flatten().unwrap_or(exact)
        })
    }
}

fn find_similar_entry(directory: &Path, name: &str) -> Option<PathBuf> {
    let normalize = |name: &str| name.nfkc().filter(|character| !character.is_whitespace()).collect::<String>();
    let expected = normalize(name);
    let entries = directory.read_dir().ok()?.flatten();
    let mut similar =
        entries.filter(|entry| entry.file_name().to_str().is_some_and(|name| normalize(name) == expected));
    similar.next().filter(|_| similar.next().is_none()).map(|entry| entry.path())
}
