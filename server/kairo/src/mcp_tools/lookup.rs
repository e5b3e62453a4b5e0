//! `find_tools` and `call_tool`: proxies for any number of remote tools, whose specs then use no tokens until needed.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use kairo_engine::tool_context::ToolContext;
use kairo_engine::tools::external::ExternalTool;
use kairo_engine::tools::{Tool, ToolOutput, decode_arguments};
use kairo_protocol::Effect;
use kairo_protocol::message::{ToolCall, ToolSpec};
use kairo_text::ranking::QueryTerms;
use serde_json::{Value, json};

use super::ServerPool;
use super::tool::McpTool;

pub(super) const CALL_TOOL_NAME: &str = "call_tool";
const FIND_TOOL_NAME: &str = "find_tools";
const MAX_DESCRIBED_TOOLS: usize = 3;
const MAX_LISTED_NAMES: usize = 60;

/// `servers` is listed in the description of `find_tools`.
pub(super) fn create_proxy_tools(pool: &Arc<ServerPool>, servers: &[String], read_only: bool) -> [Arc<dyn Tool>; 2] {
    let find = ToolSpec {
        name: FIND_TOOL_NAME.into(),
        description: format!("Find more tools, of: {}.", servers.join(", ")),
        parameters: json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}),
    };
    let call = ToolSpec {
        name: CALL_TOOL_NAME.into(),
        description: format!("Call a tool that {FIND_TOOL_NAME} gave."),
        parameters: json!({
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}},
            "required": ["name"],
        }),
    };
    let effect = if read_only { Effect::Read } else { Effect::Execute };
    // Never runs: the extension substitutes the target tool, so that permissions are checked for that tool.
    let forward = ExternalTool::new(call, effect, None, |_, _| {
        Box::pin(async { anyhow::bail!("{CALL_TOOL_NAME} was not forwarded") })
    });
    [Arc::new(FindTool { spec: find, pool: pool.clone() }), Arc::new(forward)]
}

/// Returns the tool whose full name is `name`, or else the only tool whose `remote_name` is `name`.
pub(super) fn find_by_name<'a>(tools: &'a [Arc<McpTool>], name: &str) -> Option<&'a Arc<McpTool>> {
    let mut candidates = tools.iter().filter(|tool| tool.remote_name == name);
    let unique_match = candidates.next().filter(|_| candidates.next().is_none());
    tools.iter().find(|tool| tool.spec.name == name).or(unique_match)
}

/// Resolves a call to [`CALL_TOOL_NAME`] into the target tool and its arguments. The error is sent to the model.
pub(super) async fn resolve_call(pool: &ServerPool, call: &Value) -> Result<(Arc<dyn Tool>, Value), String> {
    let name = call["name"].as_str().unwrap_or_default();
    let tools = pool.wait_for_tools(|tools| find_by_name(tools, name).is_some()).await;
    let tool =
        find_by_name(&tools, name).ok_or_else(|| format!("There is no tool named {name:?}. Use {FIND_TOOL_NAME}."))?;
    Ok((tool.to_external_tool(false), decode_arguments(&tool.spec, &call["arguments"].to_string())?))
}

/// Rewrites `call` as a `call_tool` call, since models often call a tool directly after looking it up.
pub(super) fn wrap_call(call: &mut ToolCall) {
    let raw_arguments = std::mem::take(&mut call.arguments);
    let arguments = serde_json::from_str(&raw_arguments).unwrap_or(Value::from(raw_arguments));
    call.arguments = json!({"name": call.name, "arguments": arguments}).to_string();
    call.name = CALL_TOOL_NAME.to_owned();
}

impl ServerPool {
    /// Waits for starting servers until `condition` holds for the tools, or all servers have started or failed.
    async fn wait_for_tools(&self, condition: impl Fn(&[Arc<McpTool>]) -> bool) -> Vec<Arc<McpTool>> {
        let mut starting: futures::stream::FuturesUnordered<_> =
            self.servers.iter().map(|server| server.wait_for_tool_list()).collect();
        loop {
            let tools = self.list_tools();
            if condition(&tools) || futures::StreamExt::next(&mut starting).await.is_none() {
                return tools;
            }
        }
    }
}

struct FindTool {
    spec: ToolSpec,
    pool: Arc<ServerPool>,
}

#[async_trait]
impl Tool for FindTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn effect(&self) -> Effect {
        Effect::Read
    }

    async fn run(&self, context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
        let query = QueryTerms::new(arguments["query"].as_str().unwrap_or_default(), "");
        let rank = |tools: &[Arc<McpTool>]| {
            let is_usable = |tool: &&Arc<McpTool>| !context.is_read_only() || tool.effect == Effect::Read;
            rank_tools(tools.iter().filter(is_usable).cloned().collect(), &query)
        };
        let found = self.pool.wait_for_tools(|tools| rank(tools).1 > 0);
        let (tools, match_count) = rank(&context.turn().run_until_cancelled(found).await?);
        let (best, others) = tools.split_at(match_count.min(MAX_DESCRIBED_TOOLS));

        let describe = |ToolSpec { name, description, parameters }: &ToolSpec| {
            format!("{name}: {description}\nArguments: {parameters}")
        };
        let mut parts: Vec<_> = best.iter().map(|tool| describe(&tool.spec)).collect();
        let mut described_ids = HashSet::new();
        parts.extend(
            best.iter()
                .filter(|tool| described_ids.insert(&tool.server.config.id))
                .filter_map(|tool| tool.format_instructions()),
        );
        let hint = format!("Use one with {CALL_TOOL_NAME}.");
        parts.push(if best.is_empty() { "No tool matches.".to_owned() } else { hint });
        if !others.is_empty() {
            let names: Vec<_> = others.iter().take(MAX_LISTED_NAMES).map(|tool| tool.spec.name.as_str()).collect();
            parts.push(format!("{} of {} others, to look up by name: {}", names.len(), others.len(), names.join(", ")));
        }
        Ok(ToolOutput::success(parts.join("\n\n"), format!("{match_count} of {} tools", tools.len())))
    }
}

/// Returns `tools` by descending score, and the match count.
fn rank_tools(tools: Vec<Arc<McpTool>>, query: &QueryTerms) -> (Vec<Arc<McpTool>>, usize) {
    let scores = query.score_documents(tools.iter().map(|tool| {
        let config = &tool.server.config;
        let label = config.label.as_deref().unwrap_or_default();
        [(&*tool.remote_name, 6.0), (&*tool.spec.description, 2.0), (&*config.id, 1.0), (label, 1.0)]
    }));
    let match_count = scores.iter().filter(|score| **score > 0.0).count();
    let mut scored: Vec<_> = scores.into_iter().zip(tools).collect();
    // On a tie, prefer the shorter name: `navigate` before `navigate_back`.
    scored.sort_by_key(|(_, tool)| tool.remote_name.len());
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    (scored.into_iter().map(|(_, tool)| tool).collect(), match_count)
}
