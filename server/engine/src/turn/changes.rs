//! The turn's view of the change log, and the events that report it.

use anyhow::ensure;
use kairo_protocol::{EventKind, ExecutionStatus, FileDiff, Level};
use kairo_store::{Cause, Change, StoreError};
use kairo_workspace::{Author, FileHistory, run_blocking};

use super::Turn;

/// Each event is stored and shown, so further files of one command are only counted.
const MAX_REPORTED_FILES: usize = 200;
const MAX_NAMED_FILES: usize = 20;

impl Turn {
    pub(crate) fn create_author(&self, cause: Cause) -> Author {
        Author { thread: self.thread_id().to_owned(), turn: self.number(), cause }
    }

    /// The turn's changes after the one with `last_id`, oldest first. Pass 0 for all of them.
    pub(crate) fn list_changes_after(&self, last_id: i64) -> Vec<Change> {
        let changes = self.project().workspace().list_turn_changes(self.thread_id(), self.number());
        let mut changes =
            changes.inspect_err(|error| tracing::error!("cannot read the change log: {error}")).unwrap_or_default();
        changes.retain(|change| change.id > last_id);
        changes
    }

    pub(crate) fn get_last_change_id(&self) -> i64 {
        self.list_changes_after(0).last().map_or(0, |change| change.id)
    }

    /// The paths that the task has changed. What only Kairo's own test runs changed is left out.
    pub(crate) fn list_task_changes(&self) -> Vec<FileHistory> {
        let mut changes = self.list_changes_after(0);
        changes.retain(|change| change.cause != Cause::Uncertain);
        let mut histories = FileHistory::from_changes(changes);
        histories.retain(|history| history.has_net_change() && !history.is_from_check());
        histories
    }

    /// Each file with a net change, in the order of its first change.
    pub fn list_modified_files(&self) -> Vec<String> {
        let histories = FileHistory::from_changes(self.list_changes_after(0));
        histories.into_iter().filter(FileHistory::is_listed).map(|history| history.path).collect()
    }

    pub(crate) fn report_diff(&self, call: Option<&str>, diff: FileDiff) {
        self.set_status(ExecutionStatus::Unverified);
        self.emit(EventKind::FileChanged { call: call.map(str::to_owned), diff });
    }

    /// Emits `FileChanged` for each listed file, and warns about what an undo could not restore.
    pub(crate) async fn report_changes(&self, call: Option<&str>, changes: &[Change]) {
        if changes.iter().any(|change| change.cause == Cause::Unwatched) {
            self.set_status(ExecutionStatus::Unverified);
            self.notify(
                Level::Warning,
                "Not all of that command's changes are known, so an undo cannot revert them all.",
            );
        }
        let histories =
            FileHistory::from_changes(changes.iter().filter(|change| change.cause != Cause::Unwatched).cloned());
        if histories.is_empty() {
            return;
        }
        let project = self.project().clone();
        project.load_masker().await;
        let inspect = move || {
            let (store, mut unkept) = (project.workspace().change_log().open_store()?, Vec::new());
            for history in &histories {
                if history.changes[0].cause != Cause::Uncertain && !history.is_restorable(&store)? {
                    unkept.push(history.path.clone());
                }
            }
            let listed: Vec<_> = histories.iter().filter(|history| history.is_listed()).collect();
            let diffs = listed.iter().take(MAX_REPORTED_FILES).map(|history| project.build_masked_diff(history));
            Ok::<_, StoreError>((diffs.collect::<Result<Vec<_>, _>>()?, listed.len(), unkept))
        };
        let (diffs, file_count, unkept) = match run_blocking(inspect).await {
            Ok(report) => report,
            Err(error) => {
                self.set_status(ExecutionStatus::Unverified);
                return self.notify(Level::Warning, format!("The changed files cannot be shown: {error}"));
            }
        };
        diffs.into_iter().for_each(|diff| self.report_diff(call, diff));
        if file_count > MAX_REPORTED_FILES {
            self.notify(Level::Info, format!("{} more files changed.", file_count - MAX_REPORTED_FILES));
        }
        if !unkept.is_empty() {
            self.notify(Level::Warning, format!("Too large to keep for an undo: {}", join_names(&unkept)));
        }
    }

    /// Logs and reports what the thread's background jobs have changed since the last call.
    pub(crate) async fn log_job_changes(&self) -> Vec<Change> {
        let mut changes = Vec::new();
        for job in self.project().commands().list_jobs(self.thread_id()).into_values() {
            match job.collect_changes(Some(self.number())).await {
                Ok(collected) => changes.extend(collected.into_iter().filter(|change| change.turn == self.number())),
                Err(error) => self.notify(Level::Warning, format!("{error:#}")),
            }
        }
        self.report_changes(None, &changes).await;
        changes
    }

    /// Makes the net changes of `histories` on the files as they are now, as one transaction, and reports nothing.
    pub(crate) async fn apply_changes(&self, histories: &[FileHistory]) -> anyhow::Result<Vec<Change>> {
        let workspace = self.project().workspace();
        let store = workspace.change_log().open_store()?;
        let inverses = histories.iter().map(|history| history.invert(&store)).collect::<Result<_, _>>()?;
        let plan = workspace.plan_revert(inverses).await?;
        let blocked: Vec<_> =
            plan.conflicts.into_iter().chain(plan.skipped.into_iter().map(|(path, _)| path)).collect();
        ensure!(blocked.is_empty(), "later changes to {} conflict with it", join_names(&blocked));
        Ok(workspace.commit(&self.create_author(Cause::Tool), plan.writes).await?)
    }

    /// Reverts changes of this turn, as one transaction.
    pub(crate) async fn revert_changes(&self, histories: Vec<FileHistory>) -> anyhow::Result<()> {
        let workspace = self.project().workspace();
        let plan = workspace.plan_revert(histories).await?;
        ensure!(plan.conflicts.is_empty(), "later changes to {} conflict with it", join_names(&plan.conflicts));
        let changes = workspace.commit(&self.create_author(Cause::Revert), plan.writes).await?;
        self.report_changes(None, &changes).await;
        let skipped: Vec<_> = plan.skipped.into_iter().map(|(path, _)| path).collect();
        ensure!(skipped.is_empty(), "{} could not be restored", join_names(&skipped));
        Ok(())
    }
}

/// Lists the first names, and counts the rest.
pub(crate) fn join_names(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMED_FILES).filter(|(_, rest)| !rest.is_empty()) {
        Some((first, rest)) => format!("{} and {} more", first.join(", "), rest.len()),
        None => names.join(", "),
    }
}
