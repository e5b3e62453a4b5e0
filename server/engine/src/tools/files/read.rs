//! `read_file`: returns numbered lines, or the first part and an outline of a long file.

use anyhow::ensure;
use kairo_protocol::Effect;
use kairo_workspace::run_blocking;
use serde::Deserialize;
use serde_json::Value;

use super::missing::create_not_found_error;
use super::outline::build_outline;
use super::output::{MAX_BYTES, Page, format_count, format_numbered_line};
use crate::tool_context::ToolContext;
use crate::tools::ToolOutput;

const MAX_LINES: usize = 1_000;
/// The limit for the first part when an outline follows.
const FIRST_PART_BYTES: usize = 5_000;
const OUTLINE_HEADING: &str = "[Outline of the whole file. Read a part with start_line and end_line.]\n";

#[derive(Deserialize)]
struct Arguments {
    path: String,
    start_line: Option<i64>,
    end_line: Option<i64>,
}

pub(super) async fn read_file(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let Arguments { path, start_line, end_line } = serde_json::from_value(arguments)?;
    let file = context.authorize_path(&path, Effect::Read).await?;
    ensure!(!file.path.is_dir(), "{} is a folder; use list_directory.", file.name);
    let Some(document) = context.read_masked_document(&file).await? else {
        return Err(create_not_found_error(context, &file).await);
    };
    let (encoding_name, text) = (document.get_encoding_name(), document.text);
    // Models write 0 or -1 for "no bound".
    let bound = |line: Option<i64>| usize::try_from(line?).ok().filter(|line| *line > 0);
    let (start, end) = (bound(start_line), bound(end_line));
    let is_long = || build_page(&text, 1, usize::MAX, MAX_BYTES).line_count < text.lines().count();
    let outline = if start.is_none() && end.is_none() && is_long() {
        let (path, text) = (file.path.clone(), text.clone());
        run_blocking(move || build_outline(&path, &text)).await
    } else {
        None
    };
    let (start, max_bytes) = (start.unwrap_or(1), if outline.is_some() { FIRST_PART_BYTES } else { MAX_BYTES });
    let (mut output, last) = format_line_range(&text, start, end.unwrap_or(usize::MAX), max_bytes)?;
    if let Some(outline) = outline {
        output.text.extend([OUTLINE_HEADING, outline.as_str()]);
        output.summary.push_str(", and the outline");
    }
    if let Some(name) = encoding_name {
        output.text += &format!("[The file's encoding is {name}, which edits keep.]\n");
    }
    if let Some(reads) = context.reads() {
        reads.record_read(&file.name, &text, start..=last);
    }
    Ok(output)
}

fn build_page(text: &str, start: usize, end: usize, max_bytes: usize) -> Page {
    let requested_lines = (1..=end).zip(text.lines()).skip(start - 1).take(MAX_LINES);
    Page::with_limit(max_bytes).append_lines(requested_lines.map(|(number, line)| format_numbered_line(number, line)))
}

/// Also returns the number of the last included line.
fn format_line_range(text: &str, start: usize, end: usize, max_bytes: usize) -> anyhow::Result<(ToolOutput, usize)> {
    let line_count = text.lines().count();
    if line_count == 0 {
        return Ok((ToolOutput::success("[The file is empty.]", "empty"), 0));
    }
    ensure!(start <= line_count, "start_line is {start}, but the file ends at line {line_count}.");
    ensure!(start <= end, "end_line ({end}) is before start_line ({start}).");
    let mut page = build_page(text, start, end, max_bytes);
    if page.line_count == line_count {
        return Ok((ToolOutput::success(page.text, format_count(line_count, "line", "lines")), line_count));
    }
    let last = start + page.line_count - 1;
    let span = format!("{start}-{last} of {line_count}");
    if last < end.min(line_count) {
        let (remaining_count, next) = (line_count - last, last + 1);
        page.append_notice(&format!(
            "Lines {span}; {remaining_count} more lines not shown. Read on with start_line={next}."
        ));
    } else {
        page.append_notice(&format!("Lines {span}."));
    }
    Ok((ToolOutput::success(page.text, format!("lines {span}")), last))
}
