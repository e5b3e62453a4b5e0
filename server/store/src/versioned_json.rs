//! A small JSON file that several processes share. It is replaced atomically, so a reader needs no lock.

use std::fs;
use std::io::{ErrorKind, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::private_files::open_private_file;
use crate::{Lock, Result, StoreError};

pub struct VersionedJsonFile<T> {
    path: PathBuf,
    format: u32,
    content: PhantomData<fn() -> T>,
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Deserializes only the version, from a file of any format.
#[derive(Deserialize)]
struct Version {
    #[serde(default)]
    format: u32,
}

impl<T: Default + Serialize + DeserializeOwned> VersionedJsonFile<T> {
    pub fn new(path: PathBuf, format: u32) -> Self {
        Self { path, format, content: PhantomData }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns `T::default()` for a missing file, and an error for a newer format.
    pub fn read(&self) -> Result<T> {
        self.parse(read_if_exists(&self.path)?.as_deref())
    }

    /// Runs `change` under an exclusive lock. The file is written only if its content changed.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Result<R> {
        let _lock = Lock::acquire(&self.path.with_extension("lock"))?;
        let before = read_if_exists(&self.path)?;
        let mut content = self.parse(before.as_deref())?;
        let result = change(&mut content);
        let after = serde_json::to_vec_pretty(&Versioned { format: self.format, content })
            .map_err(|error| StoreError::io(&self.path)(error.into()))?;
        if before.as_ref() != Some(&after) {
            replace_file(&self.path, &after)?;
        }
        Ok(result)
    }

    fn parse(&self, bytes: Option<&[u8]>) -> Result<T> {
        let Some(bytes) = bytes else { return Ok(T::default()) };
        let to_parse_error = |error: serde_json::Error| StoreError::io(&self.path)(error.into());
        let found = serde_json::from_slice::<Version>(bytes).map_err(to_parse_error)?.format;
        if found > self.format {
            return Err(StoreError::NewerFormat { path: self.path.clone(), found, known: self.format });
        }
        serde_json::from_slice(bytes).map_err(to_parse_error)
    }
}

pub(crate) fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(StoreError::io(path)),
    }
}

/// Replaces `path` atomically. The caller must serialize concurrent writers.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let temporary_path = path.with_extension("new");
    let mut file = open_private_file(&temporary_path)?;
    let mut write = || {
        file.set_len(0)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(&temporary_path, path)
    };
    write().map_err(StoreError::io(path))
}
