//! Creates files and directories that only this user can access.

use std::fs::DirBuilder;
use std::path::Path;

use crate::{Result, StoreError};

/// Creates a directory, and any missing parents, that only this user can access.
pub fn create_private_directory(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(StoreError::io(path))
}

/// Opens or creates a file that only this user can read.
pub(crate) fn open_private_file(path: &Path) -> Result<std::fs::File> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path).map_err(StoreError::io(path))
}
