//! Limits the output of file tools to fit a small context window.

use std::borrow::Cow;

/// The limit for one result, including its notice.
pub(super) const MAX_BYTES: usize = 16_000;
const NOTICE_BYTES: usize = 300;
const MAX_LINE_BYTES: usize = 2_000;

/// A buffer of complete lines with a byte limit.
pub(super) struct Page {
    pub text: String,
    pub line_count: usize,
    capacity: usize,
}

impl Page {
    pub fn with_limit(bytes: usize) -> Self {
        Self { text: String::new(), line_count: 0, capacity: bytes - NOTICE_BYTES }
    }

    /// Appends `lines` until one exceeds the capacity.
    pub fn append_lines(mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for line in lines {
            if self.text.len() + line.as_ref().len() >= self.capacity {
                break;
            }
            self.text.push_str(line.as_ref());
            self.text.push('\n');
            self.line_count += 1;
        }
        self
    }

    pub fn append_notice(&mut self, notice: &str) {
        self.text.extend(["[", notice, "]\n"]);
    }
}

pub(super) fn truncate_line(line: &str) -> Cow<'_, str> {
    if line.len() <= MAX_LINE_BYTES {
        return line.into();
    }
    let (shown, rest) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
    format!("{shown}[{} more characters not shown; search_code finds text in them]", rest.chars().count()).into()
}

pub(super) fn format_numbered_line(number: usize, line: &str) -> String {
    format!("{number}\t{}", truncate_line(line))
}

pub(super) fn format_count(count: usize, singular: &str, plural: &str) -> String {
    format!("{count} {}", if count == 1 { singular } else { plural })
}
