//! A project's threads: their events, the model's context messages, and key-value state for extensions.

mod deltas;
mod search;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kairo_protocol::message::Message;
use kairo_protocol::{Event, EventKind, Op, ThreadSummary};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::deltas::DeltaRun;
use crate::directory::hash_to_file_name;
use crate::{Lock, Result, StoreError, create_private_directory, open_database};

const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];
const FILE_NAME: &str = "threads.db";
const TITLE_CHARACTERS: usize = 80;

pub struct ThreadStore {
    connection: Mutex<Connection>,
    locks: PathBuf,
}

/// A record to persist.
#[derive(Debug)]
pub enum Record {
    Event(Arc<Event>),
    Message { epoch: u32, turn: u32, message: Arc<Message> },
    Note { name: String, value: Value },
}

/// The messages for the next model request.
#[derive(Debug, Default)]
pub struct Context {
    pub epoch: u32,
    pub messages: Vec<Arc<Message>>,
}

/// An [`Event`] without its `seq`, which has a column.
#[derive(serde::Serialize, serde::Deserialize)]
struct StoredEvent {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    run: Option<u32>,
    #[serde(flatten)]
    kind: EventKind,
}

impl ThreadStore {
    pub fn open(project_directory: &Path) -> Result<Self> {
        let connection = open_database(&project_directory.join(FILE_NAME), MIGRATIONS)?;
        let locks = project_directory.join("locks");
        create_private_directory(&locks)?;
        Ok(Self { connection: Mutex::new(connection), locks })
    }

