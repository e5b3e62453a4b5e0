//! Finds the files that a text names.

use kairo_index::Snapshot;

use crate::Turn;

/// A pasted log can name any number of files.
const MAX_CANDIDATES: usize = 40;
const MAX_FILES: usize = 5;
const EXTENSIONLESS_NAMES: [&str; 4] = ["Makefile", "Dockerfile", "Gemfile", "LICENSE"];

/// The words that have the shape of a file's path.
pub(crate) fn extract_paths(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |character: char| !(character.is_alphanumeric() || "._-/\\+@".contains(character));
    // Some scripts put no space between a path and the words around it.
    let words = text.split(is_separator).flat_map(|word| {
        std::iter::once(word)
            .chain(word.split(|character: char| !character.is_ascii()).filter(move |part| part.len() < word.len()))
    });
    words.map(|word| word.trim_end_matches('.').trim_start_matches('@').trim_start_matches("./")).filter(|word| {
        let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
        EXTENSIONLESS_NAMES.contains(word)
            || extension.starts_with(|first: char| first.is_ascii_alphabetic()) && extension.is_ascii()
    })
}

/// The project's files among `raw_paths`. A path that is not relative to the root counts if it ends one file's path.
pub(crate) async fn resolve_paths<'a>(
    turn: &Turn,
    raw_paths: impl Iterator<Item = &'a str>,
    snapshot: &Snapshot,
) -> Vec<String> {
    let workspace = turn.project().workspace();
    let mut files = Vec::new();
    for raw_path in raw_paths.take(MAX_CANDIDATES) {
        let Some(location) = workspace.resolve_path(raw_path).ok().filter(|location| location.is_inside) else {
            continue;
        };
        let exists = location.path.is_file() || matches!(workspace.read(&location.path).await, Ok(Some(_)));
        let suffix = format!("/{raw_path}");
        let mut suffix_matches = snapshot.iter_paths().filter(|path| path.ends_with(&suffix));
        let name = if exists {
            Some(location.name)
        } else {
            suffix_matches.next().filter(|_| suffix_matches.next().is_none()).map(str::to_owned)
        };
        files.extend(name.filter(|name| !files.contains(name)));
    }
    files.truncate(MAX_FILES);
    files
}
