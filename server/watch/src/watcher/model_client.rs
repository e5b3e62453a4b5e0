//! Background requests for typed JSON, which yield to the user's requests: a local server handles one request at a
//! time, and any other request evicts the cached prefix of the user's thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kairo_models::model::{Model, ModelError, ModelErrorKind, Reply, Request, SamplingOptions, StopReason};
use kairo_models::token_estimator::TokenEstimator;
use kairo_protocol::message::Message;
use kairo_store::ActivityLock;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Watcher;

/// How long after the user's last request background work still waits.
const IDLE_THRESHOLD: Duration = Duration::from_secs(120);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_CONTEXT_WINDOW: u32 = 4096;
const MAX_PROMPT_BYTES: usize = 9000;

/// Why the model request of a tick or a dream failed.
#[derive(Debug, thiserror::Error)]
pub enum BackgroundRequestError {
    #[error("you are working with the same model server")]
    ServerBusy,
    #[error("the request or its reply exceeded the model's token limit")]
    TooLong,
    #[error("the model's reply does not match the JSON schema")]
    Malformed,
    #[error("the model request timed out after {} minutes", REQUEST_TIMEOUT.as_secs() / 60)]
    TimedOut,
    #[error(transparent)]
    Failed(#[from] ModelError),
}

pub(crate) struct BackgroundModelClient {
    model: Arc<dyn Model>,
    server_activity: ActivityLock,
    /// When the server was observed to be idle.
    idle_at: Instant,
}

impl Watcher {
    /// Fails if the server is in use or, unless `is_requested`, was used within `IDLE_THRESHOLD`.
    pub(crate) async fn create_model_client(
        &self,
        role: &str,
        is_requested: bool,
    ) -> Result<BackgroundModelClient, BackgroundRequestError> {
        let model = self.setup().host.resolve_model(role).await?;
        let server_activity = ActivityLock::for_server(&self.setup().state, model.server_id());
        let since = Instant::now();
        let is_recent = server_activity.get_idle_duration().is_some_and(|elapsed| elapsed < IDLE_THRESHOLD);
        if server_activity.is_in_use() || is_recent && !is_requested {
            return Err(BackgroundRequestError::ServerBusy);
        }
        Ok(BackgroundModelClient { model, server_activity, idle_at: since })
    }
}

impl BackgroundModelClient {
    /// The maximum input size in bytes that leaves context window capacity for the instructions and the reply.
    pub fn get_input_byte_budget(&self) -> usize {
        TokenEstimator::default().estimate_bytes(self.get_context_window() / 5 * 2).min(MAX_PROMPT_BYTES)
    }

    fn get_context_window(&self) -> u32 {
        self.model.capabilities().window.unwrap_or(DEFAULT_CONTEXT_WINDOW)
    }

    pub async fn request_json<T: DeserializeOwned>(
        &self,
        instructions: &str,
        input: String,
        schema: Value,
    ) -> Result<T, BackgroundRequestError> {
        let request = Request {
            messages: vec![Message::system(instructions.trim_end()).into(), Message::user(input).into()],
            schema: Some(schema),
            options: SamplingOptions {
                max_tokens: Some((self.get_context_window() / 3).min(2000)),
                thinking: Some(false),
                ..SamplingOptions::default()
            },
            ..Request::default()
        };
        // Dropping the stream closes its connection, which frees the server.
        let reply = tokio::select! {
            biased;
            () = self.wait_for_user_request() => return Err(BackgroundRequestError::ServerBusy),
            reply = async { Reply::collect(self.model.stream(request)).await } => reply,
            () = tokio::time::sleep(REQUEST_TIMEOUT) => return Err(BackgroundRequestError::TimedOut),
        };
        match reply {
            Err(error) if matches!(error.kind, ModelErrorKind::Overflow { .. }) => Err(BackgroundRequestError::TooLong),
            Ok(reply) if reply.stop == StopReason::Length => Err(BackgroundRequestError::TooLong),
            reply => parse_first_object(&reply?.message.text).ok_or(BackgroundRequestError::Malformed),
        }
    }

    async fn wait_for_user_request(&self) {
        while self.idle_at.elapsed() <= self.server_activity.get_idle_duration().unwrap_or(Duration::MAX) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}

/// A model that cannot be constrained by a schema may emit reasoning, a code fence or prose around its JSON.
fn parse_first_object<T: DeserializeOwned>(reply: &str) -> Option<T> {
    let text = reply.trim_start();
    let text = if text.starts_with('{') { text } else { text.rsplit("</think>").next()? };
    serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter().next()?.ok()
}
