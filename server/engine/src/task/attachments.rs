//! Puts code into a message, within a budget that fits the model: a whole file, or the definitions that matter.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kairo_config::Protocol;
use kairo_index::outline::{Definition, find_definitions};
use kairo_index::syntax::split_identifiers;
use kairo_models::model::Model;
use kairo_protocol::Level;
use kairo_text::fence::wrap_in_fence;

use crate::project::search::CodeLocation;
use crate::read_tracking::ReadState;
use crate::tool_context::ToolContext;
use crate::{Transcript, Turn};

/// The key of the thread value that lists the files whose code was attached, the latest first.
const SHOWN_FILES_KEY: &str = "shown_files";
const MAX_SHOWN_FILES: usize = 20;
const MAX_BYTES: usize = 8_000;
/// A file this small is attached whole, even where one definition matters.
const SMALL_FILE_BYTES: usize = 1_600;
const MAX_LOCATED_FILES: usize = 3;
/// Around a line that no definition of a fitting size contains.
const CONTEXT_LINES: usize = 15;

pub(crate) fn list_shown_files(turn: &Turn) -> Vec<String> {
    turn.load_thread_value(SHOWN_FILES_KEY).unwrap_or_default()
}

pub(crate) fn set_shown_files(turn: &Turn, paths: &[String]) {
    turn.store_thread_value(SHOWN_FILES_KEY, &paths);
}

pub(crate) fn record_shown_files(turn: &Turn, paths: &[String]) {
    if !paths.is_empty() {
        let earlier = list_shown_files(turn).into_iter().filter(|path| !paths.contains(path));
        let paths: Vec<_> = paths.iter().cloned().chain(earlier).take(MAX_SHOWN_FILES).collect();
        set_shown_files(turn, &paths);
    }
}

pub(crate) struct Attachments<'a> {
    turn: &'a Arc<Turn>,
    transcript: &'a Transcript,
    protocol: Protocol,
    remaining_bytes: usize,
    /// Also the files that the model had seen already.
    paths: Vec<String>,
    blocks: Vec<(String, String)>,
}

