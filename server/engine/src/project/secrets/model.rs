//! Masks every request to a model, whichever feature made it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use kairo_index::secrets::Secrets;
use kairo_models::model::{ChunkStream, Model, ModelError, ModelErrorKind, Request};
use kairo_protocol::limits;
use kairo_protocol::message::Message;
use kairo_text::secrets::Masker;
use parking_lot::Mutex;

use crate::model_middleware::ModelMiddleware;

const MAX_CACHE_ENTRIES: usize = 50_000;

pub(super) struct MaskingMiddleware {
    pub secrets: Arc<Secrets>,
    pub cache: Arc<MaskCache>,
}

/// The masked form of each text sent to each model, keyed by hash; `None` if unchanged.
///
/// A secret detected later does not change text already sent to that model, so its cached prefix stays valid.
#[derive(Default)]
pub(super) struct MaskCache(Mutex<HashMap<u64, Option<String>>>);

impl MaskingMiddleware {
    fn mask_cached(&self, model: &dyn Model, masker: &Masker, text: &str) -> Option<String> {
        let mut cache = self.cache.0.lock();
        if cache.len() >= MAX_CACHE_ENTRIES {
            cache.clear();
        }
        let key = cache.hasher().hash_one((model.server_id(), model.name(), text));
        let mask = || match masker.mask(text) {
            Cow::Owned(masked) => Some(masked),
            Cow::Borrowed(_) => None,
        };
        cache.entry(key).or_insert_with(mask).clone()
    }

    fn mask_message(&self, model: &dyn Model, masker: &Masker, message: &mut Arc<Message>) {
        if let Some(text) = self.mask_cached(model, masker, &message.text) {
            Arc::make_mut(message).text = text;
        }
        if let Some(thinking) = self.mask_cached(model, masker, &message.thinking) {
            Arc::make_mut(message).thinking = thinking;
        }
        for index in 0..message.tool_calls.len() {
            if let Some(arguments) = self.mask_cached(model, masker, &message.tool_calls[index].arguments) {
                Arc::make_mut(message).tool_calls[index].arguments = arguments;
            }
        }
    }
}

impl ModelMiddleware for MaskingMiddleware {
    fn stream(&self, model: &dyn Model, mut request: Request) -> ChunkStream {
        if request.messages.iter().map(|message| count_message_bytes(message)).sum::<usize>() > limits::REQUEST_BYTES {
            let limit = limits::REQUEST_BYTES >> 20;
            let message = format!("the request is over {limit} MiB; compact the thread, or start a new one");
            let error = ModelError::new(ModelErrorKind::Overflow { window: None }, message);
            return Box::pin(futures::stream::iter([Err(error)]));
        }
        self.secrets.scan_top_directories();
        let masker = self.secrets.masker();
        request.messages.iter_mut().for_each(|message| self.mask_message(model, &masker, message));
        // An external tool's description may contain its URL or key.
        let tools = serde_json::to_string(&request.tools).unwrap_or_default();
        if let Some(masked) = self.mask_cached(model, &masker, &tools) {
            request.tools = serde_json::from_str(&masked).unwrap_or_default();
        }
        if let Some(fill) = &mut request.fill {
            masker.mask_in_place(&mut fill.prefix);
            masker.mask_in_place(&mut fill.suffix);
        }
        model.stream(request)
    }
}

fn count_message_bytes(message: &Message) -> usize {
    let images = message.images.iter().map(|image| image.base64.len());
    let calls = message.tool_calls.iter().map(|call| call.arguments.len());
    message.text.len() + images.chain(calls).sum::<usize>()
}
