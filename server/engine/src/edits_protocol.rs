//! The `edits` protocol on the wire: no tool schemas, and plain alternating turns.

use std::sync::Arc;

use kairo_models::model::{ChunkStream, Model, Request};
use kairo_protocol::message::{Message, Role};

use crate::model_middleware::ModelMiddleware;
use crate::prompts;
use crate::transcript::join_plain_turns;

/// The rewriting is the same at every step, so the prompt still only grows at its end.
pub(crate) struct EditsProtocol;

impl ModelMiddleware for EditsProtocol {
    fn stream(&self, model: &dyn Model, request: Request) -> ChunkStream {
        let render = |message: &Message| match message.role {
            Role::System if message.text == prompts::CODER => prompts::EDITS_SYSTEM.to_owned(),
            Role::System => format!("{}\n\n{}", message.text, prompts::EDITS_SYSTEM),
            _ => message.text.clone(),
        };
        model.stream(Request {
            messages: join_plain_turns(&request.messages, render),
            tools: Arc::default(),
            ..request
        })
    }
}
