//! Builds the merged text from the pairs and the selection.

use std::collections::HashSet;
use std::ops::Range;

use super::item::{Item, ItemKind};
use super::selection::{is_test, pair_items, select_items};
use super::source::{Source, is_same_code};
use super::{MergeOptions, Merged};
use crate::syntax::split_identifiers;

/// A model that is shown a definition often drops these from its first line.
const VISIBILITY_PREFIXES: [&str; 4] = ["export default ", "export ", "pub(crate) ", "pub "];

pub(super) struct Merger<'a> {
    old: &'a Source,
    new: &'a Source,
    options: MergeOptions<'a>,
    /// Rows of `old`, each with the lines that replace them.
    splices: Vec<(Range<usize>, Vec<String>)>,
    /// Items of `old` that have no counterpart in `new`.
    missing: Vec<&'a Item>,
    /// A model that repeats a definition without changing it is writing the whole file.
    repeats_definition: bool,
}

impl<'a> Merger<'a> {
    pub fn new(old: &'a Source, new: &'a Source, options: MergeOptions<'a>) -> Self {
        Self { old, new, options, splices: Vec::new(), missing: Vec::new(), repeats_definition: false }
    }

    /// `None` if no item of the code belongs in the file.
    pub fn merge(mut self) -> Option<Merged> {
        let (old, new) = (self.old, self.new);
        let mut pairs = pair_items(old, &old.items, new, &new.items);
        if new.is_class_body {
            pairs.fill(None);
        }
        let members: Vec<_> = new
            .items
            .iter()
            .zip(&pairs)
            .map(|(item, pair)| pair.map_or_else(|| self.find_member(item), |_| None))
            .collect();
        let is_paired: Vec<_> =
            pairs.iter().zip(&members).map(|(pair, member)| pair.is_some() || member.is_some()).collect();
        let mut selected = select_items(old, new, &is_paired, self.options);
        if !selected.contains(&true) {
            return None;
        }
        let is_complete = !selected.contains(&false) && pairs.iter().flatten().count() == old.items.len();

        let paired_container = members.iter().flatten().map(|(container, _)| *container).next();
        let container =
            paired_container.or(old.items.iter().rfind(|item| !item.members.is_empty() && !is_test(old, item)));
        for (index, item) in new.items.iter().enumerate().filter(|(index, _)| pairs[*index].is_none()) {
            match (members[index], container.and_then(|container| container.members.last())) {
                _ if !selected[index] => continue,
                (Some((_, member)), _) => self.replace_item(member, item),
                (None, Some(last)) if self.is_method(item) => self.insert_item(item, last.rows.end, last),
                _ => continue,
            }
            selected[index] = false;
        }
        self.merge_level(&old.items, &new.items, &pairs, &selected);
        self.delete_replaced_statements(&pairs);

        let omitted = self.list_omitted_items();
        let deleted = omitted.iter().filter(|(label, _)| self.options.deletions.contains(label));
        deleted.for_each(|(_, item)| self.delete_item(item));
        // Only the order of the items, or the comments between them, can differ then.
        let count_non_blank_lines =
            |source: &Source| source.lines.iter().filter(|line| !line.trim().is_empty()).count();
        let is_rearranged =
            is_complete && self.splices.is_empty() && count_non_blank_lines(new) >= count_non_blank_lines(old);
        let new_text = new.lines.join("\n");
        let uses_new_text =
            is_rearranged && !self.options.is_bug_fix && !is_same_code(&old.lines.join("\n"), &new_text);
        let text = if uses_new_text { new_text } else { self.apply_splices() };
        Some(Merged { text, omitted: omitted.into_iter().map(|(label, _)| label).collect() })
    }

