//! One live session with a server, on a child's stdio or over streamable HTTP.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use kairo_exec::process::StdioProcess;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, CancelledNotificationParam, ClientRequest,
    GetPromptRequestParams, InputRequest, ProgressNotificationParam, Prompt, PromptMessage, ProtocolVersion,
    ReadResourceRequestParams, Resource, ResourceContents, ServerResult, SubscriptionFilter, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::auth::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::sync::Notify;
use url::Url;

use super::config::{ServerConfig, Transport};
use super::handler::{Confirmation, Handler, answer_elicitation};
use super::oauth::TokenFile;
use crate::http_client::build_http_client;

/// The total timeout, which applies even if the server keeps reporting progress.
const MAX_CALL_DURATION: Duration = Duration::from_secs(3600);
const MAX_PAGES: usize = 1000;
/// The list serves only completion, and a resource that is not in it can still be read.
const MAX_RESOURCE_PAGES: usize = 10;
const MAX_INPUT_ROUNDS: u32 = 10;
/// Grows with each round in which a server asks only to be called again.
const POLL_DELAY: Duration = Duration::from_millis(100);

/// Dropping it ends the session, and the server's processes.
pub struct Connection {
    service: RunningService<RoleClient, Handler>,
    process: Option<StdioProcess>,
}

impl Connection {
    /// The handshake comes first, since some older servers hang or exit on any other request.
    pub(super) async fn open(config: &ServerConfig, root: &Path, state_directory: &Path) -> anyhow::Result<Self> {
        let first = Self::try_open(config, root, state_directory, ClientLifecycleMode::Initialize).await;
        let is_rejected =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(ClientInitializeError::JsonRpcError(_)));
        if !first.as_ref().is_err_and(is_rejected) {
            return first;
        }
        let without_handshake = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let Ok(connection) = Self::try_open(config, root, state_directory, without_handshake).await else {
            return first;
        };
        tokio::spawn(subscribe_to_list_changes(connection.service.peer().clone(), connection.get_list_changes()));
        Ok(connection)
    }

    async fn try_open(
        config: &ServerConfig,
        root: &Path,
        state_directory: &Path,
        lifecycle: ClientLifecycleMode,
    ) -> anyhow::Result<Self> {
        let (listener, id) = (Handler::new(), &config.id);
        match &config.transport {
            Transport::Stdio { command, arguments, env, working_directory } => {
                let (process, input, output) =
                    StdioProcess::spawn(command, arguments, env, &root.join(working_directory))
                        .with_context(|| format!("cannot start {command}"))?;
                let pipes = AsyncRwTransport::new(output, input).with_max_line_length(super::MAX_MESSAGE_BYTES);
                match serve_client_with_lifecycle(listener, pipes, lifecycle).await {
                    Ok(service) => Ok(Self { service, process: Some(process) }),
                    Err(ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. }) => {
                        Err(make_exit_error(&process).await)
                    }
                    Err(error) => Err(error.into()),
                }
            }
            Transport::Http { url, headers } => {
                let parsed = Url::parse(url).context("its url cannot be read")?;
                let config =
                    StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(parse_headers(headers)?);
                let client = build_http_client(&parsed)?;
                let service = match TokenFile::new(state_directory, url)
                    .restore_login()
                    .await
                    .context("its login cannot be restored")?
                {
                    Some(manager) => {
                        let http = StreamableHttpClientTransport::with_client(AuthClient::new(client, manager), config);
                        serve_client_with_lifecycle(listener, http, lifecycle).await
                    }
                    None => {
                        serve_client_with_lifecycle(
                            listener,
                            StreamableHttpClientTransport::with_client(client, config),
                            lifecycle,
                        )
                        .await
                    }
                };
                let service = service.map_err(|error| match error {
                    _ if error.is_authorization_required() => {
                        anyhow!("it requires authorization; run `kairo mcp login {id}`, or put a token in its headers")
                    }
                    ClientInitializeError::TransportError { error, .. } => extract_root_cause(&*error.error),
                    error => error.into(),
                });
                // Report only the origin, since the rest of a URL often contains an API key.
                Ok(Self { service: service.context(parsed.origin().ascii_serialization())?, process: None })
            }
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub(super) async fn list_tools(&self) -> anyhow::Result<Vec<Tool>> {
        if self.service.peer_info().is_some_and(|server| server.capabilities.tools.is_none()) {
            return Ok(Vec::new());
        }
        Ok(self.check_result(self.service.list_all_tools_with_max_pages(MAX_PAGES).await).await?.items)
    }

    pub(super) fn get_instructions(&self) -> Option<String> {
        self.service.peer_info()?.instructions.clone()
    }

    /// Notified when one of the server's lists changes.
    pub(super) fn get_list_changes(&self) -> Arc<Notify> {
        self.service.service().list_changed.clone()
    }

    pub async fn list_prompts(&self) -> anyhow::Result<Vec<Prompt>> {
        if self.service.peer_info().is_some_and(|server| server.capabilities.prompts.is_none()) {
            return Ok(Vec::new());
        }
        Ok(self.check_result(self.service.list_all_prompts_with_max_pages(MAX_PAGES).await).await?.items)
    }

    pub async fn list_resources(&self) -> anyhow::Result<Vec<Resource>> {
        if self.service.peer_info().is_some_and(|server| server.capabilities.resources.is_none()) {
            return Ok(Vec::new());
        }
        Ok(self.check_result(self.service.list_all_resources_with_max_pages(MAX_RESOURCE_PAGES).await).await?.items)
    }

    pub async fn get_prompt(&self, request: GetPromptRequestParams) -> anyhow::Result<Vec<PromptMessage>> {
        Ok(self.check_result(self.service.get_prompt(request).await).await?.messages)
    }

    pub async fn read_resource(&self, uri: &str) -> anyhow::Result<Vec<ResourceContents>> {
        Ok(self.check_result(self.service.read_resource(ReadResourceRequestParams::new(uri)).await).await?.contents)
    }

    /// Sends a cancellation if `cancelled` completes first, or if there is no response or progress within `timeout`.
    /// `confirm` asks the user a question of the server.
    pub async fn call_tool<F: Future<Output = bool>>(
        &self,
        mut call: CallToolRequestParams,
        timeout: Duration,
        on_progress: impl Fn(ProgressNotificationParam),
        confirm: impl Fn(Confirmation) -> F,
        cancelled: impl Future<Output = ()>,
    ) -> anyhow::Result<CallToolResult> {
        let mut cancelled = std::pin::pin!(cancelled);
        for round in 0..MAX_INPUT_ROUNDS {
            let required = match self.send_call(call.clone(), timeout, &on_progress, &confirm, &mut cancelled).await? {
                ServerResult::CallToolResult(result) => return Ok(result),
                ServerResult::EmptyResult(_) => return Ok(CallToolResult::success(Vec::new())),
                ServerResult::InputRequiredResult(required) => required,
                _ => bail!("its answer is not a tool's result"),
            };
            let mut responses = BTreeMap::new();
            for (key, request) in required.input_requests.unwrap_or_default() {
                let InputRequest::Elicitation(request) = request else {
                    bail!("it requires sampling or roots, which Kairo does not offer")
                };
                responses.insert(key, serde_json::to_value(answer_elicitation(&request.params, &confirm).await)?);
            }
            if responses.is_empty() {
                tokio::time::sleep(POLL_DELAY * round).await;
            }
            (call.input_responses, call.request_state) =
                ((!responses.is_empty()).then_some(responses), required.request_state);
        }
        bail!("it still required input after {MAX_INPUT_ROUNDS} rounds")
    }

    async fn send_call<F: Future<Output = bool>>(
        &self,
        call: CallToolRequestParams,
        timeout: Duration,
        on_progress: impl Fn(ProgressNotificationParam),
        confirm: impl Fn(Confirmation) -> F,
        mut cancelled: impl Future<Output = ()> + Unpin,
    ) -> anyhow::Result<ServerResult> {
        let handler = self.service.service();
        let mut progress = handler.progress.subscribe();
        let options = PeerRequestOptions::with_timeout(timeout)
            .reset_timeout_on_progress()
            .with_max_total_timeout(MAX_CALL_DURATION.max(timeout));
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(call));
        let handle = self.check_result(self.service.send_cancellable_request(request, options).await).await?;
        let (id, token) = (handle.id.clone(), handle.progress_token.clone());
        let mut response = std::pin::pin!(handle.await_response());
        loop {
            tokio::select! {
                response = &mut response => return self.check_result(response).await,
                () = &mut cancelled => {
                    let _ = self.service.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await;
                    bail!("the user stopped the call");
                }
                Ok(progress) = progress.recv() => if progress.progress_token == token {
                    on_progress(progress);
                },
                Some((confirmation, answer)) = handler.receive_question() => {
                    let _ = answer.send(confirm(confirmation).await);
                }
            }
        }
    }

    async fn check_result<T>(&self, result: Result<T, ServiceError>) -> anyhow::Result<T> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => Err(self.convert_error(error).await),
        }
    }

    async fn convert_error(&self, error: ServiceError) -> anyhow::Error {
        match (error, &self.process) {
            (ServiceError::McpError(error), _) => anyhow!(error.message),
            (ServiceError::Timeout { timeout }, _) => anyhow!("it gave no answer in {timeout:?}"),
            (ServiceError::TransportClosed | ServiceError::TransportSend(_), Some(process)) => {
                make_exit_error(process).await
            }
            (ServiceError::TransportSend(error), None) => extract_root_cause(&*error.error),
            (error, _) => error.into(),
        }
    }
}

