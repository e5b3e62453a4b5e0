//! Secret detection for the engine, and the middleware that masks every model request.

mod catalog;
mod model;

use std::path::Path;
use std::sync::Arc;

use kairo_config::Settings;
use kairo_exec::sandbox::{list_opened_paths, list_user_config_files};
use kairo_index::secrets::{ProtectedPaths, Secrets};
use kairo_text::secrets::Masker;
use kairo_workspace::run_blocking;

pub(crate) use self::catalog::MaskedCatalog;
use crate::Project;

/// Registers the configured API keys and the secrets in environment variables. Reads no file.
pub(crate) fn create_project_secrets(root: &Path, settings: &Settings) -> Arc<Secrets> {
    let models = &settings.models;
    let providers =
        [&models.ollama, &models.openai, &models.anthropic, &models.groq, &models.gemini, &models.openrouter];
    let variables: Vec<(String, String)> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    let secrets = Secrets::new(root);
    let keys = providers.iter().filter_map(|provider| Some(("api_key", provider.api_key.as_deref()?)));
    secrets.register_variables(variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(keys));
    Arc::new(secrets)
}

impl Project {
    /// Returns a masker for all of the project's secrets. Only the first call scans the project.
    pub async fn load_masker(&self) -> Arc<Masker> {
        self.0.secret_scan.get_or_init(async || drop(self.scan_project().await)).await;
        self.secrets().masker()
    }

    /// Starts the project scan in the background, so that it overlaps with the model request.
    pub(crate) fn prepare_masker(&self) {
        if !self.0.secret_scan.initialized() {
            let project = self.clone();
            tokio::spawn(async move { project.load_masker().await });
        }
    }

    /// Lists the protected paths, and registers the secrets that a tool or a command can read.
    pub(crate) async fn scan_project(&self) -> ProtectedPaths {
        let protected_paths = self.list_protected_paths().await;
        self.register_secrets(protected_paths.clone()).await;
        protected_paths
    }

    pub(crate) async fn list_protected_paths(&self) -> ProtectedPaths {
        let secrets = self.secrets().clone();
        run_blocking(move || secrets.list_protected_paths()).await
    }

    pub(crate) async fn register_secrets(&self, protected_paths: ProtectedPaths) {
        let project = self.clone();
        run_blocking(move || {
            let (root, secrets) = (project.workspace().root(), project.secrets());
            secrets.register_paths(&protected_paths);
            let opened_paths = list_opened_paths(root, &project.settings().safety.sandbox);
            let (directories, files): (Vec<_>, Vec<_>) = opened_paths.into_iter().partition(|path| path.is_dir());
            secrets.register_outside_paths(&[files, list_user_config_files()].concat(), &directories);
        })
        .await;
        let _ = self.0.secret_scan.set(());
    }
}
