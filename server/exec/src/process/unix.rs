//! Shells and process groups on Linux and macOS.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process_group, setsid};
use tokio::process::Child;

/// Models write for bash, whatever the user's own shell is.
static SHELL: LazyLock<PathBuf> = LazyLock::new(|| which::which("bash").unwrap_or_else(|_| "/bin/sh".into()));

/// The program and arguments that run a command line.
pub fn build_shell_invocation(line: &str) -> (PathBuf, Vec<String>) {
    (SHELL.clone(), vec!["-c".into(), line.into()])
}

/// Starts the process in a new session, so that it has no controlling terminal and can be killed as a group.
pub fn detach_process(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
}

pub(super) fn get_exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default())
}

/// A process group that is killed when this is dropped or Kairo exits.
pub(super) struct ProcessGroup {
    group: Pid,
    /// Waits on a pipe that only Kairo holds, and kills the group if it closes.
    _guard: Child,
}

impl ProcessGroup {
    pub(super) fn from_leader(leader: &Child) -> io::Result<Self> {
        let (group, guard) = spawn_guard(leader, "kill -s KILL -- -$0", true)?;
        Ok(Self { group, _guard: guard })
    }

    pub(super) fn request_termination(&self) {
        send_signal(self.group, Signal::TERM);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        send_signal(self.group, Signal::KILL);
    }
}

/// Sends SIGTERM to a process group when this is dropped or Kairo exits, and SIGKILL one second later.
pub(super) struct ProcessGroupGuard {
    _guard: Child,
}

impl ProcessGroupGuard {
    pub(super) fn from_leader(leader: &Child) -> io::Result<Self> {
        let (_, guard) = spawn_guard(leader, "kill -s TERM -- -$0 && { sleep 1; kill -s KILL -- -$0; }", false)?;
        Ok(Self { _guard: guard })
    }
}

/// Starts a shell that runs `kill_script` once its stdin closes, with the process group id of `leader` as `$0`.
fn spawn_guard(leader: &Child, kill_script: &str, kill_on_drop: bool) -> io::Result<(Pid, Child)> {
    let group = leader.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
    let guard = tokio::process::Command::new("/bin/sh")
        .args(["-c", &format!("read _; {kill_script}"), &group.as_raw_nonzero().to_string()])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(kill_on_drop)
        .spawn();
    Ok((group, guard.inspect_err(|_| send_signal(group, Signal::KILL))?))
}

fn send_signal(group: Pid, signal: Signal) {
    // This fails only if the group no longer exists.
    let _ = kill_process_group(group, signal);
}