    /// The container and the member that `item` replaces, if it is a member written without its container.
    fn find_member(&self, item: &Item) -> Option<(&'a Item, &'a Item)> {
        let members =
            self.old.items.iter().flat_map(|container| container.members.iter().map(move |member| (container, member)));
        let same_name_members: Vec<_> =
            members.filter(|(_, member)| item.kind == ItemKind::Definition && member.has_same_key(item)).collect();
        let new_text = self.new.join_rows(item.rows.clone());
        let similarity = |member: &Item| strsim::sorensen_dice(&self.old.join_rows(member.rows.clone()), &new_text);
        let closest =
            same_name_members.into_iter().max_by(|left, right| similarity(left.1).total_cmp(&similarity(right.1)));
        // A free function may share its name with a method.
        closest
            .filter(|(_, member)| self.new.is_class_body || takes_self(self.old, member) == takes_self(self.new, item))
    }

    fn is_method(&self, item: &Item) -> bool {
        self.new.is_class_body || item.kind == ItemKind::Definition && takes_self(self.new, item)
    }

    /// A new item goes beside the paired item that precedes or follows it in the model's code.
    fn merge_level(&mut self, old_items: &'a [Item], new_items: &[Item], pairs: &[Option<usize>], selected: &[bool]) {
        let old = self.old;
        let unpaired = old_items.iter().enumerate().filter(|(index, _)| !pairs.contains(&Some(*index)));
        self.missing.extend(unpaired.map(|(_, item)| item));
        let find_last =
            |kinds: &[ItemKind]| old_items.iter().rfind(|item| kinds.contains(&item.kind) && !is_test(old, item));
        let get_neighbor = |pair: &Option<usize>| {
            pair.map(|index| &old_items[index])
                .filter(|item| !matches!(item.kind, ItemKind::Import | ItemKind::Docstring))
        };
        for (index, item) in new_items.iter().enumerate().filter(|(index, _)| selected[*index]) {
            if let Some(old_index) = pairs[index] {
                self.replace_item(&old_items[old_index], item);
                continue;
            }
            let (mut after, mut before) = match item.kind {
                ItemKind::Docstring => (None, None),
                ItemKind::Import => (
                    find_last(&[ItemKind::Import])
                        .or(old_items.first().filter(|first| first.kind == ItemKind::Docstring)),
                    None,
                ),
                _ => (pairs[..index].iter().rev().find_map(get_neighbor), pairs[index..].iter().find_map(get_neighbor)),
            };
            if after.is_none() && before.is_none() {
                after = match item.kind {
                    ItemKind::Docstring | ItemKind::Import => None,
                    ItemKind::Assignment if item.name != "main" => find_last(&[ItemKind::Import, ItemKind::Docstring]),
                    ItemKind::Definition => {
                        find_last(&[ItemKind::Definition]).or(find_last(&[ItemKind::Import, ItemKind::Docstring]))
                    }
                    _ => old_items.last(),
                };
                before = old_items.first();
            }
            match (after, before) {
                (Some(neighbor), _) => self.insert_item(item, neighbor.rows.end, neighbor),
                // A shebang or a license header stays first.
                (None, Some(neighbor)) if self.old.lines[0].starts_with("#!") && neighbor.all_rows().start == 0 => {
                    self.insert_item(item, 1, neighbor)
                }
                (None, Some(neighbor)) => self.insert_item(item, neighbor.all_rows().start, neighbor),
                (None, None) => {
                    self.splices.push((old.lines.len()..old.lines.len(), self.new.lines[item.all_rows()].to_vec()))
                }
            }
        }
    }

    fn insert_item(&mut self, item: &Item, row: usize, neighbor: &Item) {
        let indentation = self.old.get_indentation(neighbor.rows.start);
        let mut lines = self.new.reindent_rows(item.all_rows(), self.new.get_indentation(item.rows.start), indentation);
        let uses_two_blank_lines =
            indentation.is_empty() && self.old.lines.windows(2).any(|pair| pair[0].is_empty() && pair[1].is_empty());
        let blank_line_count = match (item.kind, neighbor.kind) {
            (ItemKind::Definition, _) | (_, ItemKind::Definition) => 1 + usize::from(uses_two_blank_lines),
            (kind, neighbor_kind) => usize::from(kind != neighbor_kind),
        };
        let is_before = row < neighbor.rows.end;
        // Consecutive imports form one group.
        let extends_group = is_before && item.kind == ItemKind::Import;
        if let Some((_, previous)) = self.splices.last_mut().filter(|(rows, _)| extends_group && *rows == (row..row)) {
            previous.truncate(previous.iter().rposition(|line| !line.is_empty()).map_or(0, |index| index + 1));
        }
        let index = if is_before { lines.len() } else { 0 };
        lines.splice(index..index, vec![String::new(); blank_line_count]);
        self.splices.push((row..row, lines));
    }

