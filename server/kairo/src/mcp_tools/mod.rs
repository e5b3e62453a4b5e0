//! An extension that offers the tools, prompts and resources of the configured MCP servers. Servers start
//! with the first task.

mod content;
mod input;
mod lookup;
mod selection;
mod tool;

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use futures::TryStreamExt;
use kairo_clients::mcp::{Server, ServerConfig, TokenFile, Transport};
use kairo_engine::pipeline::{Call, Extension, Input, Next, Shortcuts, Step};
use kairo_engine::tools::ToolOutput;
use kairo_engine::{Project, Turn, TurnError};
use kairo_models::model::{Chunk, ChunkStream};
use kairo_protocol::Level;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use self::selection::ToolSelection;
use self::tool::McpTool;

#[derive(Default)]
pub struct McpExtension {
    configs: Vec<ServerConfig>,
    pool: Mutex<Option<Arc<ServerPool>>>,
    start_tasks: Mutex<JoinSet<()>>,
    secret_registration: OnceLock<()>,
}

struct ServerPool {
    servers: Vec<Arc<Server>>,
}

impl ServerPool {
    fn list_tools(&self) -> Vec<Arc<McpTool>> {
        tool::collect_tools(&self.servers)
    }
}

impl McpExtension {
    /// If two servers have the same id, the later one takes precedence.
    pub fn new(servers: &[ServerConfig]) -> Self {
        let by_id: BTreeMap<_, _> = servers.iter().map(|server| (&server.id, server.clone())).collect();
        Self { configs: by_id.into_values().collect(), ..Self::default() }
    }

    fn get_pool(&self, project: &Project) -> Arc<ServerPool> {
        let (root, cache_directory) = (project.workspace().root(), project.project_state());
        let servers = || {
            self.configs
                .iter()
                .map(|config| Server::new(config.clone(), root, project.state().path(), cache_directory))
                .collect()
        };
        self.pool.lock().get_or_insert_with(|| Arc::new(ServerPool { servers: servers() })).clone()
    }

    /// Starts, in the background, each server that is not connected.
    fn start_servers(&self, project: &Project) {
        let mut starting = self.start_tasks.lock();
        while starting.try_join_next().is_some() {}
        for connect_future in self.get_pool(project).servers.iter().cloned().filter_map(Server::start) {
            starting.spawn(connect_future);
        }
    }

    /// Registers configured credentials for masking: a server may echo them, and the project config may hold them.
    fn register_secrets(&self, project: &Project) {
        self.secret_registration.get_or_init(|| {
            for config in &self.configs {
                let (Transport::Stdio { env: values, .. } | Transport::Http { headers: values, .. }) =
                    &config.transport;
                project.secrets().register_variables(values.iter().map(|(name, value)| {
                    match name.eq_ignore_ascii_case("authorization") {
                        true => ("token", value.split_whitespace().last().unwrap_or_default()),
                        false => (name.as_str(), value.as_str()),
                    }
                }));
                if let Transport::Http { url, .. } = &config.transport {
                    let tokens = TokenFile::new(project.state().path(), url).list_secrets();
                    project.secrets().register_variables(tokens.iter().map(|token| ("token", token.as_str())));
                }
                // A database URL often contains a password.
                if let Transport::Stdio { arguments, .. } = &config.transport {
                    let variables = arguments.iter().map(|argument| ("address", argument.as_str()));
                    project.secrets().register_variables(variables);
                }
            }
        });
    }
}

#[async_trait]
impl Extension for McpExtension {
    fn shut_down(&self) {
        self.start_tasks.lock().abort_all();
        self.pool.lock().take();
    }

    fn list_shortcuts(&self, project: &Project) -> Shortcuts {
        self.get_pool(project).list_shortcuts()
    }

    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        self.register_secrets(turn.project());
        // The servers start concurrently with model resolution.
        self.start_servers(turn.project());
        let pool = self.get_pool(turn.project());
        pool.expand_prompt(turn, input).await?;
        pool.attach_resources(turn, input).await
    }

    async fn inject_tools(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let pool = self.get_pool(turn.project());
        // The key includes the server ids, so adding a server reselects the tools despite the prompt cache miss.
        let ids: Vec<_> = self.configs.iter().map(|config| config.id.as_str()).collect();
        let key = format!("mcp tools of {} for {}", ids.join(" "), step.worker.name);
        let selection = match turn.load_thread_value::<ToolSelection>(&key) {
            Some(selection) => selection,
            None => turn.run_until_cancelled(ToolSelection::select_tools(&pool, step.worker, &*step.model)).await?,
        };
        // An empty selection is not stored, so that a server that failed is retried.
        if !selection.is_empty() {
            turn.store_thread_value(&key, &selection);
        }
        if !selection.direct.is_empty() {
            let tools = pool.list_tools();
            let direct = selection.direct.iter().filter_map(|name| tools.iter().find(|tool| tool.spec.name == *name));
            let mut described_ids = HashSet::new();
            step.tools.extend(direct.map(|tool| tool.to_external_tool(described_ids.insert(&tool.server.config.id))));
        }
        if !selection.to_look_up.is_empty() {
            step.tools.extend(lookup::create_proxy_tools(&pool, &selection.to_look_up, step.worker.read_only));
        }
        for server in &pool.servers {
            if let Some(error) = server.take_unreported_error() {
                let text = format!("The MCP server {} is not available: {error}", server.config.id);
                turn.notify(Level::Warning, turn.project().load_masker().await.mask(&text));
            }
        }
        Ok(())
    }

    fn stream_transform(&self, turn: &Arc<Turn>, step: &Step<'_>, stream: ChunkStream) -> ChunkStream {
        let offered: Vec<_> = step.tools.iter().map(|tool| tool.spec().name.clone()).collect();
        if !offered.iter().any(|name| name == lookup::CALL_TOOL_NAME) {
            return stream;
        }
        let pool = self.get_pool(turn.project());
        Box::pin(stream.map_ok(move |mut chunk| {
            if let Chunk::ToolCall(call) = &mut chunk
                && !offered.contains(&call.name)
                && lookup::find_by_name(&pool.list_tools(), &call.name).is_some()
            {
                lookup::wrap_call(call);
            }
            chunk
        }))
    }

    async fn execute_tool(&self, turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        self.register_secrets(turn.project());
        if call.tool.spec().name != lookup::CALL_TOOL_NAME || call.tool.origin().is_some() {
            return next.run(call).await;
        }
        let pool = self.get_pool(turn.project());
        match turn.run_until_cancelled(lookup::resolve_call(&pool, &call.arguments)).await? {
            Ok((tool, arguments)) => next.run(Call { tool, arguments, ..call }).await,
            Err(error) => Ok(ToolOutput::failure(error)),
        }
    }
}
