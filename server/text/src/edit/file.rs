//! A line-indexed view of a text, for matching.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use super::line;
use crate::lines::{detect_line_ending, split_ending};

pub(super) struct File<'a> {
    pub text: &'a str,
    /// The text with LF endings only.
    pub lf_text: Cow<'a, str>,
    /// The offset of each line in `text` and in `lf_text`. A final line ending is followed by an empty line.
    line_offsets: Vec<(usize, usize)>,
    keys: OnceCell<Vec<(usize, String)>>,
    default_ending: OnceCell<&'static str>,
}

/// Replacement text for a byte range of the file.
pub(super) struct Splice {
    pub bytes: Range<usize>,
    pub text: String,
}

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut starts = vec![(0, 0)];
        let mut crlf_count = 0;
        for (newline, _) in text.match_indices('\n') {
            crlf_count += usize::from(text[..newline].ends_with('\r'));
            starts.push((newline + 1, newline + 1 - crlf_count));
        }
        let flat = if crlf_count > 0 { text.replace("\r\n", "\n").into() } else { text.into() };
        Self { text, lf_text: flat, line_offsets: starts, keys: OnceCell::new(), default_ending: OnceCell::new() }
    }

    pub fn line_count(&self) -> usize {
        self.line_offsets.len()
    }

    pub fn get_byte_range(&self, rows: Range<usize>) -> Range<usize> {
        let start = |row| self.line_offsets.get(row).map_or(self.text.len(), |(start, _): &(usize, usize)| *start);
        start(rows.start)..start(rows.end)
    }

    /// Empty past the end of the file.
    pub fn get_line(&self, row: usize) -> &'a str {
        split_ending(&self.text[self.get_byte_range(row..row + 1)]).0
    }

    pub fn get_line_ending(&self, row: usize) -> &'a str {
        split_ending(&self.text[self.get_byte_range(row..row + 1)]).1
    }

    /// Returns the ending for a line inserted before `row`: that of both adjacent lines, or the file's most common
    /// ending if they differ.
    pub fn get_ending_before(&self, row: usize) -> &'a str {
        match (self.get_line_ending(row.saturating_sub(1)), self.get_line_ending(row)) {
            (above, below) if above == below && !above.is_empty() => above,
            _ => self.default_ending.get_or_init(|| detect_line_ending(self.text)),
        }
    }

    /// Converts `offset` in `lf_text` to a row and column.
    pub fn offset_to_position(&self, offset: usize) -> (usize, usize) {
        let row = self.line_offsets.partition_point(|(_, start)| *start <= offset) - 1;
        (row, offset - self.line_offsets[row].1)
    }

    /// Converts `offset` in `lf_text` to an offset in `text`.
    pub fn to_original_offset(&self, offset: usize) -> usize {
        let (row, column) = self.offset_to_position(offset);
        self.line_offsets[row].0 + column
    }

    /// The row and key of each line that is not blank.
    pub fn keys(&self) -> &[(usize, String)] {
        self.keys.get_or_init(|| {
            let keys = (0..self.line_count()).map(|row| (row, line::compute_key(self.get_line(row))));
            keys.filter(|(_, key)| !key.is_empty()).collect()
        })
    }

    /// The row of one of [`Self::keys`].
    pub fn get_key_row(&self, index: usize) -> usize {
        self.keys()[index].0
    }

    /// `splices` must be sorted. If two overlap, which happens only on blank lines, the first takes precedence.
    pub fn apply_splices(&self, splices: impl IntoIterator<Item = Splice>) -> String {
        let mut result = String::with_capacity(self.text.len());
        let mut copied = 0;
        for Splice { bytes, text } in splices {
            result.push_str(&self.text[copied..bytes.start.max(copied)]);
            result.push_str(&text);
            copied = bytes.end;
        }
        result + &self.text[copied..]
    }
}

/// Splits `text` on LF. A final LF yields a trailing empty line.
pub(super) fn split_on_lf(text: &str) -> Vec<String> {
    text.split('\n').map(str::to_owned).collect()
}
