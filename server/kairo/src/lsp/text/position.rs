//! Converts between byte offsets and LSP's lines and columns.

use std::ops::Range;

use kairo_protocol::sidecar::{TextPosition, TextRange};
use ropey::Rope;
use tower_lsp_server::ls_types::PositionEncodingKind;

/// The code unit of a column number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    /// Returns the first supported encoding in `offered`, or UTF-16.
    pub fn negotiate(offered: &[PositionEncodingKind]) -> Self {
        let known = |kind| [Self::Utf8, Self::Utf16, Self::Utf32].into_iter().find(|known| known.kind() == kind);
        offered.iter().cloned().find_map(known).unwrap_or_default()
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Self::Utf8 => PositionEncodingKind::UTF8,
            Self::Utf16 => PositionEncodingKind::UTF16,
            Self::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    /// Clamps a `position` past the end of its line or of `text`. A position inside a character maps to its start.
    pub fn to_offset(self, text: &Rope, position: TextPosition) -> usize {
        let Some(line) = text.get_line(position.line as usize) else { return text.len_bytes() };
        let line_break_len =
            line.chars_at(line.len_chars()).reversed().take_while(|c| matches!(c, '\r' | '\n')).count();
        let line = line.slice(..line.len_chars() - line_break_len);
        let column = position.character as usize;
        let char_index = match self {
            Self::Utf8 => line.byte_to_char(column.min(line.len_bytes())),
            Self::Utf16 => line.utf16_cu_to_char(column.min(line.len_utf16_cu())),
            Self::Utf32 => column.min(line.len_chars()),
        };
        text.line_to_byte(position.line as usize) + line.char_to_byte(char_index)
    }

    /// Normalizes a reversed `range`.
    pub fn to_byte_range(self, text: &Rope, range: TextRange) -> Range<usize> {
        let (start, end) = (self.to_offset(text, range.start), self.to_offset(text, range.end));
        start.min(end)..start.max(end)
    }

    pub fn to_position(self, text: &Rope, offset: usize) -> TextPosition {
        let line = text.byte_to_line(offset);
        let before = text.byte_slice(text.line_to_byte(line)..offset);
        let column = match self {
            Self::Utf8 => before.len_bytes(),
            Self::Utf16 => before.len_utf16_cu(),
            Self::Utf32 => before.len_chars(),
        };
        TextPosition { line: line as u32, character: column as u32 }
    }

    pub fn to_text_range(self, text: &Rope, offsets: &Range<usize>) -> TextRange {
        TextRange { start: self.to_position(text, offsets.start), end: self.to_position(text, offsets.end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn make_position(line: u32, character: u32) -> TextPosition {
        TextPosition { line, character }
    }

    #[test]
    fn each_encoding_counts_columns_in_its_code_units() {
        let source = "a\u{2028}\u{c}\r\nlet s=\"😀μ\"; b";
        let (text, b) = (Rope::from(source), source.len() - 1);
        for (encoding, column) in [(Encoding::Utf8, 16), (Encoding::Utf16, 13), (Encoding::Utf32, 12)] {
            assert_eq!(encoding.to_offset(&text, make_position(1, column)), b);
            assert_eq!(encoding.to_position(&text, b), make_position(1, column));
        }
    }

    #[test]
    fn out_of_range_positions_are_clamped() {
        let text = Rope::from("😀\r\nx");
        for encoding in [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32] {
            assert_eq!(encoding.to_offset(&text, make_position(0, u32::MAX)), 4);
            assert_eq!(encoding.to_offset(&text, make_position(u32::MAX, 0)), 7);
        }
        assert_eq!(Encoding::Utf8.to_offset(&text, make_position(0, 3)), 0);
        assert_eq!(Encoding::Utf16.to_offset(&text, make_position(0, 1)), 0);
    }
}
