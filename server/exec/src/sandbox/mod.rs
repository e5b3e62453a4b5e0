//! The operating system's sandbox around a command. docs/safety.md says what each system enforces.
//!
//! It is set up between fork and exec, so it needs no helper program and works in any program that embeds the engine.

mod caches;
mod denial;
mod git;
mod network;
mod overlay;
mod sandbox_policy;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
mod system;
mod visibility;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, io};

use kairo_workspace::PathWrite;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use self::caches::Cache;
pub use self::denial::{Denial, RequiredPermission};
use self::network::Gate;
pub use self::network::{ConnectionCheck, Destination};
use self::overlay::{OverlayLayer, RemovalGuard, TemporaryDirectory};
pub use self::visibility::{list_opened_paths, list_user_config_files};

pub use self::sandbox_policy::{ProjectAccess, SandboxPolicy};

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
const PROJECT_LAYER: &str = "project";

/// Variables that locate the sockets of the user's agents, desktop and container daemons.
const SOCKET_VARIABLES: &[&str] = &[
    "SSH_AUTH_SOCK",
    "GPG_AGENT_INFO",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "TMUX",
    "NVIM",
    "VSCODE_IPC_HOOK_CLI",
    "WSL_INTEROP",
];

/// How much of the sandbox this system can enforce. Each `why` gives the cause and, if there is one, the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Full,
    /// Landlock without namespaces. The user is asked before it is relied on.
    Partial {
        why: String,
    },
    /// Every command requires approval.
    None {
        why: String,
    },
}

impl Enforcement {
    /// What [`Self::Partial`] does not prevent.
    pub const PARTIAL_GAPS: &str = "a program that tries to can get at .git, hidden files and /tmp";

    /// Probes the system by creating a sandbox, which blocks for a few milliseconds.
    pub fn detect() -> Self {
        system::Confinement::new()
            .map_or_else(|error| Self::None { why: error.to_string() }, |system| system.enforcement())
    }
}

/// The resources that one thread's commands share: temporary files, cache layers and a loopback interface.
pub struct Sandbox {
    system: system::Confinement,
    directory: PathBuf,
    toolchains: Vec<PathBuf>,
    caches: Vec<Cache>,
    gate: Arc<Gate>,
    proxy_port: u16,
    _proxy: JoinSet<()>,
    _temporary_directories: [TemporaryDirectory; 2],
    /// Set if commands see the project through an overlay, whose files it removes even if Kairo is killed.
    overlay_guard: Option<RemovalGuard>,
}

/// Called before each write of a command. An error makes the write fail: as busy, or else as on a full disk.
pub type WriteObserver = Box<dyn Fn(&PathWrite) -> io::Result<()> + Send>;

/// One command's policy, and its channels to Kairo.
pub struct Supervision {
    pub policy: Arc<SandboxPolicy>,
    pub observer: Option<WriteObserver>,
    pub check_connection: ConnectionCheck,
    /// Receives the file accesses that the sandbox saw and refused.
    pub denials: Arc<Mutex<Vec<Denial>>>,
}

impl Sandbox {
    /// `cache_directory` keeps the project's cache layers. It must run within a Tokio runtime. An error gives the reason
    /// that this system cannot enforce a sandbox.
    pub fn new(cache_directory: &Path) -> io::Result<Self> {
        let mut system = system::Confinement::new()?;
        // `TMPDIR` may be inside the workspace, or too long for a socket path.
        let temporary =
            TemporaryDirectory::create(Path::new("/tmp")).or_else(|_| TemporaryDirectory::create(&env::temp_dir()))?;
        let directory = dunce::canonicalize(temporary.path())?;
        fs::create_dir(directory.join("tmp"))?;
        fs::create_dir_all(cache_directory)?;
        let cache_directory = dunce::canonicalize(cache_directory)?;
        let work = TemporaryDirectory::create(&cache_directory)?;
        let (caches, gate) = (caches::prepare_caches(&cache_directory, work.path())?, Arc::new(Gate::default()));
        let listener = system.start(&directory, &caches, gate.clone())?;
        listener.set_nonblocking(true)?;
        let (proxy_port, mut proxy) = (listener.local_addr()?.port(), JoinSet::new());
        proxy.spawn(network::serve_proxy(tokio::net::TcpListener::from_std(listener)?, gate.clone()));
        let toolchains = visibility::list_toolchain_paths();
        Ok(Self {
            system,
            directory,
            toolchains,
            caches,
            gate,
            proxy_port,
            _proxy: proxy,
            _temporary_directories: [temporary, work],
            overlay_guard: None,
        })
    }

