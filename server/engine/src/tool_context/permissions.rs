//! Persistent approvals, and permission checks for paths and external tools.

use std::path::Path;

use anyhow::{bail, ensure};
use kairo_exec::policy::is_protected_path;
use kairo_protocol::{Answer, Effect, Level, Question, QuestionKind};
use kairo_store::{Approvals, Grant};
use kairo_workspace::{Location, list_private_paths};
use serde_json::Value;

use super::ToolContext;
use crate::{Project, Turn};

impl Turn {
    /// Loads this project's "always" approvals. Returns an empty list if they cannot be read.
    pub(crate) fn load_grants(&self) -> Vec<Grant> {
        let approvals = Approvals::load(self.project().project_state());
        approvals.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default().grants
    }

    /// Asks `question`, and stores `grants` if the answer is "always".
    pub(crate) async fn request_grants(&self, question: Question, grants: &[Grant]) -> bool {
        let descriptions: Vec<String> = grants.iter().map(Grant::to_string).collect();
        let always = (!grants.is_empty()).then(|| format!("{} in this project", descriptions.join(", and ")));
        let answer = self.ask_user(Question { always, ..question }).await;
        if answer == Answer::Always {
            let saved = Approvals::update(self.project().project_state(), |approvals| {
                approvals.grants.retain(|existing| !grants.contains(existing));
                approvals.grants.extend_from_slice(grants);
            });
            if let Err(error) = saved {
                self.notify(Level::Warning, format!("Your answer was not remembered: {error}"));
            }
        }
        answer.is_approval()
    }
}

impl ToolContext {
    /// Rejects paths hidden by `.kairoignore`. Asks for approval of credentials, protected files and external paths.
    pub(super) async fn check_path_permission(
        &self,
        raw_path: &str,
        file: &Location,
        effect: Effect,
    ) -> anyhow::Result<()> {
        let (name, root) = (&file.name, self.workspace().root());
        ensure!(
            !self.turn.project().secrets().is_hidden(&file.path),
            "{name} is hidden from you by .kairoignore. Go on without it."
        );
        let is_restricted = !file.is_inside || self.is_private(&file.path);
        if effect == Effect::Read && is_restricted && is_in_user_skill(self.turn.project(), &file.path) {
            return Ok(());
        }
        let verb = if effect == Effect::Read { "Read" } else { "Change" };
        let (kind, reason) = if self.is_private(&file.path) {
            (QuestionKind::LeaveSandbox, "holds your keys or Kairo's own state")
        } else if !file.is_inside {
            (QuestionKind::OutsideWorkspace, "is outside the workspace")
        } else if effect != Effect::Read && is_protected_path(root, Path::new(raw_path), &file.path) {
            (QuestionKind::ProtectedFile, "can start programs or change what Kairo may do")
        } else {
            return Ok(());
        };
        match self.turn.ask_user(Question::new(kind, format!("{verb} {name}, which {reason}?"))).await.is_approval() {
            true => Ok(()),
            false if kind == QuestionKind::OutsideWorkspace => bail!(
                "{raw_path} is outside the workspace, and was not allowed. Use a path relative to {}.",
                root.display()
            ),
            false => bail!("{name} is protected, and was not allowed. Go on without it."),
        }
    }

    pub(super) fn is_private(&self, path: &Path) -> bool {
        let project = self.turn.project();
        let paths = self
            .turn
            .permissions
            .private_paths
            .get_or_init(|| list_private_paths(project.workspace().root(), project.state().path()));
        // Comparing bytes first is faster when a search checks many files.
        let bytes = path.as_os_str().as_encoded_bytes();
        paths
            .iter()
            .any(|private| bytes.starts_with(private.as_os_str().as_encoded_bytes()) && path.starts_with(private))
    }

    /// `origin` says where the tool `name` comes from.
    pub(crate) async fn check_external_tool_permission(
        &self,
        name: &str,
        origin: &str,
        arguments: &Value,
    ) -> anyhow::Result<()> {
        let grant = Grant::Tool(format!("{name} of {origin}"));
        let text = format!("Use {name} of {origin}, which is not read-only and runs outside the sandbox?");
        let question =
            Question { detail: Some(format!("{arguments:#}")), ..Question::new(QuestionKind::OutsideTool, text) };
        let allowed = self.turn.load_grants().contains(&grant) || self.turn.request_grants(question, &[grant]).await;
        ensure!(allowed, "The user did not allow {name}. Go on without it.");
        Ok(())
    }
}

/// Whether the canonical `path` belongs to a user-installed skill, which may be read without approval.
fn is_in_user_skill(project: &Project, path: &Path) -> bool {
    let entries =
        project.list_user_skill_roots().into_iter().filter_map(|root| root.read_dir().ok()).flatten().flatten();
    let mut directories = entries.filter_map(|entry| dunce::canonicalize(entry.path()).ok());
    directories.any(|directory| path.starts_with(&directory) && directory.join("SKILL.md").is_file())
}
