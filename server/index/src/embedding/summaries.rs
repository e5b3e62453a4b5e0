//! Reduces a file to a few short summaries, because an embedding model is too slow to process whole projects.

use std::path::Path;

use kairo_text::terms::split_words;

use crate::outline::find_definitions_by_lines;

/// Fits the 512 tokens of the smallest models.
pub const MAX_SUMMARY_BYTES: usize = 800;
const MAX_SUMMARIES: usize = 6;
const MAX_WORD_BYTES: usize = 40;
/// The number of lines taken from the start of a long file, which often state its purpose.
const HEAD_LINES: u32 = 4;

pub(super) struct Summary {
    pub(super) start_line: u32,
    pub(super) end_line: u32,
    pub(super) text: String,
}

/// Each summary starts with the path. A short file is included in full; a long one contributes the first lines of its
/// definitions.
pub(super) fn build_summaries(name: &str, text: &str) -> Vec<Summary> {
    let definitions =
        if text.len() > 2 * MAX_SUMMARY_BYTES { find_definitions_by_lines(Path::new(name), text) } else { Vec::new() };
    let mut selected_lines: Vec<u32> = (1..=HEAD_LINES).collect();
    for definition in &definitions {
        selected_lines.extend([definition.start_line, definition.line, definition.line + 1, definition.line + 2]);
    }
    selected_lines.sort_unstable();
    let is_selected =
        |(number, _): &(u32, &str)| definitions.is_empty() || selected_lines.binary_search(number).is_ok();
    let mut summaries: Vec<Summary> = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(is_selected) {
        for (_, word) in split_words(line).filter(|(_, word)| word.len() <= MAX_WORD_BYTES || !word.is_ascii()) {
            let word = &word[..word.floor_char_boundary(MAX_SUMMARY_BYTES / 2)];
            if summaries.last().is_none_or(|summary| summary.text.len() + word.len() >= MAX_SUMMARY_BYTES) {
                if summaries.len() == MAX_SUMMARIES {
                    return summaries;
                }
                summaries.push(Summary { start_line: number, end_line: number, text: format!("{name}:") });
            }
            if let Some(summary) = summaries.last_mut() {
                summary.text.extend([" ", word]);
                summary.end_line = number;
            }
        }
    }
    summaries
}
