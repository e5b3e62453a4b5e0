//! `write_file`: creates a file, or replaces all of one.

use anyhow::bail;
use kairo_protocol::Effect;
use kairo_text::edit::overwrite;
use serde::Deserialize;
use serde_json::Value;

use super::edit_error::ensure_no_placeholder;
use super::escaping::has_escaped_line_breaks;
use super::output::format_count;
use super::report::report_change;
use crate::read_tracking::ReadState;
use crate::tool_context::{ToolContext, WriteResult};
use crate::tools::ToolOutput;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

pub(super) async fn write_file(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let Arguments { path, content } = serde_json::from_value(arguments)?;
    let file = context.authorize_path(&path, Effect::Write).await?;
    anyhow::ensure!(!path.ends_with('/'), "{path} names a folder. Write a file in it, and it is made too.");
    anyhow::ensure!(
        !has_escaped_line_breaks(&content),
        "{} was not written, because its line breaks are escaped twice: the content has a literal \\n for each. \
         Send it again with real line breaks.",
        file.name
    );
    let change = |text: Option<&str>| {
        let before = text.unwrap_or_default();
        let after = if text.is_some() { overwrite(before, &content) } else { content.clone() };
        ensure_no_placeholder(&file, before, &after)?;
        if let Some(reads) = context.reads()
            && after != before
            && !before.trim().is_empty()
        {
            ensure_fully_read(reads.get_read_state(&file.name, before), &file.name)?;
        }
        Ok(after)
    };
    let WriteResult::Changed(changed) = context.change_text(&file, change).await? else {
        return Ok(ToolOutput::success("The file already has this content.", "no change"));
    };
    if let Some(reads) = context.reads() {
        reads.record_read(&file.name, &changed.after, 1..=usize::MAX);
    }
    let headline = format!("Wrote {} ({}).", file.name, format_count(changed.after.lines().count(), "line", "lines"));
    Ok(report_change(&file, changed, Some(headline)).await)
}

fn ensure_fully_read(read_state: ReadState, name: &str) -> anyhow::Result<()> {
    let (reason, fix) = match read_state {
        ReadState::Complete => return Ok(()),
        ReadState::Unread => ("it exists and you have not read it", "Read it first".to_owned()),
        ReadState::Stale => ("it has changed since you read it", "Read it again".to_owned()),
        ReadState::Partial(line) => ("you have read only part of it", format!("Read on from line {}", line + 1)),
    };
    bail!("{name} was not overwritten, because {reason}. {fix}, or use edit_file.")
}
