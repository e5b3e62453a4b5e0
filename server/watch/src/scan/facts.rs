//! Extracts the [`Facts`] that are cached for each file.

use std::path::Path;

use kairo_index::language::Language;

use super::names::{self, Family, Key, Name};
use super::tokens::{self, Kind, Token};
use super::{Code, Facts, javascript, path, python, rust, todo};

const MAX_BYTES: u64 = 8 << 20;
/// A larger source is generated, and a syntax tree of it would take seconds.
const MAX_PARSED_BYTES: usize = 1 << 20;
/// A larger text is data.
const MAX_TEXT_BYTES: u64 = 512 << 10;

/// In files with these extensions, a bare word may name a module.
const CONFIG_EXTENSIONS: &[&str] = &["bazel", "build", "cfg", "conf", "ini", "service", "tf", "toml", "yaml", "yml"];
const TEXT_EXTENSIONS: &[&str] = &[
    "", "adoc", "astro", "bash", "bat", "cmd", "coffee", "css", "ejs", "erb", "gradle", "gyp", "hbs", "htm", "html",
    "ipynb", "j2", "jinja", "json", "json5", "jsonc", "md", "mdx", "mk", "nix", "php", "ps1", "pug", "pyx", "rst",
    "sh", "spec", "svelte", "twig", "txt", "vue", "xml",
];
/// A file with one of these extensions registers the Python module with the same stem as a plugin.
const PLUGIN_DESCRIPTOR_EXTENSIONS: &[&str] = &["plug", "plugin", "yapsy-plugin"];
/// These files list every file, or deleted files, so they are not evidence of use.
const FILE_LIST_STEMS: &[&str] =
    &["CHANGELOG", "CHANGES", "HISTORY", "NEWS", "PACKAGE-LOCK", "PNPM-LOCK", "RECORD", "SOURCES", "TOP_LEVEL"];

/// `None` unless `path` is a regular text file of at most `MAX_BYTES`. Opening a pipe could block forever.
pub(super) fn read_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= MAX_BYTES)?;
    Some(kairo_text::encoding::decode(&std::fs::read(path).ok()?)?.0)
}

impl Facts {
    pub fn from_file(root: &Path, path: &str, size: u64) -> Self {
        if PLUGIN_DESCRIPTOR_EXTENSIONS.contains(&path::extension(path)) {
            let sibling = Name::InDirectory(Family::Python, path::file_name(path::parent(path)), path::stem(path));
            return Self { names: [sibling.to_key()].into(), ..Self::default() };
        }
        let should_read =
            Language::from_path(Path::new(path)).is_some() || (size <= MAX_TEXT_BYTES && may_name_files(path));
        let text = should_read.then(|| read_text(&root.join(path))).flatten();
        text.map(|text| Self::from_text(path, &text)).unwrap_or_default()
    }

    fn from_text(path: &str, text: &str) -> Self {
        let (mut names, mut todos) = (Vec::new(), Vec::new());
        let language = Language::from_path(Path::new(path));
        let code = match language.zip(language.and_then(|language| tokenize_source(language, text))) {
            Some((language, mut tokens)) => {
                let comments: Vec<_> = tokens.extract_if(.., |token| token.kind == Kind::Comment).collect();
                if todo::may_contain_marker(text) {
                    todos.extend(comments.iter().flat_map(todo::find_marked_lines));
                }
                let strings =
                    tokens.iter().filter_map(Token::as_string).filter(|_| !javascript::is_javascript(language));
                strings.for_each(|string| names::collect_references(string, &mut names));
                match language {
                    Language::Python => Some(Code::Python(python::Module::read(path, text, &tokens, &mut names))),
                    Language::Rust => Some(Code::Rust(rust::Module::read(&tokens, &mut names))),
                    _ if javascript::is_javascript(language) => {
                        Some(Code::JavaScript(javascript::Module::read(path, text, &tokens, &comments, &mut names)))
                    }
                    _ => None,
                }
            }
            None if language == Some(Language::Rust) => Some(Code::Rust(rust::Module::from_unparsed(text))),
            None if language.is_some_and(|language| !javascript::is_javascript(language)) => None,
            None => read_plain_text(path, text, &mut names),
        };
        names.sort_unstable();
        names.dedup();
        Self { todos: todos.into(), names: names.into(), code: code.map(Box::new) }
    }
}

/// `None` if parsing would find nothing, or take too long.
fn tokenize_source(language: Language, text: &str) -> Option<Vec<Token<'_>>> {
    if language == Language::Python {
        return Some(python::tokenize(text));
    }
    let should_parse = javascript::is_javascript(language)
        || todo::may_contain_marker(text)
        || (language == Language::Rust && rust::may_name_files(text));
    (should_parse && text.len() <= MAX_PARSED_BYTES).then(|| tokens::parse_tokens(language, text))?
}

fn read_plain_text(path: &str, text: &str, names: &mut Vec<Key>) -> Option<Code> {
    names::collect_references(text, names);
    if CONFIG_EXTENSIONS.contains(&path::extension(path)) {
        names.extend(names::split_words(text).map(|word| Name::Module(word).to_key()));
    }
    (path::file_name(path) == "package.json").then(|| Code::Package(javascript::Package::read(path, text, names)))
}

fn may_name_files(path: &str) -> bool {
    let extension = path::extension(path);
    let is_text = TEXT_EXTENSIONS.contains(&extension)
        || CONFIG_EXTENSIONS.contains(&extension)
        || path::stem(path) == "Dockerfile";
    is_text
        && !FILE_LIST_STEMS.contains(&path::stem(path).to_ascii_uppercase().as_str())
        && !kairo_text::secrets::is_secret_file(Path::new(path))
}
