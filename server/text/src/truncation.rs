//! Truncates text for a model, with a marker at the truncation point.

/// Keeps the start and end of `text` within about `max_bytes`, at line boundaries where possible.
pub fn truncate_middle(text: &str, max_bytes: usize) -> String {
    const NOTICE_BYTES: usize = 80;
    if text.len() <= max_bytes.max(NOTICE_BYTES) {
        return text.to_owned();
    }
    let retained_bytes = max_bytes.saturating_sub(NOTICE_BYTES);
    let head = &text[..text.floor_char_boundary(retained_bytes * 2 / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - retained_bytes / 3)..];
    let head = head.rfind('\n').filter(|end| *end > head.len() / 2).map_or(head, |end| &head[..end]);
    let tail = tail.find('\n').filter(|start| *start < tail.len() / 2).map_or(tail, |start| &tail[start + 1..]);
    let omitted_line_count = text[head.len()..text.len() - tail.len()].trim().lines().count();
    format!("{head}\n[... {omitted_line_count} lines cut here to fit the context window ...]\n{tail}")
}
