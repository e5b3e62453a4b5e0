//! The JSON-RPC 2.0 protocol between Kairo and an extension in another process. docs/extending.md describes it.
//!
//! A result may omit any optional field, which changes nothing. An unknown field in a result is an error, so that a
//! misspelled name cannot silently disable a hook.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ts_rs::TS;

use crate::message::Role;
use crate::{Effect, Level, Mode};

/// The supported protocol versions.
pub const VERSIONS: &[u32] = &[1];
/// The size limit for one message from an extension.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The parameters of a request from Kairo.
pub trait Request: Serialize + Send + Sync {
    const METHOD: &'static str;
    type Result: DeserializeOwned + Send;
}

macro_rules! requests {
    ($($(#[$doc:meta])* $method:ident: $params:ty => $result:ty,)*) => {
        $(impl Request for $params {
            const METHOD: &'static str = stringify!($method);
            type Result = $result;
        })*

        /// Requests from Kairo to an extension, as `[params, result]`. All but `initialize` also have `params.meta`.
        #[derive(TS, JsonSchema)]
        #[allow(non_snake_case)]
        pub struct ExtensionRequests {
            $($(#[$doc])* pub $method: ($params, $result),)*
        }
    };
}

requests! {
    /// The handshake.
    initialize: InitializeParams => InitializeResult,
    /// Once for each user message: rewrite it, or attach context.
    enrichInput: EnrichInputParams => EnrichInputResult,
    /// Once for each user message: attach relevant memory.
    retrieveMemory: RetrieveMemoryParams => RetrieveMemoryResult,
    /// Before each model request: change or drop messages.
    pruneContext: PruneContextParams => PruneContextResult,
    /// Before each model request: add or remove tools.
    injectTools: InjectToolsParams => InjectToolsResult,
    /// Before each model request: choose the model and its options.
    configModel: ConfigModelParams => ConfigModelResult,
    /// For each chunk of a reply's text, before it is emitted.
    streamTransform: StreamTransformParams => StreamTransformResult,
    /// Before and after each tool call.
    executeTool: ExecuteToolParams => ExecuteToolResult,
    /// After each step: make the model continue, or stop it.
    refineTurn: RefineTurnParams => RefineTurnResult,
    /// After each step, once it is final.
    persistContext: PersistContextParams => PersistContextResult,
    /// Runs one of the extension's own tools.
    callTool: CallToolParams => ToolResult,
}

/// The root of the JSON Schema.
#[derive(TS, JsonSchema)]
pub struct ExtensionProtocol {
    pub requests: ExtensionRequests,
    pub meta: Meta,
    /// The notification with which Kairo cancels a request. The extension should still respond to the request.
    pub cancel: CancelParams,
    pub report: Report,
}

/// Declares types that Kairo sends.
macro_rules! sent {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Serialize, TS, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// Declares types that Kairo receives.
macro_rules! received {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[ts(optional_fields = nullable)]
        $item
    )*};
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    EnrichInput,
    RetrieveMemory,
    PruneContext,
    InjectTools,
    ConfigModel,
    StreamTransform,
    ExecuteTool,
    RefineTurn,
    PersistContext,
}

/// Notifications from an extension about a pending request.
#[derive(Clone, Debug, Deserialize, TS, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub enum Report {
    /// Shown as a tool's live output. It also resets the tool's timeout.
    Progress { id: String, message: String },
    /// A line for the user.
    Notice { id: String, level: Level, text: String },
}

sent! {
    /// The context of a request. A service needs no session, since each request is self-contained.
    pub struct Meta {
        /// A W3C Trace Context header: one trace for each turn, and one span for each request.
        pub traceparent: String,
        pub thread_id: String,
        pub turn: u32,
        pub mode: Mode,
        /// The project's root directory.
        pub root: String,
        /// The extension's `options` table in config.toml.
        pub options: Map<String, Value>,
    }

    pub struct CancelParams {
        pub id: String,
    }

    pub struct InitializeParams {
        pub protocol_versions: Vec<u32>,
        pub kairo_version: String,
    }

    pub struct EnrichInputParams {
        pub text: String,
    }

    pub struct RetrieveMemoryParams {
        pub text: String,
    }

    pub struct ContextMessage {
        pub role: Role,
        pub text: String,
    }

    pub struct PruneContextParams {
        pub worker: String,
        /// The system message comes first.
        pub messages: Vec<ContextMessage>,
        /// The maximum size of the request in bytes, if it has exceeded the context window.
        pub room_bytes: Option<u32>,
    }

    pub struct InjectToolsParams {
        pub worker: String,
        /// The names of the tools so far.
        pub tools: Vec<String>,
    }

    pub struct ConfigModelParams {
        pub worker: String,
        pub model: String,
    }

    pub struct StreamTransformParams {
        /// The same for all chunks of one reply.
        pub reply: String,
        pub text: String,
        /// The reply has ended, so return any buffered text.
        pub done: bool,
    }

    pub struct ExecuteToolParams {
        pub call: String,
        pub name: String,
        pub effect: Effect,
        pub arguments: Map<String, Value>,
        /// Null before the tool runs.
        pub result: Option<ToolResult>,
    }

    pub struct FinishedCall {
        pub name: String,
        /// JSON text, as the model wrote it.
        pub arguments: String,
        pub result: ToolResult,
    }

    /// One model reply and the results of its tool calls.
    pub struct FinishedStep {
        pub worker: String,
        pub text: String,
        pub calls: Vec<FinishedCall>,
        /// The worker intends to finish with this step.
        pub done: bool,
        /// In this turn so far.
        pub files_modified: Vec<String>,
    }

    pub struct RefineTurnParams {
        pub step: FinishedStep,
    }

    pub struct PersistContextParams {
        pub step: FinishedStep,
    }

    pub struct CallToolParams {
        pub name: String,
        pub arguments: Map<String, Value>,
    }
}

received! {
    pub struct InitializeResult {
        /// One of those that Kairo offered.
        pub protocol_version: u32,
        pub name: String,
        pub version: String,
        /// Kairo calls no others.
        pub stages: Vec<Stage>,
        /// Offered at every step.
        pub tools: Option<Vec<ToolDefinition>>,
    }

    pub struct ToolDefinition {
        /// 1 to 64 letters, digits, `_` and `-`.
        pub name: String,
        pub description: String,
        /// A JSON Schema of type `object`. Without it, the tool takes no arguments.
        pub parameters: Option<Map<String, Value>>,
        /// The default is `execute`. Only a `read` tool runs without approval, and in plan mode.
        pub effect: Option<Effect>,
    }

    pub struct ToolResult {
        /// The text that is sent to the model.
        pub text: String,
        pub failed: Option<bool>,
    }

    pub struct EnrichInputResult {
        /// Replaces the user's text.
        pub text: Option<String>,
        /// Blocks that follow the user's text.
        pub context: Option<Vec<String>>,
        /// Blocks that are sent once and preserved by compaction. A later block with the same first line replaces one.
        pub rules: Option<Vec<String>>,
    }

    pub struct RetrieveMemoryResult {
        /// Blocks that follow the user's text, unless they are already in the model's context.
        pub context: Option<Vec<String>>,
    }

    pub struct MessageEdit {
        pub index: u32,
        pub text: String,
    }

    pub struct PruneContextResult {
        pub edits: Option<Vec<MessageEdit>>,
        /// The indexes of messages to drop. The first and the last must stay.
        pub drop: Option<Vec<u32>>,
    }

    pub struct InjectToolsResult {
        pub add: Option<Vec<ToolDefinition>>,
        pub remove: Option<Vec<String>>,
    }

    pub struct ConfigModelResult {
        pub model: Option<String>,
        pub max_tokens: Option<u32>,
        pub temperature: Option<f64>,
        pub thinking: Option<bool>,
        pub stop: Option<Vec<String>>,
    }

    pub struct StreamTransformResult {
        /// Replaces this chunk. An empty text withholds it.
        pub text: Option<String>,
    }

    pub struct ExecuteToolResult {
        /// Before the tool runs: the arguments to run it with. Kairo's policy applies to these.
        pub arguments: Option<Map<String, Value>>,
        /// Before the tool runs: a result that skips the call. After it runs: a replacement for its result.
        pub result: Option<ToolResult>,
    }

    pub struct RefineTurnResult {
        /// A message for the model, which then continues.
        pub feedback: Option<String>,
        /// Ends the turn as not done, with this reason for the user.
        pub stop: Option<String>,
    }

    pub struct PersistContextResult {}
}
