//! Routes each request to its handler, and declares the server capabilities in `initialize`.

use std::sync::Arc;

use futures::TryFutureExt;
use kairo_protocol::sidecar::{DiagnosticsParams, InitializationOptions, Method, command, method};
use serde_json::{Value, json};
use tower_lsp_server::jsonrpc::{Error, ErrorCode, Result};
use tower_lsp_server::ls_types::*;
use tower_lsp_server::{Client, ClientSocket, LanguageServer, LspService, LspServiceBuilder};

use super::peer::KnownEditor;
use super::text::Encoding;
use super::{Session, actions, commands, completion, rewrite, sidecar, uri, watchers};

/// LSP's `RequestFailed` code: the request was valid but failed.
const REQUEST_FAILED: ErrorCode = ErrorCode::ServerError(-32803);

pub struct Server(pub(super) Arc<Session>);

pub fn build_service(session: impl FnOnce(Client) -> Session) -> (LspService<Server>, ClientSocket) {
    let routes = LspService::build(|client| Server(Arc::new(session(client))))
        .custom_method("textDocument/inlineCompletion", Server::handle_inline_completion)
        .custom_method("window/workDoneProgress/cancel", Server::cancel_progress)
        .custom_method(method::Diagnostics::NAME, Server::handle_diagnostics);
    Routes(routes)
        .add_route::<method::OpenThread, _>(sidecar::open_thread)
        .add_route::<method::CloseThread, _>(sidecar::close_thread)
        .add_route::<method::Submit, _>(sidecar::submit_op)
        .add_route::<method::ListThreads, _>(sidecar::list_threads)
        .add_route::<method::DeleteThread, _>(sidecar::delete_thread)
        .add_route::<method::TurnChanges, _>(sidecar::get_turn_changes)
        .add_route::<method::CompleteInput, _>(sidecar::complete_input)
        .add_route::<method::CommitMessage, _>(sidecar::generate_commit_message)
        .add_route::<method::Dismiss, _>(watchers::dismiss_finding)
        .add_route::<method::Status, _>(sidecar::get_status)
        .add_route::<method::Configure, _>(sidecar::apply_settings)
        .add_route::<method::PullModel, _>(sidecar::pull_model)
        .add_route::<method::TrustProject, _>(sidecar::trust_project)
        .add_route::<method::ProposeRewrite, _>(rewrite::propose_rewrite)
        .add_route::<method::ProposeCode, _>(rewrite::propose_code)
        .add_route::<method::ResolveProposal, _>(rewrite::resolve_proposal)
        .0
        .finish()
}

struct Routes(LspServiceBuilder<Server>);

impl Routes {
    fn add_route<M: Method, F>(self, handler: fn(Arc<Session>, M::Params) -> F) -> Self
    where
        F: Future<Output = anyhow::Result<M::Response>> + Send + 'static,
    {
        let route =
            move |server: &Server, params: M::Params| handler(server.0.clone(), params).map_err(to_request_error);
        Self(self.0.custom_method(M::NAME, route))
    }
}

