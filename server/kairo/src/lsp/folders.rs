//! The workspace folders. Each has one engine, built lazily and rebuilt when its settings change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant, SystemTime};

use anyhow::ensure;
use kairo_config::{ConfigError, Overrides};
use kairo_engine::{Engine, Events};
use kairo_protocol::sidecar::ClientSettings;
use kairo_protocol::{Event, Mode, Op};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tower_lsp_server::ls_types::MessageType;

use super::editor::Buffers;
use super::peer::Peer;
use super::uri;
use crate::app::App;

const RELOAD_INTERVAL: Duration = Duration::from_secs(10);

pub struct WorkspaceFolders {
    declared: Mutex<Vec<Arc<WorkspaceFolder>>>,
    /// Used while the editor has sent no workspace folder.
    fallback: Arc<WorkspaceFolder>,
    shared: Arc<SharedState>,
}

struct SharedState {
    cli_settings: Value,
    client_settings: Mutex<ClientSettings>,
    /// Counts the changes of `client_settings`.
    client_revision: AtomicU32,
    peer: Arc<Peer>,
    buffers: Arc<Buffers>,
}

pub struct WorkspaceFolder {
    /// The URI exactly as the editor sent it.
    pub uri: String,
    path: PathBuf,
    shared: Arc<SharedState>,
    /// What the current engine was built from. The lock also prevents replacing the engine while an op is submitted.
    engine_app: Mutex<Option<App>>,
    engine: watch::Sender<Option<Engine>>,
    last_load: Mutex<Option<SettingsLoad>>,
}

/// The sources of the settings, when `find_engine_for_role` loaded them.
struct SettingsLoad {
    time: Instant,
    client_revision: u32,
    user_config: PathBuf,
    modified: Option<SystemTime>,
}

impl SettingsLoad {
    fn is_current(&self, client_revision: u32) -> bool {
        self.client_revision == client_revision
            && self.time.elapsed() < RELOAD_INTERVAL
            && self.modified == get_modification_time(&self.user_config)
    }
}

