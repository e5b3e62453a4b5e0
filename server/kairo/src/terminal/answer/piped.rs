//! Writes a reply to a pipe or file. Output there cannot be erased, so the reply is buffered until it is final.

use std::io;
use std::time::{Duration, Instant};

use super::{ReplyWriter, report_retraction};
use crate::terminal::text::{sanitize_text, style_for_stderr};
use crate::terminal::{print_stdout, screen};

/// If the model pauses this long and no terminal shows a preview, the buffered text is flushed.
const IDLE_FLUSH_DELAY: Duration = Duration::from_secs(1);
const PREVIEW_LINES: usize = 6;

#[derive(Default)]
pub struct PipeWriter {
    reply: String,
    /// When text last arrived, if any has arrived since the last flush.
    last_text_at: Option<Instant>,
    /// The text that was flushed early. It is retained after a discard, so that an identical retry is not duplicated.
    flushed_text: String,
}

impl PipeWriter {
    fn flush_reply(&mut self, is_final: bool) -> io::Result<()> {
        self.last_text_at = None;
        let text = sanitize_text(self.reply.trim_start_matches(['\r', '\n']).trim_end());
        if !is_final && self.flushed_text.starts_with(&text) {
            return Ok(());
        }
        if !text.starts_with(&self.flushed_text) {
            print_stdout("\n")?;
            report_retraction();
            self.flushed_text.clear();
        }
        let rest = &text[self.flushed_text.len()..];
        if !is_final {
            print_stdout(rest)?;
        } else if !text.is_empty() {
            screen::print_lines(io::stdout(), rest)?;
        }
        self.flushed_text = text;
        Ok(())
    }
}

impl ReplyWriter for PipeWriter {
    fn push(&mut self, text: &str) -> io::Result<()> {
        self.reply.push_str(text);
        self.last_text_at = Some(Instant::now());
        Ok(())
    }

    fn render_live_lines(&mut self) -> io::Result<Vec<String>> {
        if !screen::is_live() && self.last_text_at.is_some_and(|instant| instant.elapsed() >= IDLE_FLUSH_DELAY) {
            self.flush_reply(false)?;
        }
        let last: Vec<_> = self.reply.lines().rev().take(PREVIEW_LINES).collect();
        Ok(last.iter().rev().map(|line| style_for_stderr(sanitize_text(line)).dim().to_string()).collect())
    }

    fn finish_reply(&mut self) -> io::Result<()> {
        std::mem::take(self).flush_reply(true)
    }

    fn discard_reply(&mut self) {
        self.reply.clear();
    }

    /// Drops the buffered text, so that the reading program does not mistake a partial reply for the answer.
    fn abort_reply(&mut self) -> io::Result<()> {
        if std::mem::take(self).flushed_text.is_empty() { Ok(()) } else { print_stdout("\n") }
    }
}
