//! `kairo mcp`: Kairo's tools and the whole agent, for any MCP client on stdio. Each call is one turn of a thread.

mod call;
pub mod login;
mod order;
mod progress;
mod questions;
mod task;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use kairo_clients::mcp::{MAX_MESSAGE_BYTES, get_implementation_info};
use kairo_engine::{Engine, Thread};
use kairo_protocol::{AutomaticAnswer, Mode, Op, Prompt};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use tokio::sync::Mutex;

use self::call::{Call, CallState};
use self::order::{OrderedTransport, QueueTicket};
use self::progress::Progress;
use self::questions::{ElicitationRoute, SuspendedCalls};
use crate::exit::Exit;
use crate::options::Common;
use crate::signals::Signals;

/// How long a call waits for a thread lock before it cancels a suspended call that holds the lock.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Args, Clone, Copy)]
pub struct Options {
    /// Serve only the tools that read, and run tasks read-only
    #[arg(long)]
    plan: bool,
    /// Answer yes to questions, but never to trusting a project or leaving the sandbox
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(options: Options, common: &Common) -> anyhow::Result<Exit> {
    let mut signals = Signals::listen()?;
    let engine = common.build_engine()?;
    let result = tokio::select! {
        result = serve(Server::new(&engine, options)?) => result.map(|()| Exit::Done),
        signal = signals.next() => Ok(signal.into()),
    };
    engine.shut_down().await;
    result
}

async fn serve(server: Server) -> anyhow::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let transport = AsyncRwTransport::new(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    match server.serve(OrderedTransport { transport, last_token: None }).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        running => Ok(running?.waiting().await.map(drop)?),
    }
}

struct Server {
    engine: Engine,
    options: Options,
    tools: Vec<Tool>,
    /// Commands share one thread, including its jobs and loopback. File tools use another, so they are not blocked.
    command_thread: Arc<Mutex<Thread>>,
    file_thread: Arc<Mutex<Thread>>,
    suspended_calls: SuspendedCalls,
}

impl Server {
    fn new(engine: &Engine, options: Options) -> anyhow::Result<Self> {
        let session = engine.new_thread();
        let make_thread =
            |name| engine.get_thread(&format!("mcp-{name}-{}", session.id())).map(Mutex::new).map(Arc::new);
        Ok(Self {
            engine: engine.clone(),
            options,
            tools: tools::list_tools(engine, options.plan),
            command_thread: make_thread("commands")?,
            file_thread: make_thread("files")?,
            suspended_calls: SuspendedCalls::default(),
        })
    }

    async fn begin_call(&self, request: CallToolRequestParams, ticket: QueueTicket) -> anyhow::Result<Call> {
        if let Some(state) = &request.request_state {
            return self.suspended_calls.resume(state, request.input_responses.unwrap_or_default());
        }
        ticket.wait_for_predecessor().await;
        let (name, arguments) = (request.name.into_owned(), Value::from(request.arguments.unwrap_or_default()));
        if name == task::NAME {
            drop(ticket);
            return self.begin_task(arguments).await;
        }
        // A file tool holds its ticket, so later calls see its effect. A command blocks only the next command.
        let is_command = tools::is_command_tool(&self.engine, &name);
        let (thread_lock, held_ticket, released_ticket) = if is_command {
            (&self.command_thread, None, Some(ticket))
        } else {
            (&self.file_thread, Some(ticket), None)
        };
        let release_ticket = async { drop(released_ticket) };
        let mut acquire_lock =
            std::pin::pin!(async { tokio::join!(biased; thread_lock.clone().lock_owned(), release_ticket).0 });
        let thread_guard = loop {
            match tokio::time::timeout(QUEUE_TIMEOUT, &mut acquire_lock).await {
                Ok(thread_guard) => break thread_guard,
                Err(_) => self.suspended_calls.cancel_lock_holder(thread_lock),
            }
        };
        thread_guard.wait_until_idle().await;
        let mut call = Call::new(thread_guard.clone(), thread_guard.start(Op::CallTool { name, arguments })?, false);
        (call.thread_guard, call.ticket) = (Some(thread_guard), held_ticket);
        Ok(call)
    }

    async fn begin_task(&self, arguments: Value) -> anyhow::Result<Call> {
        let task::Arguments { prompt, thread_id } = serde_json::from_value(arguments)?;
        let thread_id = thread_id.filter(|id| !id.is_empty());
        let thread = thread_id.map_or_else(|| Ok(self.engine.new_thread()), |id| self.engine.get_thread(&id))?;
        let mode = if self.options.plan { Mode::Plan } else { Mode::Agent };
        let events = thread.start_when_idle(Prompt { mode, ..Prompt::new(prompt) })?.await?;
        Ok(Call::new(thread, events, true))
    }

    /// Runs the call until it finishes, or until a question that the client must answer by retrying the call.
    async fn handle_call(
        &self,
        request: CallToolRequestParams,
        ticket: QueueTicket,
        context: &RequestContext<RoleServer>,
    ) -> anyhow::Result<CallToolResponse> {
        let is_served = self.tools.iter().any(|tool| tool.name == request.name);
        ensure!(is_served, "{} is not allowed: Kairo was started with --plan, and only reads.", request.name);
        let mut call = self.begin_call(request, ticket).await?;
        let mut progress = Progress::new(context);
        loop {
            let (id, question) = match call.run_until_question(&mut progress).await? {
                CallState::Finished(result) => return Ok(result.into()),
                CallState::Asked { id, question } => (id, question),
            };
            let route = ElicitationRoute::from_context(context);
            let answer = match (AutomaticAnswer::decide(question.kind, self.options.yes, route.is_some()), route) {
                (Some(answer), _) => {
                    if let Some(warning) = questions::format_denial_warning(&question, answer) {
                        call.add_warning(warning);
                    }
                    answer.into()
                }
                (None, Some(ElicitationRoute::Retry)) => {
                    return Ok(self.suspended_calls.suspend(id, &question, call).into());
                }
                (None, _) => questions::elicit_answer(context, &question).await,
            };
            call.submit_answer(id, answer);
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let root = self.engine.workspace().root().display();
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(get_implementation_info())
            .with_instructions(format!("Kairo works on the project in {root}. Paths are relative to that folder."))
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &request.name;
        if name != task::NAME && !self.engine.tools().iter().any(|tool| tool.spec().name == *name) {
            let names: Vec<_> = self.tools.iter().map(|tool| &*tool.name).collect();
            let message = format!("there is no tool named {name:?}; the tools are {}", names.join(", "));
            return Err(ErrorData::invalid_params(message, None));
        }
        let ticket = context.extensions.remove().unwrap_or_default();
        // Dropping the call cancels its turn.
        let response = context.ct.run_until_cancelled(self.handle_call(request, ticket, &context)).await;
        let failure = |text: String| CallToolResult::error(vec![ContentBlock::text(text)]).into();
        Ok(match response {
            Some(response) => response.unwrap_or_else(|error| failure(format!("{error:#}"))),
            None => failure("The call was cancelled.".to_owned()),
        })
    }
}