impl<'a> Attachments<'a> {
    pub fn new(turn: &'a Arc<Turn>, model: &dyn Model, protocol: Protocol, transcript: &'a Transcript) -> Self {
        let prompt_bytes = turn.project().get_estimator(model).get_prompt_byte_budget(model);
        let remaining_bytes = prompt_bytes.map_or(MAX_BYTES, |bytes| MAX_BYTES.min(bytes / 3));
        Self { turn, transcript, protocol, remaining_bytes, paths: Vec::new(), blocks: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// The whole file if it fits, or else the definitions at `lines`.
    pub async fn add_file(&mut self, path: &str, lines: &[u32], is_attached: bool) {
        if is_attached {
            self.paths.push(path.to_owned());
        } else {
            self.add_code(path, lines, Some(self.remaining_bytes)).await;
        }
    }

    /// The definitions at `locations`, and those of the same file that they use.
    pub async fn add_locations(&mut self, locations: &[CodeLocation]) {
        for CodeLocation { path, .. } in locations {
            if !self.paths.contains(path) && self.paths.len() < MAX_LOCATED_FILES {
                let lines = CodeLocation::filter_lines(locations, path);
                self.add_code(path, &lines, Some(SMALL_FILE_BYTES.min(self.remaining_bytes))).await;
            }
        }
    }

    /// Whether `locations` are in files that are best attached whole.
    pub fn are_small_files(&self, locations: &[CodeLocation]) -> bool {
        let root = self.turn.project().workspace().root();
        let is_small =
            |path: &String| root.join(path).metadata().is_ok_and(|file| file.len() <= SMALL_FILE_BYTES as u64);
        locations.iter().all(|location| is_small(&location.path))
    }

    /// Only the definitions at `locations`.
    pub async fn add_definitions(&mut self, locations: &[CodeLocation]) {
        for CodeLocation { path, .. } in locations {
            if !self.paths.contains(path) {
                self.add_code(path, &CodeLocation::filter_lines(locations, path), None).await;
            }
        }
    }

    /// With no `max_whole_bytes`, nothing but the definitions at `lines` is added.
    async fn add_code(&mut self, path: &str, lines: &[u32], max_whole_bytes: Option<usize>) {
        let Some(text) = ToolContext::for_program(self.turn.clone(), "").read_project_file(path).await else {
            return;
        };
        let all_lines: Vec<_> = text.lines().collect();
        let ranges = match lines {
            _ if Some(text.len()) <= max_whole_bytes => Vec::from_iter(Some(0..all_lines.len())),
            // A model with tools reads a long file better by its outline.
            [] if self.protocol == Protocol::Tools => return,
            [] => select_rows(path, &text, &[1], self.remaining_bytes, true),
            _ => select_rows(path, &text, lines, self.remaining_bytes, max_whole_bytes.is_some()),
        };
        if ranges.is_empty() {
            return;
        }
        self.paths.push(path.to_owned());
        let is_whole = ranges.iter().map(Range::len).sum::<usize>() == all_lines.len();
        let parts: Vec<_> = ranges.iter().map(|rows| all_lines[rows.clone()].join("\n")).collect();
        let describe_rows = |rows: &Range<usize>| format!("{}-{}", rows.start + 1, rows.end);
        let title = match is_whole {
            true => path.to_owned(),
            false => {
                format!("{path} (lines {})", ranges.iter().map(describe_rows).collect::<Vec<_>>().join(", "))
            }
        };
        let block = format!("{title}:\n{}", wrap_in_fence(get_fence_language(path), parts.join("\n\n").trim_end()));
        let is_known = self.transcript.messages().iter().any(|message| message.text.contains(&block));
        if !is_known || self.transcript.reads().get_read_state(path, &text) == ReadState::Stale {
            self.remaining_bytes = self.remaining_bytes.saturating_sub(block.len());
            self.blocks.push((title, block));
        }
        let read_lines = if is_whole { 1..=usize::MAX } else { ranges[0].start + 1..=ranges[0].end };
        self.transcript.reads().record_read(path, &text, read_lines);
    }

    /// Tells the user what was attached, and returns the blocks of text.
    pub fn finish(self) -> Vec<String> {
        record_shown_files(self.turn, &self.paths);
        let (titles, blocks): (Vec<_>, Vec<_>) = self.blocks.into_iter().unzip();
        if !titles.is_empty() {
            self.turn.notify(Level::Info, format!("Attached {}.", titles.join(", ")));
        }
        blocks
    }
}

fn get_fence_language(path: &str) -> &str {
    match Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "py" => "python",
        "js" | "mjs" | "cjs" => "javascript",
        "ts" => "typescript",
        "rs" => "rust",
        other => other,
    }
}

/// Disjoint ranges in order: the definitions at `lines` with their containers' first lines, then what they use.
fn select_rows(path: &str, text: &str, lines: &[u32], max_bytes: usize, adds_used: bool) -> Vec<Range<usize>> {
    let (all_lines, all_definitions): (Vec<_>, _) = (text.lines().collect(), find_definitions(Path::new(path), text));
    let get_rows = |definition: &Definition| definition.start_line as usize - 1..definition.end_line as usize;
    let count_bytes = |rows: &Range<usize>| all_lines[rows.clone()].iter().map(|line| line.len() + 1).sum::<usize>();
    let (mut is_selected, mut remaining_bytes) = (vec![false; all_lines.len()], max_bytes);
    let mut select = |rows: Range<usize>| {
        let new_bytes = rows.clone().filter(|row| !is_selected[*row]).map(|row| all_lines[row].len() + 1).sum();
        let Some(remainder) = remaining_bytes.checked_sub(new_bytes) else { return };
        remaining_bytes = remainder;
        let containers = all_definitions
            .iter()
            .filter(|outer| (outer.line as usize) <= rows.start && rows.end <= outer.end_line as usize);
        containers.for_each(|outer| is_selected[outer.line as usize - 1] = true);
        is_selected[rows].fill(true);
    };

    let mut used_names = Vec::new();
    for row in lines.iter().map(|line| (*line as usize).saturating_sub(1)).filter(|row| *row < all_lines.len()) {
        let innermost = all_definitions.iter().map(get_rows).rfind(|rows| rows.contains(&row));
        let rows = innermost.filter(|rows| count_bytes(rows) <= max_bytes);
        let rows =
            rows.unwrap_or_else(|| row.saturating_sub(CONTEXT_LINES)..all_lines.len().min(row + 3 * CONTEXT_LINES));
        used_names.extend(all_lines[rows.clone()].iter().flat_map(|line| split_identifiers(line)));
        select(rows);
    }
    let used_rows =
        all_definitions.iter().filter(|definition| used_names.contains(&definition.name.as_str())).map(get_rows);
    used_rows
        .filter(|rows| adds_used && count_bytes(rows) <= SMALL_FILE_BYTES)
        .take(MAX_LOCATED_FILES + lines.len())
        .for_each(select);

    let rows: Vec<_> = (0..all_lines.len()).filter(|row| is_selected[*row]).collect();
    rows.chunk_by(|row, next| row + 1 == *next).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}
