//! A configured server: what it is known to offer, and a connection that is reopened when it is lost.
//!
//! The tool list is cached in the state directory, so that only the first task waits for it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::anyhow;
use parking_lot::Mutex;
use rmcp::model::{Prompt, Resource, Tool};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::config::{ServerConfig, Transport};
use super::connection::Connection;

/// `npx` may first have to download the server.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// Part of the cache file name, so that a file in another format is never read or overwritten.
const CACHE_FORMAT_VERSION: u32 = 1;

pub struct Server {
    pub config: ServerConfig,
    root: PathBuf,
    state_directory: PathBuf,
    cache_path: PathBuf,
    offerings_path: PathBuf,
    /// Keeps the lists of the current connection up to date.
    list_task: Mutex<Option<AbortOnDropHandle<Option<()>>>>,
    state: watch::Sender<ServerState>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    /// The last startup error, and the last error that was reported to the user.
    start_errors: Mutex<(Option<String>, Option<String>)>,
}

#[derive(Clone, Default)]
pub struct ServerState {
    /// From this session, or else from the cache.
    pub tools: Option<Arc<[Tool]>>,
    pub offerings: Arc<Offerings>,
    pub is_starting: bool,
    /// A task has already timed out waiting for the tool list.
    pub is_slow: bool,
}

/// What a server offers beside its tools.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offerings {
    /// How to use the server, for the model.
    pub instructions: Option<String>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
}

impl Server {
    pub fn new(config: ServerConfig, root: &Path, state_directory: &Path, cache_directory: &Path) -> Arc<Self> {
        let mut hasher = DefaultHasher::new();
        match &config.transport {
            Transport::Stdio { command, arguments, env, working_directory } => {
                (command, arguments, env, working_directory).hash(&mut hasher)
            }
            Transport::Http { url, headers } => (url, headers).hash(&mut hasher),
        }
        let [cache_path, offerings_path] = ["tools", "offerings"].map(|list| {
            cache_directory.join(format!("mcp-{list}-{CACHE_FORMAT_VERSION}-{:016x}.json", hasher.finish()))
        });
        // `null` marks a server that timed out before it listed its tools.
        let cached = read_cache(&cache_path);
        let offerings = read_cache(&offerings_path).unwrap_or_default();
        let state = ServerState {
            is_slow: matches!(cached, Some(None)),
            tools: cached.flatten(),
            offerings,
            is_starting: false,
        };
        Arc::new(Self {
            config,
            root: root.to_owned(),
            state_directory: state_directory.to_owned(),
            cache_path,
            offerings_path,
            list_task: Mutex::default(),
            state: watch::Sender::new(state),
            connection: Default::default(),
            start_errors: Mutex::default(),
        })
    }

    pub fn state(&self) -> ServerState {
        self.state.borrow().clone()
    }

    /// Returns a future that connects to the server, or `None` if a start is already in progress.
    pub fn start(self: Arc<Self>) -> Option<impl Future<Output = ()>> {
        let was_idle = self.state.send_if_modified(|state| !std::mem::replace(&mut state.is_starting, true));
        was_idle.then_some(async move {
            let start_error = self.connect().await.err().map(|error| format!("{error:#}"));
            self.start_errors.lock().0 = start_error;
            self.state.send_modify(|state| state.is_starting = false);
        })
    }

    pub fn take_unreported_error(&self) -> Option<String> {
        let (last, reported) = &mut *self.start_errors.lock();
        last.clone().filter(|_| std::mem::replace(reported, last.clone()) != *last)
    }

    /// Returns once its tools are known, or it has failed to start.
    pub async fn wait_for_tool_list(&self) {
        let _ = self.state.subscribe().wait_for(|state| !state.is_pending()).await;
    }

    pub fn mark_slow(&self) {
        self.state.send_if_modified(|state| {
            state.is_slow = state.is_pending();
            if state.is_slow {
                self.write_cache(None);
            }
            false
        });
    }

    pub async fn connect(self: &Arc<Self>) -> anyhow::Result<Arc<Connection>> {
        let mut current = self.connection.lock().await;
        if let Some(open) = current.take().filter(|connection| connection.is_open()) {
            return Ok(current.insert(open).clone());
        }
        let open = async {
            let connection = Connection::open(&self.config, &self.root, &self.state_directory).await?;
            self.update_offerings(|offerings| offerings.instructions = connection.get_instructions());
            self.update_tools(connection.list_tools().await?);
            anyhow::Ok(connection)
        };
        let to_timeout_error = |_| anyhow!("it did not start within {START_TIMEOUT:?}");
        let connection = tokio::time::timeout(START_TIMEOUT, open).await.map_err(to_timeout_error)??;
        let connection = current.insert(Arc::new(connection)).clone();
        let task = refresh_lists(Arc::downgrade(self), Arc::downgrade(&connection));
        *self.list_task.lock() = Some(AbortOnDropHandle::new(tokio::spawn(task)));
        Ok(connection)
    }

    fn update_offerings(&self, change: impl FnOnce(&mut Offerings)) {
        self.state.send_modify(|state| {
            let previous = state.offerings.clone();
            change(Arc::make_mut(&mut state.offerings));
            if state.offerings != previous {
                let _ = std::fs::write(&self.offerings_path, serde_json::json!(state.offerings).to_string());
            }
        });
    }

    fn update_tools(&self, tools: Vec<Tool>) {
        self.state.send_modify(|state| {
            if state.tools.as_deref() != Some(&tools) {
                self.write_cache(Some(&tools));
                state.tools = Some(tools.into());
            }
        });
    }

    /// Errors are ignored: a missing or partial cache file only makes the next task wait.
    fn write_cache(&self, tools: Option<&[Tool]>) {
        let _ = std::fs::write(&self.cache_path, serde_json::json!(tools).to_string());
    }
}

fn read_cache<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

/// Lists the prompts and resources, which no task waits for, and everything again after each change.
async fn refresh_lists(server: Weak<Server>, connection: Weak<Connection>) -> Option<()> {
    let list_changes = connection.upgrade()?.get_list_changes();
    loop {
        let open = connection.upgrade()?;
        let (prompts, resources) = tokio::join!(open.list_prompts(), open.list_resources());
        drop(open);
        server.upgrade()?.update_offerings(|offerings| {
            (offerings.prompts, offerings.resources) = (prompts.unwrap_or_default(), resources.unwrap_or_default())
        });
        list_changes.notified().await;
        if let Ok(tools) = connection.upgrade()?.list_tools().await {
            server.upgrade()?.update_tools(tools);
        }
    }
}

impl ServerState {
    pub fn is_pending(&self) -> bool {
        self.is_starting && self.tools.is_none()
    }
}
