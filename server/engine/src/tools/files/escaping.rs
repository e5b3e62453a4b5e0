//! Detects file content that a model escaped twice, so that each line break is a literal `\n`.

/// Whether `content` is one line with several `\n` outside of string literals.
pub(super) fn has_escaped_line_breaks(content: &str) -> bool {
    if content.trim_end().contains('\n') {
        return false;
    }
    let (mut rest, mut escape_count, mut follows_word) = (content, 0, false);
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        match character {
            '\\' if rest.starts_with('n') => escape_count += 1,
            '\\' if rest.starts_with(['\\', '"', '\'', 't', 'r', 'u', '/']) => rest = &rest[1..],
            // JSON has no other escapes, so this is a Windows path, TeX or a regular expression.
            '\\' => return false,
            '"' | '\'' if character == '"' || !follows_word => rest = skip_string(rest, character).unwrap_or(rest),
            _ => {}
        }
        follows_word = character.is_alphanumeric();
    }
    escape_count > 1 || escape_count == 1 && content.ends_with("\\n")
}

/// Returns the text after the closing `quote`.
fn skip_string(text: &str, quote: char) -> Option<&str> {
    let (end, _) = text.match_indices(quote).find(|(offset, _)| !text[..*offset].ends_with('\\'))?;
    Some(&text[end + 1..])
}
