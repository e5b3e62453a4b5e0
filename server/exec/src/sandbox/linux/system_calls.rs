//! The system calls that name files, and the paths that one of them names for a paused process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use kairo_workspace::PathWrite;
use rustix::fs::{Mode, OFlags};

use self::Operand::{Descriptor, Relative};

pub(super) const WRITE_FLAGS: [libc::c_int; 4] = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];
const MAX_LINKS: usize = 40;
/// `libc` does not have this number for every architecture.
const SYS_FCHMODAT2: libc::c_long = 452;

/// The arguments, by index, that name a file.
#[derive(Clone, Copy)]
enum Operand {
    /// A directory descriptor, or the working directory, and a path.
    Relative(Option<usize>, usize),
    Descriptor(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// Opens the file. The flags are the argument after the path.
    Open,
    /// Changes the file that a link leads to.
    Modify,
    /// Creates or removes a directory entry.
    Entry,
    Directory,
    Rename,
}

const PATH: Operand = Relative(None, 0);
const PATH_AT: Operand = Relative(Some(0), 1);
const CALLS: &[(libc::c_long, Effect, &[Operand])] = &[
    (libc::SYS_openat, Effect::Open, &[PATH_AT]),
    (libc::SYS_openat2, Effect::Modify, &[PATH_AT]),
    (libc::SYS_truncate, Effect::Modify, &[PATH]),
    (libc::SYS_fchmod, Effect::Modify, &[Descriptor(0)]),
    (libc::SYS_fchmodat, Effect::Modify, &[PATH_AT]),
    (SYS_FCHMODAT2, Effect::Modify, &[PATH_AT]),
    (libc::SYS_unlinkat, Effect::Entry, &[PATH_AT]),
    (libc::SYS_mkdirat, Effect::Directory, &[PATH_AT]),
    (libc::SYS_symlinkat, Effect::Entry, &[Relative(Some(1), 2)]),
    // A write through the new name changes the old one too.
    (libc::SYS_linkat, Effect::Entry, &[PATH_AT, Relative(Some(2), 3)]),
    (libc::SYS_renameat2, Effect::Rename, &[PATH_AT, Relative(Some(2), 3)]),
    #[cfg(target_arch = "aarch64")]
    (38, Effect::Rename, &[PATH_AT, Relative(Some(2), 3)]),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_CALLS: &[(libc::c_long, Effect, &[Operand])] = &[];
#[cfg(target_arch = "x86_64")]
const LEGACY_CALLS: &[(libc::c_long, Effect, &[Operand])] = &[
    (libc::SYS_open, Effect::Open, &[PATH]),
    (libc::SYS_creat, Effect::Modify, &[PATH]),
    (libc::SYS_chmod, Effect::Modify, &[PATH]),
    (libc::SYS_unlink, Effect::Entry, &[PATH]),
    (libc::SYS_rmdir, Effect::Entry, &[PATH]),
    (libc::SYS_mkdir, Effect::Directory, &[PATH]),
    (libc::SYS_symlink, Effect::Entry, &[Relative(None, 1)]),
    (libc::SYS_link, Effect::Entry, &[PATH, Relative(None, 1)]),
    (libc::SYS_rename, Effect::Rename, &[PATH, Relative(None, 1)]),
    (libc::SYS_renameat, Effect::Rename, &[PATH_AT, Relative(Some(2), 3)]),
];

pub(super) enum FileAccess {
    Read(PathBuf),
    Write(PathWrite),
    /// A write below a directory that the process cannot see.
    Unreachable(PathBuf),
}

/// Each call's number, with the index of the flags that make it a write if it can also be a read.
pub(super) fn list_file_calls() -> impl Iterator<Item = (libc::c_long, Option<u8>)> {
    CALLS.iter().chain(LEGACY_CALLS).map(|(number, effect, operands)| match (effect, operands) {
        (Effect::Open, [Relative(_, path_index)]) => (*number, Some(*path_index as u8 + 1)),
        _ => (*number, None),
    })
}

pub(super) fn list_accesses(call: &libc::seccomp_notif) -> Vec<FileAccess> {
    let (number, arguments, process) =
        (libc::c_long::from(call.data.nr), call.data.args, PathBuf::from(format!("/proc/{}", call.pid)));
    let Some((_, effect, operands)) = CALLS.iter().chain(LEGACY_CALLS).find(|(known, ..)| *known == number) else {
        return Vec::new();
    };
    let memory = match File::open(process.join("mem")) {
        Ok(memory) => memory,
        Err(error) => {
            return Vec::from_iter(
                (error.kind() == io::ErrorKind::PermissionDenied).then_some(FileAccess::Write(PathWrite::Unknown)),
            );
        }
    };
    // A filter cannot see the flags of `openat2`, which are in a structure.
    let mut flag_bytes = [0; 8];
    let flags = match (effect, operands) {
        (Effect::Open, [Relative(_, path_index)]) => arguments[path_index + 1],
        _ if number == libc::SYS_openat2 && memory.read_exact_at(&mut flag_bytes, arguments[2]).is_ok() => {
            u64::from_ne_bytes(flag_bytes)
        }
        _ => u64::MAX,
    };
    let is_read = WRITE_FLAGS.iter().all(|flag| flags & *flag as u64 == 0);
    let get_base = |index: Option<usize>| match index.map(|index| arguments[index] as i32) {
        None | Some(libc::AT_FDCWD) => process.join("cwd"),
        Some(descriptor) => process.join(format!("fd/{descriptor}")),
    };

    let resolve = |operand: &Operand| {
        let (base, raw_path) = match *operand {
            Descriptor(index) => (get_base(Some(index)), PathBuf::new()),
            Relative(base_index, path_index) => {
                let mut bytes = [0; libc::PATH_MAX as usize];
                let length = memory.read_at(&mut bytes, arguments[path_index]).ok()?;
                (get_base(base_index), OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?).into())
            }
        };
        let path = resolve_path(
            &process,
            join_in_process(&process, &base, &raw_path),
            matches!(effect, Effect::Open | Effect::Modify),
        );
        let resolve_outside = || {
            let path = base.read_link().ok()?.join(&raw_path);
            Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
        };
        // An operand that does not resolve makes the call fail.
        match path {
            Some(path) if is_read => Some(FileAccess::Read(path)),
            // `mkdir -p` tries every directory on its way.
            Some(_) if *effect == Effect::Directory && join_in_process(&process, &base, &raw_path).exists() => None,
            Some(path) => Some(FileAccess::Write(PathWrite::Path(path))),
            None => resolve_outside().filter(|_| !is_read).map(FileAccess::Unreachable),
        }
    };
    let accesses: Vec<_> = operands.iter().filter_map(resolve).collect();
    match (effect, &accesses[..]) {
        (Effect::Rename, [FileAccess::Write(PathWrite::Path(from)), FileAccess::Write(PathWrite::Path(to))]) => {
            vec![FileAccess::Write(PathWrite::Rename(from.clone(), to.clone()))]
        }
        _ => accesses,
    }
}

/// Returns a path through `/proc` that leads where `path` does for `process`.
pub(super) fn join_in_process(process: &Path, base: &Path, path: &Path) -> PathBuf {
    let joined = match (path.strip_prefix("/proc/self"), path.strip_prefix("/")) {
        (Ok(rest), _) => process.join(rest),
        (_, Ok(rest)) => process.join("root").join(rest),
        _ => base.join(path),
    };
    joined.components().collect()
}

/// The project has the same path in the sandbox as outside it.
pub(super) fn resolve_path(process: &Path, mut path: PathBuf, follows_link: bool) -> Option<PathBuf> {
    for _ in 0..if follows_link { MAX_LINKS } else { 0 } {
        let Ok(target) = path.read_link() else { break };
        path = join_in_process(process, path.parent()?, &target);
    }
    let directory = if path.file_name().is_some() { path.parent()? } else { &path };
    let directory = rustix::fs::open(directory, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut resolved = fs::read_link(format!("/proc/self/fd/{}", directory.as_raw_fd())).ok()?;
    resolved.extend(path.file_name());
    Some(resolved)
}