    fn replace_item(&mut self, old_item: &'a Item, new_item: &Item) {
        let (old, new) = (self.old, self.new);
        let reindent = |rows| {
            new.reindent_rows(rows, new.get_indentation(new_item.rows.start), old.get_indentation(old_item.rows.start))
        };
        let splice_count = self.splices.len();
        if old_item.name == "module.exports" {
            // A shorter list is the model's partial view of the module.
            let (old_names, new_names) = (old.collect_identifiers(old_item), new.collect_identifiers(new_item));
            if old_names
                .difference(&new_names)
                .any(|name| self.is_defined(name) && !self.options.deletions.iter().any(|deleted| deleted == name))
            {
                return;
            }
        }
        if let (Some(old_first), Some(new_first)) = (old_item.members.first(), new_item.members.first()) {
            let header = reindent(new_item.rows.start..new_first.all_rows().start);
            self.replace_header(old_item.rows.start..old_first.all_rows().start, header);
            let pairs = pair_items(old, &old_item.members, new, &new_item.members);
            let is_placeholder = |member: &Item| matches!(new.lines[member.rows.start].trim(), "pass" | "...");
            let selected: Vec<_> = new_item.members.iter().map(|member| !is_placeholder(member)).collect();
            self.merge_level(&old_item.members, &new_item.members, &pairs, &selected);
        } else {
            let mut lines = reindent(new_item.rows.clone());
            if let (Some(docstring), None, Some(body_row)) =
                (&old_item.docstring_rows, &new_item.docstring_rows, new_item.body_row)
            {
                let index = body_row - new_item.rows.start;
                let first_statement = lines[index..].iter().find(|line| !line.trim().is_empty());
                let indentation = first_statement.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
                let docstring = old.reindent_rows(docstring.clone(), old.get_indentation(docstring.start), indentation);
                lines.splice(index..index, docstring);
            }
            self.replace_header(old_item.rows.clone(), lines);
        }
        let is_unchanged = self.splices.len() == splice_count;
        // In a bug fix, a new comment describes the fix and would replace the documentation.
        let comments = reindent(new_item.comment_rows.clone());
        if !comments.is_empty() && !self.options.is_bug_fix && !comments.iter().any(|line| line.contains("...")) {
            self.replace_rows(old_item.comment_rows.clone(), comments);
        }
        // Attributes that are left out stay, unless leaving them out is the whole change.
        if !new_item.attribute_rows.is_empty()
            || is_unchanged && self.is_requested(&old.join_rows(old_item.attribute_rows.clone()))
        {
            self.replace_rows(old_item.attribute_rows.clone(), reindent(new_item.attribute_rows.clone()));
        }
        self.repeats_definition |= self.splices.len() == splice_count && old_item.kind == ItemKind::Definition;
    }

    /// Replaces rows that start with a declaration, which keeps its visibility unless the request is about that.
    fn replace_header(&mut self, rows: Range<usize>, mut lines: Vec<String>) {
        let find_prefix =
            |line: &str| VISIBILITY_PREFIXES.into_iter().find(|prefix| line.trim_start().starts_with(prefix));
        if let (Some(prefix), Some(first)) = (find_prefix(&self.old.lines[rows.start]), lines.first_mut())
            && find_prefix(first).is_none()
            && !self.is_requested(&format!("{prefix} private"))
        {
            first.insert_str(first.len() - first.trim_start().len(), prefix);
        }
        self.replace_rows(rows, lines);
    }

    fn replace_rows(&mut self, rows: Range<usize>, lines: Vec<String>) {
        if !is_same_code(&self.old.join_rows(rows.clone()), &lines.join("\n")) {
            self.splices.push((rows, lines));
        }
    }

