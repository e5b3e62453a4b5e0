//! The store's errors. Each message has the cause and the fix.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use {}: {cause}; fix it, or set KAIRO_HOME to a writable directory", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{} was written by a newer Kairo (format {found}, and this one reads up to {known}); upgrade Kairo",
        path.display()
    )]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("cannot open {}: {cause}; if it is corrupt, move it and Kairo creates a new one", path.display())]
    Open { path: PathBuf, cause: rusqlite::Error },
    #[error("{} is corrupt: {cause}; move it and Kairo creates a new one", path.display())]
    Corrupt { path: PathBuf, cause: String },
    #[error("cannot read the project's configuration at {}: {cause}; fix or remove it", path.display())]
    ProjectConfig { path: PathBuf, cause: io::Error },
    #[error("the project's configuration has changed since it was shown; review it again")]
    ConfigChanged,
    #[error("Kairo's database failed: {0}")]
    Database(rusqlite::Error),
}

impl StoreError {
    pub fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}
