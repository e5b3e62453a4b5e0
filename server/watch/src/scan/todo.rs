//! Finds the comments that mark unfinished work.

use super::tokens::Token;

const MARKERS: [&str; 3] = ["TODO", "FIXME", "HACK"];
const MAX_MESSAGE_BYTES: usize = 200;

pub(super) fn may_contain_marker(text: &str) -> bool {
    MARKERS.iter().any(|marker| text.contains(marker))
}

/// Each marked line of a comment, with its text from the marker on.
pub(super) fn find_marked_lines<'a>(comment: &Token<'a>) -> impl Iterator<Item = (u32, String)> + use<'a> {
    (comment.line..).zip(comment.text.lines()).filter_map(|(number, line)| {
        let occurrences = MARKERS.iter().flat_map(|marker| line.match_indices(marker));
        let (start, marker) = occurrences
            .filter(|(offset, marker)| is_marker_use(&line[..*offset], marker, &line[offset + marker.len()..]))
            .min()?;
        let text = line[start..].trim_end().trim_end_matches("*/").trim_end();
        Some((number, truncate_at_word(text).unwrap_or(marker).replace(char::is_control, " ")))
    })
}

/// Truncates `text` to `MAX_MESSAGE_BYTES` at a word boundary, because a partial secret would not be masked.
fn truncate_at_word(text: &str) -> Option<&str> {
    if text.len() <= MAX_MESSAGE_BYTES {
        return Some(text);
    }
    Some(text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)].rsplit_once(char::is_whitespace)?.0)
}

/// Whether `marker` is used as a marker, rather than in an identifier or in prose about markers.
fn is_marker_use(before: &str, marker: &str, after: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let is_in_name = before.ends_with(is_in_word)
        || after.starts_with(is_in_word)
        || before.strip_suffix(['.', '/']).is_some_and(|rest| rest.ends_with(is_in_word))
        || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_in_word));
    if is_in_name || before.ends_with(['"', '\'', '`']) || before.matches('`').count() % 2 == 1 {
        return false;
    }
    let last_word = before.split_whitespace().next_back().unwrap_or_default().to_ascii_lowercase();
    let is_noun = ["the", "each", "every", "any", "no", "of"].contains(&last_word.as_str())
        || (marker != "HACK" && ["a", "this", "that"].contains(&last_word.as_str()));
    after.starts_with([':', '(']) || !is_noun
}
