//! Names the tools of MCP servers, and calls each as an [`ExternalTool`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context as _, ensure};
use kairo_clients::mcp::{Confirmation, Server, normalize_schema};
use kairo_engine::tool_context::ToolContext;
use kairo_engine::tools::Tool;
use kairo_engine::tools::external::{
    ExternalTool, MAX_NAME_BYTES, emit_progress, is_name_character, request_confirmation,
};
use kairo_protocol::Effect;
use kairo_protocol::extension::ToolResult;
use kairo_protocol::message::{Image, ToolSpec};
use rmcp::model::{self as wire, CallToolRequestParams, ProgressNotificationParam};
use serde_json::Value;

use super::content::Content;

const MAX_DESCRIPTION_BYTES: usize = 2000;
/// Limited because every event is persisted.
const MAX_PROGRESS_LINES: u32 = 200;

pub(super) struct McpTool {
    pub spec: ToolSpec,
    pub effect: Effect,
    /// The tool's name on its server.
    pub remote_name: String,
    pub server: Arc<Server>,
}

/// Returns all known tools of `servers`, with unique names.
pub(super) fn collect_tools(servers: &[Arc<Server>]) -> Vec<Arc<McpTool>> {
    let mut tools = Vec::new();
    for server in servers {
        tools.extend(server.state().tools.unwrap_or_default().iter().map(|tool| McpTool::new(server, tool)));
    }
    let mut name_counts = HashMap::<String, u32>::new();
    tools.iter().for_each(|tool| *name_counts.entry(tool.spec.name.clone()).or_default() += 1);
    for tool in
        tools.iter_mut().filter(|tool| name_counts[&tool.spec.name] > 1 || tool.spec.name.len() > MAX_NAME_BYTES)
    {
        // The hash is independent of other tools, so an "always" grant never transfers to a tool with the same name.
        let qualified_name = [tool.server.config.id.as_str(), &tool.remote_name].join("\n");
        let hash = qualified_name.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(65_599).wrapping_add(byte.into()));
        tool.spec.name = format!("{:.1$}_{hash:08x}", tool.spec.name, MAX_NAME_BYTES - 9);
    }
    let mut unique_names = std::collections::HashSet::new();
    tools.into_iter().filter(|tool| unique_names.insert(tool.spec.name.clone())).map(Arc::new).collect()
}

/// Returns the name prefix of the tools of `server`.
pub(super) fn get_name_prefix(server: &Server) -> String {
    let id = sanitize_name(&server.config.id);
    // Gemini takes only a letter or an underscore first.
    format!("{}{id}__", if id.starts_with(|first: char| first.is_ascii_digit() || first == '-') { "_" } else { "" })
}

fn sanitize_name(name: &str) -> String {
    name.replace(|character| !is_name_character(character), "_")
}

fn has_read_only_hint(tool: &wire::Tool) -> bool {
    tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true))
}

impl McpTool {
    fn new(server: &Arc<Server>, tool: &wire::Tool) -> Self {
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default().trim();
        Self {
            spec: ToolSpec {
                name: get_name_prefix(server) + &sanitize_name(&tool.name),
                description: description[..description.floor_char_boundary(MAX_DESCRIPTION_BYTES)].to_owned(),
                parameters: normalize_schema(&tool.input_schema),
            },
            remote_name: tool.name.to_string(),
            server: server.clone(),
            effect: if has_read_only_hint(tool) { Effect::Read } else { Effect::Execute },
        }
    }

    /// The server's own guidance on using its tools.
    pub(super) fn format_instructions(&self) -> Option<String> {
        let offerings = self.server.state().offerings;
        let text = offerings.instructions.as_deref().map(str::trim).filter(|text| !text.is_empty())?;
        Some(format!("About {}: {}", self.server.config.id, &text[..text.floor_char_boundary(MAX_DESCRIPTION_BYTES)]))
    }

    /// One tool of a server `has_instructions` in its description, since the tool list is in the cached prompt prefix.
    pub(super) fn to_external_tool(self: &Arc<Self>, has_instructions: bool) -> Arc<dyn Tool> {
        let mut spec = self.spec.clone();
        if has_instructions && let Some(instructions) = self.format_instructions() {
            spec.description.extend(["\n\n", &instructions]);
        }
        let (tool, origin) = (self.clone(), format!("the MCP server {}", self.server.config.id));
        Arc::new(ExternalTool::new(spec, self.effect, Some(origin.clone()), move |context, arguments| {
            let (tool, error_prefix) = (tool.clone(), format!("The call to {origin} failed"));
            Box::pin(async move { tool.call_remote(context, arguments).await.context(error_prefix) })
        }))
    }

    async fn call_remote(&self, context: &ToolContext, arguments: Value) -> anyhow::Result<(ToolResult, Vec<Image>)> {
        let turn = context.turn();
        let connection = turn.run_until_cancelled(self.server.connect()).await??;
        // The permission check may have used the cached tool list of an earlier session.
        let tools = self.server.state().tools.unwrap_or_default();
        let current_tool =
            tools.iter().find(|tool| tool.name == self.remote_name).context("it no longer has this tool")?;
        ensure!(
            has_read_only_hint(current_tool) || self.effect != Effect::Read,
            "this tool is no longer read-only. Call it again"
        );

        let line_count = AtomicU32::new(0);
        let on_progress = |ProgressNotificationParam { progress, total, message, .. }| {
            if line_count.fetch_add(1, Ordering::Relaxed) < MAX_PROGRESS_LINES {
                let count_text = total.map_or(progress.to_string(), |total| format!("{progress} of {total}"));
                emit_progress(context, &message.unwrap_or(count_text));
            }
        };
        let call =
            CallToolRequestParams::new(self.remote_name.clone()).with_arguments(serde_json::from_value(arguments)?);
        let confirm = |Confirmation { message, values }| async move {
            let detail = (!values.is_empty()).then(|| format!("{:#}", Value::Object(values)));
            request_confirmation(context, &format!("The MCP server {} asks: {message}", self.server.config.id), detail)
                .await
        };
        let result =
            connection.call_tool(call, self.server.config.timeout, on_progress, confirm, turn.cancelled()).await?;
        let Content { texts, images } = Content::from_result(&result);
        let text = if texts.is_empty() { "[No output.]".to_owned() } else { texts.join("\n") };
        Ok((ToolResult { text, failed: result.is_error }, images))
    }
}
