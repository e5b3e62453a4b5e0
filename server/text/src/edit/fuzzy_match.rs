//! Fuzzy matching of `old_text` against whole lines, in time linear in the file size.

use std::collections::HashMap;
use std::ops::Range;

use super::alignment::Alignment;
use super::file::{File, split_on_lf};
use super::line::{self, is_blank};
use super::normalization::NormalizedEdit;

/// The minimum size of the other matching lines for one line to be allowed a typo.
const MIN_CONTEXT_LINES: usize = 4;
const MIN_CONTEXT_BYTES: usize = 48;
/// Each candidate costs a pass over the file, and two candidates are already ambiguous.
const MAX_CANDIDATES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tolerance {
    /// Ignores whitespace, typographic punctuation and blank lines.
    Formatting,
    /// Also allows one misspelled word.
    OneTypo,
}

/// Returns each match of `text` as a range of indexes into [`File::keys`].
pub(super) fn find_matches(file: &File, text: &str, tolerance: Tolerance) -> Vec<Range<usize>> {
    let lines: Vec<_> = text.split('\n').filter(|line| !is_blank(line)).collect();
    let keys: Vec<_> = lines.iter().map(|line| line::compute_key(line)).collect();
    let length = keys.len();
    if length == 0 || length > file.keys().len() || (tolerance == Tolerance::OneTypo && length <= MIN_CONTEXT_LINES) {
        return Vec::new();
    }
    let ids: HashMap<&str, usize> = keys.iter().map(String::as_str).zip(1..).collect();
    let id = |key: &String| ids.get(key.as_str()).copied().unwrap_or(0);
    let mut pattern_ids: Vec<_> = keys.iter().map(id).collect();
    let mut file_ids: Vec<_> = file.keys().iter().map(|(_, key)| id(key)).collect();
    let prefix_lengths = compute_prefix_lengths(&pattern_ids, &file_ids);
    let ranges = (0..=file_ids.len() - length).map(|start| start..start + length);
    if tolerance == Tolerance::Formatting {
        return ranges.filter(|range| prefix_lengths[range.start] == length).collect();
    }
    pattern_ids.reverse();
    file_ids.reverse();
    let suffix_lengths = compute_prefix_lengths(&pattern_ids, &file_ids);
    let total_bytes: usize = keys.iter().map(String::len).sum();
    let get_mismatched_lines = |range: &Range<usize>| {
        let mismatch_index = prefix_lengths[range.start];
        (lines[mismatch_index], file.get_line(file.get_key_row(range.start + mismatch_index)))
    };
    let is_candidate = |range: &Range<usize>| {
        let mismatch_index = prefix_lengths[range.start];
        mismatch_index + suffix_lengths[file_ids.len() - range.end] == length - 1
            && total_bytes - keys[mismatch_index].len() >= MIN_CONTEXT_BYTES
            && keys[mismatch_index].len().abs_diff(file.keys()[range.start + mismatch_index].1.len()) <= 2
            && line::is_typo(get_mismatched_lines(range).0, get_mismatched_lines(range).1, "")
    };
    let mut candidates: Vec<_> = ranges.filter(is_candidate).take(MAX_CANDIDATES).collect();
    if candidates.len() == 1 {
        candidates
            .retain(|range| line::is_typo(get_mismatched_lines(range).0, get_mismatched_lines(range).1, file.text));
    }
    candidates
}

/// For each index in `text`, returns the length of the common prefix with `pattern` (the Z-algorithm).
fn compute_prefix_lengths(pattern: &[usize], text: &[usize]) -> Vec<usize> {
    let combined = [pattern, &[usize::MAX], text].concat();
    let mut lengths = vec![0; combined.len()];
    let mut z_box = 0..0;
    for index in 1..combined.len() {
        let mut length = if index < z_box.end { lengths[index - z_box.start].min(z_box.end - index) } else { 0 };
        while combined.get(index + length) == Some(&combined[length]) {
            length += 1;
        }
        lengths[index] = length;
        if index + length > z_box.end {
            z_box = index..index + length;
        }
    }
    lengths.split_off(pattern.len() + 1)
}

/// Maps the lines of `old_text` to file rows. A blank line is mapped only if the file has an unmapped blank line there.
pub(super) fn align_lines(file: &File, edit: &NormalizedEdit, range: Range<usize>) -> Alignment {
    let (mut old, mut new) = (split_on_lf(&edit.old), split_on_lf(&edit.new));
    if old.pop_if(|line| line.is_empty()).is_some() || edit.new.is_empty() {
        new.pop_if(|line| line.is_empty());
    }
    let is_blank_row = |row: &usize| *row + 1 < file.line_count() && is_blank(file.get_line(*row));
    let leading_blank_count = old.iter().take_while(|line| is_blank(line)).count();
    let first_row = file.get_key_row(range.start);
    let blank_count_above = (0..first_row).rev().take(leading_blank_count).take_while(is_blank_row).count();
    let mut rows = vec![None; leading_blank_count - blank_count_above];
    let (mut next, mut non_blank_rows) = (first_row - blank_count_above, range.map(|index| file.get_key_row(index)));
    for line in &old[rows.len()..] {
        let row = if is_blank(line) { Some(next).filter(is_blank_row) } else { non_blank_rows.next() };
        next = row.map_or(next, |row| row + 1);
        rows.push(row);
    }
    Alignment { old, new, rows }
}
