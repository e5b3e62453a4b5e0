//! Plans the writes that revert logged changes, on the files and buffers as they are now.

use std::collections::HashMap;
use std::path::PathBuf;

use kairo_store::{Cause, ChangeStore, StoreError, Version};
use kairo_text::change::revert;

use crate::change_log::{ByteBudget, FileHistory, is_same_content, read_text, read_version};
use crate::git::Git;
use crate::transaction::FileWrite;
use crate::{Workspace, run_blocking};

const MAX_COMMIT_LOOKUPS: usize = 20;

#[derive(Default)]
pub struct RevertPlan {
    pub writes: Vec<FileWrite>,
    /// The paths whose later changes overlap with these.
    pub conflicts: Vec<String>,
    /// The paths that stay as they are, each with the reason.
    pub skipped: Vec<(String, &'static str)>,
}

impl Workspace {
    /// Never plans to overwrite or delete content that the log cannot keep.
    pub async fn plan_revert(&self, histories: Vec<FileHistory>) -> Result<RevertPlan, StoreError> {
        let (store, root) = (self.change_log.open_store()?, self.root.clone());
        let mut buffers = HashMap::new();
        for history in &histories {
            let path = root.join(&history.path);
            buffers.extend(self.read_buffer(&path).await.map(|buffer| (path, buffer.text)));
        }
        let unsaved: Vec<PathBuf> = self.read_unsaved_buffers().await.into_keys().collect();
        let overlay = self.overlay.clone();
        let create_plan = move |store: &ChangeStore| {
            for version in histories.iter().flat_map(|history| &history.changes).filter_map(|change| change.before) {
                store.touch_content(version.content)?;
            }
            let (mut plan, mut budget, mut writes) = (RevertPlan::default(), ByteBudget::new(), Vec::new());
            for history in &histories {
                let path = root.join(&history.path);
                let on_disk = match overlay.as_ref().and_then(|overlay| overlay.find_version(&history.path)) {
                    Some(version) => version,
                    None => read_version(store, &path, |size| budget.try_take(size, false))?,
                };
                let mut candidates = vec![(on_disk, false)];
                if let Some(text) = buffers.get(&path) {
                    if read_text(store, on_disk)?.is_some_and(|(saved, _)| saved == *text) {
                        candidates[0].1 = true;
                    } else if unsaved.contains(&path) {
                        let (content, mode) = (store.put_content(text.as_bytes())?, on_disk.and_then(|file| file.mode));
                        candidates.insert(0, (Some(Version { content, mode }), true));
                        // A command changes the disk even below an unsaved buffer.
                        candidates.truncate(
                            1 + usize::from(history.changes.iter().any(|change| change.cause != Cause::Tool)),
                        );
                    }
                }
                for (from, is_buffer) in candidates {
                    let (path, is_ignored) = (history.path.clone(), history.is_ignored());
                    match history.revert(store, from)? {
                        Some(to) if to == from => continue,
                        Some(to) => writes.push(FileWrite { path, from, to, is_buffer, is_ignored }),
                        // A later run may rewrite a by-product, which must not block the rest.
                        None if (is_ignored || history.is_from_check()) && history.before().is_none() => {}
                        None if is_ignored || history.is_from_check() => {
                            plan.skipped.push((path, "it has changed again since"))
                        }
                        None => plan.conflicts.push(path),
                    }
                    break;
                }
            }
            // This comes last, because a moved file's content may have been stored only now, from its new path.
            let is_stored = |version: Option<Version>| match version.filter(|version| !version.is_directory()) {
                Some(version) => store.touch_content(version.content),
                None => Ok(true),
            };
            for write in writes {
                match is_same_content(write.from, write.to) || is_stored(write.to)? && is_stored(write.from)? {
                    true => plan.writes.push(write),
                    false => plan.skipped.push((write.path, "its content is too large or too old to be kept")),
                }
            }
            Ok(plan)
        };
        run_blocking(move || store.transact(|| create_plan(&store))).await
    }

    /// The first of the paths whose changes are in a Git commit that was made after them.
    pub async fn find_committed_path(&self, histories: Vec<FileHistory>) -> Option<String> {
        let (store, root) = (self.change_log.open_store().ok()?, self.root.clone());
        run_blocking(move || {
            let git = Git::open(&root).ok()?;
            let reflog = root.join(git.run(&["rev-parse", "--git-path", "logs/HEAD"]).ok()?.trim_end());
            let head_moved = reflog.metadata().and_then(|file| file.modified()).ok();
            let head_moved = head_moved.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
            // A file's timestamp can lag the clock by one kernel tick.
            let is_older = |history: &&FileHistory| {
                head_moved.is_none_or(|time| time.as_micros() as i64 + 10_000 > history.changes[0].time)
            };
            let is_committed = |history: &&FileHistory| {
                let committed = git.run(&["cat-file", "blob", &format!("HEAD:./{}", history.path)]).ok();
                let is_known_to_git =
                    || git.run(&["log", "-1", "--format=%h", "--", &history.path]).is_ok_and(|log| !log.is_empty());
                match (history.read_texts(&store).unwrap_or_default(), committed) {
                    ((None, _), committed) => committed.is_some(),
                    ((_, None), committed) => committed.is_none() && is_known_to_git(),
                    ((Some(before), Some(after)), committed) => committed.is_some_and(|text| {
                        let [before, after, text] = [before, after, text].map(|text| text.replace("\r\n", "\n"));
                        revert(&before, &after, &text).is_some_and(|reverted| reverted != text)
                    }),
                }
            };
            let candidates =
                histories.iter().filter(|history| history.is_listed() && !history.is_ignored()).filter(is_older);
            candidates.take(MAX_COMMIT_LOOKUPS).find(is_committed).map(|history| history.path.clone())
        })
        .await
    }
}
