//! Finds the range of a file that a code block replaces, so that the model need not rewrite the whole file.

use std::collections::HashMap;
use std::ops::Range;

use kairo_text::lines::split_lines;

/// A file of up to this many lines is rewritten whole.
const SMALL_FILE_LINES: usize = 80;
/// Shorter lines, such as `else {`, do not identify a location.
const MIN_LINE_KEY_BYTES: usize = 8;

/// Returns the byte range of the top-level blocks that share lines with `code`, or of the last block if none does.
pub fn find_target_range(text: &str, code: &str) -> Range<usize> {
    let lines = split_lines(text);
    if lines.len() <= SMALL_FILE_LINES {
        return 0..text.len();
    }
    let mut line_indices: HashMap<&str, Option<usize>> = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        line_indices.entry(get_line_key(line)).and_modify(|entry| *entry = None).or_insert(Some(index));
    }
    let keys = code.lines().map(get_line_key).filter(|key| key.len() >= MIN_LINE_KEY_BYTES);
    let shared_indices: Vec<usize> = keys.filter_map(|key| *line_indices.get(key)?).collect();
    let first = shared_indices.iter().min().copied().unwrap_or(lines.len() - 1);
    let last = shared_indices.iter().max().copied().unwrap_or(first);

    let depth = |index: usize| lines[index].len() - lines[index].trim_start().len();
    let is_blank = |index: usize| lines[index].trim().is_empty();
    let level = shared_indices.iter().map(|&index| depth(index)).min().unwrap_or_default();
    let starts_block = |&index: &usize| is_blank(index - 1) && !is_blank(index) && depth(index) <= level;
    let start = (1..=first).rev().find(starts_block).unwrap_or(0);
    let end = (last + 1..lines.len()).find(starts_block).unwrap_or(lines.len());
    let offset = |index: usize| lines[..index].iter().map(|line| line.len()).sum::<usize>();
    offset(start)..offset(end)
}

/// Returns `line` up to its first `(`, so that a definition still matches when its parameters change.
fn get_line_key(line: &str) -> &str {
    line.split('(').next().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_region_is_the_block_that_the_code_replaces() {
        let function = |number| format!("def step_{number}(x):\n    y = x\n\n    return y\n\n");
        let text: String = (0..40).map(function).collect();
        assert_eq!(text[find_target_range(&text, "def step_7(x, z):\n    return y\n")], function(7));
        assert_eq!(text[find_target_range(&text, "def another(x):\n    return y\n")], function(39));
        assert_eq!(find_target_range("a\n\nb\n", "b"), 0..5);
    }
}
