//! Finds the content of a thread that a server rejects, without reading the error's wording.
//!
//! A rejected request is sent again with one more kind of content simplified, until it succeeds. The content that the
//! last step simplified is remembered by its hash, so later requests succeed at once and newer content is unaffected.

use std::collections::HashSet;
use std::sync::Arc;

use kairo_protocol::message::{Message, Role, ToolSpec};

use super::history::{compute_hash, convert_calls_to_text, remove_images};
use super::schema::reduce_to_basic_keywords;
use crate::model::Request;
use crate::model_info::ModelInfo;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Simplification {
    /// Signed reasoning becomes invalid when the API key, the model or the earlier conversation changes.
    Reasoning,
    /// One call for each message, with a short id.
    CallFormat,
    Images,
    ToolSchemas,
    /// Calls and results as plain text, and no special token in an assistant's text.
    PlainText,
}

/// Each entry is a simplification, and the hash of the message or the tool that it applies to.
#[derive(Clone, Debug, Default)]
pub struct SimplifiedContent(HashSet<(Simplification, u64)>);

impl Simplification {
    /// In the order that they are tried: the one that loses least comes first.
    pub const ALL: [Self; 5] = [Self::Reasoning, Self::CallFormat, Self::Images, Self::ToolSchemas, Self::PlainText];

    /// Returns the content of `request` that this simplification changes.
    pub fn select_content(self, request: &Request) -> SimplifiedContent {
        let messages = request.messages.iter().filter(|message| self.applies_to(message));
        let tools = request.tools.iter().filter(|tool| reduce_to_basic_keywords(&tool.parameters) != tool.parameters);
        let hashes: Vec<u64> = match self {
            Self::CallFormat => messages.map(|_| 0).collect(),
            Self::ToolSchemas => tools.map(hash_tool).collect(),
            _ => messages.map(|message| hash_message(message)).collect(),
        };
        SimplifiedContent(hashes.into_iter().map(|hash| (self, hash)).collect())
    }

    fn applies_to(self, message: &Message) -> bool {
        let has_calls = !message.tool_calls.is_empty();
        match self {
            Self::Reasoning => {
                let has_opaque_call = message.tool_calls.iter().any(|call| call.opaque.is_some());
                message.opaque.is_some() || has_opaque_call || !message.thinking.is_empty()
            }
            Self::CallFormat => has_calls,
            Self::Images => !message.images.is_empty(),
            Self::ToolSchemas => false,
            Self::PlainText => {
                has_calls
                    || message.role == Role::Tool
                    || message.role == Role::Assistant && message.text.contains("<|")
            }
        }
    }
}

impl SimplifiedContent {
    pub fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// Simplifies the listed content in `request`, and adjusts `info` to match.
    pub(super) fn apply(&self, info: &mut ModelInfo, request: &mut Request) {
        if self.0.is_empty() {
            return;
        }
        if self.0.contains(&(Simplification::CallFormat, 0)) {
            (info.template_limits.has_single_calls, info.template_limits.has_short_ids) = (true, true);
        }
        for message in &mut request.messages {
            let hash = hash_message(message);
            if self.0.contains(&(Simplification::Reasoning, hash)) {
                let message = Arc::make_mut(message);
                (message.opaque, message.thinking) = (None, String::new());
                message.tool_calls.iter_mut().for_each(|call| call.opaque = None);
            }
            if self.0.contains(&(Simplification::Images, hash)) {
                remove_images(message);
            }
            if self.0.contains(&(Simplification::PlainText, hash)) {
                convert_calls_to_text(message);
                if message.role == Role::Assistant {
                    Arc::make_mut(message).text = message.text.replace("<|", "< |");
                }
            }
        }
        for tool in Arc::make_mut(&mut request.tools) {
            if self.0.contains(&(Simplification::ToolSchemas, hash_tool(tool))) {
                tool.parameters = reduce_to_basic_keywords(&tool.parameters);
            }
        }
    }
}

fn hash_message(message: &Message) -> u64 {
    let call_ids: Vec<_> = message.tool_calls.iter().map(|call| &call.id).collect();
    let images: Vec<_> = message.images.iter().map(|image| &image.base64).collect();
    compute_hash((&message.text, call_ids, message.answers.as_ref().map(|call| &call.id), images))
}

fn hash_tool(tool: &ToolSpec) -> u64 {
    compute_hash((&tool.name, &tool.parameters))
}
