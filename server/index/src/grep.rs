//! Searches a project's lines for a pattern, in parallel and in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, sinks};
use ignore::WalkState;
use parking_lot::Mutex;

use crate::Glob;
use crate::walk::create_walker;

/// The bytes of a long line to retain on each side of the match start.
const EXCERPT_BYTES: usize = 120;
/// A file with a longer line is searched up to that line.
const MAX_LINE_BYTES: usize = 16 << 20;

const MAX_DECODED_BYTES: u64 = 4 << 20;

pub use grep_regex::Error as PatternError;

pub struct Pattern {
    matcher: RegexMatcher,
    /// Restricts the search to matching files, relative to `Search::start`.
    pub glob: Option<Glob>,
}

impl Pattern {
    pub fn from_regex(pattern: &str) -> Result<Self, PatternError> {
        Self::create_builder().build(pattern).map(|matcher| Self { matcher, glob: None })
    }

    /// Case-insensitive unless `text` has an uppercase letter.
    pub fn from_literal(text: &str) -> Result<Self, PatternError> {
        let matcher = Self::create_builder().fixed_strings(true).case_smart(true).build(text)?;
        Ok(Self { matcher, glob: None })
    }

    fn create_builder() -> RegexMatcherBuilder {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        builder
    }
}

pub struct Search<'a> {
    pub root: &'a Path,
    /// A directory or one file.
    pub start: &'a Path,
    pub pattern: &'a Pattern,
    /// Buffer contents that override the files on disk.
    pub buffers: &'a HashMap<PathBuf, String>,
    /// The maximum number of lines to return. The rest are only counted.
    pub limit: usize,
    pub is_allowed: &'a (dyn Fn(&Path) -> bool + Sync),
    /// Called for a file with a match. If it returns text, that is searched instead.
    pub read_masked: &'a (dyn Fn(&Path) -> Option<String> + Sync),
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

#[derive(Debug, Default)]
pub struct Matches {
    /// The first lines by path and number, as `(number, text)`.
    pub lines_by_path: BTreeMap<PathBuf, Vec<(u64, String)>>,
    pub line_count: usize,
    pub file_count: usize,
}

impl Search<'_> {
    pub fn run(&self) -> Matches {
        let matches = Mutex::new(Matches::default());
        create_walker(self.root, self.start).build_parallel().run(|| {
            let (mut searcher, matcher, matches) = (create_searcher(), self.pattern.matcher.clone(), &matches);
            Box::new(move |entry| {
                if let Ok(entry) = entry
                    && entry.file_type().is_some_and(|kind| kind.is_file())
                {
                    self.search_file(&mut searcher, &matcher, entry.path(), matches);
                }
                if (self.is_cancelled)() { WalkState::Quit } else { WalkState::Continue }
            })
        });
        for path in self.buffers.keys().filter(|path| path.starts_with(self.start) && !path.exists()) {
            self.search_file(&mut create_searcher(), &self.pattern.matcher, path, &matches);
        }
        matches.into_inner()
    }

    fn search_file(&self, searcher: &mut Searcher, matcher: &RegexMatcher, path: &Path, matches: &Mutex<Matches>) {
        let matches_glob = |glob: &Glob| glob.matches(path.strip_prefix(self.start).unwrap_or(path));
        if !self.pattern.glob.as_ref().is_none_or(matches_glob) || !(self.is_allowed)(path) {
            return;
        }
        let (mut retained_lines, mut count) = self.search_text(searcher, matcher, path, self.buffers.get(path));
        // A pattern could otherwise extract a secret one character at a time, and a cut could split one.
        if count > 0
            && let Some(masked) = (self.read_masked)(path)
        {
            (retained_lines, count) = self.search_text(searcher, matcher, path, Some(&masked));
        }
        if count > 0 {
            matches.lock().add_file(path, retained_lines, count, self.limit);
        }
    }

    /// Searches `text`, or else the file. Returns the first matching lines, and the number of all.
    fn search_text(
        &self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        path: &Path,
        text: Option<&String>,
    ) -> (Vec<(u64, String)>, usize) {
        let (mut retained_lines, mut count) = (Vec::new(), 0);
        let sink = sinks::Bytes(|number, line: &[u8]| {
            count += 1;
            if retained_lines.len() < self.limit {
                let found = matcher.find(line).map_err(io::Error::other)?;
                retained_lines.push((number, truncate_line(line, found.map_or(0, |found| found.start()))));
            }
            Ok(true)
        });
        // After a read error, the matches found so far are still used.
        let _ = match text {
            Some(text) => searcher.search_slice(matcher, text.as_bytes(), sink),
            None => search_disk_file(searcher, matcher, path, sink),
        };
        (retained_lines, count)
    }
}

impl Matches {
    fn add_file(&mut self, path: &Path, retained_lines: Vec<(u64, String)>, count: usize, limit: usize) {
        self.line_count += count;
        self.file_count += 1;
        self.lines_by_path.insert(path.to_owned(), retained_lines);
        let mut remaining = limit;
        self.lines_by_path.retain(|_, lines| {
            lines.truncate(remaining);
            remaining -= lines.len();
            !lines.is_empty()
        });
    }
}

/// Searches the decoded text, except in a file that is too large to read at once.
fn search_disk_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    sink: impl Sink<Error = io::Error>,
) -> io::Result<()> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_DECODED_BYTES {
        return searcher.search_file(matcher, &file, sink);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    // A limit of the known size spares the system calls that find the end of the file.
    (&mut file).take(size).read_to_end(&mut bytes)?;
    if str::from_utf8(&bytes).is_err() {
        bytes = kairo_text::encoding::decode(&bytes).unwrap_or_default().0.into_bytes();
    }
    searcher.search_slice(matcher, &bytes, sink)
}

fn create_searcher() -> Searcher {
    SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build()
}

fn truncate_line(line: &[u8], match_start: usize) -> String {
    let line = line.trim_ascii_end();
    let starts_character = |index: &usize| line.get(*index).is_none_or(|byte| byte & 0xC0 != 0x80);
    let boundary = |from: usize| (from.min(line.len())..).find(starts_character).unwrap_or(line.len());
    let start = if line.len() > 2 * EXCERPT_BYTES { boundary(match_start.saturating_sub(EXCERPT_BYTES)) } else { 0 };
    let end = boundary(start + 2 * EXCERPT_BYTES);
    let ellipsis = |is_truncated: bool| if is_truncated { "…" } else { "" };
    format!("{}{}{}", ellipsis(start > 0), String::from_utf8_lossy(&line[start..end]), ellipsis(end < line.len()))
}
