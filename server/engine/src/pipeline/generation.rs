//! Sends a step's request, and streams the reply to the front ends and into the transcript.

use std::collections::HashSet;
use std::sync::Arc;

use futures::StreamExt;
use kairo_models::model::{Chunk, ModelError, ModelErrorKind, Reply, Request, StopReason};
use kairo_models::token_estimator::estimate_request_bytes;
use kairo_models::tool_call_parser::TRUNCATED_ARGUMENTS;
use kairo_protocol::message::Message;
use kairo_protocol::{Effect, Ending, EventKind, Level};

use super::{RetryReason, Step, StepOutcome};
use crate::id::generate_short_id;
use crate::{Turn, TurnError, prompts, tools};

/// The maximum number of retries of a step for one kind of [`RetryReason`].
const MAX_RETRIES: usize = 3;

/// Returns `true` if there is a reply. Otherwise adds a [`RetryReason`] for the earlier stages to handle.
pub(super) async fn generate_reply(turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<bool, TurnError> {
    let request = step.build_request();
    let (estimator, bytes) = (turn.project().get_estimator(&*step.model), estimate_request_bytes(&request));
    let byte_budget = estimator.get_prompt_byte_budget(&*step.model);
    if let Some(byte_budget) = byte_budget.filter(|&byte_budget| bytes > byte_budget) {
        return schedule_retry(
            step,
            RetryReason::TooLong { byte_budget },
            create_overflow_error(estimator.estimate_tokens(bytes)),
        );
    }

    // Persist the user's message before the model request.
    turn.save()?;
    let mut reply = Reply::default();
    let streamed = turn.run_until_cancelled(stream_reply(turn, step, request, &mut reply)).await;
    if streamed.is_err() && !reply.message.text.is_empty() {
        // The user has seen this partial reply, so add it to the transcript.
        step.transcript.push(Message::assistant(&reply.message.text));
    }
    if let Err(error) = streamed? {
        let retry_reason = match error.kind {
            // The estimation error is unknown, unless the server's error reported the context window.
            ModelErrorKind::Overflow { .. } => {
                let reported_budget = estimator.get_prompt_byte_budget(&*step.model).unwrap_or(usize::MAX);
                RetryReason::TooLong { byte_budget: reported_budget.min(bytes * 3 / 4) }
            }
            ModelErrorKind::ToolsUnsupported => RetryReason::ToolsUnsupported,
            ModelErrorKind::MalformedToolCall => RetryReason::MalformedCall,
            _ => return Err(error.into()),
        };
        if !reply.message.text.is_empty() {
            turn.emit(EventKind::ReplyDiscarded { reason: error.message.clone() });
        }
        return schedule_retry(step, retry_reason, error.into());
    }

    if let Some(usage) = reply.usage {
        turn.emit(EventKind::Usage { usage, window: step.model.capabilities().window });
        if turn.project().token_estimators().calibrate(step.model.name(), bytes, usage.input_tokens) {
            let warning = format!(
                "The server cut the prompt to {} tokens, so Kairo keeps to that from now on. A larger context size on \
                 the server gives the model more.",
                usage.input_tokens
            );
            turn.notify(Level::Warning, warning);
        }
    }
    record_reply(step, reply);
    Ok(true)
}

fn schedule_retry(step: &mut Step<'_>, retry_reason: RetryReason, limit_error: TurnError) -> Result<bool, TurnError> {
    let same_kind = |earlier: &&RetryReason| std::mem::discriminant(*earlier) == std::mem::discriminant(&retry_reason);
    if step.retry_reasons.iter().filter(same_kind).count() >= MAX_RETRIES {
        return Err(limit_error);
    }
    step.retry_reasons.push(retry_reason);
    Ok(false)
}

fn create_overflow_error(tokens: u32) -> TurnError {
    let message = format!(
        "the shortest prompt that Kairo can make, about {tokens} tokens, does not fit the model's window; raise \
         context_window or choose another model"
    );
    TurnError::new(Ending::ModelError, message)
}

async fn stream_reply(
    turn: &Arc<Turn>,
    step: &Step<'_>,
    request: Request,
    reply: &mut Reply,
) -> Result<(), ModelError> {
    turn.emit(EventKind::Generating { model: step.model.name().to_owned() });
    let extensions = step.pipeline.extensions.iter();
    let mut stream =
        extensions.fold(step.model.stream(request), |stream, extension| extension.stream_transform(turn, step, stream));
    turn.project().prepare_masker();
    let is_displayed = step.schema.is_none();
    while let Some(chunk) = stream.next().await.transpose()? {
        match &chunk {
            Chunk::Text(text) if is_displayed && !text.is_empty() => {
                turn.emit(EventKind::TextDelta { text: text.clone() })
            }
            Chunk::Thinking(text) if !text.is_empty() => turn.emit(EventKind::ThinkingDelta { text: text.clone() }),
            Chunk::Warning(text) => notify_once(turn, text),
            Chunk::Retry { reason, .. } => turn.emit(EventKind::ReplyDiscarded { reason: reason.clone() }),
            _ => {}
        }
        reply.push(chunk);
    }
    Ok(())
}

/// A model repeats a warning with each request of the thread.
fn notify_once(turn: &Turn, text: &str) {
    let key = format!("warned:{text}");
    if turn.load_thread_value::<bool>(&key).is_none() {
        turn.store_thread_value(&key, &true);
        turn.notify(Level::Warning, text);
    }
}

fn record_reply(step: &mut Step<'_>, mut reply: Reply) {
    let calls = &mut reply.message.tool_calls;
    if step.schema.is_some() {
        calls.clear();
    }
    // Some servers close the JSON of a call truncated at the token limit, so valid JSON may be incomplete.
    if reply.stop == StopReason::Length
        && let Some(last) = calls.last_mut()
        && tools::find_tool(&step.tools, &last.name).is_ok_and(|tool| tool.effect() != Effect::Read)
    {
        last.arguments = TRUNCATED_ARGUMENTS.to_owned();
    }
    assign_unique_call_ids(step, &mut reply.message);

    // Servers reject a history with an empty reply, or with arguments that are not a JSON object.
    let mut stored_message = reply.message.clone();
    for call in &mut stored_message.tool_calls {
        tools::normalize_call(call, &step.tools);
    }
    let is_final = stored_message.tool_calls.is_empty();
    if is_final && stored_message.text.trim().is_empty() {
        stored_message.text = prompts::NO_REPLY.to_owned();
    }
    step.transcript.push(stored_message);
    step.outcome = if is_final { StepOutcome::Done } else { StepOutcome::Continue };
    step.reply = reply;
}

/// Some servers number calls from zero in every reply, and others give no id at all.
fn assign_unique_call_ids(step: &Step<'_>, message: &mut Message) {
    if message.tool_calls.is_empty() {
        return;
    }
    let earlier = step.transcript.messages().iter().flat_map(|message| &message.tool_calls);
    let mut used_ids: HashSet<&str> = earlier.map(|call| call.id.as_str()).collect();
    for call in &mut message.tool_calls {
        if call.id.is_empty() || used_ids.contains(call.id.as_str()) {
            call.id = format!("call_{}", generate_short_id());
        }
        used_ids.insert(&call.id);
    }
}
