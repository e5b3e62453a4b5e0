//! Puts a thread's messages into the shape that a server takes. The stored thread is never changed.
//!
//! Each rewrite depends only on the messages before it, so a prompt that grows at its end keeps its cached prefix.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use kairo_protocol::message::{Message, Role};
use serde_json::json;

use super::{get_tool_call_id, parse_arguments};
use crate::model_info::{Dialect, ModelInfo};

/// Inserted between two turns of one role.
const ASSISTANT_FILLER: &str = "Understood.";
const USER_FILLER: &str = "Continue.";
const IMAGE_NOTE: &str = "[An image is left out here, because you cannot see it.]";
const RESULT_IMAGES_NOTE: &str = "The images in the tool results:";

pub(super) fn shape_history(info: &ModelInfo, mut messages: Vec<Arc<Message>>) -> Vec<Arc<Message>> {
    let limits = info.template_limits;
    for message in &mut messages {
        if !info.capabilities.images {
            remove_images(message);
        }
        let is_unsupported = match message.role {
            Role::Tool => !info.capabilities.tools,
            _ => !message.tool_calls.is_empty() && (limits.drops_tool_calls || !info.capabilities.tools),
        };
        if is_unsupported {
            convert_calls_to_text(message);
        }
        if limits.has_short_ids {
            shorten_ids(message);
        }
    }
    if limits.has_single_calls {
        messages = split_parallel_calls(&messages);
    }
    if matches!(info.dialect, Dialect::Chat(_)) {
        messages = move_result_images(&messages);
    }
    // The other APIs take consecutive user turns, and their servers render them without a chat template.
    order_roles(messages, matches!(info.dialect, Dialect::Chat(_) | Dialect::Ollama { .. }))
}

pub(super) fn remove_images(message: &mut Arc<Message>) {
    if !message.images.is_empty() {
        let message = Arc::make_mut(message);
        message.images.clear();
        message.text = format!("{}\n{IMAGE_NOTE}", message.text).trim_start().to_owned();
    }
}

/// Rewrites an assistant's calls as its text, and a tool result as a user message.
pub(super) fn convert_calls_to_text(message: &mut Arc<Message>) {
    let message = Arc::make_mut(message);
    for call in std::mem::take(&mut message.tool_calls) {
        let call = json!({"name": call.name, "arguments": parse_arguments(&call.arguments)});
        message.text = format!("{}\n<tool_call>\n{call}\n</tool_call>", message.text).trim_start().to_owned();
    }
    if message.answers.take().is_some() {
        (message.role, message.text) = (Role::User, format!("<tool_response>\n{}\n</tool_response>", message.text));
    }
}

pub(super) fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn shorten_ids(message: &mut Arc<Message>) {
    if message.tool_calls.is_empty() && message.answers.is_none() {
        return;
    }
    let Message { tool_calls, answers, .. } = Arc::make_mut(message);
    for id in tool_calls.iter_mut().map(|call| &mut call.id).chain(answers.iter_mut().map(|call| &mut call.id)) {
        if id.len() != 9 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            *id = format!("{:09x}", compute_hash(&*id) >> 28);
        }
    }
}

/// Gives each call an assistant message of its own, directly before its result.
fn split_parallel_calls(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let mut split = Vec::with_capacity(messages.len());
    for step in messages.chunk_by(|_, next| next.role == Role::Tool) {
        let (reply, results) = (&step[0], &step[1..]);
        if reply.tool_calls.len() < 2 {
            split.extend_from_slice(step);
            continue;
        }
        for (index, call) in reply.tool_calls.iter().enumerate() {
            let base = if index == 0 { Message::clone(reply) } else { Message::assistant("") };
            split.push(Arc::new(Message { tool_calls: vec![call.clone()], ..base }));
            split.extend(results.iter().filter(|result| get_tool_call_id(result) == call.id).cloned());
        }
    }
    split
}

/// In chat completions a tool message cannot contain an image, and the results of one reply must be consecutive.
fn move_result_images(messages: &[Arc<Message>]) -> Vec<Arc<Message>> {
    let mut moved = Vec::with_capacity(messages.len());
    for step in messages.chunk_by(|_, next| next.role == Role::Tool) {
        let mut images = Vec::new();
        for mut message in step.iter().cloned() {
            if message.role == Role::Tool && !message.images.is_empty() {
                images.append(&mut Arc::make_mut(&mut message).images);
            }
            moved.push(message);
        }
        if !images.is_empty() {
            moved.push(Arc::new(Message { images, ..Message::user(RESULT_IMAGES_NOTE) }));
        }
    }
    moved
}

/// Makes user turns alternate with assistant turns, each of which is any calls with their results and then an answer.
/// A filler message is inserted rather than two messages joined, so that a message never changes once it is sent.
fn order_roles(messages: Vec<Arc<Message>>, separates_user_turns: bool) -> Vec<Arc<Message>> {
    let mut ordered: Vec<Arc<Message>> = Vec::with_capacity(messages.len());

    let expects_user = |ordered: &[Arc<Message>]| {
        ordered
            .last()
            .is_none_or(|last| last.role == Role::System || last.role == Role::Assistant && last.tool_calls.is_empty())
    };
    for mut message in messages {
        let is_empty = message.text.trim().is_empty() && message.images.is_empty() && message.tool_calls.is_empty();
        match message.role {
            Role::System if !ordered.is_empty() => Arc::make_mut(&mut message).role = Role::User,
            Role::User | Role::Assistant if is_empty => continue,
            _ => {}
        }
        match message.role {
            Role::User if separates_user_turns && !expects_user(&ordered) => {
                ordered.push(Arc::new(Message::assistant(ASSISTANT_FILLER)));
            }
            Role::Assistant if expects_user(&ordered) => ordered.push(Arc::new(Message::user(USER_FILLER))),
            _ => {}
        }

        ordered.push(message);
    }
    // A server continues a final assistant message, or rejects it.
    if expects_user(&ordered) {
        ordered.push(Arc::new(Message::user(USER_FILLER)));
    }
    ordered
}
