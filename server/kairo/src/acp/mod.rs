//! `kairo acp`: Kairo as an agent of the Agent Client Protocol, for Zed, JetBrains and others. A session is a thread.
//!
//! Invariant: requests take effect in arrival order, and no request blocks the next.

mod client;
mod editor;
mod message;
mod options;
mod permission;
mod reply;
mod session;
mod sessions;
mod tool_calls;
mod transport;
mod updates;

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{self, ClientRequest, ErrorCode};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, Error, RequestCancellation, on_receive_notification, on_receive_request};
use serde::Serialize;
use serde_json::{Value, json};

use self::session::Session;
use self::sessions::{OpenMode, Sessions};
use crate::exit::Exit;
use crate::options::Common;
use crate::signals::Signals;

/// How long the editor has to read the remaining output at shutdown.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

type Connection = ConnectionTo<agent_client_protocol::Client>;
type Result<T> = std::result::Result<T, Error>;

/// Serves on stdio until the editor disconnects.
pub async fn run(common: &Common) -> anyhow::Result<Exit> {
    let sessions = Arc::new(Sessions::new(common.get_project_directory(), common.build_overrides()));
    let mut signals = Signals::listen()?;
    let (transport, writer_task) = transport::open_stdio();
    let serving = Agent
        .v1()
        .name("kairo")
        .on_receive_request(
            async |request: ClientRequest, responder, connection| {
                let mut response_future =
                    Box::pin(respond_to_request(sessions.clone(), request, responder, connection));
                if futures::poll!(&mut response_future).is_pending() {
                    tokio::spawn(response_future);
                }
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |cancel: schema::CancelNotification, _| {
                sessions.get(&cancel.session_id).iter().for_each(|session| session.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(transport);
    tokio::select! {
        result = serving => result.unwrap_or_else(|error| tracing::debug!("the editor disconnected: {error}")),
        _ = signals.next() => {}
    }
    sessions.close_all().await;
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, writer_task).await;
    Ok(Exit::Done)
}

async fn respond_to_request(
    sessions: Arc<Sessions>,
    request: ClientRequest,
    responder: Responder,
    connection: Connection,
) {
    let mut opened = None;
    let response = handle_request(&sessions, request, responder.cancellation(), connection, &mut opened).await;
    // Fails only if the editor has disconnected.
    let _ = responder.respond_with_result(response);
    // Sent after the response, since an editor drops updates for an unknown session.
    if let Some(session) = opened {
        session.send_commands_and_models().await;
    }
}

async fn handle_request(
    sessions: &Sessions,
    request: ClientRequest,
    cancellation: RequestCancellation,
    connection: Connection,
    opened: &mut Option<Arc<Session>>,
) -> Result<Value> {
    let (start, cwd, servers) = match request {
        ClientRequest::NewSessionRequest(new) => (OpenMode::New, new.cwd, new.mcp_servers),
        ClientRequest::LoadSessionRequest(load) => (OpenMode::Load(load.session_id), load.cwd, load.mcp_servers),
        ClientRequest::ResumeSessionRequest(resume) => {
            (OpenMode::Resume(resume.session_id), resume.cwd, resume.mcp_servers)
        }
        ClientRequest::InitializeRequest(initialize) => {
            let response = build_initialize_response(initialize.client_capabilities.auth.terminal);
            sessions.set_capabilities(initialize.client_capabilities);
            return to_json(response);
        }
        ClientRequest::AuthenticateRequest(_) => return Ok(json!({})),
        ClientRequest::PromptRequest(prompt) => {
            let session = sessions.get(&prompt.session_id)?;
            return to_json(schema::PromptResponse::new(session.run_prompt(prompt.prompt, cancellation).await?));
        }
        ClientRequest::SetSessionModeRequest(set) => {
            return sessions.get(&set.session_id)?.set_mode(&set.mode_id.0).map(|()| json!({}));
        }
        ClientRequest::SetSessionConfigOptionRequest(set) => {
            let options = sessions.get(&set.session_id)?.set_option(&set.config_id.0, &set.value).await?;
            return to_json(schema::SetSessionConfigOptionResponse::new(options));
        }
        ClientRequest::ListSessionsRequest(list) => {
            return to_json(schema::ListSessionsResponse::new(sessions.list(list.cwd)?));
        }
        ClientRequest::CloseSessionRequest(close) => {
            return sessions.close(&close.session_id).await.map(|()| json!({}));
        }
        ClientRequest::DeleteSessionRequest(delete) => {
            return sessions.delete(&delete.session_id).await.map(|()| json!({}));
        }
        other => return Err(Error::method_not_found().data(other.method())),
    };
    let session = opened.insert(sessions.open(&start, cwd, servers, connection).await?);
    let (modes, options) = session.with_options(|choices| (choices.to_mode_state(), choices.to_config_options()));
    let id = session.client.session_id();
    match start {
        OpenMode::New => to_json(schema::NewSessionResponse::new(id).modes(modes).config_options(options)),
        OpenMode::Load(_) => to_json(schema::LoadSessionResponse::new().modes(modes).config_options(options)),
        OpenMode::Resume(_) => to_json(schema::ResumeSessionResponse::new().modes(modes).config_options(options)),
    }
}

/// Kairo has no account. Its one authentication method is to have a model, which `kairo doctor` sets up and checks.
fn build_auth_method(has_terminal: bool) -> schema::AuthMethod {
    let (id, name) = ("set-up", "Set up a model");
    let description = "Start Ollama, or set a provider and its API key in Kairo's config.toml";
    if has_terminal {
        schema::AuthMethod::Terminal(
            schema::AuthMethodTerminal::new(id, name).description(description).args(vec!["--set-up".to_owned()]),
        )
    } else {
        schema::AuthMethod::Agent(schema::AuthMethodAgent::new(id, name).description(description))
    }
}

fn build_initialize_response(has_terminal: bool) -> schema::InitializeResponse {
    let sessions = schema::SessionCapabilities::new()
        .list(schema::SessionListCapabilities::new())
        .delete(schema::SessionDeleteCapabilities::new())
        .resume(schema::SessionResumeCapabilities::new())
        .close(schema::SessionCloseCapabilities::new());
    let capabilities = schema::AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(schema::PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(schema::McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    schema::InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .auth_methods(vec![build_auth_method(has_terminal)])
        .agent_info(schema::Implementation::new("kairo", env!("CARGO_PKG_VERSION")).title("Kairo"))
}

fn to_json(response: impl Serialize) -> Result<Value> {
    serde_json::to_value(response).map_err(make_internal_error)
}

/// Editors display an error's `message`, so it contains `cause`.
fn make_error(code: ErrorCode, cause: impl std::fmt::Display) -> Error {
    Error::new(code, format!("{cause:#}"))
}

fn make_invalid_params_error(cause: impl std::fmt::Display) -> Error {
    make_error(ErrorCode::InvalidParams, cause)
}

fn make_internal_error(cause: impl std::fmt::Display) -> Error {
    make_error(ErrorCode::InternalError, cause)
}
