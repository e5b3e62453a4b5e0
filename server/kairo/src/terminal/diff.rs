//! Prints diffs, with line numbers and the changed words in bold.

use console::Style;
use kairo_protocol::{ChangeKind, FileDiff};
use kairo_text::diff_view::{self, DiffLine, Hunk, LineKind};

use super::text::{escape_control_characters, format_count, style_for_stderr};
use super::{print_progress, report_note};

pub fn format_title(diff: &FileDiff) -> String {
    let verb = match diff.kind {
        ChangeKind::Created => "created",
        ChangeKind::Modified => "changed",
        ChangeKind::Deleted => "deleted",
    };
    let path = style_for_stderr(escape_control_characters(&diff.path)).bold();
    let added = style_for_stderr(format!("+{}", diff.added)).green();
    let removed = style_for_stderr(format!("-{}", diff.removed)).red();
    format!("{verb} {path} {added} {removed}")
}

/// Prints at most `limit` lines.
pub fn print_diff(diff: &FileDiff, limit: usize) {
    print_hunks(&diff_view::parse_hunks(&diff.unified), limit);
}

pub fn print_hunks(hunks: &[Hunk], limit: usize) {
    let rows = hunks.iter().flat_map(|hunk| [None].into_iter().chain(hunk.lines.iter().map(Some))).skip(1);
    let separator = || style_for_stderr("    ⋮").dim().to_string();
    let shown: Vec<_> = rows.clone().take(limit).map(|row| row.map_or_else(separator, format_diff_line)).collect();
    if !shown.is_empty() {
        print_progress(&shown.join("\n"));
    }
    match rows.count() - shown.len() {
        0 => {}
        omitted_count => report_note(&format!("    … {}", format_count(omitted_count, "more line"))),
    }
}

fn format_diff_line(line: &DiffLine) -> String {
    let style = Style::new().for_stderr();
    let (sign, style) = match line.kind {
        LineKind::Context => (' ', style.dim()),
        LineKind::Removed => ('-', style.red()),
        LineKind::Added => ('+', style.green()),
    };
    let spans = line.spans.iter().map(|span| {
        let style = if span.changed { style.clone().bold() } else { style.clone() };
        style.apply_to(escape_control_characters(&span.text)).to_string()
    });
    let number = style_for_stderr(format!("{:>5}", line.number)).dim();
    format!("{number} {}{}", style.apply_to(sign), spans.collect::<String>())
}