    /// A sandbox whose commands leave the project unchanged. Also returns the directory that gets their changes.
    pub fn with_overlay(cache_directory: &Path) -> io::Result<(Self, PathBuf)> {
        let mut sandbox = Self::new(cache_directory)?;
        if !sandbox.has_mounts() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        sandbox.overlay_guard = Some(RemovalGuard::new(&sandbox.directory)?);
        let layer = OverlayLayer::create(&sandbox.directory.join(PROJECT_LAYER))?;
        Ok((sandbox, layer.upper))
    }

    pub fn enforcement(&self) -> Enforcement {
        self.system.enforcement()
    }

    fn has_mounts(&self) -> bool {
        cfg!(target_os = "linux") && self.enforcement() == Enforcement::Full
    }

    /// Whether Git can write to a repository while its hooks and settings stay protected.
    fn guards_repositories(&self) -> bool {
        self.system.is_supervised() || cfg!(target_os = "macos")
    }

    /// Whether [`Self::build_command`] calls its observer.
    pub fn traces_writes(&self) -> bool {
        self.has_mounts() && self.system.is_supervised()
    }

    fn list_scratch_paths(&self) -> Vec<PathBuf> {
        let get_path = |cache: &Cache| if self.has_mounts() { cache.path.clone() } else { cache.layer.upper.clone() };
        self.caches.iter().map(get_path).chain([self.directory.join("tmp")]).collect()
    }

    /// Makes the ports that commands listen on reachable on the user's loopback, and closes those that are gone.
    pub fn publish_ports(&self) {
        self.system.publish_ports(self.proxy_port);
    }

    /// Each port that has become reachable since the last call: in the sandbox, and on the user's loopback.
    pub fn take_new_ports(&self) -> Vec<(u16, u16)> {
        self.publish_ports();
        self.system.take_new_ports()
    }

    /// Returns a detached command that runs `program` under `supervision`.
    pub fn build_command(&self, program: &Path, supervision: Supervision) -> io::Result<Command> {
        let policy = supervision.policy.clone();
        self.gate.set_check(supervision.check_connection.clone());
        let mut command = self.system.build_command(program, supervision, &self.directory, &self.caches)?;
        for name in SOCKET_VARIABLES.iter().copied().chain(policy.withheld_variables.iter().map(String::as_str)) {
            command.env_remove(name);
        }
        command.envs(policy.variables.iter().cloned());
        if !self.has_mounts() {
            command.envs(caches::redirect_caches(&self.caches));
        }
        if !policy.network {
            let proxy = format!("http://127.0.0.1:{}", self.proxy_port);
            command.envs(PROXY_VARIABLES.map(|name| (name, &proxy))).env_remove("ALL_PROXY").env_remove("all_proxy");
            command.envs(["NO_PROXY", "no_proxy"].map(|name| (name, "localhost,127.0.0.1,::1")));
        }
        let temp = self.directory.join("tmp");
        git::hide_diffs(
            &mut command,
            &policy.root,
            &policy.hidden_in_git,
            (&temp, if self.has_mounts() { Path::new("/tmp") } else { &temp }),
        )?;
        Ok(command)
    }
}
