//! Formats edit errors with enough detail for the model to succeed on the next attempt.

use std::ops::Range;

use kairo_index::placeholder::find_placeholder;
use kairo_index::syntax::find_new_file_errors;
use kairo_text::edit::{AmbiguityKind, EditError};
use kairo_workspace::Location;

use super::output::{Page, format_numbered_line};

const MAX_EXCERPT_BYTES: usize = 5_000;
const CONTEXT_LINES: usize = 10;

/// `text` is the unchanged file content.
pub(crate) fn format_edit_error(error: &EditError, name: &str, text: &str) -> String {
    match error {
        EditError::NoOldText => {
            format!("{name}: old_text is empty. To add lines, give a line beside them in both texts.")
        }
        EditError::NoChange => format!("{name}: the edit changes nothing."),
        EditError::AlreadyApplied(line) => {
            format!("{name}: already applied; new_text is at line {}. Nothing was changed.", line + 1)
        }
        EditError::Ambiguous { lines, more } => {
            let numbers: Vec<_> = lines.iter().map(|line| (line + 1).to_string()).collect();
            let excerpts = lines.iter().take(3).map(|line| format_excerpt(text, line.saturating_sub(2)..line + 2));
            format!(
                "{name}: old_text is at lines {}{}; add a neighbouring line to pick one, or set replace_all.\n{}",
                numbers.join(", "),
                if *more { " and more" } else { "" },
                excerpts.collect::<Vec<_>>().join("--\n")
            )
        }
        EditError::NotFound { closest: None } => {
            format!("{name}: old_text is not in the file, nor anything like it. Check the path, and read the file.")
        }
        EditError::NotFound { closest: Some(lines) } => {
            format_retry_hint(name, "old_text is not in the file", text, lines)
        }
        EditError::AmbiguousReplacement { lines, kind } => {
            let reason = match kind {
                AmbiguityKind::ReplacedLine => "a line that old_text replaces differs in spacing or punctuation",
                AmbiguityKind::Indentation => "old_text is indented unlike the file",
                AmbiguityKind::BlankLines => "old_text leaves out a blank line where the new lines go",
            };
            format_retry_hint(name, reason, text, lines)
        }
    }
}

pub(super) fn ensure_no_placeholder(file: &Location, before: &str, after: &str) -> anyhow::Result<()> {
    let Some(line) = find_placeholder(&file.path, before, after) else { return Ok(()) };
    anyhow::bail!(
        "{}: not changed, because `{line}` is a placeholder, and what it stands for would be lost. Use edit_file on \
         just the lines that change, and write them in full. To delete code, leave no comment in its place.",
        file.name
    )
}

/// For an edit to a file that the model has not read. Returns `None` if the edit introduces no syntax error.
pub(super) fn format_syntax_error(file: &Location, text: &str, edited: &str) -> Option<String> {
    let error = find_new_file_errors(&file.path, text, edited).into_iter().next()?;
    let row = text.lines().zip(edited.lines()).take_while(|(old, new)| old == new).count();
    Some(format!(
        "{}: not changed, because the edit would break the syntax ({}). The code there is:\n{}",
        file.name,
        error.message,
        format_excerpt(text, row.saturating_sub(CONTEXT_LINES)..row + 2 * CONTEXT_LINES)
    ))
}

fn format_retry_hint(name: &str, reason: &str, text: &str, lines: &Range<usize>) -> String {
    let closest = format_excerpt(text, lines.clone());
    format!("{name}: {reason}. Nothing was changed.\nCopy it exactly from the closest lines:\n{closest}")
}

fn format_excerpt(text: &str, lines: Range<usize>) -> String {
    let requested_lines = (1..=lines.end).zip(text.lines()).skip(lines.start);
    Page::with_limit(MAX_EXCERPT_BYTES)
        .append_lines(requested_lines.map(|(number, line)| format_numbered_line(number, line)))
        .text
}
