//! Builds the replacement lines for an edit that has been aligned with the file.

use std::collections::HashMap;
use std::ops::Range;

use super::alignment::Alignment;
use super::file::{File, Splice};
use super::indent::Indentation;
use super::{AmbiguityKind, EditError, line};
use crate::change::find_changed_ranges;

/// The output lines with their endings, and the next file row to process.
struct Output<'a> {
    file: &'a File<'a>,
    lines: Vec<(String, &'a str)>,
    next_row: usize,
}

impl Output<'_> {
    fn copy_until(&mut self, end: usize) {
        let rows = self.next_row..end;
        self.lines.extend(rows.map(|row| (self.file.get_line(row).to_owned(), self.file.get_line_ending(row))));
        self.next_row = self.next_row.max(end);
    }

    /// Preserves the presence or absence of a final line ending.
    fn finish(self, span: Range<usize>) -> Splice {
        let ends_file = self.file.get_line_ending(span.end - 1).is_empty();
        let mut text = String::new();
        for (number, (content, ending)) in (1..).zip(&self.lines) {
            text.push_str(content);
            if !(ends_file && number == self.lines.len()) {
                text.push_str(if ending.is_empty() { self.file.get_ending_before(span.end - 1) } else { ending });
            }
        }
        Splice { bytes: self.file.get_byte_range(span), text }
    }
}

impl Alignment {
    pub fn rewrite(mut self, file: &File) -> Result<Splice, EditError> {
        let lines = self.row_range();
        let indentation = Indentation::infer(&mut self, file);
        let result =
            indentation.ok_or(AmbiguityKind::Indentation).and_then(|indentation| self.build_splice(file, &indentation));
        result.map_err(|kind| EditError::AmbiguousReplacement { lines, kind })
    }

    fn build_splice(&self, file: &File, indentation: &Indentation) -> Result<Splice, AmbiguityKind> {
        let span = self.row_range();
        let differences = find_changed_ranges(&self.old, &self.new);
        let mut removed: HashMap<&str, usize> = HashMap::new();
        for index in differences.iter().flat_map(|(old, _)| old.clone()) {
            let Some(row) = self.rows[index] else { continue };
            if !line::is_equivalent(&self.old[index], file.get_line(row)) {
                return Err(AmbiguityKind::ReplacedLine);
            }
            removed.insert(&self.old[index], row);
        }
        let mut output = Output { file, lines: Vec::new(), next_row: span.start };
        for (old, new) in differences {
            let above = self.rows[..old.start].iter().flatten().next_back();
            output.copy_until(above.map_or(span.start, |row| row + 1));
            let rows: Vec<_> = self.rows[old.clone()].iter().flatten().copied().collect();
            let below = self.rows[old.end..].iter().flatten().next();
            if rows.is_empty() && !new.is_empty() && below.is_some_and(|row| *row > output.next_row) {
                return Err(AmbiguityKind::BlankLines);
            }
            let has_equal_line_count = rows.len() == new.len();
            for (index, text) in self.new[new].iter().enumerate() {
                let replaced = rows.get(index).copied();
                if let Some(row) = replaced.filter(|_| has_equal_line_count || index == 0) {
                    output.copy_until(row);
                    output.next_row = row + 1;
                }
                let content = match removed.get(text.as_str()).filter(|_| !line::is_blank(text)) {
                    Some(moved_row) => file.get_line(*moved_row).to_owned(),
                    None => indentation.apply(text, old.start + index).ok_or(AmbiguityKind::Indentation)?,
                };
                let ending =
                    replaced.map_or_else(|| file.get_ending_before(output.next_row), |row| file.get_line_ending(row));
                output.lines.push((content, ending));
            }
            if let (Some(first), Some(last)) = (rows.first(), rows.last()) {
                output.copy_until(*first);
                output.next_row = last + 1;
            }
        }
        output.copy_until(span.end);
        Ok(output.finish(span))
    }
}
