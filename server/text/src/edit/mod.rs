//! Locates a search-and-replace edit in a text and applies it.
//!
//! An edit is aligned line by line: `old_text` with the file, and `new_text` with `old_text`. A line in both texts is
//! context: it is matched fuzzily and keeps the file's bytes. A removed line must match the file, and an inserted line
//! takes the file's indentation and line ending. An ambiguous edit is rejected.

mod alignment;
mod closest;
mod exact;
mod file;
mod fuzzy_match;
mod indent;
mod line;
mod normalization;

mod rewrite;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::alignment::Alignment;
use self::file::{File, Splice};
use self::normalization::NormalizedEdit;
pub use self::normalization::strip_line_numbers;

/// The maximum number of matches listed in an error.
const MAX_LISTED_MATCHES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    pub old_text: &'a str,
    pub new_text: &'a str,
    pub replace_all: bool,
}

/// The reason that an edit was rejected. Line numbers are 0-based.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EditError {
    /// `old_text` is empty, and the file is not.
    NoOldText,
    NoChange,
    /// The file has `new_text` at this line.
    AlreadyApplied(usize),
    /// The first line of each match, up to `MAX_LISTED_MATCHES`.
    Ambiguous {
        lines: Vec<usize>,
        more: bool,
    },
    /// `old_text` was not found. `closest` is the most similar line range, if any.
    NotFound {
        closest: Option<Range<usize>>,
    },
    /// The match is unique, but the replacement is ambiguous.
    AmbiguousReplacement {
        lines: Range<usize>,
        kind: AmbiguityKind,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AmbiguityKind {
    /// A replaced line differs from the file's line.
    ReplacedLine,
    Indentation,
    /// New lines could be inserted before or after blank lines that `old_text` omits.
    BlankLines,
}

impl Edit<'_> {
    /// Returns `text` with the edit applied.
    pub fn apply(&self, text: &str) -> Result<String, EditError> {
        let edited = if !self.old_text.is_empty() {
            self.replace_in(&File::new(text))?
        } else if text.trim().is_empty() {
            self.new_text.to_owned()
        } else {
            return Err(EditError::NoOldText);
        };
        if edited == text { Err(EditError::NoChange) } else { Ok(edited) }
    }

    fn replace_in(&self, file: &File) -> Result<String, EditError> {
        let candidates = normalization::normalize_edit(self.old_text, self.new_text, file.text);
        for edit in &candidates {
            if let Some(edited) = exact::replace_exact(file, edit, self.replace_all)? {
                return Ok(edited);
            }
            if let Some(edited) = self.replace_lines(file, edit, fuzzy_match::Tolerance::Formatting)? {
                return Ok(edited);
            }
        }
        for edit in candidates.iter().filter(|_| !self.replace_all) {
            if let Some(edited) = self.replace_lines(file, edit, fuzzy_match::Tolerance::OneTypo)? {
                return Ok(edited);
            }
        }
        if let Some(line) = candidates.iter().find_map(|edit| self.find_applied_edit(file, edit)) {
            return Err(EditError::AlreadyApplied(line));
        }
        let most_normalized = candidates.last().map_or(self.old_text, |edit| &edit.old);
        Err(EditError::NotFound { closest: closest::find_closest_rows(file, most_normalized) })
    }

    fn replace_lines(
        &self,
        file: &File,
        edit: &NormalizedEdit,
        tolerance: fuzzy_match::Tolerance,
    ) -> Result<Option<String>, EditError> {
        let mut matches = fuzzy_match::find_matches(file, &edit.old, tolerance);
        if matches.is_empty() {
            return Ok(None);
        }
        if matches.len() > 1 && !self.replace_all {
            return Err(build_ambiguous_error(matches.iter().map(|range| file.get_key_row(range.start))));
        }
        matches.dedup_by(|later, earlier| later.start < earlier.end);
        let new_text_matches = fuzzy_match::find_matches(file, &edit.new, fuzzy_match::Tolerance::Formatting);
        let first_line = file.get_key_row(matches[0].start);
        matches.retain(|range| !(edit.adds_words() && is_within_any(range, &new_text_matches)));
        if matches.is_empty() {
            return Err(EditError::AlreadyApplied(first_line));
        }
        let splices = matches.into_iter().map(|range| fuzzy_match::align_lines(file, edit, range).rewrite(file));
        Ok(Some(file.apply_splices(splices.collect::<Result<Vec<_>, _>>()?)))
    }

    /// Returns the line at which the file contains `new_text`, unless the match is likely to be coincidental.
    fn find_applied_edit(&self, file: &File, edit: &NormalizedEdit) -> Option<usize> {
        let old_words: Vec<_> = line::split_words(&edit.old).collect();
        let shares_a_word = line::split_words(&edit.new).take(200).any(|word| old_words.contains(&word));
        if !shares_a_word && (old_words.len() > 1 || line::split_words(&edit.new).next().is_none()) {
            return None;
        }
        let mut lines: Vec<_> = exact::find_whole_word_lines(file, &edit.new).take(2).collect();
        if lines.is_empty() {
            let matches = fuzzy_match::find_matches(file, &edit.new, fuzzy_match::Tolerance::Formatting);
            // A whitespace-only edit would always match here.
            let is_new = line::compute_key(&edit.old) != line::compute_key(&edit.new);
            lines.extend(matches.iter().filter(|_| is_new).map(|range| file.get_key_row(range.start)));
        }
        lines.first().copied().filter(|_| lines.len() == 1 || self.replace_all)
    }
}

/// Returns `content` as the replacement for all of `text`, preserving the line endings of `text`.
pub fn overwrite(text: &str, content: &str) -> String {
    let content = content.strip_prefix('\u{FEFF}').unwrap_or(content);
    if !text.contains("\r\n") {
        return content.to_owned();
    }
    let file = File::new(text);
    let rows = 0..file.line_count();
    let alignment = Alignment {
        old: rows.clone().map(|row| file.get_line(row).to_owned()).collect(),
        new: file::split_on_lf(&content.replace("\r\n", "\n")),
        rows: rows.map(Some).collect(),
    };
    alignment.rewrite(&file).map_or_else(|_| content.to_owned(), |Splice { text, .. }| text)
}

fn build_ambiguous_error(lines: impl Iterator<Item = usize>) -> EditError {
    let mut lines: Vec<_> = lines.take(MAX_LISTED_MATCHES + 1).collect();
    let more = lines.len() > MAX_LISTED_MATCHES;
    lines.truncate(MAX_LISTED_MATCHES);
    EditError::Ambiguous { lines, more }
}

/// `others` must be sorted and of equal length.
fn is_within_any(range: &Range<usize>, others: &[Range<usize>]) -> bool {
    let end_index = others.partition_point(|other| other.start <= range.start);
    others[..end_index].last().is_some_and(|other| range.end <= other.end)
}
