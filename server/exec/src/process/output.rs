//! Retains the head and the tail of unbounded output, and converts them to plain text.

use std::collections::VecDeque;

/// The minimum raw bytes retained at each end. It exceeds what is shown, since escapes and redrawn lines are removed.
const MIN_RETAINED_BYTES: usize = 64 * 1024;
/// Prevents one long line, such as a minified bundle, from using the whole byte limit.
const MAX_LINE_BYTES: usize = 2000;

pub(super) struct Capture {
    capacity_per_end: usize,
    head: Vec<u8>,
    dropped_bytes: u64,
    tail: VecDeque<u8>,
}

impl Default for Capture {
    fn default() -> Self {
        Self::with_output_limit(0)
    }
}

impl Capture {
    /// Retains at least `output_limit` bytes in total.
    pub(super) fn with_output_limit(output_limit: usize) -> Self {
        let capacity_per_end = MIN_RETAINED_BYTES.max(output_limit / 2);
        Self { capacity_per_end, head: Vec::new(), dropped_bytes: 0, tail: VecDeque::new() }
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self { capacity_per_end: self.capacity_per_end, ..Self::default() })
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.capacity_per_end - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.capacity_per_end);
        self.tail.drain(..excess);
        self.dropped_bytes += excess as u64;
    }

    /// Takes all complete lines, and leaves a partial last line in the buffer.
    pub(super) fn take_complete_lines(&mut self) -> Self {
        let partial_line: Vec<u8> = if let Some(end) = self.tail.iter().rposition(|byte| *byte == b'\n') {
            self.tail.split_off(end + 1).into()
        } else if self.dropped_bytes == 0 {
            let end = self.head.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            self.head.drain(end..).chain(self.tail.drain(..)).collect()
        } else {
            Vec::new()
        };
        let complete_lines = self.take();
        self.push(&partial_line);
        complete_lines
    }

    pub(super) fn into_text(mut self) -> String {
        if self.dropped_bytes == 0 {
            self.head.extend(self.tail);
            return to_plain_text(&self.head);
        }
        // Truncate at whitespace: a split word could leave a partial character, or an unmaskable partial secret.
        let tail = Vec::from(self.tail);
        let end = self.head.iter().rposition(u8::is_ascii_whitespace).unwrap_or(self.capacity_per_end);
        let start = tail.iter().position(u8::is_ascii_whitespace).map_or(0, |space| space + 1);
        let dropped = self.dropped_bytes + (self.capacity_per_end - end + start) as u64;
        [to_plain_text(&self.head[..end]), format_omission_marker(dropped), to_plain_text(&tail[start..])].join("\n")
    }
}

/// Returns the text as a terminal would show it: no escapes, and only the last overwrite of each line.
pub(super) fn to_plain_text(bytes: &[u8]) -> String {
    let plain_line = |line: &str| {
        let mut overwrites = line.rsplit('\r').map(|part| anstream::adapter::strip_str(part).to_string());
        let mut last = overwrites.find(|overwrite| !overwrite.is_empty()).unwrap_or_default();
        last.retain(|character| character == '\t' || !character.is_control());
        last
    };
    String::from_utf8_lossy(bytes).split('\n').map(plain_line).collect::<Vec<_>>().join("\n")
}

fn format_omission_marker(byte_count: u64) -> String {
    format!("[... {byte_count} bytes left out ...]")
}

fn parse_omission_marker(line: &str) -> Option<u64> {
    line.trim_end().strip_prefix("[... ")?.strip_suffix(" bytes left out ...]")?.parse().ok()
}

/// Removes the middle of `text`, leaving about `limit` bytes. The tail, which has the results, gets two thirds.
pub fn truncate_output(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let line_limit = MAX_LINE_BYTES.min(limit / 4);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let count_fitting = |lines: &mut dyn Iterator<Item = &&str>, mut byte_budget: usize| {
        let fits = |line: &&&str| {
            byte_budget.checked_sub(line.len().min(line_limit)).map(|remaining| byte_budget = remaining).is_some()
        };
        lines.take_while(fits).count()
    };
    let (head, rest) = lines.split_at(count_fitting(&mut lines.iter(), limit / 3));
    let (middle, tail) = rest.split_at(rest.len() - count_fitting(&mut rest.iter().rev(), limit * 2 / 3));

    let mut truncated: String = head.iter().map(|line| truncate_line(line, line_limit)).collect();
    if !middle.is_empty() {
        let sizes = middle.iter().map(|line| parse_omission_marker(line).unwrap_or(line.len() as u64));
        truncated.push_str(&format_omission_marker(sizes.fold(0, u64::saturating_add)));
        truncated.push('\n');
    }
    truncated.extend(tail.iter().map(|line| truncate_line(line, line_limit)));
    truncated
}

fn truncate_line(line: &str, limit: usize) -> String {
    if line.len() <= limit {
        return line.to_owned();
    }
    let end = line.floor_char_boundary(limit / 2);
    let start = line.ceil_char_boundary(line.len() - limit / 2);
    format!("{}{}{}", &line[..end], format_omission_marker((start - end) as u64), &line[start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_escapes_and_overwritten_lines_but_preserves_tabs() {
        let raw = b"\x1b[31mred\x1b[0m\ta\r\n10%\r50%\r100%\n\x1b]0;title\x07b\x1b]8;unended\nc\xff\x00";
        assert_eq!(to_plain_text(raw), "red\ta\n100%\nb\nc\u{fffd}");
    }

    #[test]
    fn truncation_retains_head_and_tail_and_counts_omitted_bytes() {
        let all: String = (0..100_000).map(|number| format!("é{number}\n")).collect();
        let mut capture = Capture::default();
        all.as_bytes().chunks(777).for_each(|chunk| capture.push(chunk));
        let truncated = truncate_output(&capture.into_text(), 900);
        assert!(
            truncated.starts_with("é0\né1\n") && truncated.ends_with("é99999\n") && truncated.len() < 1000,
            "{truncated}"
        );
        let byte_count: u64 =
            truncated.lines().map(|line| parse_omission_marker(line).unwrap_or(line.len() as u64 + 1)).sum();
        assert!(byte_count.abs_diff(all.len() as u64) <= 1, "{byte_count} of {}", all.len());
    }

    #[test]
    fn partial_line_stays_buffered() {
        let mut capture = Capture::default();
        capture.push(b"one\ntw");
        assert_eq!(capture.take_complete_lines().into_text(), "one\n");
        capture.push(b"o\n");
        assert_eq!(capture.take_complete_lines().into_text(), "two\n");
    }
}
