//! Pairs the items of a model's code with those of the file, and decides which unpaired ones belong in it.
//!
//! Models add usage examples and tests to a change. References to an item distinguish those from real additions.

use std::collections::HashSet;

use super::MergeOptions;
use super::item::{Item, ItemKind};
use super::source::Source;
use crate::syntax::split_identifiers;

const MIN_STATEMENT_SIMILARITY: f64 = 0.6;

/// For each of `new_items`, the index of the item in `old_items` that it replaces.
pub(super) fn pair_items(old: &Source, old_items: &[Item], new: &Source, new_items: &[Item]) -> Vec<Option<usize>> {
    let mut scored_pairs = Vec::new();
    for (new_index, new_item) in new_items.iter().enumerate() {
        let new_text = new.join_rows(new_item.attribute_rows.start..new_item.rows.end);
        for (old_index, old_item) in old_items.iter().enumerate() {
            let are_statements = new_item.kind == ItemKind::Statement && old_item.kind == ItemKind::Statement;
            let are_imports = new_item.kind == ItemKind::Import && old_item.kind == ItemKind::Import;
            let has_same_key = new_item.has_same_key(old_item);
            if !(has_same_key || are_statements || are_imports) {
                continue;
            }
            let similarity =
                strsim::sorensen_dice(&old.join_rows(old_item.attribute_rows.start..old_item.rows.end), &new_text);
            let is_pair = match new_item.kind {
                ItemKind::Import => {
                    are_imports && new.collect_identifiers(new_item).is_superset(&old.collect_identifiers(old_item))
                }
                ItemKind::Statement => similarity >= MIN_STATEMENT_SIMILARITY,
                _ => old_item.kind != ItemKind::Import,
            };
            scored_pairs.extend(is_pair.then_some((similarity, new_index, old_index)));
        }
    }
    // The most similar pairs are assigned first, which disambiguates overloads and property accessors.
    scored_pairs.sort_by(|left, right| right.0.total_cmp(&left.0));
    let (mut pairs, mut paired) = (vec![None; new_items.len()], HashSet::new());
    for (_, new_index, old_index) in scored_pairs {
        if pairs[new_index].is_none() && paired.insert(old_index) {
            pairs[new_index] = Some(old_index);
        }
    }
    pairs
}

/// Whether each top-level item of `new` goes into the file. `is_paired` marks those that replace an item.
pub(super) fn select_items(old: &Source, new: &Source, is_paired: &[bool], options: MergeOptions) -> Vec<bool> {
    let is_script = old.items.is_empty() || old.items.iter().any(|item| item.kind == ItemKind::Statement);
    let has_definitions = new.items.iter().any(|item| item.kind == ItemKind::Definition);
    let repeats_statement =
        new.items.iter().zip(is_paired).any(|(item, is_paired)| item.kind == ItemKind::Statement && *is_paired);
    let requested: HashSet<&str> = split_identifiers(options.request).collect();
    let old_imports = old.items.iter().filter(|item| item.kind == ItemKind::Import);
    let old_imports: Vec<_> = old_imports.map(|item| old.collect_identifiers(item)).collect();

    let is_selected = |(item, is_paired): (&Item, &bool)| match item.kind {
        _ if options.is_bug_fix && is_test(new, item) => false,
        _ if *is_paired => true,
        ItemKind::Definition => !options.is_bug_fix || requested.contains(&*item.name),
        ItemKind::Assignment => requested.contains(&*item.name) && (item.name.len() > 1 || !has_definitions),
        ItemKind::Statement => is_script && (repeats_statement || old.items.is_empty()),
        ItemKind::Import => !has_definitions,
        ItemKind::Docstring => !options.is_bug_fix,
    };
    let mut selected: Vec<bool> = new.items.iter().zip(is_paired).map(is_selected).collect();
    // What the file or a selected item refers to is selected too.
    let mut used: HashSet<&str> = old.lines.iter().flat_map(|line| split_identifiers(line)).collect();
    let mut used_by_new = requested.clone();
    loop {
        let selected_items = new.items.iter().zip(&selected).filter(|(_, is_selected)| **is_selected);
        used_by_new.extend(selected_items.flat_map(|(item, _)| new.collect_identifiers(item)));
        used.extend(&used_by_new);
        let is_used = |item: &Item| match item.kind {
            ItemKind::Definition => used.contains(&*item.name) && !(options.is_bug_fix && is_test(new, item)),
            ItemKind::Assignment => is_free_variable(new, &selected, item),
            ItemKind::Import => {
                let identifiers = new.collect_identifiers(item);
                let is_known = old_imports.iter().any(|known| known.is_superset(&identifiers));
                !is_known && !imports_own_definition(new, item)
            }
            ItemKind::Docstring | ItemKind::Statement => false,
        };
        match new.items.iter().zip(&selected).position(|(item, is_selected)| !is_selected && is_used(item)) {
            Some(index) => selected[index] = true,
            None => return selected,
        }
    }
}

/// Whether a selected item uses the assigned name without binding it as a parameter or a local variable.
fn is_free_variable(source: &Source, selected: &[bool], assignment: &Item) -> bool {
    let is_bound_by = |item: &Item, name: &str| {
        let lines = &source.lines[item.rows.clone()];
        let is_assigned = |line: &String| {
            line.split_once(" = ").is_some_and(|(target, _)| target.split([' ', '\t', ',']).any(|word| word == name))
        };
        let is_global = lines.iter().any(|line| line.trim_start().starts_with("global "));
        item.kind == ItemKind::Definition
            && !is_global
            && (split_identifiers(&lines[0]).any(|word| word == name) || lines.iter().any(is_assigned))
    };
    let mut users = source.items.iter().zip(selected).filter(|(_, is_selected)| **is_selected);
    users.any(|(item, _)| {
        let identifiers = source.collect_identifiers(item);
        let mut names = split_identifiers(&assignment.name);
        names.any(|name| identifiers.contains(name) && !is_bound_by(item, name))
    })
}

/// An example often imports the function that the reply defines.
fn imports_own_definition(source: &Source, import: &Item) -> bool {
    let identifiers = source.collect_identifiers(import);
    let mut definitions =
        source.items.iter().filter(|item| item.kind == ItemKind::Definition && item.qualifier.is_empty());
    definitions.any(|item| identifiers.contains(&*item.name))
}

pub(super) fn is_test(source: &Source, item: &Item) -> bool {
    split_identifiers(&source.join_rows(item.attribute_rows.clone())).any(|word| word == "test")
}
