//! A stored copy of the project, which supplies the earlier versions for a command whose writes cannot be traced.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use kairo_store::{BaselineEntry, ChangeStore, StoreError};

use super::ChangeLog;
use super::scope::{Entry, Scope};
use super::versions::{ByteBudget, identify_by_metadata, read_mode, read_version};
use crate::location::to_relative_path;

/// For a file that could change again without a new timestamp. It never matches, so the file is read again.
const UNSTABLE_STAMP: i64 = 0;
const EXCLUDED_STAMP: i64 = 1;

impl ChangeLog {
    /// Reads the files whose metadata has changed. Returns false, and does nothing, if the project is too large.
    pub(super) fn update_baseline(&self, store: &ChangeStore) -> Result<bool, StoreError> {
        // The scan is inside the transaction, so that an older one cannot overwrite a newer one.
        store.transact(|| {
            let scope = Scope::new(self);
            let Some(entries) = scope.list_entries(&self.root) else { return Ok(false) };
            let mut changed: HashMap<_, _> =
                entries.iter().map(|entry| (to_relative_path(&self.root, &entry.path), entry)).collect();
            let (mut budget, mut missing, mut newly_included) = (ByteBudget::new(), Vec::new(), Vec::<PathBuf>::new());
            store.visit_baseline(|name, stamp, stored_size| match changed.get(name) {
                None => missing.push(name.to_owned()),
                Some(entry) if stamp != UNSTABLE_STAMP && stamp == compute_stamp(entry) => {
                    budget.0 = budget.0.saturating_sub(stored_size as u64);
                    changed.remove(name);
                }
                Some(entry) => newly_included.extend((stamp == EXCLUDED_STAMP).then(|| entry.path.clone())),
            })?;
            missing.iter().try_for_each(|name| store.set_baseline(name, None, true))?;

            // If not everything fits, source files come first, and small ones before large ones.
            let get_priority =
                |entry: &Entry| (scope.is_ignored(&entry.path, entry.metadata.is_dir()), entry.metadata.len());
            let mut changed: Vec<_> =
                changed.into_iter().map(|(name, entry)| (get_priority(entry), name, entry)).collect();
            changed.sort_unstable_by_key(|(priority, ..)| *priority);
            for ((is_ignored, size), name, entry) in changed {
                let (stamp, fits) =
                    (compute_stamp(entry), !entry.metadata.is_dir() && budget.try_take(size, is_ignored));
                let version = match fits {
                    true => read_version(store, &entry.path, |_| true)?,
                    false => Some(identify_by_metadata(&entry.metadata)),
                };
                let stored_size = if fits { size as i64 } else { 0 };
                let is_change = !newly_included.iter().any(|directory| entry.path.starts_with(directory));
                store.set_baseline(
                    &name,
                    version.map(|version| BaselineEntry { stamp, stored_size, version }),
                    is_change,
                )?;
            }
            Ok(true)
        })
    }
}

fn compute_stamp(Entry { metadata, is_excluded, .. }: &Entry) -> i64 {
    if metadata.is_dir() {
        return if *is_excluded { EXCLUDED_STAMP } else { read_mode(metadata).unwrap_or_default().into() };
    }
    let changed = get_change_time(metadata);
    let resolution = Duration::from_millis(if changed.subsec_nanos() == 0 { 2_000 } else { 50 });
    if !(UNIX_EPOCH + changed).elapsed().is_ok_and(|age| age > resolution) {
        return UNSTABLE_STAMP;
    }
    (changed.as_nanos() as u64 ^ metadata.len().rotate_left(40)) as i64
}

/// On Unix, a program cannot set this time, and any change of content, mode or name updates it.
fn get_change_time(metadata: &Metadata) -> Duration {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec() as u32)
        }
        _ => metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default(),
    }
}
