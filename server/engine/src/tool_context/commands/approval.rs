//! Approval prompts for a command: before it runs, and after a sandbox denial.

use anyhow::ensure;
use kairo_exec::policy::{ShellCommandLine, find_destructive_effect, find_python_destructive_effect};
use kairo_exec::sandbox::{Denial, Enforcement, RequiredPermission};
use kairo_protocol::{Level, Question, QuestionKind};
use kairo_store::{CommandRule, Grant};

use super::Script;
use crate::prompts;
use crate::tool_context::ToolContext;

impl ToolContext {
    /// Asks for approval of a destructive command, or of one that the sandbox cannot fully confine.
    pub(super) async fn approve_command(
        &self,
        script: &Script,
        line: &ShellCommandLine,
        enforcement: &Enforcement,
        grants: &[Grant],
    ) -> anyhow::Result<()> {
        let rules = self.collect_command_rules(grants);
        let destructive_effect = match script {
            Script::Shell(_) => find_destructive_effect(line, self.workspace().root()),
            Script::Python { code, .. } => find_python_destructive_effect(code),
        };
        let remember = |rules: Vec<CommandRule>| rules.into_iter().map(Grant::Command).collect();
        let (text, always): (String, Vec<Grant>) = match (destructive_effect, enforcement) {
            // A prefix rule for `git` does not cover `git clean`.
            (Some(_), _) if rules.contains(&line.to_exact_rule()) => return Ok(()),
            (Some(effect), _) => {
                (format!("Run {}, which {effect}?", script.format_label()), remember(vec![line.to_exact_rule()]))
            }
            _ if line.is_covered_by(&rules) || is_unsandboxed(line, grants) => return Ok(()),
            (_, Enforcement::Full) => return Ok(()),
            (_, Enforcement::Partial { .. }) if grants.contains(&Grant::PartialSandbox) => return Ok(()),
            (_, Enforcement::Partial { .. }) => (
                format!(
                    "Run {} in this system's partial sandbox, where {}?",
                    script.format_label(),
                    Enforcement::PARTIAL_GAPS
                ),
                vec![Grant::PartialSandbox],
            ),
            (_, Enforcement::None { .. }) => {
                (format!("Run {} without a sandbox?", script.format_label()), remember(line.suggest_rules()))
            }
        };
        let allowed = self.turn.request_grants(script.create_question(QuestionKind::Command, text), &always).await;
        ensure!(allowed, prompts::COMMAND_REFUSED);
        Ok(())
    }

    fn collect_command_rules(&self, grants: &[Grant]) -> Vec<CommandRule> {
        let settings = self.turn.project().settings();
        let mut rules = Vec::new();
        for raw_command in &settings.safety.allow_commands {
            rules.extend(shlex::split(raw_command).map(CommandRule::Prefix));
        }
        // The user configured these command lines, including `agent.check`, so exact matches are allowed.
        let exact_commands = settings.safety.allow_commands.iter().chain(&settings.agent.check);
        rules.extend(exact_commands.map(|line| CommandRule::Exact(line.trim().to_owned())));
        for grant in grants {
            if let Grant::Command(rule) = grant {
                rules.push(rule.clone());
            }
        }
        rules
    }

    /// Requests the minimal permission that resolves `denial`, and returns the grants if the user approves.
    pub(super) async fn request_permission(
        &self,
        script: &Script,
        line: &ShellCommandLine,
        denial: &Denial,
    ) -> Option<Vec<Grant>> {
        let denied = &self.turn.permissions.denied;
        if denied.lock().contains(&denial.required_permission) {
            return None;
        }
        let (permission_text, grants) = match &denial.required_permission {
            RequiredPermission::Secrets => {
                ("with the hidden files and secret variables".to_owned(), vec![Grant::Secrets])
            }
            RequiredPermission::Read(path) => {
                (format!("with read access to {}", path.display()), vec![Grant::Readable(path.clone())])
            }
            RequiredPermission::Directory(path) => {
                (format!("with write access to {}", path.display()), vec![Grant::Folder(path.clone())])
            }
            RequiredPermission::Unsandboxed => {
                ("outside the sandbox".to_owned(), line.suggest_rules().into_iter().map(Grant::Unsandboxed).collect())
            }
        };
        let text = format!("The sandbox {}. Run {} again {permission_text}?", denial.reason, script.format_label());
        if self.turn.request_grants(script.create_question(QuestionKind::LeaveSandbox, text), &grants).await {
            self.turn.notify(Level::Info, format!("Running it again {permission_text}."));
            return Some(grants);
        }
        denied.lock().push(denial.required_permission.clone());
        None
    }
}

pub(super) fn is_unsandboxed(line: &ShellCommandLine, grants: &[Grant]) -> bool {
    let rules = grants.iter().filter_map(|grant| match grant {
        Grant::Unsandboxed(rule) => Some(rule.clone()),
        _ => None,
    });
    line.is_covered_by(&rules.collect::<Vec<_>>())
}

impl Script {
    /// A question is one line, and truncation could hide a dangerous part, so long commands get a generic name.
    pub(super) fn format_label(&self) -> String {
        match self {
            Self::Shell(line) if line.len() <= 200 && !line.contains(char::is_control) => format!("`{line}`"),
            Self::Shell(_) => "this command".to_owned(),
            Self::Python { .. } => "this Python code".to_owned(),
        }
    }

    pub(super) fn create_question(&self, kind: QuestionKind, text: String) -> Question {
        let detail = (!text.contains(&format!("`{}`", self.text()))).then(|| self.text().to_owned());
        Question { detail, ..Question::new(kind, text) }
    }
}
