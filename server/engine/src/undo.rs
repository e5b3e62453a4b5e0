//! The undo and redo ops. Each plans every file's content first, and then changes all of them as one transaction.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context as _, anyhow, ensure};
use kairo_protocol::{Ending, Level, Question, QuestionKind, Undo};
use kairo_store::{Cause, Change, ChangeStore};
use kairo_workspace::{FileHistory, TransactionError, run_blocking};

use crate::turn::join_names;
use crate::{Turn, TurnError};

/// The thread value that lists the files that were restored since the model last ran.
pub(crate) const UNDONE_KEY: &str = "undone";

/// Returns one line on what was done.
pub(crate) async fn undo_changes(turn: &Arc<Turn>, undo: Undo) -> Result<Option<String>, TurnError> {
    if undo.before_turn.is_some() && undo.turn.is_some() {
        return Err(TurnError::new(Ending::BadRequest, "an undo takes `beforeTurn` or `turn`, not both"));
    }
    if undo.hunks.is_some() && (undo.path.is_none() || undo.turn.is_none()) {
        return Err(TurnError::new(Ending::BadRequest, "an undo of hunks needs their `turn` and `path`"));
    }
    let store = open_store(turn).await?;
    let changes = store.as_ref().map(|store| select_changes(turn, store, &undo)).transpose()?.unwrap_or_default();
    let Some(store) = store.filter(|_| !changes.is_empty()) else {
        return Ok(Some("there is nothing to undo".into()));
    };
    Ok(Some(revert_selection(turn, &store, changes, undo.hunks).await?))
}

pub(crate) async fn redo_changes(turn: &Arc<Turn>) -> Result<Option<String>, TurnError> {
    let store = open_store(turn).await?;
    let mut changes =
        store.as_ref().map(|store| store.list_changes(turn.thread_id(), 0)).transpose()?.unwrap_or_default();
    changes.retain(|change| change.cause == Cause::Undo);
    let Some((store, undo_turn)) = store.zip(changes.last().map(|change| change.turn)) else {
        return Ok(Some("there is nothing to redo".into()));
    };
    changes.retain(|change| change.turn == undo_turn);
    let (restored, skipped) = apply_revert(turn, FileHistory::from_changes(changes.clone()), Cause::Redo).await?;
    let restored_names: HashSet<_> = restored.iter().collect();
    update_undone_files(turn, |names| names.retain(|name| !restored_names.contains(name)))?;
    store.transact(|| {
        store.mark_redone(turn.thread_id(), undo_turn)?;
        store.mark_reverted(&changes, turn.number())
    })?;
    Ok(Some(format_result(&restored, skipped)?))
}

async fn open_store(turn: &Turn) -> anyhow::Result<Option<Arc<ChangeStore>>> {
    let log = turn.project().workspace().change_log().clone();
    Ok(run_blocking(move || log.open_existing_store()).await?)
}

fn select_changes(turn: &Turn, store: &ChangeStore, undo: &Undo) -> anyhow::Result<Vec<Change>> {
    let mut changes = store.list_changes(turn.thread_id(), undo.before_turn.or(undo.turn).unwrap_or(0))?;
    changes.retain(|change| change.cause.is_undoable());
    if let Some(path) = &undo.path {
        let workspace = turn.project().workspace();
        let names =
            [workspace.resolve_entry(path), workspace.resolve_path(path)].map(|file| file.ok().map(|file| file.name));
        let name = names.into_iter().flatten().find(|name| changes.iter().any(|change| change.path == *name));
        // A new file's new directories go with it, if nothing else is in them.
        let is_new_parent = |change: &Change, name: &str| {
            undo.hunks.is_none() && change.before.is_none() && name.starts_with(&format!("{}/", change.path))
        };
        changes.retain(|change| name.as_ref().is_some_and(|name| change.path == *name || is_new_parent(change, name)));
    }
    if undo.before_turn.is_none() {
        // A turn that left nothing but by-products of the tests does not hide the one before it.
        let has_effect = |changes: &&[Change]| {
            FileHistory::from_changes(changes.to_vec()).iter().any(|history| {
                history.has_net_change() && !(history.is_from_check() && history.is_ignored())
                    || [Cause::Named, Cause::Unwatched].into_iter().any(|cause| history.has_cause(cause))
            })
        };
        let last_turn = || {
            changes.chunk_by(|first, second| first.turn == second.turn).rfind(has_effect).map(|changes| changes[0].turn)
        };
        let selected_turn = undo.turn.or_else(last_turn);
        changes.retain(|change| Some(change.turn) == selected_turn);
    }
    Ok(changes)
}

