//! The sandbox on Linux: namespaces where the kernel allows them, and otherwise Landlock alone. In both, a supervisor
//! in Kairo sees each write and each connection.

mod filters;
mod launch;
mod layout;
mod mounts;
mod namespaces;
mod notifications;
mod private_network;
mod shared_network;
mod sockets;
mod supervisor;
mod system_calls;

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use self::filters::Filters;
use self::namespaces::Namespaces;
use self::private_network::PrivateNetwork;
use self::shared_network::SharedNetwork;
use self::supervisor::{Network, Supervisor};
use super::{Cache, Enforcement, Gate, Supervision};
use crate::process;

pub(super) struct Confinement {
    /// Or else why there are none.
    namespaces: Result<Arc<Namespaces>, String>,
    private_network: Option<Arc<PrivateNetwork>>,
    /// For commands on the machine's own loopback.
    shared_network: Option<Arc<SharedNetwork>>,
    /// Without namespaces, the user's own entries in the directories that commands share with them.
    foreign_paths: Arc<[PathBuf]>,
}

impl Confinement {
    pub(super) fn new() -> io::Result<Self> {
        let namespaces = Namespaces::new().map(Arc::new).map_err(|error| match error.raw_os_error() {
            Some(libc::ENOSYS) => "the kernel is older than 5.12".to_owned(),
            _ => format!("user namespaces are not allowed here: {error}; on Ubuntu, `kairo apparmor` prints a profile that allows them"),
        });
        match namespaces {
            Err(why) if !filters::has_landlock() => Err(io::Error::other(why)),
            _ => Ok(Self { namespaces, private_network: None, shared_network: None, foreign_paths: Arc::default() }),
        }
    }

    /// Sets up the caches and the network, and returns the listener for the proxy.
    pub(super) fn start(&mut self, directory: &Path, caches: &[Cache], gate: Arc<Gate>) -> io::Result<TcpListener> {
        let shared_network = self.shared_network.insert(Arc::new(SharedNetwork::new(gate.clone())));
        let Ok(namespaces) = &self.namespaces else {
            let entries = filters::SHARED_DIRECTORIES.into_iter().flat_map(fs::read_dir).flatten().flatten();
            self.foreign_paths = entries.map(|entry| entry.path()).filter(|path| !path.ends_with("ptmx")).collect();
            return shared_network.bind_proxy();
        };
        layout::prepare_directory(directory)?;
        namespaces.run(layout::build_cache_mounter(directory, caches)?)?;
        self.private_network.insert(PrivateNetwork::start(namespaces.clone(), directory, gate)?).bind_proxy()
    }

    pub(super) fn enforcement(&self) -> Enforcement {
        self.namespaces.as_ref().map_or_else(|why| Enforcement::Partial { why: why.clone() }, |_| Enforcement::Full)
    }

    pub(super) fn is_supervised(&self) -> bool {
        notifications::is_available()
    }

    pub(super) fn publish_ports(&self, proxy_port: u16) {
        self.private_network.iter().for_each(|network| network.publish_ports(proxy_port));
    }

    pub(super) fn take_new_ports(&self) -> Vec<(u16, u16)> {
        let private = self.private_network.iter().flat_map(|network| network.take_new_ports());
        private.chain(self.shared_network.iter().flat_map(|network| network.take_new_ports())).collect()
    }

    pub(super) fn build_command(
        &self,
        program: &Path,
        supervision: Supervision,
        sandbox_directory: &Path,
        caches: &[Cache],
    ) -> io::Result<Command> {
        let (mut command, policy, temp) =
            (Command::new(program), supervision.policy.clone(), sandbox_directory.join("tmp"));
        process::detach_process(&mut command);
        if let Ok(namespaces) = self.namespaces.clone() {
            let mut mounts = layout::build_mounts(&policy, sandbox_directory, caches)?;
            let (filters, keeps_network) = (Filters::with_namespaces(&policy, sandbox_directory)?, policy.network);
            let enter = move || {
                namespaces.enter(keeps_network)?;
                launch::fork_under_init_process(|| mounts.apply())?;
                filters.apply()
            };
            // SAFETY: each step only makes system calls, on values that were allocated before the fork.
            unsafe { command.env("TMPDIR", "/tmp").pre_exec(enter) };
        } else {
            let filters = Filters::without_namespaces(&policy, self.is_supervised())?;
            // SAFETY: `apply` only makes system calls.
            unsafe { command.env("TMPDIR", temp).pre_exec(move || filters.apply()) };
        }
        let network = match (&self.private_network, &self.shared_network) {
            (Some(network), _) if !policy.network => Network::Private(network.clone()),
            (_, network) => Network::Shared(network.clone().ok_or(io::ErrorKind::NotConnected)?),
        };
        if self.is_supervised() {
            let foreign_paths = self.namespaces.is_err().then(|| self.foreign_paths.clone());
            Supervisor { supervision, network, foreign_paths }.attach(&mut command)?;
        }
        Ok(command)
    }
}

/// Converts a negative `result` of a raw system call to the last OS error.
fn check_syscall_result(result: impl Into<i64>) -> io::Result<i64> {
    let result = result.into();
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
