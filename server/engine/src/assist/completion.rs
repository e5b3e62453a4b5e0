//! Completes the text at the cursor with a fill-in-the-middle model.

use std::path::Path;

use anyhow::ensure;
use futures::StreamExt;
use kairo_models::model::{FillInMiddleRequest, Model, Reply, Request, SamplingOptions, StopReason};
use kairo_text::lines::convert_line_endings;
use kairo_text::lines::detect_line_ending;
use kairo_text::secrets::{MASK_PREFIX, is_secret_file};

use super::CODER_ROLE;
use super::masked::{MaskedDocument, mask_document};
use super::rewrite::take_first_lines;
use crate::Engine;

/// Completion is enabled when the settings assign a model to this role.
pub const COMPLETION_ROLE: &str = "completion";

const BYTES_BEFORE: usize = 3072;
/// The prefix starts at a multiple of this offset, so that the server's prompt cache stays valid across keystrokes.
const PREFIX_ALIGNMENT: usize = 1024;
const BYTES_AFTER: usize = 1024;
const MAX_TOKENS: u32 = 128;

/// Returns the possibly empty text to insert between `before` and `after`. Returns `None` if `path` is secret, the text
/// cannot be masked, or the request would delay a turn.
pub async fn complete_code(engine: &Engine, path: &Path, before: &str, after: &str) -> anyhow::Result<Option<String>> {
    if is_secret_file(path) {
        return Ok(None);
    }
    let Ok(MaskedDocument { before, after, .. }) = &mask_document(engine, path, [before, "", after]).await else {
        return Ok(None);
    };
    let model = engine.resolve_model(None, COMPLETION_ROLE).await?;
    ensure!(
        model.capabilities().fill_in_middle,
        "{} cannot complete in the middle of a text; give roles.completion a model that can, such as qwen2.5-coder",
        model.name()
    );
    if would_delay_turn(engine, &*model).await {
        return Ok(None);
    }
    let fill = FillInMiddleRequest {
        prefix: convert_line_endings(get_prefix(before), "\n"),
        suffix: convert_line_endings(take_first_lines(after, BYTES_AFTER), "\n"),
    };
    let options =
        SamplingOptions { max_tokens: Some(MAX_TOKENS), temperature: Some(0.0), ..SamplingOptions::default() };
    let mut stream = model.stream(Request { fill: Some(fill), options, ..Request::default() });

    let mut reply = Reply::default();
    let mut end = None;
    while end.is_none()
        && let Some(chunk) = stream.next().await
    {
        reply.push(chunk?);
        end = find_completion_end(&reply.message.text, after);
    }
    let text = &reply.message.text;
    let whole_lines = || text.rfind('\n').filter(|_| reply.stop == StopReason::Length);
    let text = strip_duplicate_suffix(text[..end.or_else(whole_lines).unwrap_or(text.len())].trim_end(), after);
    let text = if text.contains(MASK_PREFIX) { "" } else { text };
    Ok(Some(convert_line_endings(
        text,
        detect_line_ending(if before.contains('\n') { get_prefix(before) } else { after }),
    )))
}

/// A local server handles one request at a time, and a completion may evict the turn's cached prompt.
async fn would_delay_turn(engine: &Engine, model: &dyn Model) -> bool {
    model.is_local()
        && engine.is_busy()
        && engine.resolve_model(None, CODER_ROLE).await.is_ok_and(|coder| coder.server_id() == model.server_id())
}

fn get_prefix(before: &str) -> &str {
    let start = before.len().saturating_sub(BYTES_BEFORE) / PREFIX_ALIGNMENT * PREFIX_ALIGNMENT;
    let prefix = &before[before.ceil_char_boundary(start)..];
    prefix.split_once('\n').filter(|_| start > 0).map_or(prefix, |(_, lines)| lines)
}

/// Returns the completion's end offset: the end of the line if the cursor is mid-line, otherwise of the paragraph.
fn find_completion_end(text: &str, after: &str) -> Option<usize> {
    if after.lines().next().is_some_and(|rest| !rest.trim().is_empty()) {
        return text.find('\n');
    }
    let start = text.len() - text.trim_start().len();
    text[start..].find("\n\n").map(|offset| start + offset)
}

/// Removes the suffix of `text` that duplicates the start of `after`.
fn strip_duplicate_suffix<'a>(text: &'a str, after: &str) -> &'a str {
    let mut following = after.lines();
    let rest_of_line = following.next().unwrap_or_default().trim();
    if !rest_of_line.is_empty() {
        let open_count = text.matches(['(', '[', '{']).count();
        let is_balanced = text.matches([')', ']', '}']).count() <= open_count && open_count > 0;
        return text.strip_suffix(rest_of_line).filter(|_| !is_balanced).unwrap_or(text);
    }
    let Some(next_line) = following.find(|line| !line.trim().is_empty()) else { return text };
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        if line.trim_end() == next_line.trim_end() {
            return text[..offset].trim_end();
        }
        offset += line.len();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_after_the_cursor_is_not_duplicated() {
        for (text, after, expected) in [
            ("a, b)", ")\n", "a, b"),
            ("len(a)", ")\n", "len(a)"),
            ("len(a))", ")\n", "len(a)"),
            ("x = 1\n    return x\nmore", "\n\n    return x\n", "x = 1"),
            ("if a {\n        b\n    }", "\n}\n", "if a {\n        b\n    }"),
        ] {
            assert_eq!(strip_duplicate_suffix(text, after), expected);
        }
    }

    #[test]
    fn prefix_start_is_stable_while_typing() {
        let text: String = (0..1000).map(|number| format!("line {number}\n")).collect();
        let starts: Vec<_> = (8200..8300).map(|cursor| get_prefix(&text[..cursor]).as_ptr()).collect();
        assert!(starts.iter().all(|start| *start == starts[0] && *start != text.as_ptr()));
    }
}