    /// If the model rewrote a whole script, deletes the statements that it omitted.
    fn delete_replaced_statements(&mut self, pairs: &[Option<usize>]) {
        let paired: Vec<_> = pairs.iter().flatten().map(|index| &self.old.items[*index]).collect();
        let is_whole_script = paired.iter().any(|item| item.kind == ItemKind::Statement)
            && paired.len() * 2 > self.old.items.len()
            && pairs.contains(&Some(0))
            && self.missing.iter().all(|item| item.kind != ItemKind::Definition);
        let has_placeholder = self.new.lines.iter().any(|line| line.contains("..."));
        if is_whole_script && !has_placeholder {
            let statements: Vec<_> = self.missing.extract_if(.., |item| item.kind == ItemKind::Statement).collect();
            self.splices.extend(statements.into_iter().map(|item| (item.all_rows(), Vec::new())));
        }
    }

    /// Missing items that nothing else refers to, where the request names them or the code is a whole file.
    fn list_omitted_items(&self) -> Vec<(String, &'a Item)> {
        let used: HashSet<&str> = self.new.lines.iter().flat_map(|line| split_identifiers(line)).collect();
        let covers_definitions = self.missing.iter().all(|item| item.kind != ItemKind::Definition);
        let label_item = |item: &&'a Item| {
            let first_line = self.old.lines[item.rows.start].trim();
            let name = if item.kind == ItemKind::Import { split_identifiers(first_line).last()? } else { &item.name };
            let is_candidate = match item.kind {
                ItemKind::Definition | ItemKind::Assignment => self.repeats_definition || self.is_requested(name),
                ItemKind::Import => covers_definitions && self.repeats_definition,
                ItemKind::Docstring | ItemKind::Statement => false,
            };
            let is_used_by_missing = self
                .missing
                .iter()
                .any(|other| other.rows != item.rows && self.old.collect_identifiers(other).contains(name));
            let is_name =
                name.chars().all(|character| character.is_alphanumeric() || character == '_') && name != "main";
            (is_candidate && is_name && !used.contains(name) && !is_used_by_missing).then(|| (name.to_owned(), *item))
        };
        self.missing.iter().filter_map(label_item).collect()
    }

    fn delete_item(&mut self, item: &Item) {
        let (lines, mut rows) = (&self.old.lines, item.all_rows());
        let is_blank = |line: &&String| line.trim().is_empty();
        let blank_count_above = lines[..rows.start].iter().rev().take_while(is_blank).count();
        if blank_count_above > 0 {
            rows.start -= blank_count_above;
        } else if item.kind == ItemKind::Definition || rows.start == 0 {
            rows.end += lines[rows.end..].iter().take_while(is_blank).count();
        }
        self.splices.push((rows, Vec::new()));
    }

    fn is_requested(&self, text: &str) -> bool {
        split_identifiers(text).any(|word| split_identifiers(self.options.request).any(|requested| requested == word))
    }

    fn is_defined(&self, name: &str) -> bool {
        self.old.items.iter().any(|item| item.name == name)
    }

    fn apply_splices(&mut self) -> String {
        // The sort is stable, so insertions at one row keep their order.
        self.splices.sort_by_key(|(rows, _)| (rows.start, rows.end));
        let (mut lines, mut next_row): (Vec<&str>, _) = (Vec::new(), 0);
        for (rows, replacement) in &self.splices {
            let unchanged = self.old.lines.get(next_row..rows.start).unwrap_or_default();
            lines.extend(unchanged.iter().chain(replacement).map(String::as_str));
            next_row = next_row.max(rows.end);
        }
        lines.extend(self.old.lines.get(next_row..).unwrap_or_default().iter().map(String::as_str));
        lines.join("\n")
    }
}

fn takes_self(source: &Source, item: &Item) -> bool {
    let parameters = source.lines[item.rows.start].split_once('(').map_or("", |(_, parameters)| parameters);
    split_identifiers(parameters).take(2).any(|word| matches!(word, "self" | "cls"))
}
