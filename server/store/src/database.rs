//! Opens an SQLite file that several processes share, and migrates it to the supported format version.

use std::path::Path;
use std::time::Duration;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use crate::private_files::open_private_file;
use crate::{Lock, Result, StoreError};

/// The write-ahead log is replayed on every start, so it is kept short.
const WAL_CHECKPOINT_PAGES: u32 = 256;

/// `migrations[n]` migrates the file from format `n` to `n + 1`. A newer file is rejected unmodified.
pub fn open_database(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let to_open_error = |cause| StoreError::Open { path: path.to_owned(), cause };
    // Closing any descriptor of a file releases this process's SQLite locks on it, so do not open an existing file.
    if !path.exists() {
        open_private_file(path)?;
    }
    let mut connection = connect(path).map_err(to_open_error)?;
    let known = migrations.len() as u32;
    let mut found = read_format_version(&connection).map_err(to_open_error)?;
    if found < known {
        // SQLite does not wait for other processes when it switches to its write-ahead log.
        let _lock = Lock::acquire(&path.with_extension("migrating"))?;
        found = migrate(&mut connection, migrations).map_err(to_open_error)?;
    }
    if found > known {
        return Err(StoreError::NewerFormat { path: path.to_owned(), found, known });
    }
    // In WAL mode, NORMAL loses no data on a process crash and causes no corruption on power loss.
    connection.pragma_update(None, "synchronous", "NORMAL").map_err(to_open_error)?;
    connection.pragma_update(None, "wal_autocheckpoint", WAL_CHECKPOINT_PAGES).map_err(to_open_error)?;
    Ok(connection)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(20))?;
    // A checkpoint costs two syncs, which would delay exit.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(connection)
}

fn read_format_version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn migrate(connection: &mut Connection, migrations: &[&str]) -> rusqlite::Result<u32> {
    let found = read_format_version(connection)?;
    if found == 0 {
        // An empty database needs no durability.
        connection.pragma_update(None, "synchronous", "OFF")?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
    }
    for (version, migration) in (1u32..).zip(migrations).skip(found as usize) {
        let transaction = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    read_format_version(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE t(a); INSERT INTO t VALUES (7);";
    const SECOND: &str = "ALTER TABLE t ADD b DEFAULT 2;";

    #[test]
    fn an_older_file_is_migrated_and_a_newer_one_rejected() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.db");
        drop(open_database(&path, &[FIRST]).unwrap());
        let migrated = open_database(&path, &[FIRST, SECOND]).unwrap();
        assert_eq!(migrated.query_row("SELECT a * b FROM t", [], |row| row.get::<_, u32>(0)).unwrap(), 14);
        drop(migrated);

        let files = || ["a.db", "a.db-wal"].map(|name| std::fs::read(directory.path().join(name)).unwrap());
        let before = files();
        let error = open_database(&path, &[FIRST]).unwrap_err();
        assert!(matches!(error, StoreError::NewerFormat { found: 2, known: 1, .. }), "{error}");
        assert!(files() == before);
    }
}
