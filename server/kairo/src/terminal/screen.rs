//! The scrollback, and below it a few live lines that are redrawn in place and never enter the scrollback.
//!
//! There is one terminal, so the live lines are global: a log line from any thread erases them before it is printed.

use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use console::Term;
use parking_lot::Mutex;

/// The live lines as drawn. The cursor is at the end of the last line.
static LIVE_LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Whether stderr is a terminal that can redraw lines.
pub fn is_live() -> bool {
    static CAN_REDRAW: LazyLock<bool> = LazyLock::new(|| {
        let dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        #[cfg(windows)]
        let dumb = dumb || !crossterm::ansi_support::supports_ansi();
        io::stderr().is_terminal() && !dumb
    });
    *CAN_REDRAW
}

/// Returns the usable column count. It excludes the last column, as terminals differ on when it wraps.
pub fn get_width() -> usize {
    usize::from(Term::stderr().size().1).saturating_sub(1).max(1)
}

/// Returns the row count available to live lines.
pub fn get_height() -> usize {
    usize::from(Term::stderr().size().0).saturating_sub(1).max(1)
}

/// Adds whole lines to stderr.
pub fn print_progress(lines: &str) {
    // If stderr is closed, the error cannot be reported.
    let _ = print_lines(io::stderr(), lines);
}

/// Erases the live lines and prints `lines`. The next [`set_live_lines`] draws them again.
pub fn print_lines(mut stream: impl Write + IsTerminal, lines: &str) -> io::Result<()> {
    let mut live = LIVE_LINES.lock();
    redraw_lines(&mut live, Vec::new());
    let raw = stream.is_terminal() && crossterm::terminal::is_raw_mode_enabled().unwrap_or(false);
    let text = if raw { lines.replace('\n', "\r\n") + "\r\n" } else { format!("{lines}\n") };
    stream.write_all(text.as_bytes())?;
    stream.flush()
}

/// Replaces the live lines. If they exceed the terminal height, only the last ones are drawn.
pub fn set_live_lines(lines: &[String]) {
    if !is_live() {
        return;
    }
    let (width, hidden_count) = (get_width(), lines.len().saturating_sub(get_height()));
    let fit = |line: &String| console::truncate_str(&line.replace('\t', "    "), width, "…").into_owned();
    redraw_lines(&mut LIVE_LINES.lock(), lines[hidden_count..].iter().map(fit).collect());
}

fn redraw_lines(drawn: &mut Vec<String>, lines: Vec<String>) {
    if *drawn == lines {
        return;
    }
    let common_count = drawn.iter().zip(&lines).take_while(|(old, new)| old == new).count();
    let unchanged_count = common_count.min(drawn.len().saturating_sub(1)).min(lines.len().saturating_sub(1));
    // If the window has shrunk, the drawn lines have wrapped.
    let columns = get_width() + 1;
    let rows = drawn[unchanged_count..].iter().map(|line| console::measure_text_width(line).div_ceil(columns).max(1));
    // Row by row: some terminals copy the screen to the scrollback when it is cleared from the top.
    let erase = "\x1b[2K\x1b[A".repeat(rows.sum::<usize>().saturating_sub(1));
    let _ = io::stderr().write_all(format!("\r{erase}\x1b[2K{}", lines[unchanged_count..].join("\r\n")).as_bytes());
    *drawn = lines;
}

/// Treats each write as one log record.
pub struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        print_progress(&super::text::sanitize_text(String::from_utf8_lossy(record).trim_end()));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
