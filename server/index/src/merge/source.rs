//! Parsed source text, and the line operations that a merge needs.

use std::collections::HashSet;
use std::ops::Range;

use super::item::{Item, parse_items};
use crate::language::Language;
use crate::syntax::split_identifiers;

pub(super) struct Source {
    pub lines: Vec<String>,
    pub items: Vec<Item>,
    /// The items are class members that were written without their class.
    pub is_class_body: bool,
}

impl Source {
    pub fn parse(language: Language, text: &str) -> Option<Self> {
        let items = parse_items(language.parse(text)?.root_node(), text);
        Some(Self { lines: text.lines().map(str::to_owned).collect(), items, is_class_body: false })
    }

    /// For languages in which a method does not parse outside a class.
    pub fn parse_class_body(language: Language, code: &str) -> Option<Self> {
        let text = format!("class Wrapper {{\n{code}\n}}\n");
        language.parse(&text).filter(|tree| !tree.root_node().has_error())?;
        let mut source = Self::parse(language, &text)?;
        let items = source.items.pop().filter(|_| source.items.is_empty())?.members;
        Some(Self { items, is_class_body: true, ..source })
    }

    pub fn join_rows(&self, rows: Range<usize>) -> String {
        self.lines.get(rows).unwrap_or_default().join("\n")
    }

    pub fn collect_identifiers(&self, item: &Item) -> HashSet<&str> {
        let lines = self.lines.get(item.attribute_rows.start..item.rows.end).unwrap_or_default();
        lines.iter().flat_map(|line| split_identifiers(line)).collect()
    }

    pub fn get_indentation(&self, row: usize) -> &str {
        self.lines.get(row).map_or("", |line| get_indentation(line))
    }

    /// The lines of `rows`, with the prefix `from` replaced by `to`.
    pub fn reindent_rows(&self, rows: Range<usize>, from: &str, to: &str) -> Vec<String> {
        let reindent = |line: &String| match line.strip_prefix(from) {
            Some(rest) if from != to && !line.trim().is_empty() => format!("{to}{rest}"),
            _ => line.clone(),
        };
        self.lines.get(rows).unwrap_or_default().iter().map(reindent).collect()
    }
}

fn get_indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Removes the indentation that all lines share, and uses tabs if `text` does.
pub(super) fn normalize_indentation(code: &str, text: &str) -> String {
    let non_blank_lines = code.lines().filter(|line| !line.trim().is_empty());
    let common_indentation =
        non_blank_lines.map(get_indentation).min_by_key(|indentation| indentation.len()).unwrap_or_default();
    let count_lines = |prefix: &str| text.lines().filter(|line| line.starts_with(prefix)).count();
    let uses_tabs = count_lines("\t") > count_lines("  ");
    let normalize = |line: &str| {
        let line = line.strip_prefix(common_indentation).unwrap_or(line);
        let (indentation, rest) = line.split_at(get_indentation(line).len());
        if uses_tabs { format!("{}{rest}\n", indentation.replace("    ", "\t")) } else { format!("{line}\n") }
    };
    code.lines().map(normalize).collect()
}

pub(super) fn is_same_code(left: &str, right: &str) -> bool {
    fn trim_lines(text: &str) -> impl Iterator<Item = &str> {
        text.lines().map(str::trim_end).filter(|line| !line.is_empty())
    }
    trim_lines(left).eq(trim_lines(right))
}
