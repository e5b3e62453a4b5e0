//! Sanitizes untrusted text for the terminal, and has formatting helpers that several views share.

use console::StyledObject;

/// Drops escape sequences and control characters, but not line breaks and tabs.
pub fn sanitize_text(text: &str) -> String {
    // Line by line, so that an unterminated escape sequence cannot consume the following lines.
    let sanitize_line = |line: &str| {
        let mut line = anstream::adapter::strip_str(line).to_string();
        line.retain(|character| !is_control(character));
        line
    };
    text.split('\n').map(sanitize_line).collect::<Vec<_>>().join("\n")
}

/// Escapes what [`sanitize_text`] would drop, for a command or an edit that the user must see exactly.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Includes the bidirectional formatting characters.
fn is_control(character: char) -> bool {
    let is_bidirectional = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidirectional || (character.is_control() && !matches!(character, '\n' | '\t'))
}

/// Returns the first line of `text`, truncated to `width` columns, with an ellipsis if anything is omitted.
pub fn truncate_to_line(text: &str, width: usize) -> String {
    let text = sanitize_text(text.trim()).replace('\t', " ");
    let first = text.split_once('\n').map_or_else(|| text.clone(), |(first, _)| format!("{first} …"));
    console::truncate_str(&first, width, "…").into_owned()
}

/// Styles `text` for stderr, if colours are enabled there.
pub fn style_for_stderr<T>(text: T) -> StyledObject<T> {
    console::style(text).for_stderr()
}

pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_sequences_are_stripped_or_escaped() {
        assert_eq!(sanitize_text("a\x1b[2Jb\x1b]52;c;aGk=\x07c\r\n\u{9b}é\x1b]0;open\nnext"), "abc\né\nnext");
        assert_eq!(escape_control_characters("rm x\r\x1b[Kls\u{202e}"), "rm x\\r\\u{1b}[Kls\\u{202e}");
    }
}
