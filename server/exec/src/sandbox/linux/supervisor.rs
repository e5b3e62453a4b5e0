//! Answers a command's paused system calls: logs its writes, records what the policy denies, and gates its connections.
//!
//! A process could alter a path after it has been read here, so mounts and Landlock enforce whatever they can express.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use kairo_workspace::PathWrite;
use rustix::net::{SocketAddrAny, SocketAddrUnix, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::notifications::{self, Verdict};
use super::private_network::PrivateNetwork;
use super::shared_network::SharedNetwork;
use super::system_calls::{FileAccess, join_in_process, list_accesses, resolve_path};
use crate::sandbox::network::Destination;
use crate::sandbox::sandbox_policy::is_within;
use crate::sandbox::{Denial, Supervision};

const MAX_DENIALS: usize = 32;

pub(super) enum Network {
    Private(Arc<PrivateNetwork>),
    Shared(Arc<SharedNetwork>),
}

pub(super) struct Supervisor {
    pub supervision: Supervision,
    pub network: Network,
    /// Set if there are no mounts, so that the command shares these paths' directories with the user.
    pub foreign_paths: Option<Arc<[PathBuf]>>,
}

impl Supervisor {
    pub(super) fn attach(self, command: &mut Command) -> io::Result<()> {
        let includes_reads = self.foreign_paths.is_some() || !self.supervision.policy.hidden_in_git.is_empty();
        notifications::attach(command, includes_reads, move |call| {
            let result = match libc::c_long::from(call.data.nr) {
                libc::SYS_connect => self.connect(call),
                libc::SYS_listen => self.listen(call),
                _ => list_accesses(call)
                    .iter()
                    .try_for_each(|access| self.check_access(call.pid, access))
                    .map(|()| Verdict::Continue),
            };
            // A denial has no code of its own. Package managers retry a refused connection, but not a forbidden one.
            result.unwrap_or_else(|error| Verdict::Return(error.raw_os_error().unwrap_or(libc::EACCES)))
        })
    }

    fn check_access(&self, process_id: u32, access: &FileAccess) -> io::Result<()> {
        let policy = &self.supervision.policy;
        let is_git = || {
            let program = fs::read_link(format!("/proc/{process_id}/exe")).unwrap_or_default();
            let name = program.file_name().unwrap_or_default().to_string_lossy();
            (name == "git" || name.starts_with("git-")) && policy.check_write(&program, || false).is_some()
        };
        let write = match access {
            FileAccess::Write(write) => write,
            FileAccess::Unreachable(path) => {
                self.record_denial(policy.check_write(path, is_git));
                return Ok(());
            }
            FileAccess::Read(path) => {
                // Tools look for their settings all over the home directory, so only a hidden file is worth a report.
                let denial =
                    policy.check_read(path, is_git).filter(|_| is_within(path, &policy.hidden) || !path.is_dir());
                let is_denied = denial.is_some() || self.is_foreign(path) && !path.is_dir();
                self.record_denial(denial.filter(|_| is_within(path, &policy.hidden)));
                // What a mount hides does not exist, and programs expect that of a settings file.
                let error = if is_within(path, &policy.hidden) { libc::EACCES } else { libc::ENOENT };
                return if is_denied { Err(io::Error::from_raw_os_error(error)) } else { Ok(()) };
            }
        };
        let paths = match write {
            PathWrite::Path(path) | PathWrite::Tree(path) => vec![path],
            PathWrite::Rename(from, to) => vec![from, to],
            PathWrite::Unknown => Vec::new(),
        };
        for path in paths.into_iter().filter(|path| path.is_absolute()) {
            if self.record_denial(policy.check_write(path, is_git)) || self.is_foreign(path) {
                return Err(io::Error::from_raw_os_error(libc::EROFS));
            }
        }
        let observed = self.supervision.observer.as_ref().map_or(Ok(()), |observer| observer(write));
        observed.map_err(|error| {
            io::Error::from_raw_os_error(if error.kind() == io::ErrorKind::ResourceBusy {
                libc::EBUSY
            } else {
                libc::ENOSPC
            })
        })
    }

    fn is_foreign(&self, path: &Path) -> bool {
        let policy = &self.supervision.policy;
        self.foreign_paths.as_ref().is_some_and(|paths| is_within(path, paths))
            && ![&policy.readable, &policy.writable, &policy.scratch].into_iter().any(|paths| is_within(path, paths))
    }

    fn record_denial(&self, denial: Option<Denial>) -> bool {
        let (mut denials, is_denied) = (self.supervision.denials.lock(), denial.is_some());
        let denial = denial.filter(|denial| denials.len() < MAX_DENIALS && !denials.contains(denial));
        denials.extend(denial);
        is_denied
    }

    fn listen(&self, call: &libc::seccomp_notif) -> io::Result<Verdict> {
        let (Network::Shared(network), Ok(socket)) = (&self.network, copy_socket(call)) else {
            return Ok(Verdict::Continue);
        };
        // An unbound socket gets its port only now.
        rustix::net::listen(&socket, call.data.args[1] as i32)?;
        network.record_listener(rustix::net::getsockname(&socket)?);
        Ok(Verdict::Continue)
    }

    fn connect(&self, call: &libc::seccomp_notif) -> io::Result<Verdict> {
        let process = PathBuf::from(format!("/proc/{}", call.pid));
        let network = match &self.network {
            Network::Shared(network) if self.foreign_paths.is_some() => network,
            Network::Shared(_) => return Ok(Verdict::Continue),
            // The namespace confines the call, whatever its address turns out to be.
            Network::Private(network) => {
                let Ok(address) = read_address(call) else { return Ok(Verdict::Continue) };
                if let Some(path) = get_socket_path(&address)
                    .filter(|path| !join_in_process(&process, &process.join("cwd"), path).exists())
                {
                    network.prepare_socket_connection(&path)?;
                } else if let Ok(address) = SocketAddr::try_from(address)
                    && copy_socket(call).is_ok_and(|socket| sockopt::socket_type(socket) == Ok(SocketType::STREAM))
                {
                    network.prepare_connection(address)?;
                }
                return Ok(Verdict::Continue);
            }
        };
        // Nothing else confines the call, so Kairo makes it, with the address that it has checked.
        let (socket, mut address) = (copy_socket(call)?, read_address(call)?);
        let policy = &self.supervision.policy;
        if let Some(path) = get_socket_path(&address) {
            let path = resolve_path(&process, join_in_process(&process, &process.join("cwd"), &path), true);
            let path = path.filter(|path| path.exists()).ok_or(io::Error::from_raw_os_error(libc::ENOENT))?;
            let is_own =
                is_within(&path, &policy.writable) || is_within(&path, &policy.scratch) || network.is_own(&address);
            if !is_own && !super::private_network::is_name_service(&path) {
                network.check_destination(&Destination::Socket(path.clone()))?;
            } else if !is_own {
                return Ok(Verdict::Return(libc::ENOENT));
            }
            address = SocketAddrUnix::new(path)?.into();
        } else if let Ok(address) = SocketAddr::try_from(address.clone()) {
            if !policy.network {
                network.check_address(address)?;
            }
        } else if address.address_family() == rustix::net::AddressFamily::UNIX && !network.is_own(&address) {
            return Ok(Verdict::Return(libc::ECONNREFUSED));
        }
        rustix::net::connect(&socket, &address)?;
        Ok(Verdict::Return(0))
    }
}

/// The socket that is the call's first argument.
fn copy_socket(call: &libc::seccomp_notif) -> io::Result<OwnedFd> {
    let status = fs::read_to_string(format!("/proc/{}/status", call.pid))?;
    let leader = status.lines().find_map(|line| Pid::from_raw(line.strip_prefix("Tgid:")?.trim().parse().ok()?));
    let process = pidfd_open(leader.ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
    Ok(pidfd_getfd(process, call.data.args[0] as i32, PidfdGetfdFlags::empty())?)
}

fn read_address(call: &libc::seccomp_notif) -> io::Result<SocketAddrAny> {
    let mut bytes = [0_u8; size_of::<libc::sockaddr_storage>()];
    let length = (call.data.args[2] as u32 as usize).clamp(size_of::<libc::sa_family_t>(), bytes.len());
    File::open(format!("/proc/{}/mem", call.pid))?.read_exact_at(&mut bytes[..length], call.data.args[1])?;
    let length = match i32::from(u16::from_ne_bytes([bytes[0], bytes[1]])) {
        libc::AF_INET => size_of::<libc::sockaddr_in>(),
        libc::AF_INET6 => size_of::<libc::sockaddr_in6>(),
        // What follows a path's terminator is arbitrary, and rustix asserts that it is zero.
        libc::AF_UNIX if bytes[2] != 0 => {
            let path = bytes[2..size_of::<libc::sockaddr_un>()].split(|byte| *byte == 0).next().unwrap_or_default();
            return Ok(SocketAddrUnix::new(path)?.into());
        }
        libc::AF_UNIX => return Ok(SocketAddrUnix::new_abstract_name(bytes.get(3..length).unwrap_or_default())?.into()),
        _ => length,
    };
    // SAFETY: `bytes` is initialized and as large as any address, and the function copies it bytewise.
    Ok(unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), length as _) })
}

/// `None` unless it is a Unix socket in the file system.
fn get_socket_path(address: &SocketAddrAny) -> Option<PathBuf> {
    let address = SocketAddrUnix::try_from(address.clone()).ok()?;
    let path = address.path_bytes()?.split(|byte| *byte == 0).next()?;
    Some(OsStr::from_bytes(path).into())
}
