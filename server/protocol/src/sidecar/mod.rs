//! The `kairo/*` methods that `kairo lsp` adds to the Language Server Protocol, for editors with a plugin.
//!
//! `folder` is the URI of a workspace folder, or of any file in it; the default is the first workspace folder. A failed
//! request has a one-line message for display. Any request can be cancelled with `$/cancelRequest`.

mod assists;
mod setup;
mod threads;
mod watching;

use serde::Serialize;
use serde::de::DeserializeOwned;
use ts_rs::TS;

pub use assists::*;
pub use setup::*;
pub use threads::*;
pub use watching::*;

pub trait Method {
    const NAME: &'static str;
    type Params: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// `()` for a notification.
    type Response: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// Declares each method as a type in [`method`], and each group as a table for TypeScript.
macro_rules! methods {
    ($($(#[$group_doc:meta])* $group:ident {
        $($(#[$doc:meta])* $method:ident = $name:tt, $params:ty => $response:ty;)*
    })*) => {
        pub mod method {
            use super::*;
            $($(
                $(#[$doc])*
                pub enum $method {}

                impl Method for $method {
                    const NAME: &'static str = $name;
                    type Params = $params;
                    type Response = $response;
                }
            )*)*
        }

        pub const METHOD_NAMES: &[&str] = &[$($($name,)*)*];

        $(
            $(#[$group_doc])*
            #[derive(TS)]
            #[allow(non_snake_case)]
            pub struct $group {
                $($(#[$doc])* #[ts(rename = $name)] pub $method: ($params, $response),)*
            }
        )*
    };
}

methods! {
    /// Requests from the editor to Kairo, as `[params, response]`.
    SidecarRequests {
        /// Subscribes to a thread: `kairo/event` sends its history, then new events. Reopening it resends the history.
        OpenThread = "kairo/openThread", OpenThreadParams => OpenThreadResponse;
        /// Unsubscribes from a thread. A running turn continues.
        CloseThread = "kairo/closeThread", ThreadParams => ();
        /// Sends an op to a thread, and responds as soon as it is accepted.
        Submit = "kairo/submit", SubmitParams => ();
        ListThreads = "kairo/listThreads", ListThreadsParams => ListThreadsResponse;
        DeleteThread = "kairo/deleteThread", ThreadParams => ();
        /// The files that a turn changed, for review.
        TurnChanges = "kairo/turnChanges", TurnParams => TurnChangesResponse;
        /// Candidates for the @-mention or slash command that is being typed in a message.
        CompleteInput = "kairo/completeInput", CompleteInputParams => CompleteInputResponse;
        /// The model and the project's state. A setup failure is returned in `problem`, not as an error.
        Status = "kairo/status", FolderParams => StatusResponse;
        /// Replaces the settings that the editor sent at initialization.
        Configure = "kairo/configure", ClientSettings => ();
        /// Downloads a model, sends `kairo/pullProgress` notifications, and responds on completion.
        PullModel = "kairo/pullModel", PullModelParams => ();
        /// Accepts the project's configuration as `kairo/status` showed it.
        TrustProject = "kairo/trustProject", TrustProjectParams => ();
        /// Has the model rewrite a selection. Nothing changes until the proposal is accepted.
        ProposeRewrite = "kairo/proposeRewrite", RewriteParams => Proposal;
        /// Merges a code block from the chat into a file. Nothing changes until the proposal is accepted.
        ProposeCode = "kairo/proposeCode", ProposeCodeParams => Proposal;
        ResolveProposal = "kairo/resolveProposal", ResolveProposalParams => ();
        /// Writes a commit message for what is staged.
        CommitMessage = "kairo/commitMessage", FolderParams => CommitMessageResponse;
        /// Hides a nudge or a finding permanently, in every editor.
        Dismiss = "kairo/dismiss", DismissParams => ();
    }

    /// Notifications from the editor to Kairo.
    SidecarNotifications {
        /// All current diagnostics from other language servers for one file.
        Diagnostics = "kairo/diagnostics", DiagnosticsParams => ();
    }

    /// Requests from Kairo to an editor that set `plugin`, as `[params, response]`.
    EditorRequests {
        /// Saves these documents without formatters or other save actions, and fails if one stays unsaved.
        SaveBuffers = "kairo/saveBuffers", SaveBuffersParams => ();
    }

    /// Notifications from Kairo to the editor.
    EditorNotifications {
        /// The next events of an open thread, in order.
        Events = "kairo/event", EventParams => ();
        /// A command such as `kairo.explain` began a turn in this thread, which the editor should open and show.
        ShowThread = "kairo/showThread", ThreadParams => ();
        PullProgress = "kairo/pullProgress", PullProgressParams => ();
        /// All nudges of a workspace folder, sent whenever they change.
        Nudges = "kairo/nudges", NudgesParams => ();
    }
}

/// The commands of `workspace/executeCommand`. Each responds immediately and runs asynchronously.
pub mod command {
    pub const REFACTOR: &str = "kairo.refactor";
    pub const FIX: &str = "kairo.fix";
    pub const DOCUMENT: &str = "kairo.document";
    pub const EXPLAIN: &str = "kairo.explain";
    pub const WRITE_TESTS: &str = "kairo.writeTests";
    pub const FOLLOW_COMMENT: &str = "kairo.followComment";
    /// Each takes one [`super::SelectionArguments`].
    pub const SELECTION_COMMANDS: &[&str] = &[REFACTOR, FIX, DOCUMENT, EXPLAIN, WRITE_TESTS, FOLLOW_COMMENT];

    pub const FIX_FINDING: &str = "kairo.fixFinding";
    pub const DISMISS_FINDING: &str = "kairo.dismissFinding";
    /// Each takes one [`super::DismissParams`].
    pub const FINDING_COMMANDS: &[&str] = &[FIX_FINDING, DISMISS_FINDING];

    pub const TASK: &str = "kairo.task";
    pub const CHAT: &str = "kairo.chat";
    pub const NEW_CHAT: &str = "kairo.newChat";
    pub const LAST_CHAT: &str = "kairo.lastChat";
    pub const SEND: &str = "kairo.send";
    pub const YES: &str = "kairo.yes";
    pub const ALWAYS: &str = "kairo.always";
    pub const NO: &str = "kairo.no";
    pub const CANCEL: &str = "kairo.cancel";
    pub const UNDO: &str = "kairo.undo";
    /// Offered only to an editor that did not set `plugin`.
    pub const STANDARD_CLIENT_COMMANDS: &[&str] =
        &[TASK, CHAT, NEW_CHAT, LAST_CHAT, SEND, YES, ALWAYS, NO, CANCEL, UNDO];
}
