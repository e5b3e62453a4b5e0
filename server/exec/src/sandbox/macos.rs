//! The sandbox on macOS: a Seatbelt profile, applied by the system's `sandbox-exec`.

use std::ffi::OsString;
use std::io;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use super::{Cache, Enforcement, Gate, Supervision};
use crate::process;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE: &str = include_str!("macos.sb");
const NETWORK: &str = r#"(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.dnssd.service" "com.apple.SystemConfiguration.DNSConfiguration"))
"#;
/// Also matches paths that do not exist yet. The file system ignores case.
const KAIRO_PATHS: &str = r#"(regex #"/\.[kK][aA][iI][rR][oO](/|$)")"#;
const GIT_CONTROL_PATHS: &str =
    r#"(regex #"/\.[gG][iI][tT]/((modules|worktrees)/.+/)?(hooks|config|config\.worktree|commondir|gitdir)(/|$)")"#;
/// The user's temporary and cache directories, which many programs use whatever `TMPDIR` says.
const USER_SCRATCH: &str = r#"(allow file-write* (regex #"^/private/var/folders/[^/]+/[^/]+/[TC]/"))
"#;

pub(super) struct Confinement;

impl Confinement {
    pub(super) fn new() -> io::Result<Self> {
        let probe = Command::new(PROGRAM).args(["-p", BASE, "/usr/bin/true"]).stdin(Stdio::null()).output()?;
        if !probe.status.success() {
            return Err(io::Error::other(String::from_utf8_lossy(&probe.stderr).trim().to_owned()));
        }
        Ok(Self)
    }

    pub(super) fn enforcement(&self) -> Enforcement {
        Enforcement::Full
    }

    /// Commands share the machine's loopback, so the proxy listens there.
    pub(super) fn start(&mut self, _directory: &Path, _caches: &[Cache], _gate: Arc<Gate>) -> io::Result<TcpListener> {
        TcpListener::bind("127.0.0.1:0")
    }

    pub(super) fn is_supervised(&self) -> bool {
        false
    }

    pub(super) fn publish_ports(&self, _proxy_port: u16) {}

    pub(super) fn take_new_ports(&self) -> Vec<(u16, u16)> {
        Vec::new()
    }

    pub(super) fn build_command(
        &self,
        program: &Path,
        supervision: Supervision,
        sandbox_directory: &Path,
        _caches: &[Cache],
    ) -> io::Result<Command> {
        let policy = supervision.policy;
        let temp = sandbox_directory.join("tmp");
        let mut command = Command::new(PROGRAM);
        let mut count = 0;
        // Paths are passed as parameters, so that a file name cannot inject a rule.
        let mut subpath_filter = |path: &PathBuf| {
            count += 1;
            let mut parameter = OsString::from(format!("P{count}="));
            parameter.push(path);
            command.arg("-D").arg(parameter);
            format!("(subpath (param \"P{count}\"))")
        };
        // If two rules match, the later one takes precedence.
        let mut profile = [BASE, USER_SCRATCH, if policy.network { NETWORK } else { "" }].concat();
        let mut add_rules = |rule: &str, paths: &[PathBuf], condition: &str| {
            for path in paths {
                profile += &format!("({rule} (require-all {} {condition}))\n", subpath_filter(path));
            }
        };
        // Names stay visible, since resolving any path reads the directories above it.
        add_rules("deny file-read-data", &policy.covered, "(require-not (vnode-type DIRECTORY))");
        add_rules("allow file-read-data", &policy.readable, "");
        add_rules("allow file-read-data file-write*", &policy.writable, "");
        add_rules("deny file-write*", &policy.writable, KAIRO_PATHS);
        add_rules("deny file-write*", &policy.writable, GIT_CONTROL_PATHS);
        add_rules("deny file-write*", &policy.read_only, "");
        add_rules("deny file-read-data file-write*", &[&policy.private[..], &policy.hidden].concat(), "");
        add_rules("allow file-read-data file-write* network-bind network-outbound", &policy.scratch, "");
        // Seatbelt cannot tell Git's writes from a stray `rm -r`, but these are what a repository cannot lose.
        add_rules(
            "deny file-write-unlink",
            &policy.git.directories,
            r#"(regex #"/objects/([0-9a-f][0-9a-f]/[0-9a-f]+|pack/pack-[^/]+)$")"#,
        );
        command.args(["-p", &profile]).arg(program).env("TMPDIR", temp);
        process::detach_process(&mut command);
        Ok(command)
    }
}