/// Without a handshake, a server reports changed lists only to a subscription. This ends with the connection.
async fn subscribe_to_list_changes(peer: Peer<RoleClient>, list_changed: Arc<Notify>) {
    let mut filter = SubscriptionFilter::new();
    (filter.tools_list_changed, filter.prompts_list_changed, filter.resources_list_changed) =
        (Some(true), Some(true), Some(true));
    let Ok(mut subscription) = peer.listen(filter).await else { return };
    while let Ok(Some(_)) = subscription.next().await {
        list_changed.notify_one();
    }
}

async fn make_exit_error(process: &StdioProcess) -> anyhow::Error {
    match process.read_stderr_tail().await {
        stderr_tail if stderr_tail.is_empty() => anyhow!("it exited"),
        stderr_tail => anyhow!("it exited; stderr: {stderr_tail}"),
    }
}

/// Returns the innermost cause, since the outer HTTP errors repeat the full URL and add no detail.
fn extract_root_cause(error: &(dyn std::error::Error + 'static)) -> anyhow::Error {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(inner)) => inner,
        _ => error,
    };
    let cause = anyhow::Chain::new(error).last().unwrap_or(error).to_string();
    anyhow!(cause.lines().next().unwrap_or_default().chars().take(300).collect::<String>())
}

fn parse_headers(headers: &BTreeMap<String, String>) -> anyhow::Result<HashMap<HeaderName, HeaderValue>> {
    let header = |(name, value): (&String, &String)| {
        let pair = name.parse().ok().zip(value.trim().parse().ok());
        pair.with_context(|| format!("its header {name:?} has a character that HTTP does not allow"))
    };
    headers.iter().map(header).collect()
}
