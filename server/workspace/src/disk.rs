//! Reads files, and replaces them atomically, so that a crash or a full disk leaves none half-written.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use kairo_store::Version;
use tempfile::TempPath;

use crate::error::{FileError, MAX_FILE_BYTES};

const TEMPORARY_PREFIX: &str = ".kairo-write-";

#[derive(Clone, Copy)]
pub(crate) struct WriteOptions {
    /// Also replace a read-only file.
    pub is_forced: bool,
    pub is_synced: bool,
    /// Write in place, so that the other hard links get the content too.
    pub keeps_hard_links: bool,
}

pub(crate) fn read_file(path: &Path) -> Result<Option<Vec<u8>>, FileError> {
    match read_metadata(path)? {
        None => Ok(None),
        Some(metadata) if metadata.is_dir() => Err(FileError::IsDirectory),
        // Opening a pipe or a device may block forever.
        Some(metadata) if !metadata.is_file() => Err(FileError::NotText),
        Some(metadata) if metadata.len() > MAX_FILE_BYTES => Err(FileError::TooLarge(metadata.len())),
        Some(_) => Ok(Some(fs::read(path)?)),
    }
}

/// Creates `path` as `version`, or replaces a file's content. The write happens while the result of `acquire` is held.
pub(crate) fn write_path<Guard>(
    path: &Path,
    version: Version,
    bytes: &[u8],
    options: WriteOptions,
    acquire: impl FnOnce() -> Result<Guard, FileError>,
) -> Result<(), FileError> {
    let directory = path.parent().ok_or(FileError::IsDirectory)?;
    if dunce::canonicalize(directory)? != directory {
        return Err(io::Error::other("a directory above it is now a link").into());
    }
    if version.is_directory() {
        fs::create_dir_all(path)?;
        return Ok(set_permissions(path, version.permissions())?);
    }
    if version.is_link() {
        return acquire().and_then(|_guard| Ok(create_link(bytes, path)?));
    }
    let old = read_metadata(path)?;
    // A rename would bypass the file's own permissions.
    if !options.is_forced && old.as_ref().is_some_and(|old| !is_writable(path, old)) {
        return Err(FileError::ReadOnly);
    }
    let is_replaceable = std::cell::Cell::new(true);
    let temporary = create_temporary_file(directory, |mut file| {
        is_replaceable
            .set(old.as_ref().is_none_or(|old| !options.keeps_hard_links && copy_attributes(path, old, file)));
        set_file_permissions(file, version.permissions())?;
        file.write_all(bytes)?;
        if options.is_synced { file.sync_data() } else { Ok(()) }
    })?;
    let _guard = acquire()?;
    if is_replaceable.get() {
        return Ok(temporary.persist(path).map_err(|error| error.error)?);
    }
    // The temporary file has shown that there is space, and the log has the old content.
    drop(temporary);
    let mut file = File::options().write(true).open(path)?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    set_file_permissions(&file, version.permissions())?;
    Ok(file.sync_data()?)
}

/// A directory that still has entries stays.
pub(crate) fn remove_path(path: &Path) -> io::Result<()> {
    match read_metadata(path)? {
        Some(metadata) if metadata.is_dir() => fs::remove_dir(path)
            .or_else(|error| if error.kind() == ErrorKind::DirectoryNotEmpty { Ok(()) } else { Err(error) }),
        Some(_) => fs::remove_file(path),
        None => Ok(()),
    }
}

/// Whether any process has the file open for writing. Only Linux can tell.
pub(crate) fn is_open_for_writing(path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => {
            /// `libc` does not define it.
            const F_SETSIG: libc::c_int = 10;
            let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
            // SAFETY: no pointer is passed. A read lease is refused while there is a writer, and ends with `file`. If
            // one comes in that instant, the notice is a signal that is ignored by default.
            let result = unsafe {
                libc::fcntl(descriptor, F_SETSIG, libc::SIGURG);
                libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK)
            };
            result != 0 && io::Error::last_os_error().kind() == ErrorKind::WouldBlock
        }
        _ => {
            let _ = path;
            false
        }
    }
}

fn create_temporary_file(directory: &Path, write_content: impl Fn(&File) -> io::Result<()>) -> io::Result<TempPath> {
    let mut names = tempfile::Builder::new();
    names.prefix(TEMPORARY_PREFIX);
    // A file that has no name until it is complete leaves nothing in the project after a kill.
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsRawFd;

        use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
        if let Ok(descriptor) = open(directory, OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::from(0o666)) {
            let file = File::from(descriptor);
            write_content(&file)?;
            let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
            let link = |name: &Path| Ok(linkat(CWD, &handle, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            if let Ok(named) = names.make_in(directory, link) {
                return Ok(named.into_temp_path());
            }
        }
    }
    let named = names.make_in(directory, |name| File::create_new(name))?;
    write_content(named.as_file())?;
    Ok(named.into_temp_path())
}

fn read_metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        metadata => metadata.map(Some),
    }
}

cfg_select! {
    unix => {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};

        fn is_writable(path: &Path, metadata: &Metadata) -> bool {
            !metadata.permissions().readonly() && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
        }

        fn create_link(target: &[u8], path: &Path) -> io::Result<()> {
            std::os::unix::fs::symlink(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(target), path)
        }

        pub(crate) fn set_permissions(path: &Path, mode: Option<u32>) -> io::Result<()> {
            mode.map_or(Ok(()), |mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)))
        }

        fn set_file_permissions(file: &File, mode: Option<u32>) -> io::Result<()> {
            match mode {
                // Some mounts give every file one mode, and refuse to set any.
                Some(mode) if mode != file.metadata()?.mode() & 0o7777 => {
                    file.set_permissions(fs::Permissions::from_mode(mode))
                }
                _ => Ok(()),
            }
        }

        /// Gives `new` the owner, mode and extended attributes (ACLs among them) of the file at `path`. Returns false
        /// if `new` cannot stand in for it, as with another user's file.
        fn copy_attributes(path: &Path, old: &Metadata, new: &File) -> bool {
            use xattr::FileExt;
            let copy = || -> io::Result<()> {
                if new.metadata().map(|new| (new.uid(), new.gid()))? != (old.uid(), old.gid()) {
                    std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid()))?;
                }
                // The new file may have inherited an ACL. A file system without attributes lists none.
                for name in xattr::list(path).into_iter().flatten().chain(new.list_xattr().into_iter().flatten()) {
                    match xattr::get(path, &name)? {
                        value if value == new.get_xattr(&name)? => {}
                        Some(value) => new.set_xattr(&name, &value)?,
                        None => new.remove_xattr(&name)?,
                    }
                }
                set_file_permissions(new, Some(old.mode() & 0o7777))
            };
            copy().is_ok()
        }
    }
    _ => {
        fn is_writable(_path: &Path, metadata: &Metadata) -> bool {
            !metadata.permissions().readonly()
        }

        fn create_link(target: &[u8], path: &Path) -> io::Result<()> {
            std::os::windows::fs::symlink_file(&*String::from_utf8_lossy(target), path)
        }

        pub(crate) fn set_permissions(_path: &Path, _mode: Option<u32>) -> io::Result<()> {
            Ok(())
        }

        fn set_file_permissions(_file: &File, _mode: Option<u32>) -> io::Result<()> {
            Ok(())
        }

        fn copy_attributes(_path: &Path, _old: &Metadata, _new: &File) -> bool {
            true
        }
    }
}
