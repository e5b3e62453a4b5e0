//! Finds the syntax errors that a change introduced into a file.

mod data;

use std::path::Path;

use tree_sitter::Node;

use self::data::DataFormat;
use crate::language::Language;

/// Parsing a larger file would delay an edit.
pub(crate) const MAX_PARSED_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// 0-based.
    pub line: usize,
    pub message: String,
}

/// Like [`find_new_errors`], for code or a data file. The result is empty for a file of an unknown type.
pub fn find_new_file_errors(path: &Path, before: &str, after: &str) -> Vec<SyntaxError> {
    match Language::from_path(path) {
        Some(language) => find_new_errors(language, before, after),
        None => Vec::from_iter(DataFormat::from_path(path).and_then(|format| format.find_new_error(before, after))),
    }
}

/// Returns the errors of `after` that `before` did not have. A grammar may not cover all of its language, so the result
/// is empty unless the error count increased.
pub fn find_new_errors(language: Language, before: &str, after: &str) -> Vec<SyntaxError> {
    let mut errors = find_errors(language, after).unwrap_or_default();
    if errors.is_empty() {
        return errors;
    }
    let Some(known) = find_errors(language, before).filter(|known| known.len() < errors.len()) else {
        return Vec::new();
    };
    let (old_lines, new_lines): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    let mut known: Vec<_> = known.iter().map(|error| (old_lines.get(error.line), &error.message)).collect();
    errors.retain(|error| {
        let same = known.iter().position(|known| *known == (new_lines.get(error.line), &error.message));
        same.map(|index| known.remove(index)).is_none()
    });
    errors
}

pub fn split_identifiers(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    // Scripts that put no spaces around an identifier are separators.
    let is_separator =
        |character: char| !(character.is_alphanumeric() && character < '\u{2E80}' || matches!(character, '_' | '$'));
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn find_errors(language: Language, text: &str) -> Option<Vec<SyntaxError>> {
    let tree = Some(text).filter(|text| text.len() <= MAX_PARSED_BYTES).and_then(|text| language.parse(text))?;
    let mut errors = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let has_child_error = children.iter().any(Node::has_error);
        let message = if node.is_missing() {
            Some(format!("missing `{}`", node.kind()))
        } else if node.has_error() && !has_child_error {
            Some("invalid syntax".to_owned())
        } else {
            None
        };
        errors.extend(message.map(|message| SyntaxError { line: node.start_position().row, message }));
        pending.extend(children.into_iter().rev().filter(Node::has_error));
    }
    if language == Language::Python && errors.is_empty() {
        errors = check_python_indentation(tree.root_node(), text);
    }
    errors.dedup_by_key(|error| error.line);
    Some(errors)
}

/// Finds errors that the tree-sitter grammar accepts but Python rejects: inconsistent indentation within a block, and
/// an empty block.
fn check_python_indentation(module: Node, text: &str) -> Vec<SyntaxError> {
    let error = |node: Node, message: &str| SyntaxError { line: node.start_position().row, message: message.into() };
    let get_indentation = |node: &Node| {
        let indentation = &text[node.start_byte() - node.start_position().column..node.start_byte()];
        Some(indentation.trim_start_matches('\x0C')).filter(|indentation| indentation.trim().is_empty())
    };
    let mut errors = Vec::new();
    let mut pending = vec![module];
    while let Some(node) = pending.pop() {
        let children: Vec<_> = node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect();
        if node.kind() == "block" && children.is_empty() {
            errors.push(error(node, "expected an indented block"));
        } else if node.kind() == "block" || node == module {
            let expected = if node == module { Some("") } else { children.first().and_then(get_indentation) };
            let misaligned =
                children.iter().find(|child| get_indentation(child).is_some_and(|actual| Some(actual) != expected));
            errors.extend(misaligned.map(|child| error(*child, "unexpected indentation")));
        }
        pending.extend(children);
    }
    errors.sort_by_key(|error| error.line);
    errors
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find_new_error_lines(name: &str, before: &str, after: &str) -> Vec<usize> {
        let errors = find_new_errors(Language::from_path(Path::new(name)).unwrap(), before, after);
        errors.iter().map(|error| error.line).collect()
    }

    #[test]
    fn an_unclosed_call_is_found_in_each_language() {
        for (name, valid) in [
            ("a.rs", "fn a() {\n    b(1);\n}\n"),
            ("a.py", "def a():\n    b(1)\n"),
            ("a.js", "function a() {\n  b(1);\n}\n"),
            ("a.ts", "function a(): void {\n  b(1);\n}\n"),
            ("a.tsx", "const a = () =>\n  <p>{b(1)}</p>;\n"),
            ("a.go", "package a\nfunc a() { b(1) }\n"),
            ("A.java", "class A {\n  void a() { b(1); }\n}\n"),
            ("a.c", "void a(void) {\n  b(1);\n}\n"),
            ("a.cpp", "template <class T> void a() {\n  b(1);\n}\n"),
            ("Gemfile", "def a\n  b(1)\nend\n"),
        ] {
            let invalid = valid.replace("b(1)", "b(1");
            assert!(find_new_error_lines(name, "", valid).is_empty(), "{name}");
            assert!(!find_new_error_lines(name, valid, &invalid).is_empty(), "{name}");
            assert!(find_new_error_lines(name, &invalid, &format!("\n{invalid}")).is_empty(), "{name}");
        }
    }

    #[test]
    fn inconsistent_python_indentation_is_an_error() {
        let valid = "def a():\n    b = 1; d = 2\n  # aside\n    if b: c()\n    return b\n";
        assert!(find_new_error_lines("a.py", "", valid).is_empty());
        assert_eq!(find_new_error_lines("a.py", valid, "def a():\n    b = 1\n      c = 2\n"), [2]);
        assert!(!find_new_error_lines("a.py", valid, "def a():\nb = 1\n").is_empty());
    }
}
