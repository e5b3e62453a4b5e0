//! Moves and deletes files and directories, with the checks that a write has.

use std::fs;
use std::time::Instant;

use anyhow::{Context as _, bail, ensure};
use kairo_protocol::{Effect, Mode, Question, QuestionKind};
use kairo_store::Cause;
use kairo_text::change::build_file_diff;
use kairo_workspace::{Location, PathWrite, run_blocking};

use super::{CommandSpec, ToolContext};
use crate::prompts;

impl ToolContext {
    /// Moves `raw_path` to `raw_target`, or deletes it if that is `None`. A link is not followed.
    pub async fn move_or_delete(&self, raw_path: &str, raw_target: Option<&str>) -> anyhow::Result<()> {
        let source = self.authorize_entry(&self.workspace().correct_path_spelling(raw_path).to_string_lossy()).await?;
        let target = match raw_target {
            Some(raw_target) => Some(self.authorize_entry(raw_target).await?),
            None => None,
        };
        if self.turn.is_isolated() {
            return self.move_or_delete_by_command(&source, target.as_ref()).await;
        }
        ensure!(source.path.symlink_metadata().is_ok(), "There is no {}.", source.name);
        if let Some(target) = &target {
            ensure!(
                target.path.symlink_metadata().is_err(),
                "{} exists. Delete it first, or choose another path.",
                target.name
            );
            ensure!(!target.path.starts_with(&source.path), "{} cannot be moved into itself.", source.name);
        }
        let action = match &target {
            Some(target) => format!("Move {} to {}", source.name, target.name),
            None => format!("Delete {}", source.name),
        };
        self.confirm_entry_change(&source, &action, target.is_none()).await?;

        let (capture, start) = (self.begin_capture(true).await?, Instant::now());
        let target = target.map(|target| target.path);
        let mut writes = vec![match &target {
            Some(target) => PathWrite::Rename(source.path.clone(), target.clone()),
            None => PathWrite::Tree(source.path.clone()),
        }];
        let new_directories =
            target.iter().flat_map(|target| target.ancestors().skip(1)).take_while(|path| !path.exists());
        writes.extend(new_directories.map(|directory| PathWrite::Path(directory.to_owned())));
        let change = async {
            let capture = capture.clone();
            let prepare =
                move || writes.iter().map(|write| capture.prepare_write(write)).collect::<Result<Vec<_>, _>>();
            if run_blocking(prepare).await?.contains(&false) && target.is_none() {
                self.require_approval(
                    QuestionKind::Command,
                    format!("{action}, which an undo cannot bring back?"),
                    None,
                )
                .await?;
            }
            let source = source.path.clone();
            let result = run_blocking(move || match target {
                Some(target) => {
                    target.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(source, target))
                }
                None if source.is_dir() && !source.is_symlink() => fs::remove_dir_all(source),
                None => fs::remove_file(source),
            });
            result.await.with_context(|| format!("{action} failed"))
        };
        let result = change.await;
        self.collect_changes(capture, Cause::Tool, start, false).await;
        result
    }

    /// An isolated copy exists as a whole only for a command.
    async fn move_or_delete_by_command(&self, source: &Location, target: Option<&Location>) -> anyhow::Result<()> {
        self.confirm_entry_change(source, "Remove it", false).await?;
        let line = match target {
            Some(_) => r#"! test -e "$TARGET" && mkdir -p "${TARGET%/*}" && mv "$SOURCE" "$TARGET""#,
            None => r#"rm -r "$SOURCE""#,
        };
        let format_path = |location: &Location| location.path.to_string_lossy().into_owned();
        let spec = CommandSpec::shell(line).variable("SOURCE", format_path(source));
        let spec = spec.variable("TARGET", target.map(format_path).unwrap_or_default());
        let result = self.run_silently(spec).await.context("The sandbox did not start")?;
        ensure!(
            result.succeeded(),
            "{} stays: {}",
            source.name,
            result.output.lines().next().unwrap_or("the target exists")
        );
        Ok(())
    }

    async fn authorize_entry(&self, raw_path: &str) -> anyhow::Result<Location> {
        ensure!(!self.read_only, prompts::READ_ONLY);
        let entry = self.workspace().resolve_entry(raw_path).with_context(|| raw_path.to_owned())?;
        ensure!(entry.is_inside && entry.path != self.workspace().root(), "{raw_path} is not inside the project.");
        self.check_path_permission(raw_path, &entry, Effect::Write).await?;
        Ok(entry)
    }

    async fn confirm_entry_change(&self, source: &Location, action: &str, is_deletion: bool) -> anyhow::Result<()> {
        // Under another name, a secret or hidden file would lose its protection.
        let found = self.turn.project().scan_project().await;
        let mut protected = found.secret_files.iter().chain(&found.hidden).chain(&found.write_protected);
        if let Some(path) = protected.find(|path| path.starts_with(&source.path)) {
            let text = format!("{action}, with the protected {}?", self.workspace().to_relative_path(path));
            self.require_approval(QuestionKind::ProtectedFile, text, None).await?;
        }
        let is_unsaved = || {
            self.workspace().editor().is_some_and(|editor| {
                editor.list_unsaved_files().iter().any(|file| file.path.starts_with(&source.path))
            })
        };
        if is_unsaved() && self.save_buffers().await.is_some() && is_unsaved() {
            bail!("{} has unsaved changes in the editor, so it stays.", source.name);
        }
        if self.turn.mode() == Mode::Review {
            let text = self.read_project_file(&source.name).await.filter(|_| is_deletion);
            let diff = text.map(|text| build_file_diff(&source.name, Some(&text), None));
            self.require_approval(QuestionKind::ReviewEdit, format!("{action}?"), diff).await?;
        }
        Ok(())
    }

    async fn require_approval(
        &self,
        kind: QuestionKind,
        text: String,
        diff: Option<kairo_protocol::FileDiff>,
    ) -> anyhow::Result<()> {
        let answer = self.turn.ask_user(Question { diff, ..Question::new(kind, text) }).await;
        let accepts_hunk = matches!(&answer, kairo_protocol::Answer::Hunks(hunks) if !hunks.is_empty());
        ensure!(
            answer.is_approval() || accepts_hunk,
            "The user did not allow that, so nothing changed. Go on without it."
        );
        Ok(())
    }
}
