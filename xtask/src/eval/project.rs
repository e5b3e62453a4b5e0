//! A task's scratch project, and the programs that run in it.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail};
use kairo_protocol::{Event, EventKind};
use scripted_model::{ModelApi, ScriptedModel, Step, call, say};
use serde_json::json;
use tempfile::TempDir;

use super::Args;
use super::task::{Task, write_files};
use crate::shell::{commit_all_files, interrupt, write_file};

const COMMAND_TIMEOUT_SECONDS: u64 = 60;

pub struct Project<'a> {
    pub root: PathBuf,
    /// A home directory for the solver.
    pub home: PathBuf,
    /// Holds the logs, the transcript and the result.
    pub output_directory: &'a Path,
    pub args: &'a Args,
    /// Returns a new command for the Kairo binary.
    pub kairo: &'a dyn Fn() -> Command,
    /// Outside this repository, whose rules a solver would otherwise read.
    pub scratch: TempDir,
    search_path: OsString,
}

pub struct CommandResult {
    pub succeeded: bool,
    pub output: String,
}

impl<'a> Project<'a> {
    pub fn create(
        task: &Task,
        args: &'a Args,
        kairo: &'a dyn Fn() -> Command,
        output_directory: &'a Path,
    ) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("kairo-eval-").disable_cleanup(args.keep).tempdir()?;
        let (root, home) = (scratch.path().join("project"), scratch.path().join("home"));
        [&root, &home, output_directory].into_iter().try_for_each(fs::create_dir_all)?;
        write_files(&root, &task.files)?;
        commit_all_files(&root)?;
        let inherited = env::var_os("PATH").unwrap_or_default();
        let search_path = env::join_paths(task.tool_directory.iter().cloned().chain(env::split_paths(&inherited)))?;
        Ok(Self { root, home, output_directory, args, kairo, scratch, search_path })
    }

    /// Runs `command` until it exits or `--timeout` has passed, and returns its exit status and stdout.
    pub fn run_logged(&self, log_name: &str, command: &mut Command) -> Result<(Option<i32>, String)> {
        let [stdout, stderr] =
            ["out", "err"].map(|extension| self.output_directory.join(log_name).with_extension(extension));
        command.env("PATH", &self.search_path).current_dir(&self.root).stdin(Stdio::null());
        let mut child = command.stdout(File::create(&stdout)?).stderr(File::create(&stderr)?).spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed().as_secs() < self.args.timeout {
            thread::sleep(Duration::from_millis(10));
        }
        interrupt(&mut child)?;
        let (status, output) = (child.wait()?, String::from_utf8_lossy(&fs::read(stdout)?).into_owned());
        if output.is_empty() && !status.success() {
            bail!("{log_name} ended with {status}: {}", fs::read_to_string(stderr)?.trim());
        }
        Ok((status.code(), output))
    }

    pub fn run_kairo(
        &self,
        log_name: &str,
        command: &mut Command,
        prompt: &str,
    ) -> Result<(Option<i32>, Vec<EventKind>)> {
        let (exit_status, output) = self.run_logged(log_name, command.args(["--json", "--", prompt]))?;
        let events = output.lines().map(|line| Ok(serde_json::from_str::<Event>(line)?.kind));
        Ok((exit_status, events.collect::<Result<_>>()?))
    }

    /// Kairo's own test runs are off, because a script cannot answer their failures.
    pub fn run_script(&self, log_name: &str, prompt: &str, script: Vec<Step>) -> Result<(Option<i32>, Vec<EventKind>)> {
        let (model, mut command) = (ScriptedModel::start(script), (self.kairo)());
        let kairo_home = self.scratch.path().join("scripted");
        write_file(&kairo_home.join("config.toml"), "verify = false\n")?;
        model.isolate_command(&mut command, ModelApi::Ollama, &kairo_home);
        command.args(self.args.kairo_flags.iter().filter(|flag| *flag == "--no-sandbox"));
        self.run_kairo(log_name, &mut command, prompt)
    }

    /// A model may have written the code, so Kairo runs it: in the sandbox, and with a timeout.
    pub fn run_sandboxed(&self, log_name: &str, command: &str) -> Result<CommandResult> {
        let arguments = json!({"command": command, "timeout": COMMAND_TIMEOUT_SECONDS});
        let script = vec![call("run_terminal_command", arguments), say("Done.")];
        let (_, events) = self.run_script(log_name, "What does this command print?", script)?;
        let result = events.into_iter().find_map(|event| match event {
            EventKind::ToolFinished { failed, output, .. } => Some(CommandResult { succeeded: !failed, output }),
            _ => None,
        });
        result.with_context(|| format!("`{command}` did not run"))
    }
}