fn to_request_error(error: anyhow::Error) -> Error {
    Error { code: REQUEST_FAILED, message: format!("{error:#}").into(), data: None }
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let session = &self.0;
        // Lua does not distinguish an empty object from an empty array.
        let options = params.initialization_options.clone().filter(Value::is_object).unwrap_or(json!({}));
        let InitializationOptions { plugin, client } = serde_json::from_value(options)
            .map_err(|error| Error::invalid_params(format!("initializationOptions: {error}")))?;
        session.peer.detect_features(&params, plugin);
        session.folders.set_client_settings(client);

        #[expect(deprecated, reason = "editors without workspace folders still send it")]
        let root = params.root_uri.as_ref();
        let folders = params.workspace_folders.iter().flatten().map(|folder| &folder.uri);
        folders.chain(root).for_each(|uri| session.folders.add(uri.as_str()));

        let offered = params.capabilities.general.and_then(|general| general.position_encodings);
        let encoding = Encoding::negotiate(&offered.unwrap_or_default());
        session.documents.set_encoding(encoding);
        if session.peer.features().editor == KnownEditor::Neovim {
            session.documents.imply_trailing_newline();
        }
        #[cfg(unix)]
        if let Some(process) = params.process_id {
            tokio::spawn(watch_editor(session.clone(), process));
        }
        let server_info = Some(ServerInfo { name: "kairo".into(), version: Some(env!("CARGO_PKG_VERSION").into()) });
        Ok(InitializeResult { capabilities: build_capabilities(encoding, plugin), server_info, ..Default::default() })
    }

    async fn initialized(&self, _: InitializedParams) {
        watchers::start_watchers(&self.0);
    }

    async fn shutdown(&self) -> Result<()> {
        self.0.shut_down().await;
        Ok(())
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        params.event.removed.iter().for_each(|folder| self.0.folders.remove(folder.uri.as_str()));
        params.event.added.iter().for_each(|folder| self.0.folders.add(folder.uri.as_str()));
        watchers::start_watchers(&self.0);
    }

    /// Editors send this unsolicited, and the default handler would log a warning.
    async fn did_change_configuration(&self, _: DidChangeConfigurationParams) {}

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        Ok(Some(actions::list_code_actions(&self.0, params).into_iter().map(CodeActionOrCommand::CodeAction).collect()))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let command = commands::parse(&self.0, &params.command, params.arguments);
        let result = command
            .map_err(|error| Error::invalid_params(format!("{error:#}")))
            .and_then(|command| commands::start_command(&self.0, command).map_err(to_request_error));
        // Helix only logs a command's error, so show it as a message too.
        if let Err(error) = &result
            && !self.0.peer.features().has_plugin
        {
            self.0.peer.show_message(MessageType::ERROR, &error.message).await;
        }
        result.map(|()| None)
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        Ok(completion::complete_in_menu(&self.0, params).await.map(CompletionResponse::List))
    }
}

impl Server {
    async fn handle_inline_completion(&self, params: InlineCompletionParams) -> Result<InlineCompletionList> {
        Ok(InlineCompletionList { items: completion::complete_inline(&self.0, params).await.into_iter().collect() })
    }

    async fn cancel_progress(&self, params: WorkDoneProgressCancelParams) {
        self.0.jobs.cancel_job(&params.token);
    }

    async fn handle_diagnostics(&self, params: DiagnosticsParams) {
        self.0.buffers.diagnostics.set_for_file(uri::canonicalize_path(&uri::to_path(&params.uri)), params.diagnostics);
    }
}

fn build_capabilities(encoding: Encoding, plugin: bool) -> ServerCapabilities {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        save: Some(TextDocumentSyncSaveOptions::Supported(true)),
        ..Default::default()
    };
    let folders =
        WorkspaceFoldersServerCapabilities { supported: Some(true), change_notifications: Some(OneOf::Left(true)) };
    let actions = CodeActionOptions { code_action_kinds: Some(actions::KINDS.into()), ..Default::default() };
    // A plugin registers its chat commands itself, so the server must not register the same names.
    let chat_commands = command::STANDARD_CLIENT_COMMANDS.iter().filter(|_| !plugin);
    let commands = command::SELECTION_COMMANDS.iter().chain(command::FINDING_COMMANDS).chain(chat_commands);
    let commands = commands.map(|name| name.to_string()).collect();
    ServerCapabilities {
        position_encoding: Some(encoding.kind()),
        text_document_sync: Some(sync.into()),
        workspace: Some(WorkspaceServerCapabilities { workspace_folders: Some(folders), ..Default::default() }),
        code_action_provider: Some(CodeActionProviderCapability::Options(actions)),
        execute_command_provider: Some(ExecuteCommandOptions { commands, ..Default::default() }),
        inline_completion_provider: Some(OneOf::Left(true)),
        completion_provider: (!plugin).then(CompletionOptions::default),
        ..Default::default()
    }
}

/// Polls for the exit of `process_id`. EOF on stdin usually comes first, but another child process of the editor can
/// hold the pipe open.
#[cfg(unix)]
async fn watch_editor(session: Arc<Session>, process_id: u32) {
    use rustix::process::{Pid, test_kill_process};
    let Some(process_id) = i32::try_from(process_id).ok().and_then(Pid::from_raw) else { return };
    let is_alive = || test_kill_process(process_id) != Err(rustix::io::Errno::SRCH);
    // The editor's process is not visible from inside a container.
    if is_alive() {
        while is_alive() {
            tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        }
        session.editor_exited.cancel();
    }
}
