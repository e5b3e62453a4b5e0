//! The shell and process trees on Windows.

use std::io;
use std::os::windows::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use tokio::process::Child;
use win32job::{ExtendedLimitInfo, Job};

const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// The program and arguments that run a command line.
pub fn build_shell_invocation(line: &str) -> (PathBuf, Vec<String>) {
    let program = which::which("pwsh").unwrap_or_else(|_| "powershell.exe".into());
    let script = format!(
        "[Console]::OutputEncoding = [Text.Encoding]::UTF8\n{line}\n\
         if (-not $?) {{ if ($LASTEXITCODE) {{ exit $LASTEXITCODE }} else {{ exit 1 }} }}"
    );
    (program, vec!["-NoProfile".into(), "-NonInteractive".into(), "-Command".into(), script])
}

/// Gives the process a separate hidden console, so that it cannot prompt on Kairo's.
pub fn detach_process(command: &mut Command) {
    command.creation_flags(CREATE_NO_WINDOW);
}

pub(super) fn get_exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or(-1)
}

/// A job object, whose processes Windows kills when this is dropped or Kairo exits.
pub(super) struct ProcessGroup {
    _job: Job,
}

pub(super) type ProcessGroupGuard = ProcessGroup;

impl ProcessGroup {
    pub(super) fn from_leader(leader: &Child) -> io::Result<Self> {
        let handle = leader.raw_handle().ok_or(io::ErrorKind::NotFound)?;
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())
            .map_err(io::Error::other)?;
        job.assign_process(handle as isize).map_err(io::Error::other)?;
        Ok(Self { _job: job })
    }

    /// Windows has no graceful termination signal for a process on another console.
    pub(super) fn request_termination(&self) {}
}
