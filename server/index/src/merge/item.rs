//! Splits source text into the items that a merge matches: imports, definitions, assignments and statements.

use std::ops::Range;

use tree_sitter::Node;

use crate::outline::get_definition_name;

/// Node kinds whose members are merged one by one.
const CONTAINER_KINDS: [&str; 9] = [
    "class",
    "class_definition",
    "class_declaration",
    "abstract_class_declaration",
    "impl_item",
    "trait_item",
    "mod_item",
    "module",
    "namespace_definition",
];
/// Node kinds that only wrap the declaration in their last child.
const WRAPPER_KINDS: [&str; 8] = [
    "decorated_definition",
    "export_statement",
    "template_declaration",
    "lexical_declaration",
    "variable_declaration",
    "type_declaration",
    "const_declaration",
    "expression_statement",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ItemKind {
    Import,
    Definition,
    Assignment,
    /// A Python docstring, or a directive such as `"use strict"`.
    Docstring,
    Statement,
}

/// Rows count from 0.
#[derive(Debug)]
pub(super) struct Item {
    pub kind: ItemKind,
    /// Empty for a statement.
    pub name: String,
    /// Distinguishes items with the same name: the trait of an `impl`, or the receiver of a Go method.
    pub qualifier: String,
    /// The comments directly above.
    pub comment_rows: Range<usize>,
    /// The decorators or attributes, which follow the comments.
    pub attribute_rows: Range<usize>,
    pub rows: Range<usize>,
    pub docstring_rows: Option<Range<usize>>,
    /// The first row of a Python function's body, where its docstring belongs.
    pub body_row: Option<usize>,
    /// Empty unless it is a container whose members have lines of their own.
    pub members: Vec<Item>,
}

impl Item {
    pub fn all_rows(&self) -> Range<usize> {
        self.comment_rows.start..self.rows.end
    }

    pub fn has_same_key(&self, other: &Self) -> bool {
        !self.name.is_empty() && self.name == other.name && self.qualifier == other.qualifier
    }
}

pub(super) fn parse_items(parent: Node, text: &str) -> Vec<Item> {
    let mut items: Vec<Item> = Vec::new();
    let (mut comment_start, mut attribute_start, mut next_row) = (None, None, 0);
    for node in parent.named_children(&mut parent.walk()) {
        let rows = get_rows(node);
        if let Some(previous) = items.last_mut().filter(|previous| rows.start < previous.rows.end) {
            previous.rows.end = previous.rows.end.max(rows.end);
            continue;
        }
        if rows.start > std::mem::replace(&mut next_row, rows.end) && attribute_start.is_none() {
            comment_start = None;
        }
        if node.is_extra() {
            comment_start.get_or_insert(attribute_start.unwrap_or(rows.start));
        } else if matches!(node.kind(), "attribute_item" | "decorator") {
            attribute_start.get_or_insert(rows.start);
        } else {
            let mut item = parse_item(node, text);
            item.attribute_rows.start = attribute_start.take().unwrap_or(rows.start);
            item.comment_rows = comment_start.take().unwrap_or(item.attribute_rows.start)..item.attribute_rows.start;
            items.push(item);
        }
    }
    items
}

fn parse_item(outer: Node, text: &str) -> Item {
    let mut node = outer;
    while WRAPPER_KINDS.contains(&node.kind())
        && let Some(inner) = node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).last()
    {
        node = inner;
    }
    let get_field = |field: &str| node.child_by_field_name(field).map(|child| &text[child.byte_range()]);
    let is_import = node.kind().contains("import")
        || matches!(node.kind(), "use_declaration" | "preproc_include" | "package_clause" | "package_declaration");
    let (kind, name) = match (get_definition_name(node), node.kind()) {
        _ if is_import => (ItemKind::Import, get_field("module_name").or(get_field("source")).unwrap_or_default()),
        (Some(name), _) => (ItemKind::Definition, &text[name.byte_range()]),
        (_, "assignment" | "assignment_expression") => (ItemKind::Assignment, get_field("left").unwrap_or_default()),
        (_, "variable_declarator" | "const_spec" | "public_field_definition" | "field_definition") => {
            (ItemKind::Assignment, get_field("name").or(get_field("property")).unwrap_or_default())
        }
        (_, "export_clause") => (ItemKind::Assignment, "module.exports"),
        (_, "if_statement") if get_field("condition").is_some_and(|test| test.contains("__main__")) => {
            (ItemKind::Assignment, "main")
        }
        (_, "string") => (ItemKind::Docstring, "docstring"),
        _ => (ItemKind::Statement, ""),
    };
    let qualifier = match node.kind() {
        "assignment_expression" if kind == ItemKind::Definition => {
            get_field("left").and_then(|left| left.rsplit_once('.')).unwrap_or_default().0.into()
        }
        "impl_item" => format!("impl {}", get_field("trait").unwrap_or_default()),
        _ => get_field("receiver").and_then(|receiver| receiver.rsplit([' ', '*']).next()).unwrap_or_default().into(),
    };

    let start_row = if outer.kind() == "decorated_definition" { node } else { outer }.start_position().row;
    let rows = start_row..get_rows(outer).end;
    let body = node.child_by_field_name("body");
    let container_body = body.filter(|_| CONTAINER_KINDS.contains(&node.kind())).or_else(|| find_module_body(node));
    let mut members = container_body.map(|body| parse_items(body, text));
    members.take_if(|members| members.iter().any(|member| member.all_rows().start <= rows.start));
    let first_statement = (body.filter(|_| node.kind() == "function_definition"))
        .and_then(|body| body.named_child(0))
        .filter(|statement| statement.start_position().row > rows.start);
    let is_docstring = |statement: &Node| {
        statement.kind() == "expression_statement"
            && statement.named_child(0).is_some_and(|child| child.kind() == "string")
    };
    // Comments at the top of a body precede the `block` node.
    let header_end = body.and_then(|body| {
        std::iter::successors(body.prev_sibling(), Node::prev_sibling).find(|sibling| sibling.kind() == ":")
    });
    Item {
        kind,
        name: name.to_owned(),
        qualifier,
        comment_rows: rows.start..rows.start,
        attribute_rows: rows.start..rows.start,
        docstring_rows: first_statement.filter(is_docstring).map(get_rows),
        body_row: first_statement.and(header_end).map(|colon| colon.end_position().row + 1),
        members: members.unwrap_or_default(),
        rows,
    }
}

/// The body of `(function () { .. })()`, in which older JavaScript keeps a whole module.
fn find_module_body(node: Node) -> Option<Node> {
    let call = if node.kind() == "parenthesized_expression" { node.named_child(0)? } else { node };
    let callee = call.child_by_field_name("function")?;
    let callee = callee.child_by_field_name("object").unwrap_or(callee);
    let function = if callee.kind() == "parenthesized_expression" { callee.named_child(0)? } else { callee };
    function.child_by_field_name("body").filter(|body| body.kind() == "statement_block")
}

fn get_rows(node: Node) -> Range<usize> {
    let (start, end) = (node.start_position(), node.end_position());
    start.row..(end.row + usize::from(end.column > 0)).max(start.row + 1)
}
