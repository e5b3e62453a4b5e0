//! Reads what a path holds now, and stores its content.

use std::fs::{self, Metadata};
use std::path::Path;

use kairo_store::{ChangeStore, ContentId, StoreError, Version};
use kairo_text::encoding::{Encoding, decode};

use crate::error::MAX_FILE_BYTES;

const MAX_IGNORED_FILE_BYTES: u64 = 8 << 20;

/// How much content one operation may still store. It starts below half of the cap, so that an operation never evicts
/// its own contents.
pub(crate) struct ByteBudget(pub u64);

impl ByteBudget {
    pub fn new() -> Self {
        Self(ChangeStore::CAPACITY_BYTES * 45 / 100)
    }

    pub fn try_take(&mut self, size: u64, is_ignored: bool) -> bool {
        let fits = size <= self.0.min(if is_ignored { MAX_IGNORED_FILE_BYTES } else { MAX_FILE_BYTES });
        self.0 -= if fits { size } else { 0 };
        fits
    }
}

/// `None` if `path` does not exist, is a special file, or lies behind a symbolic link. The content is stored if
/// `should_store` accepts its size.
pub(crate) fn read_version(
    store: &ChangeStore,
    path: &Path,
    should_store: impl FnOnce(u64) -> bool,
) -> Result<Option<Version>, StoreError> {
    let is_direct = || path.parent().is_some_and(|parent| dunce::canonicalize(parent).is_ok_and(|real| real == parent));
    let Some(metadata) = path.symlink_metadata().ok().filter(|_| is_direct()) else { return Ok(None) };
    let bytes = match metadata.file_type() {
        kind if kind.is_symlink() => {
            fs::read_link(path).ok().map(|target| target.into_os_string().into_encoded_bytes())
        }
        kind if kind.is_file() => (metadata.len() <= MAX_FILE_BYTES).then(|| fs::read(path).ok()).flatten(),
        kind if kind.is_dir() => None,
        _ => return Ok(None),
    };
    let content = match bytes {
        Some(bytes) if should_store(bytes.len() as u64) => store.put_content(&bytes)?,
        Some(bytes) => ContentId(blake3::hash(&bytes).into()),
        None => return Ok(Some(identify_by_metadata(&metadata))),
    };
    Ok(Some(Version { content, mode: read_mode(&metadata) }))
}

/// For a directory, and for a file whose content is not read.
pub(super) fn identify_by_metadata(metadata: &Metadata) -> Version {
    let hash = || blake3::hash(format!("\0{} {:?}", metadata.len(), metadata.modified().ok()).as_bytes());
    Version { content: ContentId(if metadata.is_dir() { [0; 32] } else { hash().into() }), mode: read_mode(metadata) }
}

pub(crate) fn read_mode(metadata: &Metadata) -> Option<u32> {
    if metadata.is_symlink() {
        return Some(Version::LINK_MODE);
    }
    cfg_select! {
            unix => {
    use std::os::unix::fs::MetadataExt;
    Some(metadata.mode() | if metadata.is_file() && metadata.nlink() > 1 { Version::HARD_LINK_FLAG } else { 0 })
    }
            _ => metadata.is_dir().then_some(Version::DIRECTORY_MODE),
        }
}

/// Compares type and content, and not permissions.
pub(crate) fn is_same_content(left: Option<Version>, right: Option<Version>) -> bool {
    let get_key = |version: Version| (version.content, version.is_link());
    left.map(get_key) == right.map(get_key)
}

/// `None` unless `version` is a text file whose content is stored.
pub(crate) fn read_text(
    store: &ChangeStore,
    version: Option<Version>,
) -> Result<Option<(String, Encoding)>, StoreError> {
    let Some(version) = version.filter(|version| version.is_file()) else { return Ok(None) };
    Ok(store.get_content(version.content)?.as_deref().and_then(decode))
}
