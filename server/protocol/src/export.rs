//! Writes a thread as a Markdown document.

use crate::transcript::{CallState, Content, Transcript};
use crate::{Ending, Event, FileDiff, Op};

/// Renders messages, tool calls, diffs and unsuccessful endings. Thinking and discarded replies are omitted.
pub fn render_markdown(events: &[Event]) -> String {
    let mut blocks = Vec::new();
    for item in Transcript::fold_turns(events) {
        let block = match item.content {
            Content::Request { op: Op::Prompt(prompt) } => format_user_message(&prompt.text),
            Content::Request { op: Op::Undo(_) } => format_user_message("/undo"),
            Content::Request { op: Op::Redo } => format_user_message("/redo"),
            Content::Request { op: Op::Compact } => format_user_message("/compact"),
            Content::Steer { text } => format_user_message(&text),
            Content::Text { text } => text,
            Content::Tool(call) => {
                blocks.extend(call.diffs.iter().map(format_diff));
                let status = match call.state {
                    CallState::Done => "",
                    CallState::Failed => " failed",
                    CallState::Running | CallState::Stopped => continue,
                };
                let label = format_inline_code(format!("{} {}", call.name, call.subject).trim_end());
                format!("- {label}{status}: {}", call.summary)
            }
            Content::Diff { diff } => format_diff(&diff),
            Content::Check { command, passed, .. } => {
                let result = if passed { "passed" } else { "failed" };
                format!("- The check {} {result}.", format_inline_code(&command))
            }
            Content::Ending { outcome, .. } if outcome.ending != Ending::Done => {
                format!("**Not done:** {}", outcome.message.unwrap_or_default())
            }
            _ => continue,
        };
        blocks.push(block.trim().to_owned());
    }
    blocks.join("\n\n") + "\n"
}

fn format_diff(diff: &FileDiff) -> String {
    let fence = build_backtick_delimiter(&diff.unified, 3);
    format!("{fence}diff\n{}\n{fence}", diff.unified.trim_end_matches('\n'))
}

fn format_user_message(message: &str) -> String {
    format!("## You\n\n{}\n\n## Kairo", message.trim())
}

fn format_inline_code(text: &str) -> String {
    let (delimiter, padding) = (build_backtick_delimiter(text, 1), if text.contains('`') { " " } else { "" });
    format!("{delimiter}{padding}{}{padding}{delimiter}", text.replace('\n', " "))
}

/// Returns at least `min_length` backticks, and more than the longest run in `text`.
fn build_backtick_delimiter(text: &str, min_length: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_length.max(longest + 1))
}
