//! A list of mounts that is built before the fork, and applied after it without allocating.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, mkdir, mknodat, symlink};
use rustix::io::Errno;
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change, move_mount, open_tree,
};

use super::check_syscall_result;
use crate::sandbox::OverlayLayer;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Write,
    Read,
    Device,
}

/// Mount steps, applied to a file system that is initially read-only.
pub(super) struct Mounts {
    /// Each lower directory with its mount options. They are mounted first, while their layers are still writable.
    overlays: Vec<(CString, CString)>,
    steps: Vec<Step>,
    working_directory: CString,
}

enum Step {
    /// `source` is opened before any step runs, and its detached mount is stored in `tree`.
    Bind {
        source: CString,
        target: CString,
        access: Access,
        tree: Option<OwnedFd>,
    },
    /// Makes one mount read-only, and not those below it.
    Seal(CString),
    New {
        kind: &'static CStr,
        target: CString,
        options: &'static CStr,
    },
    Directory(CString),
    File(CString),
    Link {
        path: &'static CStr,
        target: &'static CStr,
    },
}

impl Mounts {
    pub(super) fn new(working_directory: &Path) -> Self {
        Self { overlays: Vec::new(), steps: Vec::new(), working_directory: to_c_path(working_directory) }
    }

    pub(super) fn add_overlay(&mut self, lower: &Path, layer: &OverlayLayer) {
        self.overlays.push((to_c_path(lower), format_overlay_options(layer, "")));
    }

    /// The step is skipped if either path is missing or inaccessible, since the command cannot access it either.
    pub(super) fn bind(&mut self, source: &Path, target: &Path, access: Access) {
        self.steps.push(Step::Bind { source: to_c_path(source), target: to_c_path(target), access, tree: None });
    }

    /// Binds `source` to `target` within a new file system, creating the mount point and its parent directories.
    pub(super) fn create_and_bind(&mut self, source: &Path, target: &Path, access: Access) {
        let directories: Vec<_> = target.ancestors().skip(1).collect();
        self.steps.extend(directories.into_iter().rev().skip(2).map(|directory| Step::Directory(to_c_path(directory))));
        self.steps.push(if source.is_dir() { Step::Directory } else { Step::File }(to_c_path(target)));
        self.bind(source, target, access);
    }

    pub(super) fn add_file_system(&mut self, kind: &'static CStr, target: &Path, options: &'static CStr) {
        self.steps.extend([Step::Directory(to_c_path(target)), Step::New { kind, target: to_c_path(target), options }]);
    }

    pub(super) fn seal(&mut self, target: &Path) {
        self.steps.push(Step::Seal(to_c_path(target)));
    }

    pub(super) fn add_symlink(&mut self, path: &'static CStr, target: &'static CStr) {
        self.steps.push(Step::Link { path, target });
    }

    pub(super) fn apply(&mut self) -> io::Result<()> {
        make_mounts_private()?;
        for (lower, options) in &self.overlays {
            mount_overlay(lower, lower, options)?;
        }
        for step in &mut self.steps {
            if let Step::Bind { source, access, tree, .. } = step {
                *tree = copy_tree(source, *access)?;
            }
        }
        make_all_read_only()?;
        self.steps.iter().try_for_each(Step::apply)?;
        // Read-only, since root could set kernel parameters through it. A container may reject a new `/proc`; the old
        // one then remains, and lists other processes but not their memory or environment.
        let proc_flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        let _ = mount(c"proc", c"/proc", c"proc", proc_flags, None);
        Ok(rustix::process::chdir(&*self.working_directory)?)
    }
}

impl Step {
    fn apply(&self) -> io::Result<()> {
        match self {
            Self::Bind { tree: None, .. } => {}
            Self::Bind { tree: Some(tree), target, .. } => {
                ignore_inaccessible(move_mount(tree, c"", CWD, &**target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH))?;
            }
            Self::New { kind, target, options } => {
                ignore_inaccessible(mount(*kind, &**target, *kind, MountFlags::NOSUID, *options))?;
            }
            Self::Seal(path) => drop(set_attributes(libc::AT_FDCWD, path, libc::MOUNT_ATTR_RDONLY, 0)),
            // The path may already exist.
            Self::Directory(path) => drop(mkdir(&**path, Mode::from(0o755))),
            Self::File(path) => drop(mknodat(CWD, &**path, FileType::RegularFile, Mode::RUSR, 0)),
            Self::Link { path, target } => symlink(*target, *path)?,
        }
        Ok(())
    }
}

fn copy_tree(source: &CStr, access: Access) -> io::Result<Option<OwnedFd>> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_SYMLINK_NOFOLLOW;
    let Some(tree) = ignore_inaccessible(open_tree(CWD, source, flags))? else { return Ok(None) };
    restrict_mount(tree.as_raw_fd(), c"", access)?;
    Ok(Some(tree))
}

fn ignore_inaccessible<T>(result: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::ACCESS) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// `extra` is further options, each after a comma. The lower layer is the working directory.
pub(super) fn format_overlay_options(layer: &OverlayLayer, extra: &str) -> CString {
    let escape = |path: &Path| path.to_string_lossy().replace('\\', "\\\\").replace(',', "\\,");
    let (upper, work) = (escape(&layer.upper), escape(&layer.work));
    to_c_path(Path::new(&format!("lowerdir=.,upperdir={upper},workdir={work},userxattr{extra}")))
}

pub(super) fn mount_overlay(lower: &CStr, target: &CStr, options: &CStr) -> io::Result<()> {
    rustix::process::chdir(lower)?;
    Ok(mount(c"overlay", target, c"overlay", MountFlags::NOSUID, options)?)
}

/// Also makes this namespace follow the user's later mounts, without passing on its own.
pub(super) fn test_mount_operations() -> io::Result<()> {
    mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)?;
    set_attributes(libc::AT_FDCWD, c"/", libc::MOUNT_ATTR_NOSUID, 0)
}

fn make_mounts_private() -> io::Result<()> {
    Ok(mount_change(c"/", MountPropagationFlags::REC | MountPropagationFlags::PRIVATE)?)
}

fn make_all_read_only() -> io::Result<()> {
    restrict_mount(libc::AT_FDCWD, c"/", Access::Read)
}

fn restrict_mount(directory_fd: RawFd, path: &CStr, access: Access) -> io::Result<()> {
    let restrictions = match access {
        Access::Write => libc::MOUNT_ATTR_NODEV,
        Access::Read => libc::MOUNT_ATTR_NODEV | libc::MOUNT_ATTR_RDONLY,
        Access::Device => libc::MOUNT_ATTR_RDONLY,
    };
    set_attributes(directory_fd, path, restrictions | libc::MOUNT_ATTR_NOSUID, libc::AT_RECURSIVE)
}

fn set_attributes(directory_fd: RawFd, path: &CStr, attr_set: u64, flags: libc::c_int) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (flags, size) = (flags | libc::AT_EMPTY_PATH, size_of_val(&attributes));
    // SAFETY: `path` and `attributes` outlive the call, and `size` is that of `attributes`.
    let result =
        unsafe { libc::syscall(libc::SYS_mount_setattr, directory_fd, path.as_ptr(), flags, &attributes, size) };
    check_syscall_result(result).map(drop)
}

pub(super) fn to_c_path(path: &Path) -> CString {
    // A path that contains a NUL becomes the empty string; neither names a file.
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}
