//! Why a file could not be read or written.

use std::io;

use kairo_store::StoreError;
use kairo_text::encoding::Unencodable;

pub const MAX_FILE_BYTES: u64 = 32 << 20;

/// Each message follows the file's name and a colon.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// Nothing was written, so the change can be recomputed from the new text.
    #[error("it changed meanwhile")]
    Stale,
    #[error("it is a directory")]
    IsDirectory,
    #[error("it is not a text file")]
    NotText,
    #[error("it has {0} bytes, and Kairo opens files of up to {limit} MiB", limit = MAX_FILE_BYTES >> 20)]
    TooLarge(u64),
    #[error("it is read-only")]
    ReadOnly,
    #[error("the editor did not apply the edit: {0}")]
    EditorRefused(String),
    #[error(transparent)]
    Unencodable(#[from] Unencodable),
    #[error("its content is no longer in the change log")]
    NotKept,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
}
