//! Finds definitions by keywords and indentation: in any language, and some fifty times faster than parsing.

use std::path::Path;

use super::{Definition, include_preambles};
use crate::files::is_code;

/// A definition whose end has not been reached.
struct OpenDefinition {
    index: usize,
    indent: usize,
    has_members: bool,
}

/// Like [`super::find_definitions`], but less exact.
pub fn find_definitions_by_lines(path: &Path, text: &str) -> Vec<Definition> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("md" | "mdx" | "markdown") => find_headings(text),
        Some(extension) if is_code(extension) => include_preambles(find_by_indentation(text), text),
        _ => Vec::new(),
    }
}

fn find_by_indentation(text: &str) -> Vec<Definition> {
    let mut definitions: Vec<Definition> = Vec::new();
    let mut open: Vec<OpenDefinition> = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let content = line.trim_ascii();
        if content.is_empty() || content.starts_with(['#', '/', '*']) {
            continue;
        }
        let indent = line.len() - line.trim_ascii_start().len();
        let is_closing = content.starts_with(['}', ')', '{']) || matches!(content, "end" | "where");
        while open.pop_if(|last| indent < last.indent || indent == last.indent && !is_closing).is_some() {}
        open.iter().for_each(|open| definitions[open.index].end_line = number);
        if open.last().is_none_or(|last| last.has_members)
            && let Some((name, has_members)) = parse_definition_line(content)
        {
            let parent = open.last().map(|last| definitions[last.index].name.clone());
            open.push(OpenDefinition { index: definitions.len(), indent, has_members });
            definitions.push(Definition {
                name: name.into(),
                parent,
                line: number,
                start_line: number,
                end_line: number,
            });
        }
    }
    definitions
}

/// The name that a line defines, and whether it can have members.
fn parse_definition_line(line: &str) -> Option<(&str, bool)> {
    let mut rest = line;
    loop {
        let (word, after) = split_first_word(rest);
        rest = after.trim_ascii_start();
        match word {
            "pub" if after.starts_with('(') => rest = after.split_once(')')?.1.trim_ascii_start(),
            "pub" | "export" | "default" | "async" | "unsafe" | "public" | "private" | "protected" | "internal"
            | "static" | "abstract" | "final" | "sealed" | "override" | "open" | "data" | "local" | "partial"
            | "suspend" | "inline" | "declare" => {}
            "const" if rest.starts_with("fn ") => {}
            "const" | "let" | "var" => {
                let is_function = rest.contains("=>") || rest.contains("function");
                return parse_name(rest, false).filter(|_| is_function || line.starts_with(['e', 'p']));
            }
            "func" if rest.starts_with('(') => return parse_name(rest.split_once(')')?.1, false),
            "impl" => return parse_name(find_impl_target(rest), true),
            "def" | "defp" | "fn" | "func" | "function" | "fun" | "sub" | "type" if after.starts_with(' ') => {
                let path = rest.split(['(', ' ', '<']).next()?;
                return parse_name(path.rsplit(['.', ':']).find(|part| !part.is_empty())?, false);
            }
            "class" | "struct" | "enum" | "trait" | "interface" | "module" | "namespace" | "object" | "protocol"
            | "extension" | "record" | "defmodule" | "mod"
                if after.starts_with(' ') && !rest.contains('*') && !rest.ends_with(';') =>
            {
                let remainder = split_first_word(rest).1.trim_ascii_start();
                let is_prose = remainder.starts_with(char::is_alphabetic) && !line.ends_with('{');
                return parse_name(rest, true).filter(|_| !is_prose);
            }
            "if" | "else" | "for" | "foreach" | "while" | "do" | "switch" | "match" | "try" | "catch" | "return"
            | "using" | "new" | "" => return None,
            _ => return parse_function_without_keyword(line).map(|name| (name, false)),
        }
    }
}

/// As in C and Java, and in JavaScript's classes: `int name(...) {`. Also `Class.prototype.name = function`.
fn parse_function_without_keyword(line: &str) -> Option<&str> {
    if let Some((target, _)) = line.split_once(" = function") {
        return target.rsplit_once('.').map(|(_, name)| name).filter(|name| name.chars().all(is_identifier_character));
    }
    if !line.ends_with('{') || !line.contains(')') || line.contains("=>") || line.contains("function") {
        return None;
    }
    let head = line.split_once('(')?.0.trim_ascii_end();
    let head = if head.ends_with('>') { head.rsplit_once('<')?.0 } else { head };
    let name = head.rsplit(|character| !is_identifier_character(character)).next()?;
    (!name.is_empty() && !head.contains(['=', '.'])).then_some(name)
}

/// Returns the text after Rust's `impl`, starting at the type name.
fn find_impl_target(rest: &str) -> &str {
    match rest.split_once(" for ") {
        Some((_, target)) => target,
        None if rest.starts_with('<') => rest.split_once("> ").map_or("", |(_, target)| target),
        None => rest,
    }
}

fn parse_name(text: &str, has_members: bool) -> Option<(&str, bool)> {
    let name = split_first_word(text.trim_ascii_start()).0;
    (!name.is_empty()).then_some((name, has_members))
}

fn split_first_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|character| !is_identifier_character(character)).unwrap_or(text.len()))
}

fn is_identifier_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn find_headings(text: &str) -> Vec<Definition> {
    let mut definitions: Vec<Definition> = Vec::new();
    let mut in_fence = false;
    for (number, line) in (1..).zip(text.lines()) {
        in_fence ^= line.starts_with("```");
        let title = line.trim_start_matches('#');
        if !in_fence && title.len() < line.len() && title.starts_with(' ') {
            let name = title.trim().to_owned();
            definitions.push(Definition { name, parent: None, line: number, start_line: number, end_line: number });
        } else if let Some(last) = definitions.last_mut() {
            last.end_line = number;
        }
    }
    definitions
}
