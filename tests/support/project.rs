//! A temporary workspace, with a dedicated Kairo home and scripted model.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use scripted_model::{ModelApi, ScriptedModel, Step};
use tempfile::TempDir;

use super::{ChildProcess, Output};

pub struct Project {
    pub model: ScriptedModel,
    /// The workspace. Its parent is a temporary directory too, so `../x` is a safe path outside it.
    pub dir: PathBuf,
    /// `KAIRO_HOME`.
    pub home: PathBuf,
    /// `HOME`.
    pub user_home: PathBuf,
    api: ModelApi,
    /// Later entries override earlier ones; `None` removes the variable.
    env: Vec<(String, Option<OsString>)>,
    _root: TempDir,
}

impl Project {
    /// Makes a workspace of `(path, text)` files, whose model is reached through Ollama's API.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let create_directory = |name| {
            fs::create_dir(root.path().join(name)).unwrap();
            dunce::canonicalize(root.path().join(name)).unwrap()
        };
        let project = Self {
            model: ScriptedModel::start([]),
            dir: create_directory("project"),
            home: create_directory("kairo"),
            user_home: create_directory("user"),
            api: ModelApi::Ollama,
            env: Vec::new(),
            _root: root,
        };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn script(self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.model.append_steps(steps);
        self
    }

    pub fn with_api(mut self, api: ModelApi) -> Self {
        self.api = api;
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.env.push((name.to_owned(), Some(value.into())));
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.env.push((name.to_owned(), None));
        self
    }

    /// Writes the user's `config.toml`.
    pub fn config(self, toml: &str) -> Self {
        self.write(self.home.join("config.toml"), toml);
        self
    }

    pub fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join(path)
    }

    /// Writes a file, creating its parent directories.
    pub fn write(&self, path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.resolve_path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.resolve_path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// A command for `program`, such as an editor that starts Kairo, with the project's directory and environment.
    pub fn build_program_command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.dir).env("HOME", &self.user_home).env("USERPROFILE", &self.user_home);
        self.model.isolate_command(&mut command, self.api, &self.home);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// A command for the real `kairo` binary.
    pub fn build_kairo_command(&self, args: &[&str]) -> Command {
        let mut command = self.build_program_command(env!("CARGO_BIN_EXE_kairo"));
        command.args(args);
        command
    }

    pub fn spawn(&self, args: &[&str]) -> ChildProcess {
        ChildProcess::start(&mut self.build_kairo_command(args))
    }

    /// Runs `kairo` to completion, with an empty stdin.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(args).wait()
    }

    #[track_caller]
    pub fn run_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut running = self.spawn(args);
        running.write_stdin(stdin);
        running.wait()
    }
}
