//! The LSP client: its features, and helpers that send it notifications and requests.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::OnceLock;

use kairo_protocol::sidecar::Method;
use serde_json::Value;
use tower_lsp_server::Client;
use tower_lsp_server::ls_types::notification::Notification;
use tower_lsp_server::ls_types::request::Request;
use tower_lsp_server::ls_types::{ApplyWorkspaceEditResponse, InitializeParams, MessageType};

pub struct Peer {
    pub client: Client,
    features: OnceLock<ClientFeatures>,
}

#[derive(Clone, Copy, Default)]
pub struct ClientFeatures {
    /// The client supports the `kairo/*` methods.
    pub has_plugin: bool,
    /// The client supports `window/showMessageRequest`.
    pub supports_message_request: bool,
    pub supports_progress: bool,
    /// The client takes versioned edits in `WorkspaceEdit.documentChanges`.
    pub supports_document_changes: bool,
    pub editor: KnownEditor,
}

/// Selects workarounds for editor behavior that the client capabilities do not declare.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum KnownEditor {
    Helix,
    Neovim,
    #[default]
    Other,
}

impl Peer {
    pub fn new(client: Client) -> Self {
        Self { client, features: OnceLock::new() }
    }

    pub fn detect_features(&self, params: &InitializeParams, has_plugin: bool) {
        let window = params.capabilities.window.clone().unwrap_or_default();
        let editor = match params.client_info.as_ref().map(|info| info.name.as_str()) {
            Some("helix") => KnownEditor::Helix,
            Some("Neovim") => KnownEditor::Neovim,
            _ => KnownEditor::Other,
        };
        let supports_message_request = window.show_message.is_some();
        let supports_progress = window.work_done_progress == Some(true);
        let workspace_edit =
            params.capabilities.workspace.as_ref().and_then(|workspace| workspace.workspace_edit.as_ref());
        // Neovim takes them without declaring it.
        let supports_document_changes = workspace_edit.is_some_and(|edit| edit.document_changes == Some(true))
            || has_plugin
            || editor != KnownEditor::Other;
        let _ = self.features.set(ClientFeatures {
            has_plugin,
            supports_message_request,
            supports_progress,
            supports_document_changes,
            editor,
        });
    }

    pub fn features(&self) -> ClientFeatures {
        self.features.get().copied().unwrap_or_default()
    }

    pub async fn send_notification<M: Method>(&self, params: M::Params) {
        self.client.send_notification::<MethodAdapter<M>>(params).await;
    }

    pub async fn send_request<M: Method>(&self, params: M::Params) -> anyhow::Result<M::Response> {
        let response = self.client.send_request::<MethodAdapter<M>>(params).await;
        response.map_err(|error| anyhow::anyhow!(error.message))
    }

    pub async fn show_message(&self, level: MessageType, text: impl Display) {
        self.client.show_message(level, format!("Kairo: {text}")).await;
    }

    pub async fn show_error(&self, error: anyhow::Error) {
        self.show_message(MessageType::ERROR, format!("{error:#}")).await;
    }
}

/// `workspace/applyEdit` with untyped JSON params, since the LSP types reject some editors' URIs.
pub enum ApplyEdit {}

impl Method for ApplyEdit {
    const NAME: &'static str = "workspace/applyEdit";
    type Params = Value;
    type Response = ApplyWorkspaceEditResponse;
}

/// Has untyped JSON params for the same reason as [`ApplyEdit`].
pub enum PublishDiagnostics {}

impl Method for PublishDiagnostics {
    const NAME: &'static str = "textDocument/publishDiagnostics";
    type Params = Value;
    type Response = ();
}

struct MethodAdapter<M>(PhantomData<M>);

impl<M: Method> Request for MethodAdapter<M> {
    const METHOD: &'static str = M::NAME;
    type Params = M::Params;
    type Result = M::Response;
}

impl<M: Method> Notification for MethodAdapter<M> {
    const METHOD: &'static str = M::NAME;
    type Params = M::Params;
}
