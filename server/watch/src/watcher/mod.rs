//! One process's handle to a project's watcher. Its state is in the state directory, shared with other processes.

mod decision;
mod dream;
pub(crate) mod github;
pub(crate) mod model_client;
mod presence;
pub(crate) mod schedule;
mod tick;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use kairo_config::WatchSettings;
use kairo_index::secrets::Secrets;
use kairo_models::model::{Model, ModelError};
use kairo_protocol::watch::{MemoryContents, Overview, Status};
use kairo_store::{ActivityLock, Lock, Memory, StateDirectory, VersionedJsonFile, create_private_directory};
use kairo_text::secrets::Masker;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use self::github::GitHubAccess;
use self::presence::EditorActivity;
use self::schedule::Role;
use crate::scan::Scanner;
use crate::snapshot::Repository;
use crate::state::{self, WatchState};

const DEMO_TICK_INTERVAL: Duration = Duration::from_secs(60);

/// The services that the host program provides to the watcher.
#[async_trait]
pub trait Host: Send + Sync {
    /// The model for the role `tick` or `dream`.
    async fn resolve_model(&self, role: &str) -> Result<Arc<dyn Model>, ModelError>;

    /// A line for verbose output.
    fn trace(&self, line: &str);
}

#[derive(Clone)]
pub struct WatcherConfig {
    /// The project's directory, as a canonical path.
    pub root: PathBuf,
    pub state: StateDirectory,
    pub settings: WatchSettings,
    pub secrets: Arc<Secrets>,
    pub github: GitHubAccess,
    /// Shortens the tick interval and the away threshold.
    pub demo: bool,
    /// Whether model requests are enabled.
    pub use_model: bool,
    pub host: Arc<dyn Host>,
}

/// Cheap to clone. Its background work stops when the last clone is dropped.
#[derive(Clone)]
pub struct Watcher {
    pub(crate) shared: Arc<Shared>,
    _background: Option<Arc<AbortOnDropHandle<()>>>,
}

pub(crate) struct Shared {
    pub setup: WatcherConfig,
    /// The project's subdirectory of the state directory, as a canonical path.
    pub project_state: PathBuf,
    pub memory: Memory,
    pub scanner: Mutex<Option<Scanner>>,
    /// The time of the last full scan, and the Git state at that time.
    pub last_full_scan: Mutex<Option<(Instant, Repository)>>,
    pub editor: EditorActivity,
    pub webhook: Notify,
    pub heartbeat: Notify,
    directory: PathBuf,
    state_file: VersionedJsonFile<WatchState>,
    /// The state file's modification time and size at the last read. This lock also orders status updates.
    last_stamp: Mutex<Option<(SystemTime, u64)>>,
    status: watch::Sender<Arc<Status>>,
}

impl Watcher {
    /// For one tick or one dream: nothing runs in the background.
    pub fn open(setup: WatcherConfig) -> Result<Self> {
        let project = setup.state.create_project_directory(&setup.root)?;
        let directory = project.join("watch");
        create_private_directory(&directory)?;
        let shared = Shared {
            project_state: dunce::canonicalize(&project)?,
            memory: Memory::new(&project),
            scanner: Mutex::default(),
            last_full_scan: Mutex::default(),
            editor: EditorActivity::new(&setup.state),
            webhook: Notify::new(),
            heartbeat: Notify::new(),
            state_file: VersionedJsonFile::new(directory.join("ledger.json"), state::FORMAT),
            last_stamp: Mutex::default(),
            status: watch::Sender::default(),
            directory,
            setup,
        };
        Ok(Self { shared: Arc::new(shared), _background: None })
    }

