//! `edit_file`: replaces a substring of a file.

use kairo_protocol::Effect;
use kairo_text::edit::{Edit, EditError};
use serde::Deserialize;
use serde_json::Value;

use super::edit_error::{ensure_no_placeholder, format_edit_error, format_syntax_error};
use super::missing::create_not_found_error;
use super::report::report_change;
use crate::prompts;
use crate::read_tracking::ReadState;
use crate::tool_context::{ToolContext, WriteResult};
use crate::tools::ToolOutput;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    #[serde(default)]
    replace_all: bool,
}

pub(super) async fn edit_file(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let Arguments { path, old_text, new_text, replace_all } = serde_json::from_value(arguments)?;
    let file = context.authorize_path(&path, Effect::Write).await?;
    if !old_text.is_empty() && !file.path.exists() && context.read_text(&file).await?.is_none() {
        return Err(create_not_found_error(context, &file).await);
    }
    let edit = Edit { old_text: &old_text, new_text: &new_text, replace_all };
    let get_read_state = |text: &str| context.reads().map(|reads| reads.get_read_state(&file.name, text));
    let format_stale_notice = |text: &str| match get_read_state(text) {
        Some(ReadState::Stale) => prompts::render_template(prompts::CHANGED_MEANWHILE, &[("files", &file.name)]),
        _ => String::new(),
    };
    let change = |text: Option<&str>| {
        let text = text.unwrap_or_default();
        let edited = edit.apply(text).map_err(|edit_error| {
            let is_applied = matches!(edit_error, EditError::AlreadyApplied(_));
            let message = format!(
                "{}\n{}",
                format_edit_error(&edit_error, &file.name, text).trim_end(),
                format_stale_notice(text)
            );
            RejectedEdit { message: message.trim_end().to_owned(), is_applied }
        })?;
        ensure_no_placeholder(&file, text, &edited)?;
        let is_unread = get_read_state(text) == Some(ReadState::Unread) && !text.is_empty();
        match is_unread.then(|| format_syntax_error(&file, text, &edited)).flatten() {
            Some(message) => Err(RejectedEdit { message, is_applied: false }.into()),
            None => Ok(edited),
        }
    };
    let changed = match context.change_text(&file, change).await.map_err(anyhow::Error::downcast) {
        Ok(WriteResult::Changed(changed)) => changed,
        Ok(WriteResult::Unchanged) => return Ok(ToolOutput::failure("The edit changes nothing.")),
        // Report success to a model, which would otherwise retry an edit that is already applied.
        Err(Ok(RejectedEdit { message, is_applied: true })) if context.is_for_model() => {
            return Ok(ToolOutput::success(message, "already applied"));
        }
        Err(Ok(RejectedEdit { message, .. })) => return Ok(ToolOutput::failure(message)),
        Err(Err(error)) => return Err(error),
    };
    let before = changed.before.as_deref().unwrap_or_default();
    let stale_notice = format_stale_notice(before);
    // An edit tells the model nothing new about the rest of the file.
    let read_lines = match get_read_state(before) {
        Some(ReadState::Complete) => Some(1..=usize::MAX),
        Some(ReadState::Unread) if before.is_empty() => Some(1..=usize::MAX),
        Some(ReadState::Partial(_)) => Some(1..=1),
        // No line counts as read, but a later change by someone else is still noticed.
        Some(ReadState::Unread) => Some(0..=0),
        Some(ReadState::Stale) | None => None,
    };
    if let Some((reads, lines)) = context.reads().zip(read_lines) {
        reads.record_read(&file.name, &changed.after, lines);
    }
    let mut output = report_change(&file, changed, None).await;
    output.text += &stale_notice;
    Ok(output)
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct RejectedEdit {
    message: String,
    is_applied: bool,
}
