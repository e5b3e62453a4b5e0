//! Runs a command in its thread's sandbox, and again with more access to files if the user grants it.

use std::sync::Arc;

use kairo_exec::policy::ShellCommandLine;
use kairo_exec::sandbox::{Denial, ProjectAccess, Sandbox, SandboxPolicy, Supervision};
use kairo_index::secrets::ProtectedPaths;
use kairo_store::Grant;
use kairo_workspace::run_blocking;
use parking_lot::Mutex;

use super::approval::is_unsandboxed;
use super::{CommandOutput, CommandSpec, CommandStatus, hidden_text};
use crate::project::jobs::ProtectedFiles;
use crate::prompts;
use crate::tool_context::ToolContext;

/// A command can need to read a path, to write one, hidden files, and finally unsandboxed execution.
const MAX_GRANTS: usize = 4;

impl ToolContext {
    /// `Err` holds the reason that no sandbox is available.
    pub(super) async fn get_sandbox(&self) -> Result<Arc<Sandbox>, String> {
        let project = self.turn.project();
        if !project.settings().safety.sandbox.enabled {
            return Err("it is turned off".to_owned());
        }
        project
            .commands()
            .get_sandbox(self.turn.thread_id(), project.get_cache_directory())
            .await
            .map_err(|error| error.to_string())
    }

    pub(super) async fn run_sandboxed(
        &self,
        spec: &CommandSpec,
        line: &ShellCommandLine,
        sandbox: &Arc<Sandbox>,
        mut grants: Vec<Grant>,
    ) -> anyhow::Result<CommandOutput> {
        let mut grant_count = 0;
        while self.read_only || !is_unsandboxed(line, &grants) {
            let (mut result, denial) = self.run_sandboxed_once(spec, line, sandbox, &grants).await?;
            let Some(denial) = denial else { return Ok(result) };
            let may_ask = spec.may_escalate && !self.read_only && result.has_failed() && grant_count < MAX_GRANTS;
            let offered = if may_ask { self.request_permission(&spec.script, line, &denial).await } else { None };
            let Some(new_grants) = offered else {
                let note = prompts::render_template(prompts::SANDBOX_STOPPED, &[("reason", &denial.reason)]);
                result.add_note(if self.read_only && denial.reason.contains("change") {
                    prompts::READ_ONLY
                } else {
                    &note
                });
                return Ok(result);
            };
            grants.extend(new_grants);
            grant_count += 1;
        }
        self.run_unsandboxed(spec).await
    }

    /// Also returns a denial that the command cared about: the sandbox saw it, and the command or its output names it.
    pub(super) async fn run_sandboxed_once(
        &self,
        spec: &CommandSpec,
        line: &ShellCommandLine,
        sandbox: &Arc<Sandbox>,
        grants: &[Grant],
    ) -> anyhow::Result<(CommandOutput, Option<Denial>)> {
        let project = self.turn.project();
        let protected_paths = project.list_protected_paths().await;
        let access = ProjectAccess {
            root: project.workspace().root(),
            state_directory: project.state().path(),
            settings: &project.settings().safety.sandbox,
            is_read_only: self.read_only,
        };
        let policy = Arc::new(SandboxPolicy::new(&access, sandbox, &protected_paths, grants));
        let mut context = self.clone();
        if !policy.hidden.is_empty() && self.check_git_arguments(line)? {
            let paths = policy.hidden_in_git.clone();
            context.hidden_lines = Some(Arc::new(run_blocking(move || hidden_text::collect_lines(&paths)).await));
        }
        let (denials, refused_hosts) = (Arc::<Mutex<Vec<Denial>>>::default(), Arc::<Mutex<Vec<String>>>::default());
        let check_connection = self.create_connection_check(spec, refused_hosts.clone());
        let supervision =
            Supervision { policy: policy.clone(), observer: None, check_connection, denials: denials.clone() };
        let before = project.commands().last_protected_files.lock().take();
        let before = before.unwrap_or_else(|| ProtectedFiles::from_paths(&protected_paths.write_protected));
        let mut result = context.execute_process(spec, Some((sandbox, supervision)), &protected_paths).await?;

        let mut notes = self.handle_new_protected_files(&before, sandbox, &protected_paths).await;
        let refused_hosts = refused_hosts.lock().join(", ");
        let reason = format!("did not let it connect to {refused_hosts}");
        notes.extend(
            (!refused_hosts.is_empty())
                .then(|| prompts::render_template(prompts::SANDBOX_STOPPED, &[("reason", &reason)])),
        );
        notes.iter().chain(&self.turn.report_new_ports()).for_each(|note| result.add_note(note));

        // Tools try to write their own state in many places, and carry on without it.
        let is_named = |denial: &Denial| result.output.contains(&denial.name) || line.text.contains(&denial.name);
        let may_hide_failure = result.has_failed() || line.commands.len() > 1;
        let denial = denials.lock().iter().find(|denial| may_hide_failure && is_named(denial)).cloned();
        let denial = denial.or_else(|| policy.find_withheld_argument(line).filter(|_| may_hide_failure));
        Ok((result, denial))
    }

    async fn handle_new_protected_files(
        &self,
        before: &ProtectedFiles,
        sandbox: &Sandbox,
        earlier: &ProtectedPaths,
    ) -> Vec<String> {
        let (project, commands) = (self.turn.project(), self.turn.project().commands());
        if self.turn.is_isolated() {
            return Vec::new();
        }
        // A traced command that named no protected path has created none.
        let is_unchanged = sandbox.traces_writes() && commands.written_protected_paths.lock().is_empty();
        let protected_files =
            if is_unchanged { earlier.clone() } else { project.list_protected_paths().await }.write_protected;
        let notes = self.quarantine_new_files(before, &protected_files, sandbox.traces_writes()).await;
        if commands.has_running_jobs(self.turn.thread_id()) {
            *commands.last_protected_files.lock() = Some(ProtectedFiles::from_paths(&protected_files));
        } else {
            commands.written_protected_paths.lock().clear();
        }
        notes
    }

    pub(super) async fn run_unsandboxed(&self, spec: &CommandSpec) -> anyhow::Result<CommandOutput> {
        self.execute_process(spec, None, &self.turn.project().list_protected_paths().await).await
    }
}

impl CommandOutput {
    fn has_failed(&self) -> bool {
        !matches!(self.status, CommandStatus::Exited(0) | CommandStatus::Stopped | CommandStatus::Background(_))
    }
}
