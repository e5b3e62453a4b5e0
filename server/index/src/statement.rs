//! Finds the statement at a line of a stack trace, and the lines that hold code.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::{Node, Point};

use crate::language::Language;

/// All ranges are in bytes.
#[derive(Debug, PartialEq, Eq)]
pub struct Statement {
    pub range: Range<usize>,
    /// Where the innermost function around it starts.
    pub function_start: Option<usize>,
}

/// `row` counts from 0.
pub fn find_statement(language: Language, text: &str, row: usize) -> Option<Statement> {
    let (tree, line) = (language.parse(text)?, text.lines().nth(row)?);
    let point = Point { row, column: line.len() - line.trim_start().len() };
    let ancestors = |node| std::iter::successors(Some(node), Node::parent);
    let is_statement = |node: &Node| {
        let is_block = |parent: Node| {
            parent.parent().is_none()
                || ["block", "statement_list", "compound_statement", "body_statement"]
                    .iter()
                    .any(|kind| parent.kind().ends_with(kind))
        };
        node.is_named() && !node.kind().ends_with("block") && node.parent().is_some_and(is_block)
    };
    let node =
        ancestors(tree.root_node().descendant_for_point_range(point, Point { column: point.column + 1, ..point })?)
            .find(is_statement)?;
    let function =
        ancestors(node).skip(1).find(|parent| parent.kind().contains("func") || parent.kind().contains("method"));
    Some(Statement { range: node.byte_range(), function_start: function.map(|function| function.start_byte()) })
}

/// Each row, counted from 0, that has a name or a literal outside comments and strings, and whether it also computes
/// or decides: whether it has an operator, a number or a truth value.
pub fn list_code_rows(language: Language, text: &str) -> BTreeMap<usize, bool> {
    const OPERATIONS: [&str; 6] = ["operator", "binary", "unary", "update", "augmented", "compound_assignment"];
    const VALUES: [&str; 6] = ["integer", "float", "number", "true", "false", "boolean"];
    let (mut rows, tree) = (BTreeMap::new(), language.parse(text));
    let mut pending = Vec::from_iter(tree.as_ref().map(|tree| tree.root_node()));
    while let Some(node) = pending.pop() {
        let is_any = |kinds: &[&str]| kinds.iter().any(|kind| node.kind().contains(kind));
        if is_any(&["comment", "string"]) {
            continue;
        }
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        let operator = children.iter().find(|child| !child.is_named()).filter(|_| is_any(&OPERATIONS));
        if let Some(token) = operator.or(is_any(&VALUES).then_some(&node)).filter(|_| node.is_named()) {
            rows.insert(token.start_position().row, true);
        } else if children.is_empty() && node.is_named() {
            rows.entry(node.start_position().row).or_insert(false);
        }
        pending.extend(children);
    }
    rows
}
