//! A child process with captured output, and assertions on its result.

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use kairo_protocol::{Event, EventKind, Outcome};
use scripted_model::WAIT_TIMEOUT;

/// Dropping it kills the process.
pub struct ChildProcess {
    child: Child,
    stdout: Capture,
    stderr: Capture,
}

impl ChildProcess {
    pub fn start(command: &mut Command) -> Self {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let stdout = Capture::start(child.stdout.take().unwrap());
        let stderr = Capture::start(child.stderr.take().unwrap());
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Writes `bytes` to stdin. Write errors are ignored, because assertions on the output detect an early exit.
    pub fn write_stdin(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref());
    }

    /// The output captured so far.
    pub fn get_output(&self) -> Output {
        Output { code: None, stdout: self.stdout.get_text(), stderr: self.stderr.get_text() }
    }

    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_for(text, |output| output.stdout.contains(text).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_for(text, |output| output.stderr.contains(text).then_some(()));
    }

    /// The first `--json` event that matches.
    #[track_caller]
    pub fn wait_for_event(&mut self, matches: impl Fn(&EventKind) -> bool) -> Event {
        self.wait_for("an event", |output| output.parse_events().into_iter().find(|event| matches(&event.kind)))
    }

    /// Waits until `probe` returns `Some`. Panics immediately if the process exits first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, description: &str, mut probe: impl FnMut(&Output) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            let ended = self.has_ended();
            let output = self.get_output();
            if let Some(value) = probe(&output) {
                return value;
            }
            assert!(!ended && start.elapsed() < WAIT_TIMEOUT, "exited or timed out before {description}\n{output}");
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Sends SIGINT.
    #[cfg(unix)]
    pub fn interrupt(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// Kills the process (SIGKILL on Unix).
    pub fn kill(mut self) -> Output {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.get_output()
    }

    /// Closes stdin, and waits for the process to exit.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        drop(self.child.stdin.take());
        self.wait_with_stdin_open()
    }

    #[track_caller]
    pub fn wait_with_stdin_open(mut self) -> Output {
        let start = Instant::now();
        while !self.has_ended() {
            assert!(start.elapsed() < WAIT_TIMEOUT, "timed out waiting for exit and pipe EOF\n{}", self.get_output());
            thread::sleep(Duration::from_millis(5));
        }
        Output { code: self.child.wait().unwrap().code(), ..self.get_output() }
    }

    fn has_ended(&mut self) -> bool {
        let exited = self.child.try_wait().unwrap().is_some();
        exited && self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn start(mut pipe: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let reader = thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = pipe.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { bytes, reader }
    }

    fn get_text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    /// `None` while it runs, and when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        self.assert_exit_code(0)
    }

    /// The events of a `--json` run. Every complete line of stdout must be an event.
    pub fn parse_events(&self) -> Vec<Event> {
        let lines = self.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
    }

    pub fn parse_event_kinds(&self) -> Vec<EventKind> {
        self.parse_events().into_iter().map(|event| event.kind).collect()
    }

    /// How a `--json` run ended.
    #[track_caller]
    pub fn get_outcome(&self) -> Outcome {
        match self.parse_event_kinds().pop() {
            Some(EventKind::Finished { outcome }) => outcome,
            _ => panic!("the last event is not `finished`\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr)
    }
}
