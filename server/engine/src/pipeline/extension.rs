//! The trait through which built-in and third-party features hook into the pipeline.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_models::model::ChunkStream;
use serde_json::Value;

use super::{Input, Step};
use crate::tool_context::ToolContext;
use crate::tools::{Tool, ToolOutput, invoke_tool};
use crate::{Project, Turn, TurnError};

/// A call to a known tool, with arguments that fit its schema.
#[derive(Clone)]
pub struct Call {
    pub id: String,
    pub tool: Arc<dyn Tool>,
    pub arguments: Value,
}

/// A command that a message may start with, after a `/`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SlashCommand {
    pub name: String,
    pub description: String,
    /// The argument hint, such as `[file]`.
    pub hint: Option<String>,
}

#[derive(Default)]
pub struct Shortcuts {
    pub commands: Vec<SlashCommand>,
    /// The text after each `@`, with its description.
    pub mentions: Vec<(String, String)>,
}

/// The rest of the `execute_tool` stage.
pub struct Next<'a> {
    pub(super) context: &'a ToolContext,
    pub(super) extensions: &'a [Arc<dyn Extension>],
}

impl Next<'_> {
    pub fn tool_context(&self) -> &ToolContext {
        self.context
    }

    pub async fn run(self, call: Call) -> Result<ToolOutput, TurnError> {
        let Self { context, extensions } = self;
        match extensions.split_first() {
            Some((first, extensions)) => first.execute_tool(context.turn(), call, Next { context, extensions }).await,
            None => Ok(invoke_tool(context, &*call.tool, call.arguments).await),
        }
    }
}

/// The stages in the order that they run. An error ends the turn.
#[async_trait]
pub trait Extension: Send + Sync {
    /// Returns an instance that stands in for this one during one turn, and holds that turn's state.
    fn create_turn_instance(self: Arc<Self>) -> Option<Arc<dyn Extension>> {
        None
    }

    /// The slash commands and mentions that `enrich_input` handles, for completion. It must not wait for anything.
    fn list_shortcuts(&self, _project: &Project) -> Shortcuts {
        Shortcuts::default()
    }

    /// Rewrites a user's message, or attaches what it refers to.
    async fn enrich_input(&self, _turn: &Arc<Turn>, _input: &mut Input<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Attaches stored facts relevant to a user's message.
    async fn retrieve_memory(&self, _turn: &Arc<Turn>, _input: &mut Input<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Shrinks the transcript. Required when the last of [`Step::retry_reasons`] is `TooLong`.
    async fn prune_context(&self, _turn: &Arc<Turn>, _step: &mut Step<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Modifies [`Step::tools`]. Changing the list between steps invalidates the server's prompt cache.
    async fn inject_tools(&self, _turn: &Arc<Turn>, _step: &mut Step<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Sets [`Step::options`], or replaces [`Step::model`].
    async fn config_model(&self, _turn: &Arc<Turn>, _step: &mut Step<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Wraps the reply stream. The user and the transcript receive the transformed stream.
    fn stream_transform(&self, _turn: &Arc<Turn>, _step: &Step<'_>, stream: ChunkStream) -> ChunkStream {
        stream
    }

    /// Wraps one tool call. It may change the call or the output, or return without calling `next`.
    async fn execute_tool(&self, _turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        next.run(call).await
    }

    /// Evaluates the step. It may set [`Step::outcome`], and append a message for the model to the transcript.
    async fn refine_turn(&self, _turn: &Arc<Turn>, _step: &mut Step<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Persists the step's results.
    async fn persist_context(&self, _turn: &Arc<Turn>, _step: &Step<'_>) -> Result<(), TurnError> {
        Ok(())
    }

    /// Called before each fresh attempt after the first, once the transcript and the files are restored.
    fn begin_attempt(&self) {}

    /// Called when a turn ends in any way. It may set the turn's status, and returns remarks for the outcome's message.
    fn finish_turn(&self, _turn: &Turn) -> Vec<String> {
        Vec::new()
    }

    /// Stops whatever the extension has started. Called when the engine shuts down.
    fn shut_down(&self) {}
}
