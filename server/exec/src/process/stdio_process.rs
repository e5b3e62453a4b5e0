//! A user-configured child process that runs outside the sandbox and communicates with Kairo over stdio.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use kairo_text::secrets::is_secret_variable;
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;

use super::environment::remove_credential_variables;
use super::output::to_plain_text;
use super::system::{ProcessGroupGuard, detach_process};

const STDERR_TAIL_BYTES: usize = 4096;
const STDERR_TAIL_LINES: usize = 3;
/// How long to wait for stderr, which may close shortly after stdout.
const STDERR_CLOSE_TIMEOUT: Duration = Duration::from_millis(300);

/// When this is dropped or Kairo exits, the process and its descendants are terminated, and then killed.
pub struct StdioProcess {
    _group_guard: ProcessGroupGuard,
    stderr: watch::Receiver<Vec<u8>>,
}

impl StdioProcess {
    /// The process inherits Kairo's environment without secret variables; `env` overrides it.
    pub fn spawn(
        program: &str,
        arguments: &[String],
        env: &BTreeMap<String, String>,
        working_directory: &Path,
    ) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        let missing = |subject: String| io::Error::new(io::ErrorKind::NotFound, format!("there is no {subject}"));
        if !working_directory.is_dir() {
            return Err(missing(format!("directory {}", working_directory.display())));
        }
        // On Windows this also finds `npx.cmd` for `npx`.
        let path = env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let mut command = Command::new(
            which::which_in(program, path, working_directory).map_err(|_| missing("such program".into()))?,
        );
        remove_credential_variables(&mut command);
        for (name, value) in std::env::vars_os() {
            if is_secret_variable(&name.to_string_lossy(), &value.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.args(arguments).envs(env).current_dir(working_directory);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        detach_process(&mut command);
        let mut child = tokio::process::Command::from(command).spawn()?;
        let group_guard = ProcessGroupGuard::from_leader(&child)?;
        let (Some(input), Some(output), Some(errors)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (tail, stderr) = watch::channel(Vec::new());
        tokio::spawn(capture_stderr_tail(errors, tail));
        tokio::spawn(async move { child.wait().await });
        Ok((Self { _group_guard: group_guard, stderr }, input, output))
    }

    /// Returns the end of stderr as one line, for error messages. Secrets are not masked.
    pub async fn read_stderr_tail(&self) -> String {
        let mut stderr = self.stderr.clone();
        let _ = tokio::time::timeout(STDERR_CLOSE_TIMEOUT, stderr.wait_for(|_| false)).await;
        let text = to_plain_text(&stderr.borrow());
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        // Node.js prints a stack trace and its version after the cause.
        match lines.iter().rfind(|line| line.contains("Error: ")) {
            Some(cause) => (*cause).to_owned(),
            None => lines[lines.len().saturating_sub(STDERR_TAIL_LINES)..].join(" "),
        }
    }
}

async fn capture_stderr_tail(mut errors: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut buffer = vec![0; STDERR_TAIL_BYTES];
    while let Ok(count @ 1..) = errors.read(&mut buffer).await {
        tail.send_modify(|tail| {
            tail.extend(&buffer[..count]);
            tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
        });
    }
}
