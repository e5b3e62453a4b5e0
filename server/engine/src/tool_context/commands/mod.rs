//! The single entry point for running commands.

mod approval;
mod connections;
mod hidden_text;
mod jobs;
mod output_streaming;
mod quarantine;
mod sandboxed_execution;

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, ensure};
use kairo_exec::policy::ShellCommandLine;
use kairo_exec::process;
use kairo_exec::process::Process;
use kairo_exec::sandbox::{Enforcement, Sandbox, Supervision};
use kairo_index::secrets::ProtectedPaths;
use kairo_protocol::limits::COMMAND_BYTES;
use kairo_store::Cause;
use kairo_text::secrets::{FileKind, MASK_PREFIX};

use super::ToolContext;
use crate::project::jobs::Job;
use crate::prompts;

/// The default output limit. Local models have small context windows.
const DEFAULT_OUTPUT_BYTES: usize = 8000;

/// A command to run in the workspace root.
#[derive(Clone, Debug)]
pub struct CommandSpec {
    script: Script,
    timeout: Duration,
    output_limit: usize,
    background: bool,
    variables: Vec<(&'static str, String)>,
    /// Whether a failure that the sandbox may have caused leads to a question.
    may_escalate: bool,
    /// Kairo runs it to verify the project.
    is_check: bool,
}

#[derive(Clone, Debug)]
enum Script {
    Shell(String),
    Python { interpreter: PathBuf, code: String },
}

impl CommandSpec {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

    pub fn shell(line: impl Into<String>) -> Self {
        Self::new(Script::Shell(line.into()))
    }

    pub fn python(interpreter: PathBuf, code: impl Into<String>) -> Self {
        Self::new(Script::Python { interpreter, code: code.into() })
    }

    fn new(script: Script) -> Self {
        Self {
            script,
            timeout: Self::DEFAULT_TIMEOUT,
            output_limit: DEFAULT_OUTPUT_BYTES,
            background: false,
            variables: Vec::new(),
            may_escalate: true,
            is_check: false,
        }
    }

    pub fn timeout(mut self, time_limit: Duration) -> Self {
        self.timeout = time_limit;
        self
    }

    /// For a caller that filters the output itself.
    pub fn output_limit(mut self, bytes: usize) -> Self {
        self.output_limit = bytes;
        self
    }

    pub(crate) fn variable(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// A check fails if any command of a pipeline does, and what it changes is not the task's work.
    pub(crate) fn check(mut self) -> Self {
        self.is_check = true;
        self
    }

    /// For a command that neither the user nor the model chose.
    pub(crate) fn without_escalation(mut self) -> Self {
        self.may_escalate = false;
        self
    }

    /// If `background` is true, the command keeps running without a timeout after `STARTUP_WAIT`.
    pub fn background(mut self, background: bool) -> Self {
        self.background = background;
        self
    }
}

impl Script {
    fn text(&self) -> &str {
        match self {
            Self::Shell(text) | Self::Python { code: text, .. } => text,
        }
    }

    /// Returns the equivalent shell command line.
    fn to_command_line(&self) -> String {
        match self {
            Self::Shell(line) => line.clone(),
            Self::Python { code, .. } => format!("python -c '{}'", code.replace('\'', r"'\''")),
        }
    }

