//! One path's logged changes, and what it would hold without them.

use std::collections::HashMap;

use kairo_store::{Cause, Change, ChangeStore, StoreError, Version};
use kairo_text::change::{ChangeSet, revert};

use super::versions::{is_same_content, read_text};

#[derive(Clone, Debug)]
pub struct FileHistory {
    pub path: String,
    /// Oldest first, and never empty.
    pub changes: Vec<Change>,
}

impl FileHistory {
    /// Groups `changes` by path, in the order of each path's first change.
    pub fn from_changes(changes: impl IntoIterator<Item = Change>) -> Vec<Self> {
        let (mut histories, mut indices) = (Vec::<Self>::new(), HashMap::new());
        for change in changes {
            let index = *indices.entry(change.path.clone()).or_insert(histories.len());
            match histories.get_mut(index) {
                Some(history) => history.changes.push(change),
                None => histories.push(Self { path: change.path.clone(), changes: vec![change] }),
            }
        }
        histories
    }

    pub fn before(&self) -> Option<Version> {
        self.changes[0].before
    }

    pub fn after(&self) -> Option<Version> {
        self.changes[self.changes.len() - 1].after
    }

    pub fn has_cause(&self, cause: Cause) -> bool {
        self.changes.iter().any(|change| change.cause == cause)
    }

    pub fn is_ignored(&self) -> bool {
        self.changes.iter().all(|change| change.is_ignored)
    }

    /// Only Kairo's own test runs changed it.
    pub fn is_from_check(&self) -> bool {
        self.changes.iter().all(|change| change.cause == Cause::Check)
    }

    pub fn has_net_change(&self) -> bool {
        let [before, after] = [self.before(), self.after()].map(|version| version.and_then(Version::permissions));
        !is_same_content(self.before(), self.after())
            || before.zip(after).is_some_and(|(before, after)| before != after)
    }

    /// Whether the user is shown it as a changed file. Directories and by-products such as `.coverage` are only undone.
    pub fn is_listed(&self) -> bool {
        let is_by_product = self.is_ignored() && (self.before().is_none() || self.is_from_check());
        let is_file = [self.before(), self.after()].into_iter().flatten().any(|version| !version.is_directory());
        let is_certain = self.changes.iter().any(|change| change.cause != Cause::Uncertain);
        is_file && is_certain && !is_by_product && self.has_net_change()
    }

    /// Whether the store has the content that a revert needs, and the content that it would replace.
    pub fn is_restorable(&self, store: &ChangeStore) -> Result<bool, StoreError> {
        let is_stored = |version: Option<Version>| {
            version
                .filter(|version| !version.is_directory())
                .map_or(Ok(true), |version| store.has_content(version.content))
        };
        Ok(is_same_content(self.before(), self.after()) || is_stored(self.before())? && is_stored(self.after())?)
    }

    /// The version without these changes, and with what others did between them.
    pub fn compute_base(&self, store: &ChangeStore) -> Result<Option<Version>, StoreError> {
        Ok(self.revert(store, self.after())?.unwrap_or(self.before()))
    }

    /// A history whose revert makes this one's net change again.
    pub fn invert(&self, store: &ChangeStore) -> Result<Self, StoreError> {
        let (before, after) = (self.after(), self.compute_base(store)?);
        let change = Change { cause: Cause::Tool, before, after, ..self.changes[0].clone() };
        Ok(Self { path: self.path.clone(), changes: vec![change] })
    }

    /// The text without and with these changes; `None` if there is no file. Other content is described in one line.
    pub fn read_texts(&self, store: &ChangeStore) -> Result<(Option<String>, Option<String>), StoreError> {
        let describe = |version: Option<Version>| -> Result<_, StoreError> {
            let Some(version) = version.filter(|version| !version.is_directory()) else { return Ok(None) };
            let hash = blake3::Hash::from(version.content.0).to_hex();
            Ok(Some(match (read_text(store, Some(version))?, version.is_link()) {
                (Some((text, _)), _) => text,
                (_, true) => {
                    let target = store.get_content(version.content)?.unwrap_or_default();
                    format!("[link to {}]\n", String::from_utf8_lossy(&target))
                }
                _ => format!("[binary or large file {hash:.8}]\n"),
            }))
        };
        Ok((describe(self.compute_base(store)?)?, describe(self.after())?))
    }

