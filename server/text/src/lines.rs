//! Lines and their endings.

/// Splits `text` into lines, including their endings.
pub fn split_lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Splits `line` into its content and its ending, which is empty for an unterminated last line.
pub fn split_ending(line: &str) -> (&str, &str) {
    let content = line.strip_suffix('\n').map_or(line, |rest| rest.strip_suffix('\r').unwrap_or(rest));
    line.split_at(content.len())
}

/// Returns the most common line ending in `text`.
pub fn detect_line_ending(text: &str) -> &'static str {
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() { "\r\n" } else { "\n" }
}

pub fn convert_line_endings(text: &str, ending: &str) -> String {
    let lines = text.split_inclusive('\n').map(split_ending);
    lines
        .flat_map(|(content, original_ending)| [content, if original_ending.is_empty() { "" } else { ending }])
        .collect()
}
