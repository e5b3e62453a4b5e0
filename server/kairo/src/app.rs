//! The shared context of every front end: the project directory, its settings and the state directory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kairo_clients::mcp::{ConfigReader, FILE_NAME, ServerConfig};
use kairo_config::{ConfigError, ConfigFile, ConfigFiles, Environment, Overrides, ProjectFiles, Settings};
use kairo_engine::remote_extension::RemoteExtensions;
use kairo_engine::{Engine, EngineBuilder, Worker};
use kairo_models::Catalog;
use kairo_store::{ProjectTrust, StateDirectory};

use crate::mcp_tools::McpExtension;

/// An engine is out of date if loading again gives a value that differs from the one that built it.
#[derive(Clone, PartialEq)]
pub struct App {
    /// The project directory, as a canonical path.
    pub root: PathBuf,
    pub settings: Settings,
    /// A front end may add servers before it builds an engine. They are treated as trusted.
    pub mcp_servers: Vec<ServerConfig>,
    pub workers: Vec<Worker>,
    /// Warnings for the front end to show once, such as a misspelt key.
    pub warnings: Vec<String>,
    pub environment: Environment,
    /// The editor does not trust the project.
    pub restricted: bool,
    project_files: ProjectFiles,
}

impl App {
    pub fn load(directory: &Path, overrides: &Overrides) -> Result<Self, ConfigError> {
        let root = resolve_project_root(directory)?;
        let mut warnings = Vec::new();
        let environment = Environment::read(&mut warnings)?;
        let restricted = overrides.restricted;
        let project_files = if restricted { ProjectFiles::Untrusted } else { read_project_files(&root, &environment) };
        let files = ConfigFiles { root: &root, environment: &environment, project_files: &project_files };
        let settings = kairo_config::load_settings(&files, overrides, &mut warnings)?;
        let mcp_servers = load_mcp_servers(&files, &mut warnings)?;
        let workers = load_workers(&files, &mut warnings);
        Ok(Self { root, settings, mcp_servers, workers, warnings, environment, restricted, project_files })
    }

    pub fn get_state_directory(&self) -> StateDirectory {
        StateDirectory::new(&self.environment.state_directory)
    }

    pub fn create_engine_builder(&self) -> EngineBuilder {
        let models = Arc::new(Catalog::new(self.settings.models.clone()));
        let mut builder = Engine::builder(&self.root, self.get_state_directory(), models)
            .settings(self.settings.clone())
            .user_directory(&self.environment.config_directory);
        if !self.mcp_servers.is_empty() {
            builder = builder.extension(Arc::new(McpExtension::new(&self.mcp_servers)));
        }
        if !self.settings.extensions.is_empty() {
            builder = builder.extension(Arc::new(RemoteExtensions::new(self.settings.extensions.clone())));
        }
        self.workers.iter().cloned().fold(builder, EngineBuilder::worker)
    }
}

fn read_project_files(root: &Path, environment: &Environment) -> ProjectFiles {
    match ProjectTrust::read(&StateDirectory::new(&environment.state_directory), root) {
        Ok(trust) if trust.is_trusted() => {
            let read_file = |name: &str| Some((name.to_owned(), trust.get_trusted_file(name)?.to_vec()));
            ProjectFiles::Trusted(trust.file_names().filter_map(read_file).collect())
        }
        Ok(_) => ProjectFiles::Untrusted,
        Err(error) => ProjectFiles::Unreadable(error.to_string()),
    }
}

fn load_mcp_servers(files: &ConfigFiles, warnings: &mut Vec<String>) -> Result<Vec<ServerConfig>, ConfigError> {
    let server_files = [files.read_user_file(FILE_NAME)?, files.read_project_file(FILE_NAME, warnings)];
    let get_variable = |name: &str| match name {
        "workspaceFolder" => Some(files.root.display().to_string()),
        name => files.environment.get_variable(name),
    };
    let mut reader = ConfigReader { servers: Vec::new(), warnings, get_variable: &get_variable };
    for ConfigFile { path, text } in server_files.into_iter().flatten() {
        reader.read_config(&path, &text);
    }
    Ok(reader.servers)
}

fn load_workers(files: &ConfigFiles, warnings: &mut Vec<String>) -> Vec<Worker> {
    let worker_files = files.read_worker_files(warnings);
    let parse_worker = |ConfigFile { path, text }| {
        let worker = Worker::from_markdown(path.file_stem()?.to_str()?, &text);
        worker.map_err(|problem| warnings.push(format!("skipped {}: {problem}", path.display()))).ok()
    };
    worker_files.into_iter().filter_map(parse_worker).collect()
}

fn resolve_project_root(directory: &Path) -> Result<PathBuf, ConfigError> {
    let cause = match dunce::canonicalize(directory) {
        Ok(root) if root.is_dir() => return Ok(root),
        Ok(_) => "it is a file".to_owned(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "there is no such directory".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(ConfigError(format!("cannot work in {}: {cause}; give --dir an existing directory", directory.display())))
}
