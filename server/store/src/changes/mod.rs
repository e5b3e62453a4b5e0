//! The tables of the change log. Each content is stored once, and the least recently used are evicted at a cap.

mod captures;
mod change;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::ReentrantMutex;
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior, params};

pub use self::captures::{BaselineEntry, CaptureRecord};
pub use self::change::{Cause, Change, ContentId, Version};
use crate::database::open_database;
use crate::error::Result;

const MIGRATIONS: &[&str] = &[include_str!("format_1.sql"), include_str!("format_2.sql")];
const FILE_NAME: &str = "undo.db";
const MAX_LOG_BYTES: u32 = 4 << 20;
const IS_UNPINNED: &str = "NOT EXISTS (SELECT 1 FROM baseline WHERE baseline.hash = uses.hash)";

/// Evicted last, so that a command's large output cannot push out the only copy of a source file.
const IS_NEEDED_FOR_UNDO: &str = "hash IN (SELECT hash FROM pending WHERE hash NOTNULL) OR size < 1000000 AND hash IN (
    SELECT before FROM changes WHERE before NOTNULL AND removed_by ISNULL AND NOT is_ignored)";

pub struct ChangeStore {
    connection: ReentrantMutex<Connection>,
    capacity: i64,
}

impl ChangeStore {
    /// The cap on the total size of all contents.
    pub const CAPACITY_BYTES: u64 = 256 << 20;

    pub fn exists(project_state: &Path) -> bool {
        project_state.join(FILE_NAME).exists()
    }

    pub fn open(project_state: &Path) -> Result<Self> {
        let connection = open_database(&project_state.join(FILE_NAME), MIGRATIONS)?;
        connection.pragma_update(None, "journal_size_limit", MAX_LOG_BYTES)?;
        Ok(Self { connection: ReentrantMutex::new(connection), capacity: Self::CAPACITY_BYTES as i64 })
    }

