//! File access through `ToolContext`: path authorization, reading and writing.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, bail};
use kairo_index::grep::{Matches, Pattern, Search};
use kairo_protocol::{Effect, FileDiff, Mode};
use kairo_store::Cause;
use kairo_text::change::build_file_diff;
use kairo_text::encoding;
use kairo_text::secrets::{Masker, classify_file, is_secret_file};
use kairo_workspace::{Document, FileError, Location, MAX_FILE_BYTES, Workspace, run_blocking};

use super::ToolContext;
use super::review::Review;
use crate::prompts;

/// The maximum number of attempts to apply a change to a file that is modified concurrently.
const MAX_WRITE_ATTEMPTS: usize = 4;

/// A path that passed the permission check. Only `ToolContext` constructs one.
pub struct AuthorizedPath {
    location: Location,
    effect: Effect,
}

impl std::ops::Deref for AuthorizedPath {
    type Target = Location;

    fn deref(&self) -> &Location {
        &self.location
    }
}

/// The result of [`ToolContext::change_text`].
pub enum WriteResult {
    /// The file already had that text.
    Unchanged,
    Changed(AppliedChange),
}

/// An applied change, with secrets masked.
pub struct AppliedChange {
    pub before: Option<String>,
    pub after: String,
    pub diff: FileDiff,
    /// The accepted and total hunk counts, if the user rejected some hunks.
    pub partial_acceptance: Option<(usize, usize)>,
}

impl ToolContext {
    pub fn workspace(&self) -> &Workspace {
        self.turn.project().workspace()
    }

    /// Resolves `raw_path` and checks that `effect` is permitted. A path outside the workspace requires approval.
    pub async fn authorize_path(&self, raw_path: &str, effect: Effect) -> anyhow::Result<AuthorizedPath> {
        if effect != Effect::Read && self.read_only {
            bail!(prompts::READ_ONLY);
        }
        let location = self
            .workspace()
            .resolve_path(self.workspace().correct_path_spelling(raw_path))
            .with_context(|| raw_path.to_owned())?;
        self.check_path_permission(raw_path, &location, effect).await?;
        Ok(AuthorizedPath { location, effect })
    }

    /// Returns the masked text, or `None` if the file does not exist.
    pub async fn read_text(&self, file: &AuthorizedPath) -> anyhow::Result<Option<String>> {
        Ok(self.read_masked_document(file).await?.map(|document| document.text))
    }

    /// Like [`Self::read_text`], with the file's encoding.
    pub(crate) async fn read_masked_document(&self, file: &AuthorizedPath) -> anyhow::Result<Option<Document>> {
        let Some(mut document) = self.read_document(file).await? else { return Ok(None) };
        self.load_file_masker(file, &document.text).await.mask_in_place(&mut document.text);
        Ok(Some(document))
    }

    /// Returns the masked text of a file that needs no approval: inside the workspace, and not hidden or secret.
    pub(crate) async fn read_project_file(&self, path: &str) -> Option<String> {
        let location = self.workspace().resolve_path(path).ok()?;
        let is_hidden = self.turn.project().secrets().is_hidden(&location.path) || is_secret_file(&location.path);
        if !location.is_inside || is_hidden || self.is_private(&location.path) {
            return None;
        }
        self.read_text(&AuthorizedPath { location, effect: Effect::Read }).await.ok().flatten()
    }

    pub(super) async fn load_file_masker(&self, file: &Location, text: &str) -> Arc<Masker> {
        let project = self.turn.project();
        project.load_masker().await;
        project.secrets().get_file_masker(&file.path, text)
    }

    /// The first `limit` lines that match, in the files that a caller may see.
    pub async fn grep(&self, start: &AuthorizedPath, pattern: Pattern, limit: usize) -> Matches {
        let mut buffers = self.workspace().read_unsaved_buffers().await;
        let (context, turn, start) = (self.clone(), self.turn.clone(), start.path.clone());
        run_blocking(move || {
            let secrets = turn.project().secrets();
            buffers.retain(|path, _| !secrets.is_hidden(path));
            secrets.scan_project();
            let start_is_private = context.is_private(&start);
            let admits = |path: &Path| start_is_private || !context.is_private(path);
            let read_masked = |path: &Path| {
                let read = || {
                    path.metadata()
                        .ok()
                        .filter(|file| file.len() <= MAX_FILE_BYTES)
                        .and_then(|_| std::fs::read(path).ok())
                };
                let text = buffers.get(path).cloned().or_else(|| Some(encoding::decode(&read()?)?.0))?;
                let masked = secrets.get_file_masker(path, &text).mask(&text).into_owned();
                (masked != text).then_some(masked)
            };
            let search = Search {
                read_masked: &read_masked,
                root: turn.project().workspace().root(),
                start: &start,
                pattern: &pattern,
                buffers: &buffers,
                limit,
                is_allowed: &admits,
                is_cancelled: &|| turn.is_cancelled(),
            };
            search.run()
        })
        .await
    }

    /// Writes the result of applying `change` to the current text. Calls `change` again after a concurrent
    /// modification.
    pub async fn change_text(
        &self,
        file: &AuthorizedPath,
        change: impl Fn(Option<&str>) -> anyhow::Result<String>,
    ) -> anyhow::Result<WriteResult> {
        anyhow::ensure!(file.effect != Effect::Read, "{} was allowed only for reading", file.name);
        let mut review = Review::default();
        self.turn.project().load_masker().await;
        for _ in 0..MAX_WRITE_ATTEMPTS {
            // Waiting for the user or for the editor must not block other processes.
            let mut lock =
                if self.turn.mode() == Mode::Review { None } else { Some(self.workspace().lock_edits().await?) };
            let base = self.read_document(file).await?;
            lock.take_if(|_| base.as_ref().is_some_and(Document::is_open));
            let before = base.as_ref().map(|base| base.text.as_str());
            // The caller edits masked text; secret values are restored only here.
            let masker = self.load_file_masker(file, before.unwrap_or_default()).await;
            let masked_before = before.map(|text| masker.mask(text).into_owned());
            let edited = change(masked_before.as_deref())?;
            let edited = review.apply_accepted_hunks(self, &file.name, masked_before.as_deref(), edited).await?;
            let after = masker.restore(before.unwrap_or_default(), &edited, classify_file(&file.path))?;
            if before == Some(&after) {
                return Ok(WriteResult::Unchanged);
            }
            match self.workspace().write(&self.turn.create_author(Cause::Tool), &file.path, base.as_ref(), &after).await
            {
                Err(FileError::Stale) => continue,
                result => result.with_context(|| format!("{} was not changed", file.name))?,
            }
            let diff = build_file_diff(&file.name, masked_before.as_deref(), Some(&edited));
            self.turn.report_diff(Some(&self.call_id), diff.clone());
            return Ok(WriteResult::Changed(AppliedChange {
                before: masked_before,
                after: edited,
                diff,
                partial_acceptance: review.partial_acceptance,
            }));
        }
        bail!("{} was not changed, because someone else keeps changing it. Try again.", file.name)
    }

    async fn read_document(&self, file: &Location) -> anyhow::Result<Option<Document>> {
        self.workspace().read(&file.path).await.with_context(|| format!("Cannot open {}", file.name))
    }
}
