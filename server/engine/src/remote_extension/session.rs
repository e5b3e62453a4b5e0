//! The per-turn state of one remote extension, and its failure handling.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use kairo_clients::extension::{Connection, ProjectDirectories, RequestTimeout, RpcError};
use kairo_config::ExtensionSettings;
use kairo_protocol::extension::{Meta, Report, Request, Stage};
use kairo_protocol::{Ending, Level};
use kairo_text::secrets::Masker;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use uuid::Uuid;

use super::RemoteExtensions;
use crate::pipeline::Extension;
use crate::tool_context::ToolContext;
use crate::tools::external::{emit_progress, format_single_line};
use crate::{Project, Turn, TurnError};

const MAX_NOTICES_PER_REQUEST: usize = 10;

/// Concurrent turns share one connection attempt and its result.
type ConnectionAttempt = Arc<OnceCell<Result<Arc<Connection>, String>>>;

/// The engine's latest attempt for each extension. A turn that still holds an earlier one keeps it alive.
pub(super) type ConnectionAttempts = Arc<Mutex<HashMap<String, ConnectionAttempt>>>;

/// The extensions as one turn sees them.
pub(super) struct TurnSessions {
    extensions: Arc<RemoteExtensions>,
    pub sessions: OnceCell<Arc<[Arc<Session>]>>,
}

impl Extension for RemoteExtensions {
    fn create_turn_instance(self: Arc<Self>) -> Option<Arc<dyn Extension>> {
        Some(Arc::new(TurnSessions { extensions: self, sessions: OnceCell::new() }))
    }

    fn shut_down(&self) {
        self.attempts.lock().clear();
    }
}

pub(super) struct Session {
    pub name: String,
    pub settings: Arc<ExtensionSettings>,
    pub connection: Option<Arc<Connection>>,
    trace_id: Uuid,
    attempts: ConnectionAttempts,
    /// Once set, the extension is disabled for the rest of the turn.
    failure: OnceLock<String>,
}

impl TurnSessions {
    /// Connects to all extensions concurrently on the first call in a turn. Fails if a required extension has failed.
    pub(super) async fn get_or_start_sessions(&self, turn: &Turn) -> Result<Arc<[Arc<Session>]>, TurnError> {
        let begin = async || {
            turn.project().secrets().scan_top_directories();
            let trace_id = Uuid::new_v4();
            let extensions = self.extensions.extensions.iter();
            let connections =
                extensions.map(|(name, settings)| self.extensions.start_session(turn, name, settings, trace_id));
            join_all(connections).await.into()
        };
        let sessions = turn.run_until_cancelled(self.sessions.get_or_init(begin)).await?.clone();
        sessions.iter().try_for_each(|session| session.check_required())?;
        Ok(sessions)
    }
}

impl RemoteExtensions {
    async fn start_session(
        &self,
        turn: &Turn,
        name: &str,
        settings: &Arc<ExtensionSettings>,
        trace_id: Uuid,
    ) -> Arc<Session> {
        let attempt = {
            let mut attempts = self.attempts.lock();
            let attempt = attempts.entry(name.to_owned()).or_default();
            if attempt
                .get()
                .is_some_and(|connected| !connected.as_ref().is_ok_and(|connected| connected.client.is_open()))
            {
                *attempt = ConnectionAttempt::default();
            }
            attempt.clone()
        };
        let connected = attempt.get_or_init(|| self.connect(turn.project(), settings)).await.clone();
        let (name, settings, connection) = (name.to_owned(), settings.clone(), connected.clone().ok());
        let attempts = self.attempts.clone();
        let session = Session { name, settings, connection, trace_id, attempts, failure: OnceLock::new() };
        if let Err(error_message) = connected {
            session.disable(turn, &error_message);
        }
        Arc::new(session)
    }

    async fn connect(&self, project: &Project, settings: &ExtensionSettings) -> Result<Arc<Connection>, String> {
        let variables = settings.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        project.secrets().register_variables(variables.chain(settings.token.as_deref().map(|token| ("token", token))));
        let directories = ProjectDirectories {
            root: project.workspace().root(),
            state: project.state(),
            project_state: project.project_state(),
            user: project.user_directory(),
        };
        self.connector.connect(&directories, settings).await.map(Arc::new)
    }
}

