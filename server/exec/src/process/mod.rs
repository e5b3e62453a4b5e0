//! A child process with no stdin and bounded output, whose descendants are killed when it exits.

mod environment;
mod output;
mod stdio_process;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

pub use self::environment::prepare_environment;
use self::output::Capture;
pub use self::output::truncate_output;
pub use self::stdio_process::StdioProcess;
use self::system::ProcessGroup;
pub use self::system::{build_shell_invocation, detach_process};

/// How long a process has to clean up before it is killed.
const TERMINATION_GRACE_PERIOD: Duration = Duration::from_millis(500);
/// Only a process that left the group can keep the pipe open, so this timeout rarely expires.
const OUTPUT_DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Dropping it kills the process and all its descendants.
pub struct Process {
    group: Arc<Mutex<Option<ProcessGroup>>>,
    output: Arc<Mutex<Output>>,
    exit: watch::Receiver<Option<Exit>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// The exit code by shell convention: 128 plus the signal number, if a signal terminated the process.
    pub code: i32,
}

/// Stdout and stderr in the order that they were written, once for each of two readers.
struct Output {
    unread: Capture,
    undisplayed: Capture,
}

impl Process {
    /// [`detach_process`] must have been called on `command`. `output_limit` is the number of bytes the caller can use.
    pub fn spawn(mut command: Command, output_limit: usize) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
        let tree = Arc::new(Mutex::new(Some(ProcessGroup::from_leader(&child)?)));
        let output = Arc::new(Mutex::new(Output {
            unread: Capture::with_output_limit(output_limit),
            undisplayed: Capture::default(),
        }));

        let (read_guard, all_read) = oneshot::channel::<()>();
        let sink = Arc::downgrade(&output);
        std::thread::Builder::new().name("command output".into()).spawn(move || {
            collect_output(reader, &sink);
            drop(read_guard);
        })?;

        let (exited, exit) = watch::channel(None);
        let remaining_processes = tree.clone();
        tokio::spawn(async move {
            let code = child.wait().await.map_or(-1, system::get_exit_code);
            drop(remaining_processes.lock().take());
            let _ = tokio::time::timeout(OUTPUT_DRAIN_TIMEOUT, all_read).await;
            exited.send_replace(Some(Exit { code }));
        });
        Ok(Self { group: tree, output, exit })
    }

    pub fn get_exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    /// Returns once the process has exited and its output has been read.
    pub async fn wait(&self) -> Exit {
        let exit = self.exit.clone().wait_for(Option::is_some).await.ok().and_then(|exit| *exit);
        exit.unwrap_or(Exit { code: -1 })
    }

    pub async fn stop(&self) {
        self.group.lock().iter().for_each(ProcessGroup::request_termination);
        if tokio::time::timeout(TERMINATION_GRACE_PERIOD, self.wait()).await.is_err() {
            drop(self.group.lock().take());
            let _ = tokio::time::timeout(OUTPUT_DRAIN_TIMEOUT, self.wait()).await;
        }
    }

    /// Returns the output since the last call.
    pub fn take_output(&self) -> String {
        let capture = self.output.lock().unread.take();
        capture.into_text()
    }

    /// Like `take_output`, for a live display. Unless `is_final`, a partial line stays buffered to be sanitized whole.
    pub fn take_live_output(&self, is_final: bool) -> String {
        let mut output = self.output.lock();
        let capture = if is_final { output.undisplayed.take() } else { output.undisplayed.take_complete_lines() };
        drop(output);
        capture.into_text()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.group.lock().take());
    }
}

fn collect_output(mut pipe: io::PipeReader, sink: &Weak<Mutex<Output>>) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match (pipe.read(&mut buffer), sink.upgrade()) {
            (Ok(count @ 1..), Some(output)) => {
                let mut output = output.lock();
                output.unread.push(&buffer[..count]);
                output.undisplayed.push(&buffer[..count]);
            }
            (Err(error), _) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
