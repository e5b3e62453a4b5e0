//! Parameters and responses of the thread methods.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::{Event, FileDiff, Op, ThreadSummary};

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct OpenThreadParams {
    pub folder: Option<String>,
    /// Without it, a new thread is opened, which is stored from its first turn.
    pub thread: Option<String>,
    /// If true, each `kairo/event` also includes its events as Markdown.
    pub markdown: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct OpenThreadResponse {
    /// The workspace folder URI, exactly as the editor sent it.
    pub folder: String,
    pub thread: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct ThreadParams {
    pub folder: Option<String>,
    pub thread: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct SubmitParams {
    pub folder: Option<String>,
    pub thread: String,
    /// A selection's `path` may be a document's URI.
    pub op: Op,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct EventParams {
    pub folder: String,
    pub thread: String,
    /// These events are the whole thread so far, and replace what the editor holds. Sent once for each opening,
    /// possibly before its response. A turn is running if the last event is not `finished`.
    pub history: bool,
    pub events: Vec<Event>,
    /// What these events add to the end of the thread's text, if it was opened with `markdown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[ts(optional)]
    pub markdown: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct ListThreadsParams {
    pub folder: Option<String>,
    /// Selects the threads whose messages contain all of these words.
    pub query: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct ListThreadsResponse {
    /// The most recently used first.
    pub threads: Vec<ThreadSummary>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct TurnParams {
    pub folder: Option<String>,
    pub thread: String,
    pub turn: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct TurnChangesResponse {
    /// Changes that are already reverted are omitted. To revert, submit an `undo` op.
    pub files: Vec<ChangedFile>,
}

/// A change to one file, with both sides for a diff editor.
#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct ChangedFile {
    pub uri: String,
    pub diff: FileDiff,
    /// Empty for a file that did not exist.
    pub before: String,
    pub after: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
#[ts(optional_fields)]
pub struct CompleteInputParams {
    pub folder: Option<String>,
    /// The message up to the cursor.
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, TS, JsonSchema)]
pub struct CompleteInputResponse {
    /// The end of `text` that a candidate's `insert` replaces.
    pub replaces: String,
    /// The best first.
    pub candidates: Vec<InputCandidate>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct InputCandidate {
    pub kind: InputCandidateKind,
    pub label: String,
    pub detail: String,
    pub insert: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum InputCandidateKind {
    Command,
    File,
    Folder,
    Symbol,
    /// A mention such as `@problems`.
    Context,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS, JsonSchema)]
pub struct SaveBuffersParams {
    pub uris: Vec<String>,
}
