//! The tools that a model can call. Each declares its effect, and uses files and commands only through `ToolContext`.

mod aliases;
mod arguments;
mod commands;
pub mod external;
mod files;

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use futures::future::BoxFuture;
use kairo_protocol::message::{Image, ToolSpec};
use kairo_protocol::{Effect, EventKind};
use kairo_store::Cause;
use serde_json::Value;

pub use self::arguments::decode_arguments;
pub(crate) use self::arguments::{find_tool, format_signature, normalize_call};
pub(crate) use self::files::format_edit_error;
use crate::prompts;
use crate::tool_context::ToolContext;

#[async_trait]
pub trait Tool: Send + Sync {
    /// The spec is sent with every request, so keep it short.
    fn spec(&self) -> &ToolSpec;

    fn effect(&self) -> Effect;

    /// Whether it changes files only through its [`ToolContext`]. Otherwise Kairo compares the project before and after
    /// each call that is not [`Effect::Read`].
    fn logs_changes(&self) -> bool {
        false
    }

    /// The source of an external tool, such as "the MCP server docs". Such a tool bypasses `ToolContext`, so each call
    /// requires approval unless its effect is [`Effect::Read`].
    fn origin(&self) -> Option<&str> {
        None
    }

    /// The call's subject, for a one-line display. Defaults to its first string argument.
    fn get_subject(&self, arguments: &Value) -> String {
        let names =
            self.spec().parameters["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
        names.filter_map(|name| arguments[name].as_str()).next().unwrap_or_default().to_owned()
    }

    /// `arguments` has the names and types of the spec. An error goes to the model, so it says what to do next.
    async fn run(&self, context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput>;
}

/// A tool result: `text` is for the model, and `summary` is one line for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolOutput {
    pub text: String,
    pub summary: String,
    pub failed: bool,
    pub images: Vec<Image>,
}

impl ToolOutput {
    pub fn success(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { text: text.into(), summary: summary.into(), failed: false, images: Vec::new() }
    }

    /// The first line of `text` is the summary.
    pub fn failure(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { summary: text.lines().next().unwrap_or_default().to_owned(), text, failed: true, images: Vec::new() }
    }

    pub(crate) fn to_finished_event(&self, call: &str) -> EventKind {
        let Self { text: output, summary, failed, .. } = self.clone();
        EventKind::ToolFinished { call: call.to_owned(), failed, summary, output }
    }
}

type RunFunction = dyn Fn(&ToolContext, Value) -> BoxFuture<'_, anyhow::Result<ToolOutput>> + Send + Sync;

struct BuiltInTool {
    spec: ToolSpec,
    effect: Effect,
    run: Box<RunFunction>,
}

#[async_trait]
impl Tool for BuiltInTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn logs_changes(&self) -> bool {
        true
    }

    async fn run(&self, context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
        (self.run)(context, arguments).await
    }
}

fn create_tool(
    spec: ToolSpec,
    effect: Effect,
    run: impl Fn(&ToolContext, Value) -> BoxFuture<'_, anyhow::Result<ToolOutput>> + Send + Sync + 'static,
) -> Arc<dyn Tool> {
    Arc::new(BuiltInTool { spec, effect, run: Box::new(run) })
}

pub(crate) fn create_built_in_tools() -> Vec<Arc<dyn Tool>> {
    files::create_tools().into_iter().chain(commands::create_tools()).collect()
}

/// Checks permissions, runs `tool`, and masks its result. Every call ends here.
pub(crate) async fn invoke_tool(context: &ToolContext, tool: &dyn Tool, arguments: Value) -> ToolOutput {
    let run = async {
        if tool.effect() == Effect::Read {
            return tool.run(context, arguments).await;
        }
        anyhow::ensure!(context.permits_tool(&tool.spec().name, tool.effect()), prompts::READ_ONLY);
        if let Some(origin) = tool.origin() {
            context.check_external_tool_permission(&tool.spec().name, origin, &arguments).await?;
        }
        // The log has to have a job's changes before the ones that this call makes on top of them.
        context.review_changes(context.turn().log_job_changes().await).await;
        if tool.logs_changes() {
            return tool.run(context, arguments).await;
        }
        let (capture, start) = (context.begin_capture(false).await?, Instant::now());
        let result = tool.run(context, arguments).await;
        let notes = context.collect_changes(capture, Cause::Command, start, false).await;
        result.map(|output| ToolOutput { text: [vec![output.text], notes].concat().join("\n"), ..output })
    };
    let mut output = run.await.unwrap_or_else(|error| ToolOutput::failure(format!("{error:#}")));
    let masker = context.turn().project().load_masker().await;
    masker.mask_in_place(&mut output.text);
    masker.mask_in_place(&mut output.summary);
    output
}
