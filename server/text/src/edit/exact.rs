//! Applies an edit whose `old_text` occurs verbatim in the file, possibly as part of a line.

use std::ops::Range;

use super::alignment::Alignment;
use super::file::{File, Splice, split_on_lf};
use super::line::{is_blank, is_word_character};
use super::normalization::NormalizedEdit;
use super::{EditError, build_ambiguous_error, is_within_any};

/// Returns `None` if `edit.old` is not found.
pub(super) fn replace_exact(
    file: &File,
    edit: &NormalizedEdit,
    replace_all: bool,
) -> Result<Option<String>, EditError> {
    let NormalizedEdit { old, new } = edit;
    let mut matches: Vec<_> = find_occurrences(&file.lf_text, old).collect();
    let get_line_index = |start: usize| file.offset_to_position(start).0;
    if let Some(first) = matches.first().filter(|_| !replace_all) {
        // Overlapping matches count separately.
        let step = first.start + old.chars().next().map_or(1, char::len_utf8);
        let second = file.lf_text[step..].find(old).map(|offset| step + offset);
        if let Some(second) = second {
            let later = matches.iter().map(|range| range.start).filter(|start| *start > second);
            return Err(build_ambiguous_error([first.start, second].into_iter().chain(later).map(get_line_index)));
        }
    }
    matches.retain(|range| !splits_token(&file.lf_text, range, edit));
    let Some(first) = matches.first().map(|range| range.start) else { return Ok(None) };
    if edit.adds_words() {
        let new_text_matches: Vec<_> = find_occurrences(&file.lf_text, new).collect();
        matches.retain(|range| !is_within_any(range, &new_text_matches) && !is_reindented_result(file, range, edit));
        if matches.is_empty() {
            return Err(EditError::AlreadyApplied(get_line_index(first)));
        }
    }
    let share_a_line = matches.windows(2).any(|pair| get_line_index(pair[0].end) == get_line_index(pair[1].start));
    let splice = |range: Range<usize>| {
        if !share_a_line {
            return align_lines(file, edit, range).rewrite(file);
        }
        let text = new.replace('\n', file.get_ending_before(get_line_index(range.start)));
        Ok(Splice { bytes: file.to_original_offset(range.start)..file.to_original_offset(range.end), text })
    };
    Ok(Some(file.apply_splices(matches.into_iter().map(splice).collect::<Result<Vec<_>, _>>()?)))
}

/// Returns the lines at which `text` occurs with a word boundary at both ends.
pub(super) fn find_whole_word_lines<'a>(file: &'a File, text: &'a str) -> impl Iterator<Item = usize> + 'a {
    let is_inside_word = |offset| is_inside_run(&file.lf_text, offset, is_word_character);
    let matches = find_occurrences(&file.lf_text, text)
        .filter(move |range| !is_inside_word(range.start) && !is_inside_word(range.end));
    matches.map(|range| file.offset_to_position(range.start).0)
}

fn find_occurrences<'a>(text: &'a str, part: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    text.match_indices(part).map(|(start, found)| start..start + found.len())
}

fn is_inside_run(text: &str, offset: usize, predicate: fn(char) -> bool) -> bool {
    text[..offset].ends_with(predicate) && text[offset..].starts_with(predicate)
}

/// Whether the match is coincidental, such as `x = 25` in `x = 250`. A match may split an identifier, but not a number,
/// nor a word at the boundary of a whole-line match.
fn splits_token(text: &str, range: &Range<usize>, NormalizedEdit { old, new }: &NormalizedEdit) -> bool {
    let is_lines = old.contains('\n') || old.starts_with("  ") || old.starts_with('\t');
    let is_digit = |character: char| character.is_ascii_digit();
    let changes_start = old.split(|c| !is_digit(c)).next() != new.split(|c| !is_digit(c)).next();
    let changes_end = old.rsplit(|c| !is_digit(c)).next() != new.rsplit(|c| !is_digit(c)).next();
    [(range.start, changes_start), (range.end, changes_end)].into_iter().any(|(offset, changes)| {
        (is_lines && is_inside_run(text, offset, is_word_character))
            || (changes && is_inside_run(text, offset, is_digit))
    })
}

/// Whether the lines around `range` equal `new_text` except for indentation.
fn is_reindented_result(file: &File, range: &Range<usize>, NormalizedEdit { old, new }: &NormalizedEdit) -> bool {
    let first = old.lines().next().unwrap_or_default().trim();
    let above = new.lines().position(|line| line.trim() == first);
    let top = above.and_then(|above| file.offset_to_position(range.start).0.checked_sub(above));
    top.is_some_and(|top| (top..).zip(new.lines()).all(|(row, line)| file.get_line(row).trim() == line.trim()))
}

/// Extends both texts to whole lines. `Alignment::rewrite` infers any indentation outside the match.
fn align_lines(file: &File, edit: &NormalizedEdit, range: Range<usize>) -> Alignment {
    let ((first, start), (last, end)) = (file.offset_to_position(range.start), file.offset_to_position(range.end));
    let (prefix, suffix) = (&file.get_line(first)[..start], &file.get_line(last)[end..]);
    let (mut old, mut new) = (split_on_lf(&edit.old), split_on_lf(&edit.new));
    let starts_line = is_blank(prefix) && !is_blank(&old[0]);
    // An omitted final line ending is treated as accidental, unless removing it is the whole edit.
    let keeps_next_line = edit.new.is_empty()
        || edit.new.ends_with('\n')
        || (!suffix.is_empty() || last + 1 == file.line_count()) && edit.old.trim_end() != edit.new;
    if starts_line && edit.old.ends_with('\n') && keeps_next_line {
        old.pop();
        new.pop_if(|line| line.is_empty());
    } else if starts_line && is_blank(suffix) && edit.new.is_empty() {
        new.clear();
    } else {
        let (old_end, new_end) = (old.len() - 1, new.len() - 1);
        // Trailing whitespace stays on its line.
        let unchanged_index = new.iter().rposition(|line| *line == old[old_end]).filter(|_| is_blank(suffix));
        old[old_end].push_str(suffix);
        new[unchanged_index.unwrap_or(new_end)].push_str(suffix);
    }
    if !starts_line {
        old[0].insert_str(0, prefix);
        new[0].insert_str(0, prefix);
    }
    Alignment { rows: (first..first + old.len()).map(Some).collect(), old, new }
}
