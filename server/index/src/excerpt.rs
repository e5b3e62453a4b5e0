//! Selects the lines of a passage that best match the query.

use std::fmt;
use std::path::Path;

use kairo_text::terms::split_words;
use rustc_hash::FxHashMap;

use crate::outline::{find_definitions_by_lines, format_signature};
use crate::terms::{Term, Vocabulary};
use crate::{Passage, Query, Snapshot};

const MAX_LINE_BYTES: usize = 200;
/// A line that scores below this fraction of the best line's score is omitted.
const MIN_SCORE_RATIO: f32 = 0.5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// Relative, with `/`.
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    /// The signature of the definition that starts here, or else the name of the enclosing definition.
    pub signature: Option<String>,
    /// The class or other container of that definition.
    pub parent: Option<String>,
    /// In order, each with its number.
    pub lines: Vec<(u32, String)>,
}

pub struct ExcerptBuilder<'a> {
    query: &'a Query,
    term_weights: FxHashMap<Term, f32>,
    vocabulary: Vocabulary,
}

impl<'a> ExcerptBuilder<'a> {
    pub fn new(snapshot: &Snapshot, query: &'a Query) -> Self {
        Self { query, term_weights: snapshot.compute_term_weights(query), vocabulary: Vocabulary::default() }
    }

    /// Selects the first line of the passage's definition and up to `count` best matching lines. `text` is the whole
    /// file.
    pub fn build_excerpt(&mut self, path: &str, text: &str, passage: &Passage, count: usize) -> Excerpt {
        let Passage { start_line, end_line, name } = passage;
        let lines = (1..=*end_line).zip(text.lines()).skip(start_line.saturating_sub(1) as usize);
        let lines: Vec<(u32, &str)> = lines.filter(|(_, line)| !line.trim().is_empty()).collect();
        let definition_line =
            name.as_ref().and_then(|name| lines.iter().find(|(_, line)| is_definition_start(line, name)));
        let mut scored: Vec<(f32, (u32, &str))> = lines.iter().map(|line| (self.score_line(line.1), *line)).collect();
        scored.sort_by(|first, second| second.0.total_cmp(&first.0));
        let best = scored.iter().take(count).filter(|(score, _)| *score >= MIN_SCORE_RATIO * scored[0].0);
        let mut selected: Vec<(u32, &str)> = best.map(|(_, line)| *line).chain(definition_line.copied()).collect();
        selected.sort_unstable();
        selected.dedup();
        Excerpt {
            path: path.to_owned(),
            start_line: *start_line,
            end_line: *end_line,
            signature: definition_line
                .map(|(number, _)| format_signature(text.lines().skip(*number as usize - 1)))
                .or_else(|| name.clone()),
            parent: name.as_ref().and_then(|name| find_parent(path, text, name, *start_line)),
            lines: selected.into_iter().map(|(number, line)| (number, self.truncate_line(line))).collect(),
        }
    }

    fn score_line(&mut self, line: &str) -> f32 {
        let mut terms = self.vocabulary.extract_terms(line);
        terms.sort_unstable();
        terms.dedup();
        let score: f32 = terms.iter().filter_map(|term| self.term_weights.get(term)).sum();
        let is_verbatim = self.query.literal.as_ref().is_some_and(|literal| line.to_lowercase().contains(literal));
        if is_verbatim { 3.0 * score + 1.0 } else { score }
    }

    /// Truncates a long line to `MAX_LINE_BYTES` around its first matching word.
    fn truncate_line(&mut self, line: &str) -> String {
        let line = line.trim_end();
        if line.len() <= MAX_LINE_BYTES {
            return line.to_owned();
        }
        let matches = |(_, word): &(usize, &str)| {
            self.vocabulary.analyze_word(word).terms.iter().any(|term| self.term_weights.contains_key(term))
        };
        let match_start = split_words(line).find(matches).map_or(0, |(offset, _)| offset);
        let start = line.floor_char_boundary(match_start.saturating_sub(MAX_LINE_BYTES / 2));
        let end = line.floor_char_boundary(start + MAX_LINE_BYTES);
        let ellipsis = |is_truncated: bool| if is_truncated { "…" } else { "" };
        [ellipsis(start > 0), &line[start..end], ellipsis(end < line.len())].concat()
    }
}

fn find_parent(path: &str, text: &str, name: &str, line: u32) -> Option<String> {
    let definitions = find_definitions_by_lines(Path::new(path), text);
    definitions.into_iter().find(|definition| definition.name == name && definition.end_line >= line)?.parent
}

/// Whether this is the first line of the definition or heading, rather than a comment or an attribute above it.
fn is_definition_start(line: &str, name: &str) -> bool {
    let line = line.trim();
    let is_heading = line.trim_start_matches('#').trim_start() == name;
    is_heading || !line.starts_with(['/', '*', '#', '@']) && split_words(line).any(|(_, word)| word == name)
}

/// Writes the location, and then the lines numbered as in `read_file`.
impl fmt::Display for Excerpt {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}-{}", self.path, self.start_line, self.end_line)?;
        self.parent.iter().try_for_each(|parent| write!(formatter, " in {parent}"))?;
        self.lines.iter().try_for_each(|(number, line)| write!(formatter, "\n{number}\t{line}"))
    }
}