async fn revert_selection(
    turn: &Turn,
    store: &ChangeStore,
    mut changes: Vec<Change>,
    hunks: Option<Vec<u32>>,
) -> anyhow::Result<String> {
    let mut problems = Vec::new();
    let list_paths = |cause: Cause| {
        let histories = FileHistory::from_changes(changes.iter().filter(|change| change.cause == cause).cloned());
        histories.into_iter().map(|history| history.path).collect::<Vec<_>>()
    };
    let (named, uncertain) = (list_paths(Cause::Named), list_paths(Cause::Uncertain));
    if !named.is_empty() {
        problems.push(format!("what commands changed in {} was not kept", join_names(&named)));
    }
    if !list_paths(Cause::Unwatched).is_empty() {
        problems.push("not all of a command's changes are known".to_owned());
    }
    if !uncertain.is_empty() {
        let names = join_names(&uncertain);
        if !confirm(turn, format!("Also undo the changes to {names}, which either a command or you made?")).await {
            changes.retain(|change| change.cause != Cause::Uncertain);
            problems.push(format!("{names} may have your own changes; `kairo undo --yes` reverts them too"));
        }
    }

    let has_versions = |change: &&Change| !matches!(change.cause, Cause::Named | Cause::Unwatched);
    let (mut histories, mut remainder) =
        (FileHistory::from_changes(changes.iter().filter(has_versions).cloned()), None);
    if let (Some(hunks), [history]) = (hunks, &mut histories[..]) {
        let hunk_count;
        (remainder, *history, hunk_count) = history.split_hunks(store, |hunk| hunks.contains(&hunk))?;
        let are_valid = !hunks.is_empty() && hunks.iter().all(|hunk| (*hunk as usize) < hunk_count);
        ensure!(are_valid, "choose among the {hunk_count} hunks of {}, counted from 0", history.path);
    }
    if let Some(path) = turn.project().workspace().find_committed_path(histories.clone()).await {
        let is_confirmed =
            confirm(turn, format!("The change to {path} has been committed. Undo it in the working tree?")).await;
        ensure!(
            is_confirmed,
            "nothing was undone: the change to {path} has been committed; `kairo undo --yes` reverts it"
        );
    }

    let names: Vec<_> =
        histories.iter().filter(|history| history.is_listed()).map(|history| history.path.clone()).collect();
    let (restored, skipped) = apply_revert(turn, histories, Cause::Undo).await?;
    update_undone_files(turn, |undone| undone.extend(names))?;
    store.transact(|| {
        store.mark_reverted(&changes, turn.number())?;
        remainder.map_or(Ok(()), |mut change| store.add_change(turn.thread_id(), &mut change, Some(turn.number())))
    })?;
    format_result(&restored, [skipped, problems].concat())
}

async fn confirm(turn: &Turn, text: String) -> bool {
    turn.ask_user(Question::new(QuestionKind::ReviewEdit, text)).await.is_approval()
}

/// Returns the restored files, and one phrase for each reason that others were not.
async fn apply_revert(
    turn: &Turn,
    histories: Vec<FileHistory>,
    cause: Cause,
) -> anyhow::Result<(Vec<String>, Vec<String>)> {
    let (workspace, verb) = (turn.project().workspace(), if cause == Cause::Undo { "undone" } else { "redone" });
    let mut plan = workspace.plan_revert(histories).await.with_context(|| format!("nothing was {verb}"))?;
    ensure!(
        plan.conflicts.is_empty(),
        "nothing was {verb}: later changes to {} conflict with it",
        join_names(&plan.conflicts)
    );
    let changes = workspace.commit(&turn.create_author(cause), plan.writes).await.map_err(|error| {
        let TransactionError { path, cause, changed_paths } = error;
        let subject = if changed_paths.is_empty() {
            "nothing".to_owned()
        } else {
            format!("only {}", join_names(&changed_paths))
        };
        anyhow!("{subject} was {verb}: cannot restore {path}: {cause}")
    })?;
    turn.report_changes(None, &changes).await;
    save_buffers(turn, &changes).await;

    plan.skipped.sort_by_key(|(_, reason)| *reason);
    let describe = |files: &[(String, &str)]| {
        format!("{}: {}", join_names(&files.iter().map(|(path, _)| path.clone()).collect::<Vec<_>>()), files[0].1)
    };
    let skipped = plan.skipped.chunk_by(|first, second| first.1 == second.1).map(describe).collect();
    let is_directory =
        |change: &Change| [change.before, change.after].into_iter().flatten().all(|version| version.is_directory());
    let has_files = !changes.iter().all(is_directory);
    Ok((
        changes.into_iter().filter(|change| is_directory(change) != has_files).map(|change| change.path).collect(),
        skipped,
    ))
}

fn update_undone_files(turn: &Turn, update: impl FnOnce(&mut Vec<String>)) -> anyhow::Result<()> {
    let mut names = turn.load_thread_value::<Vec<String>>(UNDONE_KEY).unwrap_or_default();
    update(&mut names);
    names.sort();
    names.dedup();
    turn.store_thread_value(UNDONE_KEY, &names);
    Ok(turn.save()?)
}

/// Anything that was not restored is an error.
fn format_result(restored: &[String], problems: Vec<String>) -> anyhow::Result<String> {
    let result = if restored.is_empty() {
        "no file was restored".to_owned()
    } else {
        format!("restored {}", join_names(restored))
    };
    ensure!(problems.is_empty(), "{result}; not restored: {}", problems.join("; "));
    Ok(if restored.is_empty() { result + ": Kairo's edits were gone already" } else { result })
}

/// Until an open file is saved, the disk may still have what was reverted. The user's typing is never saved unasked.
async fn save_buffers(turn: &Turn, changes: &[Change]) {
    let workspace = turn.project().workspace();
    let Some(editor) = workspace.editor().filter(|editor| editor.can_save()) else { return };
    let is_restored = |path: &PathBuf| {
        changes.iter().any(|change| change.after.is_some() && workspace.root().join(&change.path) == *path)
    };
    let unsaved = editor.list_unsaved_files().into_iter().filter(|file| !file.has_user_edits);
    let paths: Vec<_> = unsaved.map(|file| file.path).filter(is_restored).collect();
    if !paths.is_empty()
        && let Err(error) = editor.save(&paths).await
    {
        turn.notify(Level::Warning, format!("The editor did not save the restored files: {error:#}"));
    }
}
