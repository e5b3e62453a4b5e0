//! References between files other than imports: in a string, a config file or documentation.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::conventions::{BUILD_DIRECTORIES, JAVASCRIPT_EXTENSIONS, SOURCE_DIRECTORIES};
use super::path;

const MAX_NAME_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Python,
    JavaScript,
    Rust,
}

#[derive(Hash)]
pub(super) enum Name<'a> {
    /// Any file with this stem.
    Stem(Family, &'a str),
    /// A file with this stem, in a directory of this name.
    InDirectory(Family, &'a str, &'a str),
    /// A Python module, with dots.
    Module(&'a str),
    /// Every file in a directory of this name. In Python, the name may be several with dots between.
    Directory(Family, &'a str),
    /// Every module at any depth of a Python package whose dotted name has this suffix.
    Package(&'a str),
    /// Every file at or below this path.
    Below(&'a str),
}

/// A name's hash. The name itself is not stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(u64);

impl Name<'_> {
    pub fn to_key(&self) -> Key {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        Key(hasher.finish())
    }
}

/// The keys by which the file at `path` can be referenced.
pub(super) fn get_file_keys(family: Family, path: &str) -> Vec<Key> {
    let (directory, stem) = (path::file_name(path::parent(path)), path::stem(path));
    let names =
        [Name::Stem(family, stem), Name::InDirectory(family, directory, stem), Name::Directory(family, directory)];
    names.iter().map(Name::to_key).collect()
}

/// Adds a key for each possible source file path or dotted Python name in `text`.
pub(super) fn collect_references(text: &str, keys: &mut Vec<Key>) {
    let ends_name = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '.' | '/' | '@' | ':');
    let mut previous_words = [""; 3];
    for word in text.split(ends_name).filter(|word| !word.is_empty() && word.len() <= MAX_NAME_BYTES) {
        match previous_words {
            ["from", package, "import"] => keys.push(Name::Module(&format!("{package}.{word}")).to_key()),
            [.., "-m" | "import" | "from"] => keys.push(Name::Module(word).to_key()),
            _ => {}
        }
        previous_words = [previous_words[1], previous_words[2], word];
        if word.contains(['.', '/', ':']) && !word.contains("://") {
            let word = word.trim_end_matches(['.', ':']);
            word.split(':').for_each(|part| collect_word(part, word.contains(':'), keys));
        }
    }
}

/// `is_reference` is for a part of `module:function`.
fn collect_word(word: &str, is_reference: bool, keys: &mut Vec<Key>) {
    let (family, file) = match path::extension(word) {
        "py" => (Family::Python, path::without_extension(word)),
        "rs" => (Family::Rust, path::without_extension(word)),
        extension if JAVASCRIPT_EXTENSIONS.contains(&extension) => (Family::JavaScript, path::without_extension(word)),
        _ if word.contains('/') => (Family::JavaScript, word.trim_end_matches('/')),
        _ if word.contains('.') || is_reference => {
            let ends = word.match_indices('.').map(|(offset, _)| offset).chain([word.len()]);
            return keys.extend(ends.map(|end| Name::Module(&word[..end]).to_key()));
        }
        _ => return,
    };
    keys.push(get_path_key(family, file));
}

/// The key for `raw_path`, which has no extension. Includes the directory name, unless that may be an alias.
pub(super) fn get_path_key(family: Family, raw_path: &str) -> Key {
    let (directory, stem) = (path::file_name(path::parent(raw_path)), path::file_name(raw_path));
    let is_ambiguous = !directory.starts_with(char::is_alphabetic)
        || BUILD_DIRECTORIES.contains(&directory)
        || SOURCE_DIRECTORIES.contains(&directory);
    if is_ambiguous { Name::Stem(family, stem).to_key() } else { Name::InDirectory(family, directory, stem).to_key() }
}

pub(super) fn split_words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')).filter(|word| !word.is_empty())
}

fn is_one_name(string: &str) -> bool {
    string.len() <= MAX_NAME_BYTES && !string.contains(char::is_whitespace)
}

/// The module that `string` could name, in a file that loads modules by computed names.
pub(super) fn get_last_word_key(family: Family, string: &str) -> Option<Key> {
    split_words(string).next_back().filter(|_| is_one_name(string)).map(|word| Name::Stem(family, word).to_key())
}

/// The prefix of `string` before its first placeholder or wildcard.
pub(super) fn get_literal_prefix(string: &str) -> &str {
    string.split(['{', '%', '$', '*']).next().unwrap_or_default()
}

/// The directory that the path or pattern `string` could name.
pub(super) fn extract_directory_name(string: &str) -> Option<&str> {
    split_words(get_literal_prefix(string)).next_back().filter(|_| is_one_name(string))
}
