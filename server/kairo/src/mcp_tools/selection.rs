//! Selects which remote tools are included in a worker's prompt, and which it must look up.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use kairo_clients::mcp::Server;
use kairo_engine::Worker;
use kairo_models::model::Model;
use kairo_models::token_estimator::TokenEstimator;
use serde::{Deserialize, Serialize};

use super::ServerPool;
use super::tool::{McpTool, get_name_prefix};

/// How long a task waits for a server that has no cached tool list.
const INITIAL_LIST_TIMEOUT: Duration = Duration::from_secs(3);
/// About 1,000 tokens, which a local model reads in a few seconds.
const LOCAL_BYTE_BUDGET: usize = 4_000;
const REMOTE_BYTE_BUDGET: usize = 32_000;

/// Stored with the thread, since a change to the tool list invalidates the model server's prompt cache.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ToolSelection {
    pub direct: Vec<String>,
    /// The servers whose tools must be looked up, formatted for the model.
    pub to_look_up: Vec<String>,
}

impl ToolSelection {
    pub(super) fn is_empty(&self) -> bool {
        self.direct.is_empty() && self.to_look_up.is_empty()
    }

    pub(super) async fn select_tools(pool: &ServerPool, worker: &Worker, model: &dyn Model) -> Self {
        if let Some(patterns) = &worker.tools {
            return Self::from_patterns(pool, worker, patterns).await;
        }
        let awaited: Vec<_> = pool.servers.iter().filter(|server| !server.state().is_slow).collect();
        let tool_lists = join_all(awaited.iter().map(|server| server.wait_for_tool_list()));
        if tokio::time::timeout(INITIAL_LIST_TIMEOUT, tool_lists).await.is_err() {
            awaited.iter().for_each(|server| server.mark_slow());
        }
        // Read before `pool.list_tools()`, so that a server that finishes starting in between is in at least one.
        let pending: Vec<_> = pool.servers.iter().map(|server| server.state().is_pending()).collect();
        let tools = pool.list_tools();
        let mut servers = Vec::new();
        for (server, is_pending) in pool.servers.iter().zip(pending) {
            let server_tools = tools.iter().filter(|tool| Arc::ptr_eq(&tool.server, server));
            let usable: Vec<_> = server_tools.filter(|tool| worker.may_use(&tool.spec.name, tool.effect)).collect();
            servers.push((server, is_pending, usable));
        }
        servers.sort_by_cached_key(|(_, _, tools)| count_spec_bytes(tools));

        let (mut selection, mut byte_budget) = (Self::default(), get_byte_budget(model));
        for (server, is_pending, tools) in servers {
            if let Some(remaining) = byte_budget.checked_sub(count_spec_bytes(&tools)).filter(|_| !is_pending) {
                byte_budget = remaining;
                selection.direct.extend(tools.iter().map(|tool| tool.spec.name.clone()));
            } else {
                let (id, label) = (&server.config.id, server.config.label.as_ref());
                selection.to_look_up.push(label.map_or(id.clone(), |label| format!("{id} ({label})")));
            }
        }
        selection
    }

    /// Selects exactly the tools that match `patterns`, regardless of size, and waits for their servers to list them.
    async fn from_patterns(pool: &ServerPool, worker: &Worker, patterns: &[String]) -> Self {
        let is_named = |server: &&Arc<Server>| {
            let prefix = get_name_prefix(server);
            let covers = |pattern: &String| pattern.strip_suffix('*').is_some_and(|start| prefix.starts_with(start));
            patterns.iter().any(|pattern| pattern.starts_with(&prefix) || covers(pattern))
        };
        join_all(pool.servers.iter().filter(is_named).map(|server| server.wait_for_tool_list())).await;
        let listed = pool.list_tools().into_iter().filter(|tool| worker.may_use(&tool.spec.name, tool.effect));
        Self { direct: listed.map(|tool| tool.spec.name.clone()).collect(), ..Self::default() }
    }
}

/// At most 1/16 of the context window.
fn get_byte_budget(model: &dyn Model) -> usize {
    let max_bytes = if model.is_local() { LOCAL_BYTE_BUDGET } else { REMOTE_BYTE_BUDGET };
    let window = model.capabilities().window;
    window.map_or(max_bytes, |tokens| max_bytes.min(TokenEstimator::default().estimate_bytes(tokens / 16)))
}

fn count_spec_bytes(tools: &[&Arc<McpTool>]) -> usize {
    tools.iter().map(|tool| serde_json::json!(tool.spec).to_string().len()).sum()
}