    /// Splits the net change in two: a change with the hunks that are not selected, if there are any, and a history with
    /// the selected ones on top of it. Also returns the number of hunks.
    pub fn split_hunks(
        &self,
        store: &ChangeStore,
        is_selected: impl Fn(u32) -> bool,
    ) -> Result<(Option<Change>, Self, usize), StoreError> {
        let base = self.compute_base(store)?;
        let (before, after) = (read_text(store, base)?.unwrap_or_default(), read_text(store, self.after())?);
        let Some((after, encoding)) = after else {
            return Ok((None, self.clone(), 1));
        };
        let changes = ChangeSet::between(&before.0, &after);
        let (others, hunk_count) = (changes.select(|hunk| !is_selected(hunk)), changes.hunks().count());
        let bytes = others.apply(&before.0).and_then(|text| encoding.encode(&text).ok());
        let Some(bytes) = bytes.filter(|_| !others.changes().is_empty()) else {
            return Ok((None, self.clone(), hunk_count));
        };
        let content = store.put_content(&bytes)?;
        let (middle, first) = (self.after().map(|after| Version { content, ..after }), self.changes[0].clone());
        let selected = Self {
            path: self.path.clone(),
            changes: vec![Change { before: middle, after: self.after(), ..first.clone() }],
        };
        Ok((Some(Change { before: base, after: middle, ..first }), selected, hunk_count))
    }

    /// `current` without these changes, and with every other one. `None` on a conflict.
    pub fn revert(&self, store: &ChangeStore, current: Option<Version>) -> Result<Option<Option<Version>>, StoreError> {
        let (mut state, mut remaining) = (current, &self.changes[..]);
        while let [earlier @ .., change] = remaining {
            remaining = earlier;
            let has_state =
                |change: &Change| is_same_content(change.before, state) || is_same_content(change.after, state);
            let reverted = if is_same_content(state, change.after) {
                change.before
            } else if is_same_content(state, change.before) {
                state
            } else if let Some(index) = earlier.iter().rposition(has_state) {
                // The editor's own undo, or closing without saving, has taken the file back to that change.
                remaining = &earlier[..=index];
                continue;
            } else if is_same_content(change.before, change.after) {
                state
            } else {
                let Some(merged) = revert_text(store, change, state)? else { return Ok(None) };
                Some(merged)
            };
            state = reverted.map(|reverted| {
                match state
                    .filter(|state| state.is_file() == reverted.is_file() && !state.is_link() && !reverted.is_link())
                {
                    // Permissions that the change did not set, or that were set again since, stay.
                    Some(state) if change.after.is_none_or(|after| after.mode != state.mode) => {
                        Version { mode: state.mode, ..reverted }
                    }
                    Some(state) => {
                        Version { mode: change.before.and_then(|before| before.mode).or(state.mode), ..reverted }
                    }
                    None => reverted,
                }
            });
        }
        Ok(Some(state))
    }
}

fn revert_text(store: &ChangeStore, change: &Change, current: Option<Version>) -> Result<Option<Version>, StoreError> {
    let (Some((before, _)), Some((after, _)), Some((text, encoding))) =
        (read_text(store, change.before)?, read_text(store, change.after)?, read_text(store, current)?)
    else {
        return Ok(None);
    };
    let bytes = revert(&before, &after, &text).and_then(|text| encoding.encode(&text).ok());
    let content = bytes.map(|bytes| store.put_content(&bytes)).transpose()?;
    Ok(content.zip(current).map(|(content, current)| Version { content, ..current }))
}
