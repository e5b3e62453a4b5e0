//! Connects to a remote extension over one of three transports, and performs the handshake.

mod http;
mod json_rpc;
pub mod sdk;
mod stdio;
mod worker;

use std::path::{Path, PathBuf};

use futures::stream::BoxStream;
use kairo_config::ExtensionSettings;
use kairo_protocol::extension::{InitializeParams, InitializeResult, Request, VERSIONS};
use kairo_store::{ProjectTrust, StateDirectory};
use serde_json::json;
use tokio::sync::mpsc::UnboundedSender;

pub use self::json_rpc::{RequestTimeout, RpcClient, RpcError};

/// A bidirectional channel of JSON messages. Dropping it stops any process or task started for it.
struct MessageChannel {
    outgoing: UnboundedSender<String>,
    /// An `Err` ends the stream. Its text follows "the extension", as in "exited with code 1".
    incoming: BoxStream<'static, Result<String, String>>,
}

/// An `RpcClient` that has completed the handshake.
pub struct Connection {
    pub client: RpcClient,
    pub capabilities: InitializeResult,
}

pub struct ProjectDirectories<'a> {
    pub root: &'a Path,
    pub state: &'a StateDirectory,
    /// The project's subdirectory of `state`.
    pub project_state: &'a Path,
    /// The user's config directory.
    pub user: Option<&'a Path>,
}

/// The module extensions of one connector share a Node.js process.
#[derive(Default)]
pub struct Connector {
    host: worker::SharedHost,
}

impl Connector {
    /// The error is a phrase that follows "the extension".
    pub async fn connect(
        &self,
        directories: &ProjectDirectories<'_>,
        settings: &ExtensionSettings,
    ) -> Result<Connection, String> {
        let client = RpcClient::new(self.open_channel(directories, settings)?);
        let params =
            InitializeParams { protocol_versions: VERSIONS.to_vec(), kairo_version: env!("CARGO_PKG_VERSION").into() };
        let timeout = RequestTimeout { seconds: settings.timeout.get(), resets_on_progress: false };
        let request = (InitializeParams::METHOD, json!(params));
        let response = client.send_request(request, timeout, std::future::pending(), drop);
        let capabilities: InitializeResult = response.await.map_err(|error| match error {
            RpcError::ConnectionFailed(error_message) => error_message,
            RpcError::ErrorResponse(reason) => format!("refused the handshake: {reason}"),
            RpcError::Cancelled => unreachable!("nothing cancels a handshake"),
        })?;
        let version = capabilities.protocol_version;
        if !VERSIONS.contains(&version) {
            return Err(format!("uses protocol version {version}, but Kairo supports {VERSIONS:?}"));
        }
        tracing::debug!("connected to the extension {} {}", capabilities.name, capabilities.version);
        Ok(Connection { client, capabilities })
    }

    fn open_channel(
        &self,
        directories: &ProjectDirectories,
        settings: &ExtensionSettings,
    ) -> Result<MessageChannel, String> {
        let ExtensionSettings { command, module, url, args, env, .. } = settings;
        let get_directory = || resolve_working_directory(directories, settings);
        match (command, module, url) {
            (Some(command), None, None) => stdio::open_channel(command, args, env, &get_directory()?),
            (None, Some(module), None) => {
                worker::open_channel(&self.host, directories.project_state, &get_directory()?.join(module), env)
            }
            (None, None, Some(url)) => http::open_channel(url, settings.token.as_deref()),
            _ => Err("needs exactly one of `command`, `module` and `url` in config.toml".to_owned()),
        }
    }
}

fn resolve_working_directory(
    directories: &ProjectDirectories,
    settings: &ExtensionSettings,
) -> Result<PathBuf, String> {
    let ProjectDirectories { root, state, user, .. } = *directories;
    let directory = settings.folder.as_ref().map_or_else(|| state.path().to_owned(), PathBuf::from);
    // An editor's Kairo process outlives checkouts and pulls, so files trusted at startup may have changed.
    let is_user_configured =
        settings.folder.is_none() || user.is_some_and(|user_directory| directory.starts_with(user_directory));
    if directory.starts_with(root) && !is_user_configured {
        let trust = ProjectTrust::read(state, root).map_err(|error| format!("was not started: {error}"))?;
        if !trust.is_trusted() {
            return Err("was not started, as the project's configuration has changed; run `kairo trust`".to_owned());
        }
    }
    Ok(directory)
}
