//! The state of running commands' changes, stored so that it survives a kill.

use rusqlite::params;

use super::ChangeStore;
use super::change::{Change, Version};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct CaptureRecord {
    pub id: i64,
    pub thread: String,
    pub turn: u32,
    /// The command reports each write beforehand, so the baseline is not used.
    pub is_traced: bool,
}

#[derive(Clone, Copy)]
pub struct BaselineEntry {
    /// A hash of the path's metadata.
    pub stamp: i64,
    /// Zero if the content is not stored.
    pub stored_size: i64,
    pub version: Version,
}

impl ChangeStore {
    pub fn add_capture(&self, thread: &str, turn: u32, is_traced: bool) -> Result<CaptureRecord> {
        let sql = "INSERT INTO captures VALUES (NULL, ?, ?, ?) RETURNING id";
        let id = self.query_value(sql, params![thread, turn, is_traced])?.unwrap_or_default();
        Ok(CaptureRecord { id, thread: thread.to_owned(), turn, is_traced })
    }

    pub fn list_captures(&self) -> Result<Vec<CaptureRecord>> {
        self.query("SELECT id, thread, turn, is_traced FROM captures", [], |row| {
            Ok(CaptureRecord { id: row.get(0)?, thread: row.get(1)?, turn: row.get(2)?, is_traced: row.get(3)? })
        })
    }

    pub fn delete_capture(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM captures WHERE id = ?", [id])
    }

    /// Only the first version of a path is retained.
    pub fn add_pending(&self, capture: i64, path: &str, version: Option<Version>) -> Result<()> {
        let (hash, mode) = Version::to_columns(version);
        self.execute("INSERT OR IGNORE INTO pending VALUES (?, ?, ?, ?)", params![capture, path, hash, mode])
    }

    /// The capture's paths with their earlier versions, in order of path.
    pub fn list_pending(&self, capture: i64) -> Result<Vec<(String, Option<Version>)>> {
        let sql = "SELECT path, hash, mode FROM pending WHERE capture = ? ORDER BY path";
        self.query(sql, [capture], |row| Ok((row.get(0)?, Version::from_row(row, 1)?)))
    }

    pub fn clear_pending(&self, capture: i64) -> Result<()> {
        self.execute("DELETE FROM pending WHERE capture = ?", [capture])
    }

    /// Calls `visit` with each path, its stamp and its stored size.
    pub fn visit_baseline(&self, mut visit: impl FnMut(&str, i64, i64)) -> Result<()> {
        let sql = "SELECT path, stamp, stored_size FROM baseline";
        let read = |row: &rusqlite::Row| {
            visit(row.get_ref(0)?.as_str()?, row.get(1)?, row.get(2)?);
            Ok(())
        };
        self.query(sql, [], read).map(drop)
    }

    /// If `is_change` and the version differs, the earlier one becomes pending for every untraced capture.
    pub fn set_baseline(&self, path: &str, entry: Option<BaselineEntry>, is_change: bool) -> Result<()> {
        let sql = "DELETE FROM baseline WHERE path = ? RETURNING hash, mode";
        let earlier = self.query(sql, [path], |row| Version::from_row(row, 0))?.pop().flatten();
        if is_change && earlier != entry.map(|entry| entry.version) {
            let (hash, mode) = Version::to_columns(earlier);
            let sql = "INSERT OR IGNORE INTO pending SELECT id, ?, ?, ? FROM captures WHERE NOT is_traced";
            self.execute(sql, params![path, hash, mode])?;
            earlier.map(|earlier| self.touch_content(earlier.content)).transpose()?;
        }
        let Some(BaselineEntry { stamp, stored_size, version }) = entry else { return Ok(()) };
        let row = params![path, stamp, stored_size, version.content.0, version.mode];
        self.execute("INSERT INTO baseline VALUES (?, ?, ?, ?, ?)", row)
    }

    /// The changes of every thread after the one with `last_id`, oldest first.
    pub fn list_all_changes_after(&self, last_id: i64) -> Result<Vec<Change>> {
        self.query(
            &format!("SELECT {} FROM changes WHERE id > ? AND before IS NOT after ORDER BY id", Change::COLUMNS),
            [last_id],
            Change::from_row,
        )
    }

    pub fn get_last_change_id(&self) -> Result<i64> {
        Ok(self.query_value("SELECT coalesce(max(id), 0) FROM changes", [])?.unwrap_or_default())
    }
}
