//! OAuth for a remote server: the login through the user's browser, and the stored tokens that rmcp refreshes.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use async_trait::async_trait;
use kairo_store::{Lock, StoreError, VersionedJsonFile, create_private_directory};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialRefreshGuard,
    CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::Url;

use super::config::OAuthClient;
use crate::http_client::install_tls_provider;

const FORMAT_VERSION: u32 = 1;
const CALLBACK_PATH: &str = "/callback";
const MAX_REQUEST_BYTES: u64 = 64 << 10;

/// The tokens for one server URL. They are the user's, so all projects share them.
#[derive(Clone)]
pub struct TokenFile {
    url: String,
    path: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Login {
    credentials: Option<StoredCredentials>,
}

impl TokenFile {
    pub fn new(state_directory: &Path, url: &str) -> Self {
        let name = format!("{:.32}.json", blake3::hash(url.as_bytes()).to_hex());
        Self { url: url.to_owned(), path: state_directory.join("mcp-logins").join(name) }
    }

    fn open(&self) -> VersionedJsonFile<Login> {
        VersionedJsonFile::new(self.path.clone(), FORMAT_VERSION)
    }

    fn write(&self, credentials: Option<StoredCredentials>) -> Result<(), StoreError> {
        self.path.parent().map_or(Ok(()), create_private_directory)?;
        self.open().update(|login| login.credentials = credentials)
    }

    /// Returns whether there was a login.
    pub fn log_out(&self) -> Result<bool, StoreError> {
        let had_login = self.open().read()?.credentials.is_some();
        self.write(None).map(|()| had_login)
    }

    /// The access token and the refresh token, for masking.
    pub fn list_secrets(&self) -> Vec<String> {
        let credentials = self.open().read().ok().and_then(|login| login.credentials);
        let response = serde_json::json!(credentials.and_then(|credentials| credentials.token_response));
        ["access_token", "refresh_token"].iter().filter_map(|key| response[key].as_str()).map(str::to_owned).collect()
    }

    async fn create_manager(&self) -> anyhow::Result<AuthorizationManager> {
        install_tls_provider();
        let mut manager = AuthorizationManager::new(&self.url).await?;
        manager.set_credential_store(self.clone());
        Ok(manager)
    }

    /// Returns `None` if the user has not logged in.
    pub(super) async fn restore_login(&self) -> anyhow::Result<Option<AuthorizationManager>> {
        if self.open().read()?.credentials.is_none() {
            return Ok(None);
        }
        let mut manager = self.create_manager().await?;
        Ok(manager.initialize_from_store().await?.then_some(manager))
    }

    /// Calls `show_url` with the page that the user must open, and waits for the browser to return from it.
    pub async fn log_in(&self, client: &OAuthClient, show_url: impl FnOnce(&str)) -> anyhow::Result<()> {
        let listener = TcpListener::bind(("127.0.0.1", client.port)).await.context("cannot listen for the browser")?;
        let origin = format!("http://{}", listener.local_addr()?);
        let mut manager = self.create_manager().await?;
        let resolution = manager.resolve_metadata().await.context("cannot find its authorization server")?;
        manager.set_metadata(resolution.metadata);
        let mut request = AuthorizationRequest::new(format!("{origin}{CALLBACK_PATH}")).with_client_name("Kairo");
        request.client_id = client.id.clone();
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let page = Url::parse(session.get_authorization_url())?;
        anyhow::ensure!(matches!(page.scheme(), "http" | "https"), "its login page is not a web address");
        show_url(page.as_str());

        // A browser also opens connections that it never uses, and requests an icon.
        let mut requests = JoinSet::new();
        let (mut stream, callback) = loop {
            tokio::select! {
                accepted = listener.accept() => drop(requests.spawn(read_request_target(accepted?.0))),
                Some(Ok(Some((stream, target)))) = requests.join_next() => {
                    let url = Url::parse(&format!("{origin}{target}"));
                    if let Ok(url) = url && get_query_value(&url, "state") == get_query_value(&page, "state") {
                        break (stream, url);
                    }
                }
            }
        };
        let result = complete_login(&session, &callback).await;
        let text = if result.is_ok() {
            "Kairo is logged in. You can close this page."
        } else {
            "The login failed; see the terminal."
        };
        let head = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nConnection: close";
        let _ = stream.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{text}", text.len()).as_bytes()).await;
        result
    }
}

async fn complete_login(session: &AuthorizationSession, callback: &Url) -> anyhow::Result<()> {
    if let Some(error) = get_query_value(callback, "error") {
        bail!("the authorization server answered {error:?}");
    }
    Ok(session.handle_callback_url(callback.as_str()).await.map(drop)?)
}

fn get_query_value(url: &Url, key: &str) -> Option<String> {
    url.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
}

/// Reads the head of an HTTP request, and returns its target if that is the callback.
async fn read_request_target(mut stream: TcpStream) -> Option<(TcpStream, String)> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let target = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
    while !lines.next_line().await.ok()??.is_empty() {}
    target.starts_with(CALLBACK_PATH).then_some((stream, target))
}

fn convert_store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait]
impl CredentialStore for TokenFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        self.open().read().map(|login| login.credentials).map_err(convert_store_error)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.write(Some(credentials)).map_err(convert_store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.write(None).map_err(convert_store_error)
    }

    /// A refresh token may be valid only once, so two Kairo processes must not use it at the same time.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.with_extension("refresh");
        let lock = tokio::task::spawn_blocking(move || Lock::acquire(&path)).await.map_err(convert_store_error)?;
        Ok(Some(CredentialRefreshGuard::new(lock.map_err(convert_store_error)?)))
    }
}
