//! Merges code that a model wrote into a file, item by item along their syntax trees.
//!
//! Whatever the code omits stays in the file: other definitions, class members, comments and docstrings. So a whole
//! file and a single function use the same code path, and nothing is deleted unless the caller names it.

mod item;
mod selection;
mod source;
mod splice;
#[cfg(test)]
mod tests;

use self::item::ItemKind;
use self::source::{Source, normalize_indentation};
use self::splice::Merger;
use crate::language::Language;
use crate::syntax::{SyntaxError, find_new_errors};

#[derive(Clone, Copy, Default)]
pub struct MergeOptions<'a> {
    /// The user's message. An item that it names is never classified as a usage example.
    pub request: &'a str,
    /// Leaves tests as they are, and adds only definitions that the rest of the code uses.
    pub is_bug_fix: bool,
    /// Entries of an earlier [`Merged::omitted`] to delete.
    pub deletions: &'a [String],
}

#[derive(Debug, PartialEq, Eq)]
pub struct Merged {
    pub text: String,
    /// Items that the code may have left out in order to delete them. They are still in `text`.
    pub omitted: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum MergeError {
    Syntax(SyntaxError),
    /// The code is statements that correspond to none at the top level of the file.
    NoDefinitions,
}

/// `text` and `code` have LF line endings.
pub fn merge_definitions(
    language: Language,
    text: &str,
    code: &str,
    options: MergeOptions,
) -> Result<Merged, MergeError> {
    let old = Source::parse(language, text).ok_or(MergeError::NoDefinitions)?;
    let new = parse_code(language, &normalize_indentation(code, text))?;
    let mut merged = Merger::new(&old, &new, options).merge().ok_or(MergeError::NoDefinitions)?;
    if text.ends_with('\n') || text.is_empty() {
        merged.text.push('\n');
    }
    Ok(merged)
}

/// The names that `code` defines, class members included.
pub fn list_defined_names(language: Language, code: &str) -> Vec<String> {
    let Ok(source) = parse_code(language, &normalize_indentation(code, "")) else { return Vec::new() };
    let items = source.items.iter().flat_map(|item| std::iter::once(item).chain(&item.members));
    items.filter(|item| item.kind == ItemKind::Definition).map(|item| item.name.clone()).collect()
}

fn parse_code(language: Language, code: &str) -> Result<Source, MergeError> {
    let error = find_new_errors(language, "", code).into_iter().next();
    let source = Source::parse(language, code).filter(|_| error.is_none());
    let has_definitions = |source: &Source| source.items.iter().any(|item| item.kind == ItemKind::Definition);
    if source.as_ref().is_some_and(has_definitions) {
        return source.ok_or(MergeError::NoDefinitions);
    }
    // `if (x) { .. }` parses as a method too.
    let is_method =
        |source: &Source| source.items.iter().all(|item| !["if", "while", "switch", "for"].contains(&&*item.name));
    let class_body = Source::parse_class_body(language, code).filter(|body| has_definitions(body) && is_method(body));
    class_body.or(source).ok_or(error.map_or(MergeError::NoDefinitions, MergeError::Syntax))
}
