//! The model interface: one streaming call and the declared capabilities.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use kairo_config::Protocol;
use kairo_protocol::Usage;
use kairo_protocol::message::{Message, ToolCall, ToolSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// The capabilities known so far. Updated when the server rejects tools or reports its context window in an
    /// overflow error.
    fn capabilities(&self) -> Capabilities;

    /// The task protocol, from the model's profile.
    fn protocol(&self) -> Protocol {
        Protocol::Tools
    }

    /// Identical for all models on one server, across processes. It contains no secret and is a valid file name.
    fn server_id(&self) -> &str {
        "in-process"
    }

    /// Whether requests stay on this machine.
    fn is_local(&self) -> bool {
        false
    }

    /// How many more requests the server can generate for at the same time.
    fn count_free_slots(&self) -> BoxFuture<'_, usize> {
        Box::pin(async { 1 })
    }

    /// Streams one reply, ending in [`Chunk::Done`] or an error. Dropping the stream closes the connection.
    fn stream(&self, request: Request) -> ChunkStream;
}

/// Resolves models by name, and detects their capabilities without a generation request.
#[async_trait]
pub trait ModelCatalog: Send + Sync {
    /// A `name` of `None` selects the default model. Results are cached by name.
    async fn resolve_model(&self, name: Option<&str>) -> Result<Arc<dyn Model>, ModelError>;

    /// The names that a user can pick from.
    async fn list_models(&self) -> Result<Vec<String>, ModelError>;

    /// One vector for each text, in order.
    async fn embed(&self, name: &str, _texts: Vec<String>) -> Result<Vec<Vec<f32>>, ModelError> {
        Err(ModelError::new(ModelErrorKind::Settings, format!("{name} does not support embeddings")))
    }

    /// Returns the download, if any, that resolves a [`ModelErrorKind::MissingModel`] from [`Self::resolve_model`].
    fn get_pull_offer(&self, _name: Option<&str>) -> Option<PullOffer> {
        None
    }

    /// Downloads a model. The stream ends without an error only once the model is installed.
    fn pull(&self, name: &str) -> BoxStream<'static, Result<PullProgress, ModelError>> {
        let error = ModelError::new(ModelErrorKind::Settings, format!("{name} cannot be downloaded"));
        Box::pin(futures::stream::iter([Err(error)]))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullOffer {
    pub model: String,
    /// The approximate download size, if known.
    pub gigabytes: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullProgress {
    pub status: String,
    /// Both counts cover all the model's files that are known so far.
    pub completed_bytes: u64,
    pub total_bytes: u64,
}

pub type ChunkStream = BoxStream<'static, Result<Chunk, ModelError>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Capabilities {
    pub tools: bool,
    /// The reply can be constrained by a JSON Schema.
    pub schema: bool,
    pub thinking: bool,
    /// The server ends the thinking at [`SamplingOptions::thinking_budget`], and continues with the answer.
    #[serde(skip)]
    pub thinking_budget: bool,
    pub images: bool,
    pub fill_in_middle: bool,
    /// The context window in tokens, shared by prompt and reply, if the server reports it.
    pub window: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The system message, if any, comes first.
    pub messages: Vec<Arc<Message>>,
    pub tools: Arc<[ToolSpec]>,
    /// A JSON Schema that constrains the reply. No tool call is expected then: `tools` are sent only if that preserves
    /// the server's prefix cache and does not affect the reply.
    pub schema: Option<Value>,
    /// Requests the text between a prefix and a suffix, instead of a reply to `messages`.
    pub fill: Option<FillInMiddleRequest>,
    pub options: SamplingOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FillInMiddleRequest {
    pub prefix: String,
    pub suffix: String,
}

/// A field that is `None` uses the provider's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SamplingOptions {
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub thinking: Option<bool>,
    /// In tokens.
    #[serde(skip)]
    pub thinking_budget: Option<u32>,
    pub stop: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Chunk {
    Text(String),
    Thinking(String),
    /// A tool call whose arguments have finished streaming.
    ToolCall(ToolCall),
    /// Becomes [`Message::opaque`].
    Opaque(Value),
    Usage(Usage),
    /// Tells the user of content that the server does not receive. It recurs with each affected request.
    Warning(String),
    /// The reply restarts after `delay`; all earlier chunks are discarded.
    Retry {
        reason: String,
        delay: Duration,
    },
    Done(StopReason),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    /// The model ended its reply, with or without tool calls.
    #[default]
    Finished,
    /// The reply was truncated by a token limit or the context window.
    Length,
    /// The provider withheld the reply.
    Refused,
}

/// `message` is one line with the cause and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ModelErrorKind,
    pub message: String,
}

impl ModelError {
    pub fn new(kind: ModelErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelErrorKind {
    /// The settings have no usable model, URL or API key.
    Settings,
    Unreachable,
    Unauthorized,
    MissingModel,
    /// The prompt is too long; `window` is the token limit if the server reported it.
    Overflow {
        window: Option<u32>,
    },
    /// The server rejects `tools` for this model.
    ToolsUnsupported,
    /// The server could not parse the call that its model wrote.
    MalformedToolCall,
    Other,
}

/// A complete reply, accumulated from its chunks.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub message: Message,
    pub usage: Option<Usage>,
    pub stop: StopReason,
}

impl Default for Reply {
    fn default() -> Self {
        // A stream that ends without `Chunk::Done` was truncated.
        Self { message: Message::assistant(""), usage: None, stop: StopReason::Length }
    }
}

impl Reply {
    pub fn push(&mut self, chunk: Chunk) {
        match chunk {
            Chunk::Text(text) => self.message.text.push_str(&text),
            Chunk::Thinking(text) => self.message.thinking.push_str(&text),
            Chunk::ToolCall(call) => self.message.tool_calls.push(call),
            Chunk::Opaque(value) => self.message.opaque = Some(value),
            Chunk::Usage(usage) => self.usage = Some(usage),
            Chunk::Retry { .. } => *self = Self::default(),
            Chunk::Warning(_) => {}
            Chunk::Done(stop) => self.stop = stop,
        }
    }

    pub async fn collect(mut stream: ChunkStream) -> Result<Self, ModelError> {
        let mut reply = Self::default();
        while let Some(chunk) = futures::StreamExt::next(&mut stream).await {
            reply.push(chunk?);
        }
        Ok(reply)
    }
}
