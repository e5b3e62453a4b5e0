//! `kairo lsp`, driven by a mock editor with in-memory buffers.

pub mod client;
mod completion;
mod connection;
mod protocol;
mod refactor;
mod review;
mod saving;
mod secrets;
mod sidecar;
mod standard_client;
mod watching;
mod writing;

use crate::support::*;

fn reply_with_code(text: &str) -> Step {
    say(format!("Here it is:\n```python\n{text}\n```\nThat is clearer."))
}

fn call_edit_file(path: &str, old: &str, new: &str) -> Step {
    call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

fn call_read_file(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}

#[cfg(unix)]
fn call_shell_command(command: &str) -> Step {
    call("run_terminal_command", json!({"command": command}))
}
