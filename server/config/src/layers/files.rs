//! Reads the user's and the project's configuration files. A project's files can name servers and commands, so they
//! are read only if trusted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::decode_text;
use super::{ConfigError, Environment, read_text};

const PROJECT_WORKERS_PATH: &str = ".kairo/workers";

/// A snapshot of the project's configuration files.
#[derive(Clone, PartialEq)]
pub enum ProjectFiles {
    /// Each file's content, by relative path.
    Trusted(BTreeMap<String, Vec<u8>>),
    Untrusted,
    /// The reason why the files or the stored trust cannot be read.
    Unreadable(String),
}

pub struct ConfigFile {
    pub path: PathBuf,
    pub text: String,
}

pub struct ConfigFiles<'a> {
    /// The project directory, as a canonical path.
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub project_files: &'a ProjectFiles,
}

impl ConfigFiles<'_> {
    pub fn read_user_file(&self, name: &str) -> Result<Option<ConfigFile>, ConfigError> {
        let path = self.environment.config_directory.join(name);
        Ok(read_text(&path)?.map(|text| ConfigFile { path, text }))
    }

    /// `None` if the project has no file of that name, or is not trusted.
    pub fn read_project_file(&self, name: &str, warnings: &mut Vec<String>) -> Option<ConfigFile> {
        let path = self.root.join(name);
        // With `KAIRO_HOME=~/.kairo`, the project config of the home directory is the user config.
        let user_directory = || dunce::canonicalize(&self.environment.config_directory).ok();
        if !path.is_file() || user_directory().as_deref() == path.parent() {
            return None;
        }
        let bytes = self.get_trusted_files(name, warnings)?.get(name)?;
        Some(ConfigFile { path, text: decode_text(bytes) })
    }

    /// The project's files come last, so that their workers replace the user's workers of the same name.
    pub fn read_worker_files(&self, warnings: &mut Vec<String>) -> Vec<ConfigFile> {
        let user_directory = self.environment.config_directory.join("workers");
        let mut paths: Vec<_> =
            user_directory.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| is_worker_file(path) && path.is_file());
        paths.sort();
        let mut files = Vec::new();
        for path in paths {
            match read_text(&path) {
                Ok(text) => files.extend(text.map(|text| ConfigFile { path, text })),
                Err(error) => warnings.push(error.to_string()),
            }
        }
        let project_directory = self.root.join(PROJECT_WORKERS_PATH);
        if !project_directory.is_dir() || dunce::canonicalize(&user_directory).ok() == Some(project_directory) {
            return files;
        }
        for (name, bytes) in self.get_trusted_files(PROJECT_WORKERS_PATH, warnings).into_iter().flatten() {
            let path = PathBuf::from(name);
            if path.parent() == Some(PROJECT_WORKERS_PATH.as_ref()) && is_worker_file(&path) {
                files.push(ConfigFile { path, text: decode_text(bytes) });
            }
        }
        files
    }

    /// If the project is not trusted, warns that `name` is skipped.
    fn get_trusted_files(&self, name: &str, warnings: &mut Vec<String>) -> Option<&BTreeMap<String, Vec<u8>>> {
        warnings.push(match self.project_files {
            ProjectFiles::Trusted(files) => return Some(files),
            ProjectFiles::Untrusted => format!("skipped {name}, as this project is not trusted; run `kairo trust`"),
            ProjectFiles::Unreadable(cause) => format!("skipped {name}: {cause}"),
        });
        None
    }
}

fn is_worker_file(path: &Path) -> bool {
    let is_worker_name = |name: &str| !name.starts_with('.') && !name.eq_ignore_ascii_case("readme");
    path.file_stem().and_then(|name| name.to_str()).is_some_and(is_worker_name)
        && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}
