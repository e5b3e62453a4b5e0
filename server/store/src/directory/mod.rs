//! The state directory: one for each user, with a subdirectory for each project.

mod identity;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use self::identity::DirectoryIdentity;
use crate::private_files::{create_private_directory, open_private_file};
use crate::{Result, StoreError};

#[derive(Clone, Debug)]
pub struct StateDirectory(PathBuf);

impl StateDirectory {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates the directory for the project at `root`, which must be a canonical path. If the project was moved to
    /// `root`, its state is moved too.
    pub fn create_project_directory(&self, root: &Path) -> Result<PathBuf> {
        let directory = self.get_project_directory(root);
        match root.metadata().ok().as_ref().and_then(DirectoryIdentity::from_metadata) {
            Some(identity) if identity.is_owner_of(&directory) => {}
            Some(identity) => {
                identity.move_previous_state(self, root, &directory)?;
                create_private_directory(&directory)?;
                if let Err(error) = identity.record_ownership(self, root, &directory) {
                    tracing::warn!("the project's state will not be found after a move: {error}");
                }
            }
            None => create_private_directory(&directory)?,
        }
        Ok(directory)
    }

    fn get_project_directory(&self, root: &Path) -> PathBuf {
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let readable: String = name.chars().filter(char::is_ascii_alphanumeric).take(32).collect();
        let hash = hash_to_file_name(root.as_os_str().as_encoded_bytes());
        self.0.join("projects").join(format!("{readable}-{hash}"))
    }

    /// Returns the text and path of the private file `name`. If it is missing or empty, `generate` supplies the text.
    pub fn get_or_create_secret(&self, name: &str, generate: impl FnOnce() -> String) -> Result<(String, PathBuf)> {
        create_private_directory(&self.0)?;
        let path = self.0.join(name);
        let mut file = open_private_file(&path)?;
        let read_or_write = || {
            // Concurrent processes must read the same value.
            file.lock()?;
            let mut text = String::new();
            file.read_to_string(&mut text)?;
            if text.trim().is_empty() {
                text = generate();
                writeln!(file, "{text}")?;
            }
            Ok(text.trim().to_owned())
        };
        Ok((read_or_write().map_err(StoreError::io(&path))?, path))
    }
}

/// Returns a hash of `text` that is a valid file name.
pub(crate) fn hash_to_file_name(text: &[u8]) -> String {
    blake3::hash(text).to_hex()[..16].to_owned()
}
