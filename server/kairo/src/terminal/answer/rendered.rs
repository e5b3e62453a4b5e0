//! Writes a reply to a terminal as Markdown in the live lines. Lines that no longer fit move to the scrollback.

use std::io;

use super::{ReplyWriter, report_retraction};
use crate::terminal::{markdown, screen};

/// Rows reserved for the status line and the user's draft.
const OTHER_LIVE_ROWS: usize = 4;

#[derive(Default)]
pub struct TerminalWriter {
    reply: String,
    /// The cached rendering, or `None` if `reply` has changed.
    lines: Option<Vec<String>>,
    /// The number of lines that are in the scrollback.
    flushed_line_count: usize,
    width: usize,
}

impl TerminalWriter {
    /// Moves all but the last `retained_count` lines to the scrollback, and returns the retained lines.
    fn flush_lines(&mut self, retained_count: usize) -> io::Result<&[String]> {
        // Once lines are in the scrollback, the wrap width must not change.
        if self.flushed_line_count == 0 {
            self.width = screen::get_width();
        }
        let lines = self.lines.get_or_insert_with(|| markdown::render_markdown(&self.reply, self.width));
        let end = lines.len().saturating_sub(retained_count);
        if end > self.flushed_line_count {
            screen::print_lines(io::stdout(), &lines[self.flushed_line_count..end].join("\n"))?;
            self.flushed_line_count = end;
        }
        Ok(lines.get(self.flushed_line_count..).unwrap_or_default())
    }
}

impl ReplyWriter for TerminalWriter {
    fn push(&mut self, text: &str) -> io::Result<()> {
        self.reply.push_str(text);
        self.lines = None;
        Ok(())
    }

    fn render_live_lines(&mut self) -> io::Result<Vec<String>> {
        Ok(self.flush_lines(screen::get_height().saturating_sub(OTHER_LIVE_ROWS).max(2))?.to_vec())
    }

    fn finish_reply(&mut self) -> io::Result<()> {
        std::mem::take(self).flush_lines(0).map(drop)
    }

    fn discard_reply(&mut self) {
        if std::mem::take(self).flushed_line_count > 0 {
            report_retraction();
        }
    }

    fn abort_reply(&mut self) -> io::Result<()> {
        self.finish_reply()
    }
}
