//! One project's identity and services: settings, state directory, workspace, models, secrets and search.

mod diffs;
pub(crate) mod file_names;
pub(crate) mod jobs;
pub(crate) mod search;
mod secrets;
mod server_activity;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context as _;
use kairo_config::Settings;
use kairo_exec::sandbox::Sandbox;
use kairo_index::secrets::Secrets;
use kairo_models::model::{Model, ModelCatalog, ModelError};
use kairo_models::token_estimator::{TokenEstimator, TokenEstimators};
use kairo_store::{StateDirectory, ThreadStore};
use kairo_workspace::{Editor, Workspace, run_blocking};
use tokio::sync::OnceCell;

pub use self::diffs::TurnChange;
use self::file_names::FileNameCache;
use self::jobs::CommandState;
use self::search::SearchState;
use self::secrets::MaskedCatalog;
use self::server_activity::ForegroundActivity;
use crate::Worker;

/// Cheap to clone.
#[derive(Clone)]
pub struct Project(Arc<Services>, Arc<WorkingCopy>);

/// What each isolated copy of a project has for itself.
struct WorkingCopy {
    workspace: Workspace,
    commands: CommandState,
}

struct Services {
    state: StateDirectory,
    project_state: PathBuf,
    user_directory: Option<PathBuf>,
    settings: Settings,
    models: Arc<dyn ModelCatalog>,
    store: ThreadStore,
    workers: Vec<Worker>,
    secrets: Arc<Secrets>,
    /// Set once the whole project has been scanned for secrets.
    secret_scan: OnceCell<()>,
    search: SearchState,
    file_names: FileNameCache,
    token_estimators: TokenEstimators,
}

pub(crate) struct ProjectOptions {
    pub root: PathBuf,
    pub state: StateDirectory,
    pub models: Arc<dyn ModelCatalog>,
    pub settings: Settings,
    pub user_directory: Option<PathBuf>,
    pub editor: Option<Arc<dyn Editor>>,
    pub workers: Vec<Worker>,
}

impl Project {
    pub(crate) fn open(options: ProjectOptions) -> anyhow::Result<Self> {
        let ProjectOptions { root: raw_root, state, models, settings, user_directory, editor, workers } = options;
        let root = dunce::canonicalize(&raw_root)
            .with_context(|| format!("cannot open the directory {}", raw_root.display()))?;
        anyhow::ensure!(root.is_dir(), "{} is not a directory", raw_root.display());
        let project_state = state.create_project_directory(&root)?;
        let secrets = secrets::create_project_secrets(&root, &settings);
        let workspace = Workspace::new(root, editor, state.path(), &project_state);
        let services = Services {
            store: ThreadStore::open(&project_state)?,
            models: MaskedCatalog::wrap(models, secrets.clone()),
            secrets,
            state,
            project_state,
            user_directory,
            settings,
            workers,
            secret_scan: OnceCell::new(),
            search: SearchState::default(),
            file_names: FileNameCache::default(),
            token_estimators: TokenEstimators::default(),
        };
        Ok(Self(Arc::new(services), Arc::new(WorkingCopy { workspace, commands: CommandState::default() })))
    }

    /// A copy whose tools and commands leave the user's files unchanged, for a turn of `thread`.
    pub(crate) async fn create_isolated_copy(&self, thread: &str) -> anyhow::Result<Self> {
        let cache_directory = self.get_cache_directory();
        let (sandbox, directory) = run_blocking(move || Sandbox::with_overlay(&cache_directory)).await?;
        let workspace = self.workspace().create_isolated_copy(directory).await?;
        Ok(Self(
            self.0.clone(),
            Arc::new(WorkingCopy { workspace, commands: CommandState::with_sandbox(thread, sandbox) }),
        ))
    }

    /// Returns the model `name`, or else the model configured for `role`, or else the default.
    ///
    /// All model requests for this project use a model from this method, which masks secrets.
    pub async fn resolve_model(&self, name: Option<&str>, role: &str) -> Result<Arc<dyn Model>, ModelError> {
        let name = name.or(self.settings().models.roles.get(role).map(String::as_str));
        Ok(ForegroundActivity::wrap(self.state(), role, self.0.models.resolve_model(name).await?))
    }

    pub async fn list_model_names(&self) -> Result<Vec<String>, ModelError> {
        self.0.models.list_models().await
    }

    /// For downloads and embeddings, which are masked too. For generation, use [`Self::resolve_model`].
    pub fn catalog(&self) -> &dyn ModelCatalog {
        &*self.0.models
    }

    pub fn workspace(&self) -> &Workspace {
        &self.1.workspace
    }

    /// The project's secret and hidden files. To mask text, use [`Self::load_masker`].
    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.0.secrets
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn state(&self) -> &StateDirectory {
        &self.0.state
    }

    /// This project's subdirectory of the state directory.
    pub fn project_state(&self) -> &Path {
        &self.0.project_state
    }

    /// Holds what the project's commands have added to package caches.
    pub(crate) fn get_cache_directory(&self) -> PathBuf {
        self.project_state().join("caches")
    }

    pub fn user_directory(&self) -> Option<&Path> {
        self.0.user_directory.as_deref()
    }

    pub fn workers(&self) -> &[Worker] {
        &self.0.workers
    }

    /// Lists the directories of the user's skills. There are none if the application sets no user directory.
    pub(crate) fn list_user_skill_roots(&self) -> Vec<PathBuf> {
        let homes = self
            .user_directory()
            .map(|directory| [Some(directory.to_owned()), std::env::home_dir().map(|home| home.join(".agents"))]);
        homes.into_iter().flatten().flatten().map(|home| home.join("skills")).collect()
    }

    pub(crate) fn store(&self) -> &ThreadStore {
        &self.0.store
    }

    pub(crate) fn token_estimators(&self) -> &TokenEstimators {
        &self.0.token_estimators
    }

    pub(crate) fn get_estimator(&self, model: &dyn Model) -> TokenEstimator {
        self.0.token_estimators.get_estimator(model.name())
    }

    pub(crate) fn commands(&self) -> &CommandState {
        &self.1.commands
    }

    /// Stops background jobs and indexing, and removes the sandboxes.
    pub(crate) async fn shut_down(&self) {
        self.0.search.shutdown.cancel();
        self.commands().shut_down().await;
    }
}