    /// Follows state changes from all processes, and runs the timer if `role` and the leader election allow.
    pub fn join(setup: WatcherConfig, role: Role) -> Result<Self> {
        if role == Role::Dedicated {
            kairo_index::heap::pin_trim_threshold();
        }
        let watcher = Self::open(setup)?;
        let background = AbortOnDropHandle::new(tokio::spawn(schedule::run(watcher.clone(), role)));
        Ok(Self { _background: Some(Arc::new(background)), ..watcher })
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Status>> {
        self.shared.status.subscribe()
    }

    pub async fn get_overview(&self) -> Result<Overview> {
        let presence = self.get_presence().await;
        self.run_blocking(move |shared| {
            let state = shared.read_state()?;
            Ok(Overview {
                project: shared.setup.root.display().to_string(),
                presence,
                next_tick: state.next_tick.filter(|_| shared.get_activity_lock(schedule::TICKING).is_in_use()),
                next_dream: schedule::get_next_midnight()
                    .filter(|_| shared.get_activity_lock(schedule::DREAMING).is_in_use()),
                status: state.build_status(),
            })
        })
        .await
    }

    pub async fn read_memory(&self) -> Result<MemoryContents> {
        self.run_blocking(|shared| Ok(shared.memory.load_contents()?)).await
    }

    /// Permanently hides a finding, or removes a nudge or a draft, in every process. Returns whether `id` exists.
    pub async fn dismiss(&self, id: &str) -> Result<bool> {
        let id = id.to_owned();
        self.update_state(move |state| state.dismiss(&id)).await
    }

    /// Records user activity in an editor. Cheap enough to call on every keystroke.
    pub fn record_activity(&self) {
        self.shared.editor.record_activity();
    }

    /// Schedules a tick. Calls during a running tick are coalesced into one more tick.
    pub fn notify_webhook(&self) {
        self.shared.webhook.notify_one();
    }

    pub(crate) fn setup(&self) -> &WatcherConfig {
        &self.shared.setup
    }

    pub(crate) fn get_tick_interval(&self) -> Duration {
        let configured = Duration::from_secs(self.setup().settings.tick_seconds.get().into());
        if self.setup().demo { configured.min(DEMO_TICK_INTERVAL) } else { configured }
    }

    pub(crate) async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shared) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.shared.clone();
        tokio::task::spawn_blocking(move || work(&shared)).await?
    }

    pub(crate) async fn read_state(&self) -> Result<WatchState> {
        self.run_blocking(Shared::read_state).await
    }

    pub(crate) async fn update_state<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut WatchState) -> T + Send + 'static,
    ) -> Result<T> {
        self.run_blocking(|shared| shared.update_state(change)).await
    }

    /// Returns a masker for the project's current secrets.
    pub(crate) async fn refresh_masker(&self) -> Result<Arc<Masker>> {
        self.run_blocking(|shared| Ok(shared.refresh_masker())).await
    }

    /// Waits until no other task or process holds the lock of this name.
    pub(crate) async fn acquire_lock(&self, name: &str) -> Result<Lock> {
        loop {
            match Lock::try_acquire(&self.shared.get_path(name))? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

impl Shared {
    pub fn get_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.directory.join(name)
    }

    /// An activity lock that is visible to other processes while its holder is running.
    pub fn get_activity_lock(&self, name: &str) -> ActivityLock {
        ActivityLock::new(self.get_path(name))
    }

    pub fn refresh_masker(&self) -> Arc<Masker> {
        self.setup.secrets.scan_project();
        self.setup.secrets.masker()
    }

    pub fn has_state_changed(&self) -> bool {
        self.last_stamp.try_lock().is_some_and(|last_stamp| *last_stamp != self.read_stamp())
    }

    pub fn read_state(&self) -> Result<WatchState> {
        let mut last_stamp = self.last_stamp.lock();
        *last_stamp = self.read_stamp();
        let state = self.state_file.read()?;
        self.publish_status(state.build_status());
        Ok(state)
    }

    pub fn update_state<T>(&self, change: impl FnOnce(&mut WatchState) -> T) -> Result<T> {
        let _order_guard = self.last_stamp.lock();
        let (result, status) = self.state_file.update(|state| {
            state.begin_day(kairo_store::get_local_date());
            (change(state), state.build_status())
        })?;
        self.publish_status(status);
        Ok(result)
    }

    fn publish_status(&self, status: Status) {
        self.status.send_if_modified(|current| {
            let differs = **current != status;
            *current = Arc::new(status);
            differs
        });
    }

    fn read_stamp(&self) -> Option<(SystemTime, u64)> {
        let metadata = self.state_file.path().metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    }
}
