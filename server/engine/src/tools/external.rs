//! A tool that runs in another process: that of an MCP server or of a remote extension.
//!
//! Text is masked before it is truncated, since a truncated secret would not be detected.

use anyhow::bail;
use async_trait::async_trait;
use futures::future::BoxFuture;
use kairo_protocol::extension::ToolResult;
use kairo_protocol::message::{Image, ToolSpec};
use kairo_protocol::{Effect, EventKind, Question, QuestionKind};
use kairo_text::secrets::Masker;
use kairo_text::truncate_middle;
use serde_json::Value;

use super::{Tool, ToolOutput};
use crate::tool_context::ToolContext;

/// The maximum name length that providers accept.
pub const MAX_NAME_BYTES: usize = 64;
/// Built-in tools limit their own results.
const MAX_RESULT_BYTES: usize = 16_000;
const MAX_SUMMARY_BYTES: usize = 120;
const MAX_LINE_BYTES: usize = 500;

type CallFuture<'a> = BoxFuture<'a, anyhow::Result<(ToolResult, Vec<Image>)>>;
type CallFunction = dyn Fn(&ToolContext, Value) -> CallFuture<'_> + Send + Sync;

pub struct ExternalTool {
    spec: ToolSpec,
    effect: Effect,
    origin: Option<String>,
    call: Box<CallFunction>,
}

impl ExternalTool {
    /// If `origin` is `None`, calls need no approval; see [`Tool::origin`].
    pub fn new(
        spec: ToolSpec,
        effect: Effect,
        origin: Option<String>,
        call: impl Fn(&ToolContext, Value) -> CallFuture<'_> + Send + Sync + 'static,
    ) -> Self {
        Self { spec, effect, origin, call: Box::new(call) }
    }
}

#[async_trait]
impl Tool for ExternalTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        self.effect
    }

    fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    async fn run(&self, context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
        if self.effect != Effect::Read {
            context.turn().ensure_not_isolated(&self.spec.name)?;
        }
        let result = (self.call)(context, arguments).await;
        let masker = context.turn().project().load_masker().await;
        match result {
            Ok((result, images)) => Ok(ToolOutput { images, ..convert_tool_result(&masker, result) }),
            Err(error) => bail!(truncate_middle(&masker.mask(&format!("{error:#}")), MAX_RESULT_BYTES)),
        }
    }
}

/// Whether providers accept `character` in a tool's name.
pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

/// Shows `message` to the user as one line of the running call's output.
pub fn emit_progress(context: &ToolContext, message: &str) {
    let text = format_single_line(&context.turn().project().secrets().masker(), message) + "\n";
    context.turn().emit(EventKind::ToolOutput { call: context.call_id().to_owned(), text });
}

/// Asks the user a yes-or-no question of the program behind the running call.
pub async fn request_confirmation(context: &ToolContext, question: &str, detail: Option<String>) -> bool {
    let text = format_single_line(&context.turn().project().secrets().masker(), question);
    context.turn().request_grants(Question { detail, ..Question::new(QuestionKind::OutsideTool, text) }, &[]).await
}

/// The summary is the first line that is not blank.
pub(crate) fn convert_tool_result(masker: &Masker, ToolResult { text, failed }: ToolResult) -> ToolOutput {
    let text = truncate_middle(&masker.mask(&text), MAX_RESULT_BYTES);
    let mut summary = format_single_line(masker, text.trim_start().lines().next().unwrap_or_default());
    summary.truncate(summary.floor_char_boundary(MAX_SUMMARY_BYTES));
    ToolOutput { text, summary, failed: failed.unwrap_or_default(), images: Vec::new() }
}

pub(crate) fn format_single_line(masker: &Masker, text: &str) -> String {
    let text = masker.mask(text);
    text[..text.floor_char_boundary(MAX_LINE_BYTES)].replace(char::is_control, " ").trim().to_owned()
}
