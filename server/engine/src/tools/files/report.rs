//! Reports an applied change to the model, with any syntax errors that it introduced.

use std::fmt::Write as _;
use std::path::Path;

use kairo_index::syntax::{SyntaxError, find_new_file_errors};
use kairo_workspace::{Location, run_blocking};

use super::output::{Page, format_numbered_line, truncate_line};
use crate::tool_context::AppliedChange;
use crate::tools::ToolOutput;

const MAX_DIFF_BYTES: usize = 4_000;
const MAX_ERRORS: usize = 3;
const MAX_LINE_BYTES: usize = 160;

/// `headline` replaces the diff, unless the user accepted only part of the change.
pub(super) async fn report_change(file: &Location, changed: AppliedChange, headline: Option<String>) -> ToolOutput {
    let mut summary = format!("+{} -{}", changed.diff.added, changed.diff.removed);
    let mut text = match (changed.partial_acceptance, headline) {
        (Some((accepted, total)), _) => format!(
            "The user accepted {accepted} of {total} hunks and rejected the rest; do not send those again. \
             Only this was changed:\n{}",
            format_diff(&changed)
        ),
        (None, Some(headline)) => headline + "\n",
        (None, None) => format_diff(&changed),
    };
    let path = file.path.clone();
    let errors = run_blocking(move || format_syntax_errors(&path, &changed)).await;
    if !errors.is_empty() {
        text += &format!("[The change was made, but it brought in a syntax error. Fix it next.{errors}]\n");
        summary += ", with a syntax error";
    }
    ToolOutput::success(text, summary)
}

fn format_diff(changed: &AppliedChange) -> String {
    let unified = &changed.diff.unified;
    let mut page = Page::with_limit(MAX_DIFF_BYTES).append_lines(unified.lines().map(truncate_line));
    let omitted_count = unified.lines().count() - page.line_count;
    if omitted_count > 0 {
        page.append_notice(&format!("{omitted_count} more lines not shown; they were changed too."));
    }
    page.text
}

fn format_syntax_errors(path: &Path, changed: &AppliedChange) -> String {
    let errors = find_new_file_errors(path, changed.before.as_deref().unwrap_or_default(), &changed.after);
    let lines: Vec<_> = changed.after.lines().collect();
    let format_row = |row: usize| {
        let line = lines.get(row).map_or("", |line| line.trim_end());
        format_numbered_line(row + 1, &line[..line.floor_char_boundary(MAX_LINE_BYTES)])
    };
    let mut text = String::new();
    // One syntax error causes more on the following lines, and a parser often reports it one line late.
    for group in errors.chunk_by(|first, next| next.line <= first.line + 1).take(MAX_ERRORS) {
        let SyntaxError { line, message: problem } = &group[0];
        let _ = write!(text, "\nline {}: {problem}, there or just before:", line + 1);
        let above = lines.iter().take(*line).rposition(|line| !line.trim().is_empty());
        above.into_iter().chain([*line]).for_each(|row| text += &format!("\n{}", format_row(row)));
    }
    text
}
