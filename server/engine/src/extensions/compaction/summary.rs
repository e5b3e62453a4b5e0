//! Replaces older steps with one message: the rules and user requests verbatim, and a summary of the rest.

use std::collections::HashSet;
use std::sync::Arc;

use kairo_models::model::{Reply, SamplingOptions};
use kairo_models::token_estimator::estimate_request_bytes;
use kairo_models::tool_call_parser::{ToolCallParserContext, parse_reply_stream};
use kairo_protocol::message::{Message, PinnedContent, Role};
use kairo_protocol::{EventKind, Level};
use kairo_text::truncate_middle;

use super::drop_tool_output;
use crate::pipeline::Step;
use crate::{Turn, TurnError, prompts};

const MAX_SUMMARY_TOKENS: u32 = 1_500;
const CALL_BYTES: usize = 100;

/// Returns the messages that replace `old`: about `target_bytes` plus the rules. `byte_budget` is the maximum request
/// size.
pub(super) async fn summarize_messages(
    turn: &Arc<Turn>,
    step: &Step<'_>,
    old: &[Arc<Message>],
    byte_budget: usize,
    target_bytes: usize,
) -> Result<Vec<Arc<Message>>, TurnError> {
    let summary =
        match turn.run_until_cancelled(request_summary(turn, step, old, byte_budget, target_bytes / 2)).await? {
            Ok(summary) => summary,
            Err(error) => {
                turn.notify(
                    Level::Warning,
                    format!("No summary could be made ({error}), so a list of the steps is used instead."),
                );
                format_step_list(old)
            }
        };
    let keep = select_pinned_content(old, target_bytes / 2, byte_budget / 4);
    let format_pinned = |pinned: &PinnedContent| match pinned {
        PinnedContent::Rules(rules) => rules.clone(),
        PinnedContent::Request(text) => prompts::render_template(prompts::EARLIER_REQUEST, &[("text", text)]),
    };
    let pinned: Vec<_> = keep.iter().map(format_pinned).collect();
    let values = [("kept", &*pinned.join("\n\n")), ("summary", &truncate_middle(&summary, target_bytes / 2))];
    Ok(vec![Arc::new(Message { keep, ..Message::user(prompts::render_template(prompts::COMPACTED, &values)) })])
}

/// Selects all current rules, the latest request, and the earlier requests that fit in `remaining_bytes`. Each is
/// truncated to `max_item_bytes`.
fn select_pinned_content(
    old: &[Arc<Message>],
    mut remaining_bytes: usize,
    max_item_bytes: usize,
) -> Vec<PinnedContent> {
    let mut selected: Vec<PinnedContent> = Vec::new();
    let mut titles = HashSet::new();
    for pinned in old.iter().flat_map(|message| &message.keep).rev() {
        let has_request = selected.iter().any(|pinned| matches!(pinned, PinnedContent::Request(_)));
        let pinned = match pinned {
            PinnedContent::Rules(rules) if !titles.insert(rules.lines().next()) => continue,
            PinnedContent::Rules(rules) => PinnedContent::Rules(truncate_middle(rules, max_item_bytes)),
            PinnedContent::Request(text) if has_request && text.len() > remaining_bytes => continue,
            PinnedContent::Request(text) => {
                remaining_bytes = remaining_bytes.saturating_sub(text.len());
                PinnedContent::Request(truncate_middle(text, max_item_bytes))
            }
        };
        if !selected.contains(&pinned) {
            selected.push(pinned);
        }
    }
    selected.reverse();
    selected
}

/// Reuses the prefix that the server has cached, if it fits in `byte_budget`.
async fn request_summary(
    turn: &Turn,
    step: &Step<'_>,
    old: &[Arc<Message>],
    byte_budget: usize,
    target_bytes: usize,
) -> Result<String, String> {
    let mut request = step.build_request();
    let estimator = turn.project().get_estimator(&*step.model);
    let max_tokens = estimator.estimate_tokens(target_bytes).clamp(64, MAX_SUMMARY_TOKENS);
    let user_prompt = prompts::render_template(prompts::SUMMARIZE, &[("words", &(max_tokens / 2).to_string())]);
    request.messages.truncate(1 + old.len());

    request.schema = None;
    request.options = SamplingOptions { max_tokens: Some(max_tokens), thinking: Some(false), ..request.options };
    if estimate_request_bytes(&request) > byte_budget {
        request.messages = request.messages.iter().map(drop_tool_output).collect();
    }
    let request_bytes = estimate_request_bytes(&request);
    if request_bytes > byte_budget {
        return Err(format!("summary request is {request_bytes} bytes; the limit is {byte_budget}"));
    }
    // The short instruction fits in the tokens that are reserved for a reply, so it never costs the cached prefix.
    request.messages.push(Arc::new(Message::user(user_prompt)));
    turn.emit(EventKind::Generating { model: step.model.name().to_owned() });
    let parser_context = ToolCallParserContext { tools: request.tools.clone(), messages: Vec::new() };
    let reply = Reply::collect(parse_reply_stream(step.model.stream(request), parser_context))
        .await
        .map_err(|error| error.message)?;
    if let Some(usage) = reply.usage {
        turn.emit(EventKind::Usage { usage, window: step.model.capabilities().window });
    }
    let Message { text, tool_calls, .. } = reply.message;
    if text.trim().is_empty() || !tool_calls.is_empty() {
        Err("the reply was empty or a tool call".to_owned())
    } else {
        Ok(text)
    }
}

fn format_step_list(old: &[Arc<Message>]) -> String {
    let start = |text: &str| text[..text.floor_char_boundary(CALL_BYTES)].replace('\n', " ");
    let mut lines = Vec::new();
    for message in old {
        match &message.answers {
            Some(call) if call.failed => lines.push(format!("  failed: {}", start(&message.text))),
            None if message.role == Role::Assistant && !message.text.is_empty() => lines.push(start(&message.text)),
            _ => {}
        }
        lines.extend(message.tool_calls.iter().map(|call| format!("{} {}", call.name, start(&call.arguments))));
    }
    lines.join("\n")
}