    /// Commits all of the calls that `operation` makes, or none if it fails. A nested call joins the outer one.
    pub fn transact<T>(&self, operation: impl FnOnce() -> Result<T>) -> Result<T> {
        let connection = self.connection.lock();
        if !connection.is_autocommit() {
            return operation();
        }
        let transaction = Transaction::new_unchecked(&connection, TransactionBehavior::Immediate)?;
        let value = operation()?;
        transaction.commit()?;
        Ok(value)
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.connection.lock().prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(sql)?;
        Ok(statement.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }

    fn query_value<T: rusqlite::types::FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.query(sql, params, |row| row.get(0))?.pop())
    }

    pub fn put_content(&self, bytes: &[u8]) -> Result<ContentId> {
        let id = ContentId(blake3::hash(bytes).into());
        self.transact(|| {
            if self.touch_content(id)? {
                return Ok(id);
            }
            self.evict(bytes.len() as i64)?;
            self.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", params![id.0, bytes])?;
            self.execute("INSERT INTO uses VALUES (?, ?, ?)", params![id.0, get_time(), bytes.len() as i64])?;
            Ok(id)
        })
    }

    /// Makes a content the last to be evicted. Returns whether it is stored.
    pub fn touch_content(&self, id: ContentId) -> Result<bool> {
        let sql = "UPDATE uses SET last_change = ? WHERE hash = ? RETURNING 1";
        Ok(self.query_value::<u8>(sql, params![get_time(), id.0])?.is_some())
    }

    pub fn has_content(&self, id: ContentId) -> Result<bool> {
        Ok(self.query_value::<u8>("SELECT 1 FROM uses WHERE hash = ?", [id.0])?.is_some())
    }

    /// `None` if it was evicted or never stored.
    pub fn get_content(&self, id: ContentId) -> Result<Option<Vec<u8>>> {
        self.query_value("SELECT bytes FROM contents WHERE hash = ?", [id.0])
    }

    /// Frees a tenth of the cap at once, since each pass has to skip the baseline's contents.
    fn evict(&self, added_bytes: i64) -> Result<()> {
        let total: i64 = self.query_value("SELECT size FROM totals", [])?.unwrap_or(0);
        let excess = total + added_bytes - self.capacity;
        if excess <= 0 {
            return Ok(());
        }
        let sql = format!(
            "DELETE FROM uses WHERE hash IN (SELECT hash FROM (
                 SELECT hash, sum(size) OVER (ORDER BY {IS_NEEDED_FOR_UNDO}, last_change, hash) - size AS older_bytes
                 FROM uses WHERE {IS_UNPINNED}) WHERE older_bytes < ?)"
        );
        self.execute(&sql, [excess.max(self.capacity / 10)])
    }

    /// Appends `change`, and sets its `id` and `time`. `undo_turn` is the undo that adds it, if one does.
    pub fn add_change(&self, thread: &str, change: &mut Change, undo_turn: Option<u32>) -> Result<()> {
        change.time = get_time();
        let Change { time, turn, cause, path, before, after, is_ignored, .. } = &*change;
        let ((before, before_mode), (after, after_mode)) = (Version::to_columns(*before), Version::to_columns(*after));
        let sql = format!(
            "INSERT INTO changes ({}, thread, added_by) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            Change::COLUMNS
        );
        let row = params![
            time,
            turn,
            cause.name(),
            path,
            before,
            before_mode,
            after,
            after_mode,
            is_ignored,
            thread,
            undo_turn
        ];
        change.id = self.query_value(&sql, row)?.unwrap_or_default();
        Ok(())
    }

    /// For changes that were logged and then not made.
    pub fn delete_changes(&self, changes: &[Change]) -> Result<()> {
        self.transact(|| {
            changes.iter().try_for_each(|change| self.execute("DELETE FROM changes WHERE id = ?", [change.id]))
        })
    }

    /// Hides `changes` from [`Self::list_changes`], because `turn` has reverted them.
    pub fn mark_reverted(&self, changes: &[Change], turn: u32) -> Result<()> {
        let sql = "UPDATE changes SET removed_by = ? WHERE id = ?";
        self.transact(|| changes.iter().try_for_each(|change| self.execute(sql, params![turn, change.id])))
    }

    /// Reverses what the undo in `undo_turn` did to the log.
    pub fn mark_redone(&self, thread: &str, undo_turn: u32) -> Result<()> {
        let row = params![thread, undo_turn];
        self.transact(|| {
            self.execute("DELETE FROM changes WHERE thread = ? AND added_by = ?", row)?;
            self.execute("UPDATE changes SET removed_by = NULL WHERE thread = ? AND removed_by = ?", row)
        })
    }

    /// The thread's changes from `first_turn` on that are still in effect, oldest first.
    pub fn list_changes(&self, thread: &str, first_turn: u32) -> Result<Vec<Change>> {
        let sql = format!(
            "SELECT {} FROM changes WHERE thread = ? AND turn >= ? AND removed_by ISNULL ORDER BY turn, id",
            Change::COLUMNS
        );
        self.query(&sql, params![thread, first_turn], Change::from_row)
    }

    /// The thread with the latest change that can be undone or, if `is_redo`, the latest undo.
    pub fn find_last_thread(&self, is_redo: bool) -> Result<Option<String>> {
        let sql = "SELECT thread FROM changes WHERE removed_by ISNULL AND (cause = 'undo') = ? AND cause != 'redo'
                   AND NOT (cause = 'check' AND is_ignored) ORDER BY id DESC LIMIT 1";
        self.query_value(sql, [is_redo])
    }

    /// Also overwrites every content that nothing refers to any more.
    pub fn delete_thread(&self, thread: &str) -> Result<()> {
        let connection = self.connection.lock();
        connection.pragma_update(None, "secure_delete", true)?;
        self.transact(|| {
            self.execute("DELETE FROM pending WHERE capture IN (SELECT id FROM captures WHERE thread = ?)", [thread])?;
            self.execute("DELETE FROM captures WHERE thread = ?", [thread])?;
            self.execute("DELETE FROM changes WHERE thread = ?", [thread])?;
            let sql = format!(
                "DELETE FROM uses WHERE {IS_UNPINNED} AND hash NOT IN (SELECT before FROM changes WHERE before NOTNULL
                 UNION SELECT after FROM changes WHERE after NOTNULL UNION SELECT hash FROM pending WHERE hash NOTNULL)"
            );
            self.execute(&sql, [])
        })?;
        Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
    }
}

fn get_time() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cap_evicts_the_oldest_contents_outside_the_baseline() {
        let directory = tempfile::tempdir().unwrap();
        let store = ChangeStore { capacity: 350, ..ChangeStore::open(directory.path()).unwrap() };
        let pinned = Version { content: store.put_content(&[0; 100]).unwrap(), mode: None };
        store.set_baseline("a", Some(BaselineEntry { stamp: 1, stored_size: 100, version: pinned }), false).unwrap();
        let ids: Vec<_> = (1..=4).map(|byte| store.put_content(&[byte; 100]).unwrap()).collect();
        let is_stored = |id: &ContentId| store.get_content(*id).unwrap().is_some();
        assert_eq!(ids.iter().map(is_stored).collect::<Vec<_>>(), [false, false, true, true]);

        store.delete_thread("t").unwrap();
        assert!(!ids.iter().any(is_stored) && is_stored(&pinned.content));
    }
}
