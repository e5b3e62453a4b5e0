//! Writes the model's replies to stdout. A reply can be discarded until it ends, and must then be retracted.

mod piped;
mod rendered;

use std::io::{self, IsTerminal};

use self::piped::PipeWriter;
use self::rendered::TerminalWriter;
use super::screen;

pub trait ReplyWriter {
    fn push(&mut self, text: &str) -> io::Result<()>;

    /// Called many times a second. Returns the part of the reply that is not on stdout yet.
    fn render_live_lines(&mut self) -> io::Result<Vec<String>>;

    /// Commits the reply.
    fn finish_reply(&mut self) -> io::Result<()>;

    /// Discards the reply before a retry.
    fn discard_reply(&mut self);

    /// Ends a reply that was interrupted by an error.
    fn abort_reply(&mut self) -> io::Result<()>;
}

pub fn create_stdout_writer() -> Box<dyn ReplyWriter> {
    if io::stdout().is_terminal() && screen::is_live() {
        Box::<TerminalWriter>::default()
    } else {
        Box::<PipeWriter>::default()
    }
}

fn report_retraction() {
    super::report_note("The text above is withdrawn; the reply starts here.");
}
