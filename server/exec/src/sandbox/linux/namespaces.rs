//! The user, network and mount namespaces that a thread's commands share.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::sockets::{receive_descriptor, send_descriptor};
use super::{check_syscall_result, mounts};

/// The namespaces exist as long as these handles are open, or a process is in them.
pub(in crate::sandbox) struct Namespaces {
    user: File,
    network: File,
    /// Holds the cache overlays, which each command's own namespace copies.
    mount: File,
    /// The network namespace's TCP sockets, for IPv4 and IPv6.
    pub(super) tcp_tables: Vec<File>,
}

impl Namespaces {
    /// A multithreaded process cannot enter a user namespace, so a short-lived child creates the namespaces.
    pub(super) fn new() -> io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read _"]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let create_namespaces = || {
            unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNET | libc::CLONE_NEWNS)?;
            // Some systems create a namespace with no capabilities in it, so test the required mount operations here.
            mounts::test_mount_operations()?;
            enable_loopback()
        };
        // SAFETY: `create_namespaces` only makes system calls.
        let mut child = unsafe { command.process_group(0).pre_exec(create_namespaces) }.spawn()?;
        let namespaces = Self::from_process(&format!("/proc/{}", child.id()));
        // `wait` closes the child's stdin, which makes it exit.
        child.wait()?;
        namespaces
    }

    fn from_process(proc_directory: &str) -> io::Result<Self> {
        for (map_name, id) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            let path = format!("{proc_directory}/{map_name}");
            // Root keeps every id, so that it can still work in a project that another user owns.
            if !geteuid().is_root() || fs::write(&path, build_identity_map(map_name)?).is_err() {
                fs::write(format!("{proc_directory}/setgroups"), "deny")?;
                fs::write(&path, format!("{id} {id} 1"))?;
            }
        }
        Ok(Self {
            user: File::open(format!("{proc_directory}/ns/user"))?,
            network: File::open(format!("{proc_directory}/ns/net"))?,
            mount: File::open(format!("{proc_directory}/ns/mnt"))?,
            tcp_tables: ["tcp", "tcp6"]
                .into_iter()
                .flat_map(|name| File::open(format!("{proc_directory}/net/{name}")))
                .collect(),
        })
    }

    /// Joins the shared namespaces, and creates the per-command ones. Safe between fork and exec.
    pub(super) fn enter(&self, keeps_network: bool) -> io::Result<()> {
        self.join(keeps_network)?;
        unshare(libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC)
    }

    fn join(&self, keeps_network: bool) -> io::Result<()> {
        move_into_link_name_space(self.user.as_fd(), Some(LinkNameSpaceType::User))?;
        if !keeps_network {
            move_into_link_name_space(self.network.as_fd(), Some(LinkNameSpaceType::Network))?;
        }
        Ok(move_into_link_name_space(self.mount.as_fd(), Some(LinkNameSpaceType::Mount))?)
    }

    /// Runs `work`, which must only make system calls, in a short-lived child inside the shared namespaces.
    pub(super) fn run(&self, work: impl Fn() -> io::Result<()>) -> io::Result<()> {
        // SAFETY: the child only makes system calls, and exits without running any destructor.
        let child = unsafe {
            let child = check_syscall_result(libc::fork())?;
            if child == 0 {
                libc::_exit(
                    self.join(false)
                        .and_then(|()| work())
                        .map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| 0),
                );
            }
            child
        };
        let status = rustix::io::retry_on_intr(|| waitpid(Pid::from_raw(child as i32), WaitOptions::empty()))?;
        match status.and_then(|(_, status)| status.exit_status()) {
            Some(0) => Ok(()),
            code => Err(io::Error::from_raw_os_error(code.unwrap_or(libc::EIO))),
        }
    }

    /// Creates sockets in the network namespace, where Kairo can then bind or connect them.
    pub(super) fn create_sockets(&self, family: AddressFamily, kinds: &[SocketType]) -> io::Result<Vec<OwnedFd>> {
        let (receiver, sender) = UnixStream::pair()?;
        let create = |kind: &SocketType| {
            send_descriptor(&sender, socket_with(family, *kind, SocketFlags::NONBLOCK, None)?.as_fd())
        };
        self.run(|| kinds.iter().try_for_each(create))?;
        kinds.iter().map(|_| receive_descriptor(&receiver).ok_or_else(|| io::ErrorKind::BrokenPipe.into())).collect()
    }
}

/// Returns an identity mapping for every id in `/proc/self/{map_name}`.
fn build_identity_map(map_name: &str) -> io::Result<String> {
    let to_identity_range = |range: &str| {
        let mut numbers = range.split_whitespace();
        let (first, count) = (numbers.next()?, numbers.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    Ok(fs::read_to_string(format!("/proc/self/{map_name}"))?.lines().filter_map(to_identity_range).collect())
}

fn unshare(flags: libc::c_int) -> io::Result<()> {
    // SAFETY: no pointer is passed, and the file descriptor table is not unshared.
    check_syscall_result(unsafe { libc::unshare(flags) }).map(drop)
}

fn enable_loopback() -> io::Result<()> {
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: `ifreq` is plain data, for which all zeros is valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    check_syscall_result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
