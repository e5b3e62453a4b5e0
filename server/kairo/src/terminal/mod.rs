//! The terminal front end: the answer goes to stdout, and progress and errors to stderr.
//!
//! Invariant: text from a model, a tool or a file reaches the terminal only through [`text`].

mod answer;
pub mod chat;
mod diff;
mod keyboard;
mod markdown;
mod options;
mod question;
mod screen;
pub mod text;
pub mod threads;
mod tools;
mod turn;
mod view;

use std::io::{self, Read, Write};

use kairo_protocol::limits::MESSAGE_BYTES;

pub use self::options::TaskOptions;
pub use self::screen::{LogWriter, print_progress};
use self::text::{sanitize_text, style_for_stderr};
pub use self::turn::Runner;
use crate::exit::UsageError;

/// Reads at most `MESSAGE_BYTES`. The error for longer input names `subject` and `fix`.
pub fn read_stdin(subject: &str, fix: &str) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if io::stdin().take(MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MESSAGE_BYTES {
        return Err(UsageError::new(format!("the {subject} is over {} MiB; {fix}", MESSAGE_BYTES >> 20)));
    }
    Ok(bytes)
}

/// Writes a command's result to stdout.
pub fn print_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

pub fn report_error(message: &str) {
    print_progress(&format!("{} {}", style_for_stderr("error:").red().bold(), sanitize_text(message)));
}

pub fn report_warning(message: &str) {
    print_progress(&format!("{} {}", style_for_stderr("warning:").yellow().bold(), sanitize_text(message)));
}

/// Prints an informational message.
pub fn report_note(message: &str) {
    print_progress(&style_for_stderr(sanitize_text(message)).dim().to_string());
}
