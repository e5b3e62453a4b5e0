//! The open sessions, and the stored threads that can be loaded as sessions.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_client_protocol::v1::schema::{ClientCapabilities, ErrorCode, McpServer, SessionId, SessionInfo};
use kairo_clients::mcp::{ServerConfig, Transport};
use kairo_config::Overrides;
use kairo_engine::Engine;
use parking_lot::Mutex;

use super::client::Client;
use super::editor::ClientFiles;
use super::session::Session;
use super::{Connection, Result, make_error, make_internal_error, make_invalid_params_error};
use crate::app::App;

pub struct Sessions {
    overrides: Overrides,
    capabilities: Mutex<ClientCapabilities>,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
    /// The directories to search when a request has no `cwd`: Kairo's working directory and each earlier `cwd`.
    directories: Mutex<BTreeSet<PathBuf>>,
}

pub enum OpenMode {
    New,
    Load(SessionId),
    /// Like `Load`, but without replaying the history, which the editor still displays.
    Resume(SessionId),
}

impl Sessions {
    pub fn new(directory: &Path, overrides: Overrides) -> Self {
        let directories = Mutex::new(dunce::canonicalize(directory).into_iter().collect());
        Self { overrides, capabilities: Mutex::default(), open: Mutex::default(), directories }
    }

    pub fn set_capabilities(&self, capabilities: ClientCapabilities) {
        *self.capabilities.lock() = capabilities;
    }

    pub fn get(&self, id: &SessionId) -> Result<Arc<Session>> {
        let session = self.open.lock().get(id).cloned();
        session
            .ok_or_else(|| make_error(ErrorCode::ResourceNotFound, format!("no session {id} is open; load it first")))
    }

    /// Reloads on each call, so that a new session uses the current settings.
    fn load_app(&self, cwd: &Path) -> Result<App> {
        let path = cwd.display();
        if !cwd.is_absolute() {
            return Err(make_invalid_params_error(format!("cwd must be an absolute path, and {path} is not")));
        }
        if !cwd.is_dir() {
            return Err(make_invalid_params_error(format!("cannot work in {path}: there is no such directory")));
        }
        let app = App::load(cwd, &self.overrides).map_err(make_internal_error)?;
        self.directories.lock().insert(app.root.clone());
        Ok(app)
    }

    fn build_engine(&self, cwd: &Path) -> Result<Engine> {
        self.load_app(cwd)?.create_engine_builder().build().map_err(make_internal_error)
    }

    pub async fn open(
        &self,
        start: &OpenMode,
        cwd: PathBuf,
        servers: Vec<McpServer>,
        connection: Connection,
    ) -> Result<Arc<Session>> {
        let mut app = self.load_app(&cwd)?;
        for server in servers {
            match to_server_config(server) {
                Some(server) => app.mcp_servers.push(server),
                None => app.warnings.push("skipped an MCP server that speaks neither stdio nor streamable HTTP".into()),
            }
        }
        let capabilities = self.capabilities.lock().clone();
        let client =
            Arc::new(Client { connection, capabilities, cwd, root: app.root.clone(), session_id: Default::default() });
        let files = Arc::new(ClientFiles::new(client.clone()));
        let engine = app.create_engine_builder().editor(files.clone()).build().map_err(make_internal_error)?;
        let (thread, history) = match start {
            OpenMode::New => (engine.new_thread(), Vec::new()),
            OpenMode::Load(id) | OpenMode::Resume(id) => {
                let thread = engine.get_thread(&id.0).map_err(make_invalid_params_error)?;
                // A session is stored with its first message.
                let is_open_here = self.get(id).is_ok_and(|session| session.client.cwd == client.cwd);
                if !is_open_here && !thread.exists().map_err(make_internal_error)? {
                    let cause = format!("{} has no thread {id}", client.cwd.display());
                    return Err(make_error(ErrorCode::ResourceNotFound, cause));
                }
                let _ = self.close(id).await;
                let history = thread.load_history().map_err(make_internal_error)?;
                (thread, history)
            }
        };
        let session = Arc::new(Session::new(thread, client, files, app.warnings));
        session.restore_history(&history, matches!(start, OpenMode::Load(_)));
        self.open.lock().insert(session.client.session_id(), session.clone());
        Ok(session)
    }

    /// Returns all sessions in one page, by project. Each project keeps the store's order, as the clock can go back.
    pub fn list(&self, cwd: Option<PathBuf>) -> Result<Vec<SessionInfo>> {
        let mut sessions = Vec::new();
        for directory in cwd.map_or_else(|| self.list_directories(), |cwd| vec![cwd]) {
            for thread in self.build_engine(&directory)?.list_threads().map_err(make_internal_error)? {
                let updated = jiff::Timestamp::from_millisecond(thread.updated).ok().map(|time| time.to_string());
                sessions.push(SessionInfo::new(thread.id, directory.clone()).title(thread.title).updated_at(updated));
            }
        }
        Ok(sessions)
    }

    fn list_directories(&self) -> Vec<PathBuf> {
        self.directories.lock().iter().filter(|directory| directory.is_dir()).cloned().collect()
    }

    pub async fn close(&self, id: &SessionId) -> Result<()> {
        let session = self.get(id)?;
        self.open.lock().remove(id);
        session.close().await;
        Ok(())
    }

    /// A thread that does not exist counts as deleted.
    pub async fn delete(&self, id: &SessionId) -> Result<()> {
        let mut threads = Vec::new();
        if let Ok(session) = self.get(id) {
            self.close(id).await?;
            threads.push(session.thread.clone());
        } else {
            for directory in self.list_directories() {
                let thread = self.build_engine(&directory)?.get_thread(&id.0).map_err(make_invalid_params_error)?;
                threads.extend(thread.exists().map_err(make_internal_error)?.then_some(thread));
            }
        }
        match &threads[..] {
            [] => Ok(()),
            [thread] => thread.delete().map(drop).map_err(make_internal_error),
            _ => Err(make_invalid_params_error(format!(
                "several projects have a thread {id}; open the one to delete first"
            ))),
        }
    }

    pub async fn close_all(&self) {
        let open = std::mem::take(&mut *self.open.lock());
        futures::future::join_all(open.values().map(|session| session.close())).await;
    }
}

fn to_server_config(server: McpServer) -> Option<ServerConfig> {
    match server {
        McpServer::Stdio(server) => {
            let transport = Transport::Stdio {
                command: server.command.to_string_lossy().into_owned(),
                arguments: server.args,
                env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
                working_directory: PathBuf::new(),
            };
            Some(ServerConfig::new(server.name, transport))
        }
        McpServer::Http(server) => {
            let headers = server.headers.into_iter().map(|header| (header.name, header.value)).collect();
            Some(ServerConfig::new(server.name, Transport::Http { url: server.url, headers }))
        }
        _ => None,
    }
}