fn get_modification_time(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

impl WorkspaceFolders {
    pub fn new(fallback: &Path, overrides: Overrides, peer: Arc<Peer>, buffers: Arc<Buffers>) -> Self {
        let (cli_settings, client_settings) = (overrides.settings, Mutex::default());
        let shared =
            Arc::new(SharedState { cli_settings, client_settings, client_revision: AtomicU32::new(0), peer, buffers });
        let fallback = uri::from_path(&std::path::absolute(fallback).unwrap_or_else(|_| fallback.to_owned()));
        Self { declared: Mutex::default(), fallback: WorkspaceFolder::new(fallback, &shared), shared }
    }

    pub fn set_client_settings(&self, settings: ClientSettings) {
        *self.shared.client_settings.lock() = settings;
        self.shared.client_revision.fetch_add(1, Ordering::Relaxed);
    }

    pub fn add(&self, uri: &str) {
        let (folder, mut declared) = (WorkspaceFolder::new(uri.to_owned(), &self.shared), self.declared.lock());
        if !declared.iter().any(|existing| existing.path == folder.path) {
            declared.push(folder);
        }
    }

    pub fn remove(&self, uri: &str) {
        let path = uri::to_path(uri);
        for folder in self.declared.lock().extract_if(.., |folder| folder.path == path) {
            folder.replace_engine(None);
        }
    }

    pub fn list_declared(&self) -> Vec<Arc<WorkspaceFolder>> {
        self.declared.lock().clone()
    }

    pub fn list_all(&self) -> Vec<Arc<WorkspaceFolder>> {
        let declared = self.list_declared();
        if declared.is_empty() { vec![self.fallback.clone()] } else { declared }
    }

    /// Returns the innermost workspace folder that contains `uri`, or else the first one.
    pub fn find_for_uri(&self, uri: Option<&str>) -> Arc<WorkspaceFolder> {
        let (all, path) = (self.list_all(), uri.map(uri::to_path).unwrap_or_default());
        let containing = all.iter().filter(|folder| path.starts_with(&folder.path));
        containing.max_by_key(|folder| folder.path.as_os_str().len()).unwrap_or(&all[0]).clone()
    }

    pub async fn shut_down(&self) {
        let folders = self.list_all().into_iter().chain([self.fallback.clone()]);
        let engines: Vec<_> = folders.filter_map(|folder| folder.engine.send_replace(None)).collect();
        futures::future::join_all(engines.iter().map(Engine::shut_down)).await;
    }
}

impl SharedState {
    fn is_restricted(&self) -> bool {
        self.client_settings.lock().restricted == Some(true)
    }

    fn build_overrides(&self) -> Overrides {
        let ClientSettings { api_keys, settings: client_settings, .. } = self.client_settings.lock().clone();
        let (settings, restricted) = (self.cli_settings.clone(), self.is_restricted());
        let mut overrides = Overrides { settings, origin: "the editor's settings", restricted };
        overrides.merge_settings(&client_settings.unwrap_or_default());
        for (provider, key) in api_keys.unwrap_or_default() {
            overrides.merge_settings(&json!({provider: {"api_key": key}}));
        }
        overrides
    }
}

impl WorkspaceFolder {
    fn new(uri: String, shared: &Arc<SharedState>) -> Arc<Self> {
        let (path, engine) = (uri::to_path(&uri), watch::Sender::new(None));
        Arc::new(Self {
            uri,
            path,
            shared: shared.clone(),
            engine_app: Mutex::default(),
            engine,
            last_load: Mutex::default(),
        })
    }

    /// Reloads on each call, so that a change to any settings file applies without a restart.
    pub fn load_app(&self) -> Result<App, ConfigError> {
        App::load(&self.path, &self.shared.build_overrides())
    }

    /// Returns the current engine if it has a model for `role`. This runs at each keystroke, so it reloads the settings
    /// only if the editor's or the user's have changed, or `RELOAD_INTERVAL` has passed.
    pub fn find_engine_for_role(&self, role: &str) -> Option<Engine> {
        let client_revision = self.shared.client_revision.load(Ordering::Relaxed);
        let mut last_load = self.last_load.lock();
        if !last_load.as_ref().is_some_and(|load| load.is_current(client_revision)) {
            // Invalid settings are reported on explicit commands, not during typing.
            let app = self.load_app().ok()?;
            let user_config = app.environment.config_directory.join("config.toml");
            let (time, modified) = (Instant::now(), get_modification_time(&user_config));
            if app.settings.models.roles.contains_key(role) || self.engine.borrow().is_some() {
                self.get_engine().ok()?;
            }
            *last_load = Some(SettingsLoad { time, client_revision, user_config, modified });
        }
        self.engine.borrow().clone().filter(|engine| engine.settings().models.roles.contains_key(role))
    }

    /// Whether the editor marks the workspace as untrusted.
    pub fn is_restricted(&self) -> bool {
        self.shared.is_restricted()
    }

    pub fn get_engine(&self) -> anyhow::Result<Engine> {
        self.with_engine(|engine| Ok(engine.clone()))
    }

    /// Returns the engine with the settings that it was built from.
    pub fn get_engine_and_app(&self) -> Option<(Engine, App)> {
        let engine = self.get_engine().ok()?;
        Some((engine, self.engine_app.lock().clone()?))
    }

    /// The receiver is notified when new settings take effect, and when the workspace folder is closed.
    pub fn subscribe_to_engine(&self) -> watch::Receiver<Option<Engine>> {
        self.engine.subscribe()
    }

    /// New settings are deferred while a turn is running, since answers and cancellation must reach that turn's engine.
    fn with_engine<T>(&self, operation: impl FnOnce(&Engine) -> anyhow::Result<T>) -> anyhow::Result<T> {
        let mut engine_app = self.engine_app.lock();
        let current = self.engine.borrow().clone();
        if let Some(engine) = current.as_ref().filter(|engine| engine.is_busy()) {
            return operation(engine);
        }
        let app = self.load_app()?;
        if let Some(engine) = current.as_ref().filter(|_| engine_app.as_ref() == Some(&app)) {
            return operation(engine);
        }
        let engine = app.create_engine_builder().editor(self.shared.buffers.clone()).build()?;
        let previous_warnings = engine_app.replace(app.clone()).map(|app| app.warnings).unwrap_or_default();
        for warning in app.warnings.into_iter().filter(|warning| !previous_warnings.contains(warning)) {
            let peer = self.shared.peer.clone();
            tokio::spawn(async move { peer.show_message(MessageType::WARNING, warning).await });
        }
        self.replace_engine(Some(engine.clone()));
        operation(&engine)
    }

    fn replace_engine(&self, engine: Option<Engine>) {
        if let Some(old) = self.engine.send_replace(engine) {
            tokio::spawn(async move { old.shut_down().await });
        }
    }

    pub fn submit_op(&self, thread: &str, mut op: Op) -> anyhow::Result<()> {
        self.with_engine(|engine| {
            let restricted = self.is_restricted();
            ensure!(!(restricted && matches!(op, Op::CallTool { .. })), "trust the workspace to run tools in it");
            if let Op::Prompt(prompt) = &mut op {
                prompt.mode = if restricted { Mode::Plan } else { prompt.mode };
                for selection in prompt.selections.iter_mut().filter(|selection| selection.path.starts_with("file:")) {
                    selection.path = engine.workspace().resolve_path(uri::to_path(&selection.path))?.name;
                }
            }
            Ok(engine.get_thread(thread)?.submit(op)?)
        })
    }

    /// Subscribes to the events of `thread` after `seq`. The subscription survives engine replacement.
    pub fn subscribe_to_thread(&self, thread: &str, seq: u32) -> EventSubscription {
        let mut engine = self.subscribe_to_engine();
        engine.mark_changed();
        EventSubscription { thread: thread.to_owned(), seq, engine, events: None }
    }
}

pub struct EventSubscription {
    thread: String,
    seq: u32,
    engine: watch::Receiver<Option<Engine>>,
    events: Option<Events>,
}

impl EventSubscription {
    /// Returns `None` once the workspace folder is closed. Cancel safe.
    pub async fn next(&mut self) -> Option<Arc<Event>> {
        loop {
            tokio::select! {
                biased;
                changed = self.engine.changed() => changed.ok()?,
                event = async { self.events.as_mut()?.next().await } => {
                    self.seq = event.as_ref()?.seq;
                    return event;
                }
            }
            let engine = self.engine.borrow_and_update().clone()?;
            self.events = Some(engine.get_thread(&self.thread).ok()?.subscribe_after(self.seq));
        }
    }
}
