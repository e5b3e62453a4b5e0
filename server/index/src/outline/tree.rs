//! Extracts definitions from a syntax tree. The grammars use similar node kinds, so one table covers all of them.

use tree_sitter::{Node, Tree};

use super::Definition;

/// Deeper nodes are data or expressions.
const MAX_DEPTH: usize = 12;

#[derive(PartialEq)]
enum DefinitionKind {
    /// Its members are definitions too.
    Container,
    Leaf,
}

pub(super) fn extract_definitions(tree: &Tree, text: &str) -> Vec<Definition> {
    let mut definitions = Vec::new();
    collect_definitions(tree.root_node(), text, None, 0, &mut definitions);
    definitions
}

fn collect_definitions(
    container: Node,
    text: &str,
    parent: Option<&str>,
    depth: usize,
    definitions: &mut Vec<Definition>,
) {
    if depth > MAX_DEPTH {
        return;
    }
    for node in container.named_children(&mut container.walk()) {
        let Some((kind, name_node)) = classify_node(node).and_then(|kind| Some((kind, find_name_node(node)?))) else {
            collect_definitions(node, text, parent, depth + 1, definitions);
            continue;
        };
        let Some(name) = text.get(name_node.byte_range()).filter(|name| !name.is_empty()) else { continue };
        let outer = if container.kind() == "decorated_definition" { container } else { node };
        let end = node.end_position();
        definitions.push(Definition {
            name: name.to_owned(),
            parent: parent.or_else(|| find_assigned_owner(node, text)).map(str::to_owned),
            line: name_node.start_position().row as u32 + 1,
            start_line: outer.start_position().row as u32 + 1,
            end_line: end.row as u32 + u32::from(end.column > 0),
        });
        if kind == DefinitionKind::Container {
            collect_definitions(node, text, Some(name), depth + 1, definitions);
        }
    }
}

/// `None` if `node` is not a definition.
pub(crate) fn get_definition_name(node: Node) -> Option<Node> {
    classify_node(node).and_then(|_| find_name_node(node))
}

fn classify_node(node: Node) -> Option<DefinitionKind> {
    let has_field = |field| node.child_by_field_name(field).is_some();
    match node.kind() {
        "class"
        | "class_definition"
        | "class_declaration"
        | "abstract_class_declaration"
        | "module"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "internal_module"
        | "namespace_definition"
        | "impl_item"
        | "trait_item" => Some(DefinitionKind::Container),
        "mod_item" | "class_specifier" | "struct_specifier" | "union_specifier" | "enum_specifier" => {
            has_field("body").then_some(DefinitionKind::Container)
        }
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_item"
        | "function_signature_item"
        | "method"
        | "singleton_method"
        | "method_definition"
        | "method_declaration"
        | "constructor_declaration"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "type_item"
        | "const_item"
        | "static_item"
        | "macro_definition"
        | "type_spec"
        | "type_definition"
        | "type_alias_declaration"
        | "preproc_function_def" => Some(DefinitionKind::Leaf),
        "variable_declarator" | "public_field_definition" => {
            let value = node.child_by_field_name("value")?.kind();
            let is_function = matches!(value, "arrow_function" | "function_expression");
            let is_exported = || node.parent()?.parent().filter(|ancestor| ancestor.kind() == "export_statement");
            (is_function || is_exported().is_some()).then_some(DefinitionKind::Leaf)
        }
        // `Stack.prototype.push = function () {}`
        "assignment_expression" => {
            let is_function =
                matches!(node.child_by_field_name("right")?.kind(), "arrow_function" | "function_expression");
            (is_function && node.child_by_field_name("left")?.kind() == "member_expression")
                .then_some(DefinitionKind::Leaf)
        }
        _ => None,
    }
}

fn find_assigned_owner<'a>(assignment: Node, text: &'a str) -> Option<&'a str> {
    let owner = assignment.child_by_field_name("left")?.child_by_field_name("object")?;
    Some(text.get(owner.byte_range())?.trim_end_matches(".prototype"))
}

/// Unwraps C's declarators, qualified names and generic types down to the bare name.
fn find_name_node(definition: Node) -> Option<Node> {
    fn get_inner_node(node: Node) -> Option<Node> {
        ["name", "declarator", "type", "left", "property"].into_iter().find_map(|field| node.child_by_field_name(field))
    }
    let mut name = get_inner_node(definition)?;
    loop {
        let is_wrapper = matches!(name.kind(), "reference_declarator" | "parenthesized_declarator");
        match if is_wrapper { name.named_child(0) } else { get_inner_node(name) } {
            Some(next) => name = next,
            None => return Some(name).filter(|name| name.start_position().row == name.end_position().row),
        }
    }
}