    /// Reads the whole database, and so finds corruption that [`Self::open`] does not.
    pub fn check_integrity(project_directory: &Path) -> Result<()> {
        let path = project_directory.join(FILE_NAME);
        let result = open_database(&path, MIGRATIONS)?.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0));
        match result.unwrap_or_else(|error| error.to_string()) {
            finding if finding == "ok" => Ok(()),
            finding => Err(StoreError::Corrupt { path, cause: finding.replace('\n', " ") }),
        }
    }

    /// Acquires the write lock for `thread`, or returns `None` if it is already held.
    pub fn lock(&self, thread: &str) -> Result<Option<Lock>> {
        Lock::try_acquire(&self.locks.join(hash_to_file_name(thread.as_bytes())))
    }

    /// Saves `records` atomically.
    pub fn append(&self, thread: &str, records: &[Record]) -> Result<()> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut runs = Vec::new();
        for record in records {
            match record {
                Record::Event(event) => {
                    if let EventKind::TurnStarted { turn, op, .. } = &event.kind {
                        record_turn(&transaction, thread, *turn, op)?;
                    }
                    deltas::push_event(&mut runs, event);
                }
                Record::Message { epoch, turn, message } => {
                    transaction
                        .prepare_cached("INSERT INTO messages (thread, epoch, turn, json) VALUES (?, ?, ?, ?)")?
                        .execute(params![thread, epoch, turn, encode_json(message)?])?;
                }
                Record::Note { name, value } => {
                    let sql = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)";
                    transaction.prepare_cached(sql)?.execute(params![thread, name, encode_json(value)?])?;
                }
            }
        }
        for DeltaRun { event, delta_lengths: pieces } in runs {
            let pieces = (!pieces.is_empty()).then(|| encode_json(&pieces)).transpose()?;
            let json = encode_json(&StoredEvent { run: event.run, kind: event.kind })?;
            let sql = "INSERT INTO events VALUES (?, ?, ?, ?)";
            transaction.prepare_cached(sql)?.execute(params![thread, event.seq, json, pieces])?;
        }
        Ok(transaction.commit()?)
    }

    /// The most recently used first, by the insertion order of their last events, since the clock can go back.
    pub fn list(&self, limit: Option<u32>) -> Result<Vec<ThreadSummary>> {
        let sql = "SELECT id, title, turns, updated FROM threads
                   ORDER BY (SELECT rowid FROM events WHERE thread = threads.id ORDER BY seq DESC LIMIT 1) DESC
                   LIMIT coalesce(?, -1)";
        Ok(self.connection.lock().prepare(sql)?.query_map([limit], read_summary)?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn get_summary(&self, thread: &str) -> Result<Option<ThreadSummary>> {
        let sql = "SELECT id, title, turns, updated FROM threads WHERE id = ?";
        Ok(self.connection.lock().query_row(sql, [thread], read_summary).optional()?)
    }

    /// Returns the `seq` of the thread's last event, and that event unless it cannot be deserialized.
    pub fn get_last_event(&self, thread: &str) -> Result<Option<(u32, Option<EventKind>)>> {
        let sql = "SELECT seq, json FROM events WHERE thread = ? ORDER BY seq DESC LIMIT 1";
        Ok(self.connection.lock().query_row(sql, [thread], |row| Ok((row.get(0)?, decode_json(row, 1)))).optional()?)
    }

    /// The next events after `seq`, exactly as they were sent; none once there are no more.
    pub fn load_events_after(&self, thread: &str, seq: u32) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.visit_runs(thread, seq, |run| {
            events.extend(run.split().into_iter().filter(|event| event.seq > seq));
            events.len() < 512
        })?;
        Ok(events)
    }

    /// The whole thread, with each run of deltas as one event.
    pub fn load_history(&self, thread: &str) -> Result<Vec<Event>> {
        let mut runs = Vec::new();
        self.visit_runs(thread, 0, |run| {
            deltas::push_event(&mut runs, &run.event);
            true
        })?;
        Ok(runs.into_iter().map(|run| run.event).collect())
    }

    fn visit_runs(&self, thread: &str, after: u32, mut visit: impl FnMut(DeltaRun) -> bool) -> Result<()> {
        let connection = self.connection.lock();
        let sql = "SELECT seq, json, pieces FROM events WHERE thread = ? AND seq > ? ORDER BY seq";
        let mut statement = connection.prepare_cached(sql)?;
        let mut rows = statement.query(params![thread, after])?;
        while let Some(row) = rows.next()? {
            let Some(StoredEvent { run, kind }) = decode_json(row, 1) else { continue };
            let event = Event { seq: row.get(0)?, run, kind };
            if !visit(DeltaRun { event, delta_lengths: decode_json(row, 2).unwrap_or_default() }) {
                break;
            }
        }
        Ok(())
    }

    pub fn load_context(&self, thread: &str) -> Result<Context> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(
            "SELECT epoch, json FROM messages
             WHERE thread = ?1 AND epoch = (SELECT max(epoch) FROM messages WHERE thread = ?1) ORDER BY id",
        )?;
        let mut rows = statement.query([thread])?;
        let mut context = Context::default();
        while let Some(row) = rows.next()? {
            context.epoch = row.get(0)?;
            context.messages.extend(decode_json(row, 1));
        }
        Ok(context)
    }

    /// Starts a new epoch with the context from before `turn`.
    pub fn rewind(&self, thread: &str, turn: u32) -> Result<()> {
        self.connection.lock().execute(
            "INSERT INTO messages (thread, epoch, turn, json)
             SELECT thread, (SELECT max(epoch) + 1 FROM messages WHERE thread = ?1), turn, json FROM messages
             WHERE thread = ?1 AND turn < ?2
               AND epoch = (SELECT max(epoch) FROM messages WHERE thread = ?1 AND turn < ?2)
             ORDER BY id",
            params![thread, turn],
        )?;
        Ok(())
    }

    pub fn load_thread_value(&self, thread: &str, name: &str) -> Result<Option<Value>> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached("SELECT json FROM notes WHERE thread = ? AND name = ?")?;
        Ok(statement.query_row([thread, name], |row| Ok(decode_json(row, 0))).optional()?.flatten())
    }

    /// Returns whether `thread` existed. Its data is overwritten, not just unlinked.
    pub fn delete(&self, thread: &str, _write_lock: Lock) -> Result<bool> {
        let mut connection = self.connection.lock();
        connection.pragma_update(None, "secure_delete", true)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for table in ["events", "messages", "notes"] {
            transaction.execute(&format!("DELETE FROM {table} WHERE thread = ?"), [thread])?;
        }
        let existed = transaction.execute("DELETE FROM threads WHERE id = ?", [thread])? > 0;
        transaction.commit()?;
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(existed)
    }
}

fn record_turn(connection: &Connection, thread: &str, turn: u32, op: &Op) -> Result<()> {
    let title: String = match op {
        Op::Prompt(prompt) => {
            prompt.text.trim().lines().next().unwrap_or_default().chars().take(TITLE_CHARACTERS).collect()
        }
        _ => String::new(),
    };
    connection
        .prepare_cached(
            "INSERT INTO threads VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET title = iif(title = '', ?2, title), turns = ?3, updated = ?4",
        )?
        .execute(params![thread, title, turn, jiff::Timestamp::now().as_millisecond()])?;
    Ok(())
}

fn read_summary(row: &Row) -> rusqlite::Result<ThreadSummary> {
    Ok(ThreadSummary { id: row.get(0)?, title: row.get(1)?, turns: row.get(2)?, updated: row.get(3)? })
}

fn encode_json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// A corrupt record is skipped and left in the database, so that other records remain readable.
fn decode_json<T: DeserializeOwned>(row: &Row, column: usize) -> Option<T> {
    let json = row.get_ref(column).ok()?.as_bytes().ok()?;
    serde_json::from_slice(json).inspect_err(|error| tracing::warn!("skipped a corrupt record: {error}")).ok()
}
