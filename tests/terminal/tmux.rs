//! A real terminal: a per-test tmux server with one window that runs Kairo or an editor.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::support::*;

pub struct Terminal<'a> {
    project: &'a Project,
    socket: PathBuf,
}

impl<'a> Terminal<'a> {
    pub fn start(project: &'a Project, arguments: &[&str]) -> Self {
        Self::start_program(project, Path::new(env!("CARGO_BIN_EXE_kairo")), arguments)
    }

    /// When `program` exits, the window shows its exit status and whether the terminal is in canonical mode.
    pub fn start_program(project: &'a Project, program: &Path, arguments: &[&str]) -> Self {
        // The socket name is random because the previous tmux server may still be shutting down.
        let socket = project.home.join(format!("tmux{}", fastrand::u32(..)));
        let terminal = Self { project, socket };
        let script = r#"trap : INT; "$0" "$@"; echo "exit $? $(stty -a | grep -o -- '-*icanon')"; exec cat"#;
        let session = ["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script, program.to_str().unwrap()];
        terminal.run_tmux(&[&session, arguments].concat());
        terminal
    }

    #[track_caller]
    pub fn run_tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.project.build_program_command(get_dependency_path("KAIRO_RIG_TMUX"));
        let output = command.args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Each of `keys` is literal text, or a key name such as `Enter` or `C-c`.
    pub fn send_keys(&self, keys: &[&str]) {
        keys.iter().for_each(|key| drop(self.run_tmux(&["send-keys", key])));
    }

    /// The scrollback and the screen.
    pub fn capture_text(&self) -> String {
        self.run_tmux(&["capture-pane", "-p", "-S", "-"])
    }

    pub fn capture_styled_text(&self) -> String {
        self.run_tmux(&["capture-pane", "-p", "-e", "-S", "-"])
    }

    #[track_caller]
    pub fn wait_for(&self, substring: &str) -> String {
        self.wait_until(substring, |text| text.contains(substring))
    }

    /// Waits for an empty prompt after the last occurrence of `substring`.
    #[track_caller]
    pub fn wait_for_prompt_after(&self, substring: &str) -> String {
        let is_prompt = |line: &str| line == ">" || line.starts_with(">   ");
        self.wait_until(substring, |text| {
            text.rsplit_once(substring).is_some_and(|(_, rest)| rest.lines().any(is_prompt))
        })
    }

    #[track_caller]
    fn wait_until(&self, description: &str, predicate: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let text = self.capture_text();
            if predicate(&text) {
                return text;
            }
            assert!(start.elapsed() < WAIT_TIMEOUT, "timed out waiting for {description:?} in\n{text}");
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self
            .project
            .build_program_command(get_dependency_path("KAIRO_RIG_TMUX"))
            .arg("-S")
            .arg(&self.socket)
            .arg("kill-server")
            .output();
    }
}