impl Session {
    pub(super) fn handles_stage(&self, stage: Stage) -> bool {
        let declares = |connection: &Arc<Connection>| connection.capabilities.stages.contains(&stage);
        self.failure.get().is_none() && self.connection.as_ref().is_some_and(declares)
    }

    /// Sends a stage request. `None` means that the turn continues without the extension.
    pub(super) async fn call_hook<R: Request>(&self, turn: &Turn, params: R) -> Result<Option<R::Result>, TurnError> {
        match self.send_request(turn, params, None).await {
            Ok(result) => return Ok(Some(result)),
            Err(RpcError::Cancelled) => return Err(TurnError::cancelled()),
            Err(RpcError::ErrorResponse(reason)) => self.disable(turn, &format!("failed at {}: {reason}", R::METHOD)),
            Err(RpcError::ConnectionFailed(_)) => {}
        }
        self.check_required().map(|()| None)
    }

    /// `call` is the tool call that the request serves, if it runs a tool.
    pub(super) async fn send_request<R: Request>(
        &self,
        turn: &Turn,
        params: R,
        call: Option<&ToolContext>,
    ) -> Result<R::Result, RpcError> {
        let (Some(connection), None) = (&self.connection, self.failure.get()) else {
            return Err(RpcError::ConnectionFailed(self.failure.get().cloned().unwrap_or_default()));
        };
        if turn.is_cancelled() {
            return Err(RpcError::Cancelled);
        }
        let masker = turn.project().secrets().masker();
        let mut params = json!(params);
        mask_json(&masker, &mut params);
        params["meta"] = json!(self.build_meta(turn));

        let seconds = if call.is_some() { self.settings.tool_timeout } else { self.settings.timeout }.get();
        let timeout = RequestTimeout { seconds, resets_on_progress: call.is_some() };
        let mut notice_count = 0;
        let on_report = |report| match (report, call) {
            (Report::Progress { message, .. }, Some(call)) => emit_progress(call, &message),
            (Report::Notice { level, text, .. }, _) if notice_count < MAX_NOTICES_PER_REQUEST => {
                notice_count += 1;
                turn.notify(level, format!("{}: {}", self.name, format_single_line(&masker, &text)));
            }
            _ => {}
        };
        let result = connection.client.send_request((R::METHOD, params), timeout, turn.cancelled(), on_report).await;
        if let Err(RpcError::ConnectionFailed(error_message)) = &result {
            self.disable(turn, error_message);
            // The next turn reconnects.
            let is_current_attempt = |attempt: &ConnectionAttempt| matches!(attempt.get(), Some(Ok(connected)) if Arc::ptr_eq(connected, connection));
            self.attempts.lock().retain(|_, attempt| !is_current_attempt(attempt));
        }
        result
    }

    /// Disables the extension after a response that matches the schema but is invalid.
    pub(super) fn reject_response(&self, turn: &Turn, error_message: &str) -> Result<(), TurnError> {
        self.disable(turn, error_message);
        self.check_required()
    }

    fn disable(&self, turn: &Turn, error_message: &str) {
        let error_message =
            format_single_line(&turn.project().secrets().masker(), error_message).trim_end_matches('.').to_owned();
        let warning = format!("The extension {} {error_message}. This turn goes on without it.", self.name);
        if self.failure.set(error_message).is_ok() && !self.settings.required {
            turn.notify(Level::Warning, warning);
        }
    }

    fn check_required(&self) -> Result<(), TurnError> {
        let Some(error_message) = self.failure.get().filter(|_| self.settings.required) else {
            return Ok(());
        };
        let message =
            format!("the required extension {} {error_message}; nothing more was sent to the model", self.name);
        Err(TurnError::new(Ending::Error, message))
    }

    fn build_meta(&self, turn: &Turn) -> Meta {
        Meta {
            traceparent: format!("00-{}-{:016x}-01", self.trace_id.simple(), Uuid::new_v4().as_u64_pair().1),
            thread_id: turn.thread_id().to_owned(),
            turn: turn.number(),
            mode: turn.mode(),
            root: turn.project().workspace().root().display().to_string(),
            options: self.settings.options.clone(),
        }
    }
}

/// An extension may run on another machine, so its parameters are masked like a model request.
fn mask_json(masker: &Masker, value: &mut Value) {
    match value {
        Value::String(text) => masker.mask_in_place(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(masker, item)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_json(masker, field)),
        _ => {}
    }
}