    fn get_program_and_arguments(&self, uses_pipefail: bool) -> (PathBuf, Vec<String>) {
        match self {
            // A shell that lacks the option would exit on it.
            Self::Shell(line) if uses_pipefail && cfg!(unix) && line.contains('|') => {
                process::build_shell_invocation(&format!("(set -o pipefail) 2>/dev/null && set -o pipefail; {line}"))
            }
            Self::Shell(line) => process::build_shell_invocation(line),
            Self::Python { interpreter, code } => (interpreter.clone(), vec!["-c".into(), code.clone()]),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandOutput {
    pub status: CommandStatus,
    /// Stdout and stderr as plain text, truncated in the middle to `CommandSpec::output_limit`.
    pub output: String,
    /// Additional information for the model, such as a sandbox denial.
    pub note: Option<String>,
    /// The editor had unsaved changes when the command ran.
    pub had_unsaved_changes: bool,
    /// The user has rejected some of its changes since.
    pub was_reverted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandStatus {
    Exited(i32),
    TimedOut(Duration),
    /// Stopped by cancellation or by `job stop`.
    Stopped,
    /// Still running, as the job with this number.
    Background(u32),
}

impl CommandOutput {
    pub fn exit_code(&self) -> Option<i32> {
        match self.status {
            CommandStatus::Exited(code) => Some(code),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.status == CommandStatus::Exited(0)
    }

    fn add_note(&mut self, note: &str) {
        self.note = Some(self.note.take().map_or_else(|| note.to_owned(), |notes| format!("{notes}\n{note}")));
    }
}

impl ToolContext {
    /// Checks permissions, runs the command, streams its output, and records it in the turn.
    ///
    /// `Err` holds the reason that the command did not run.
    pub async fn run_command(&self, spec: CommandSpec) -> anyhow::Result<CommandOutput> {
        let text = spec.script.text();
        ensure!(!text.trim().is_empty(), "There is nothing to run.");
        ensure!(!text.contains('\0'), "A command cannot hold a NUL character.");
        ensure!(
            text.len() <= COMMAND_BYTES,
            "A command is limited to {COMMAND_BYTES} bytes. Write it to a file and run that."
        );
        let line = match &spec.script {
            Script::Shell(line) => ShellCommandLine::parse(line),
            Script::Python { .. } => ShellCommandLine::opaque(&spec.script.to_command_line()),
        };
        let (sandbox, grants) = (self.get_sandbox().await, self.turn.load_grants());
        ensure!(!self.read_only || sandbox.is_ok() && !spec.background, prompts::READ_ONLY);
        let enforcement = sandbox
            .as_ref()
            .map_or_else(|reason| Enforcement::None { why: reason.clone() }, |sandbox| sandbox.enforcement());
        // A read-only command can discard nothing, and saving buffers would change the project.
        if !self.read_only || enforcement != Enforcement::Full {
            self.approve_command(&spec.script, &line, &enforcement, &grants).await?;
        }
        let unsaved_notice = if self.read_only { None } else { self.save_buffers().await };
        let last_change_id = self.turn.get_last_change_id();
        let mut result = match sandbox {
            Ok(sandbox) => self.run_sandboxed(&spec, &line, &sandbox, grants).await?,
            Err(_) => self.run_unsandboxed(&spec).await?,
        };
        result.was_reverted =
            self.turn.list_changes_after(last_change_id).iter().any(|change| change.cause == Cause::Revert);
        // An exit code verifies nothing if the files are not the ones that the command saw.
        self.turn.record_command(
            &spec.script.to_command_line(),
            result.exit_code().filter(|_| unsaved_notice.is_none() && !result.was_reverted),
        );
        unsaved_notice.iter().for_each(|note| result.add_note(note));
        result.had_unsaved_changes = unsaved_notice.is_some();
        if line.has_background_job && result.exit_code().is_some() {
            result.add_note(prompts::LEFT_RUNNING);
        }
        Ok(result)
    }

    /// Runs a command only if the sandbox fully confines it, with no question, event or record in the turn.
    pub(super) async fn run_silently(&self, spec: CommandSpec) -> Option<CommandOutput> {
        let sandbox = self
            .get_sandbox()
            .await
            .ok()
            .filter(|sandbox| sandbox.enforcement() == Enforcement::Full && !self.read_only)?;
        let context = self.clone().without_output();
        let line = ShellCommandLine::opaque(spec.script.text());
        Some(context.run_sandboxed_once(&spec, &line, &sandbox, &self.turn.load_grants()).await.ok()?.0)
    }

    /// Gives the placeholders in a command their values. One that a shell or Python would interpret is refused.
    fn restore_secrets(&self, text: &str) -> anyhow::Result<String> {
        let masker = self.turn.project().secrets().masker();
        let mut restored = text.to_owned();
        for (start, _) in text.match_indices(MASK_PREFIX) {
            let placeholder = text[start..].split_inclusive(']').next().unwrap_or_default();
            let value = masker.restore("", placeholder, FileKind::Text)?;
            let is_inert =
                value.chars().all(|character| character.is_ascii_alphanumeric() || "_-.:/+=@".contains(character));
            ensure!(is_inert || value == placeholder, "{placeholder} cannot be part of a command. Use edit_file.");
            restored = restored.replace(placeholder, &value);
        }
        Ok(restored)
    }

    /// Whether the sandbox can start a command at all, which depends on the file systems if it has an overlay.
    pub(crate) async fn can_run_commands(&self) -> bool {
        self.run_silently(CommandSpec::shell(":").check()).await.is_some_and(|output| output.succeeded())
    }

    /// Runs the command in `sandbox`, or unconfined, and logs its changes.
    async fn execute_process(
        &self,
        spec: &CommandSpec,
        sandbox: Option<(&Arc<Sandbox>, Supervision)>,
        protected_paths: &ProtectedPaths,
    ) -> anyhow::Result<CommandOutput> {
        ensure!(!self.turn.is_cancelled(), prompts::NOT_RUN);
        if sandbox.is_none() || spec.background {
            self.turn.ensure_not_isolated("A command in the background or outside the sandbox")?;
        }
        let (sandbox, supervision) = sandbox.unzip();
        let is_traced = sandbox.is_some_and(|sandbox| sandbox.traces_writes());
        let capture = if self.turn.is_isolated() { None } else { Some(self.begin_capture(is_traced).await?) };
        let (start, start_time) = (Instant::now(), SystemTime::now());
        let mut result = async {
            let (program, arguments) = spec.script.get_program_and_arguments(spec.is_check);
            let arguments =
                arguments.iter().map(|argument| self.restore_secrets(argument)).collect::<anyhow::Result<Vec<_>>>()?;
            let mut command = match sandbox.zip(supervision) {
                Some((sandbox, supervision)) => {
                    let capture = capture.clone().filter(|_| is_traced);
                    let observer =
                        capture.map(|capture| self.create_write_observer(capture, supervision.policy.hidden.clone()));
                    sandbox
                        .build_command(&program, Supervision { observer, ..supervision })
                        .context("cannot set up the sandbox")?
                }
                None => {
                    let mut command = Command::new(&program);
                    process::detach_process(&mut command);
                    command
                }
            };
            command.args(arguments).current_dir(self.workspace().root());
            process::prepare_environment(command.envs(spec.variables.iter().cloned()));
            let process = Process::spawn(command, spec.output_limit)
                .with_context(|| format!("cannot start {}", program.display()))?;
            // Only the output needs the secrets, so the command does not wait for them.
            self.turn.project().register_secrets(protected_paths.clone()).await;
            if let Some(capture) = capture.clone().filter(|_| spec.background) {
                return self.register_job(Job { process, capture }, sandbox.cloned()).await;
            }
            let status =
                self.stream_until_exit(&process, spec.timeout).await.unwrap_or(CommandStatus::TimedOut(spec.timeout));
            if !matches!(status, CommandStatus::Exited(_)) {
                process.stop().await;
            }
            Ok(self.collect_output(&process, status, spec.output_limit))
        }
        .await;
        let is_running = result.as_ref().is_ok_and(|output| matches!(output.status, CommandStatus::Background(_)));
        let cause = if spec.is_check { Cause::Check } else { Cause::Command };
        let Some(capture) = capture else {
            self.collect_overlay_changes(cause, start_time).await?;
            return result;
        };
        for note in self.collect_changes(capture, cause, start, is_running).await {
            result.iter_mut().for_each(|output| output.add_note(&note));
        }
        result
    }
}
