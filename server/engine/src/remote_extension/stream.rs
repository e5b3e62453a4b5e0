//! Passes a reply's text through an extension while it streams.

use std::sync::Arc;

use futures::StreamExt;
use kairo_models::model::{Chunk, ChunkStream, ModelError, ModelErrorKind};
use kairo_protocol::extension::StreamTransformParams;

use super::session::Session;
use crate::Turn;
use crate::id::generate_short_id;

const MAX_BATCH: usize = 256;

struct Transform {
    turn: Arc<Turn>,
    session: Arc<Session>,
    reply_id: String,
    /// The text sent since the extension last returned any. It is emitted unchanged if the extension fails.
    pending_text: String,
}

impl Transform {
    async fn transform_text(&mut self, text: String, done: bool) -> Result<Chunk, ModelError> {
        self.pending_text += &text;
        let params = StreamTransformParams { reply: self.reply_id.clone(), text: text.clone(), done };
        let response = self.session.call_hook(&self.turn, params).await;
        let text = match response.map_err(|error| ModelError::new(ModelErrorKind::Other, error.message))? {
            Some(result) => result.text.unwrap_or(text),
            None => self.pending_text.clone(),
        };
        if !text.is_empty() {
            self.pending_text.clear();
        }
        Ok(Chunk::Text(text))
    }
}

pub(super) fn transform_stream(turn: Arc<Turn>, session: Arc<Session>, stream: ChunkStream) -> ChunkStream {
    Box::pin(async_stream::try_stream! {
        let mut transform = Transform { turn, session, reply_id: generate_short_id(), pending_text: String::new() };
        // Batch all available text into one request, so that a slow extension does not build up a backlog.
        let mut batches = stream.ready_chunks(MAX_BATCH);
        while let Some(batch) = batches.next().await {
            let mut text = String::new();
            for chunk in batch {
                match chunk? {
                    Chunk::Text(delta) => text += &delta,
                    retry @ Chunk::Retry { .. } => {
                        (text, transform.pending_text, transform.reply_id) = (String::new(), String::new(), generate_short_id());
                        yield retry;
                    }
                    done @ Chunk::Done(_) => {
                        yield transform.transform_text(std::mem::take(&mut text), true).await?;
                        yield done;
                    }
                    other => yield other,
                }
            }
            if !text.is_empty() {
                yield transform.transform_text(text, false).await?;
            }
        }
    })
}
