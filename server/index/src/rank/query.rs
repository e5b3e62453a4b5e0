//! Parses a question, an identifier, a stack trace or a bug report. There is no query syntax.

use std::collections::{BTreeMap, BTreeSet};

use kairo_text::terms::{split_word_parts, split_words};

use super::SimilarFile;
use crate::terms::{Term, Vocabulary, hash_name, hash_pair};

/// A longer query is truncated in the middle.
const MAX_BYTES: usize = 16 << 10;
const TITLE_BYTES: usize = 300;
/// The factor applied to a path's weight for each frame from the innermost one of a stack trace.
const FRAME_DECAY: f32 = 0.7;
/// A bug report usually describes the problem first. This many terms after the title get extra weight.
const OPENING_TERMS: usize = 36;
/// Words common to all tasks, which do not count toward a hit's confidence.
const TASK_WORDS: &str = "add bug change code create error explain fail file fix function implement make new please \
    project remove run test update use work write";

/// A section of a query, in increasing order of importance.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    /// Code and program output, which are less informative than the surrounding prose.
    #[default]
    Pasted,
    Prose,
    /// The first line.
    Title,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct TermUsage {
    pub(crate) section: Section,
    pub(crate) weight: f32,
}

#[derive(Default)]
pub struct Query {
    /// The lowercase query, if it is one line.
    pub(crate) literal: Option<String>,
    /// Weighted by frequency and position.
    pub(crate) terms: BTreeMap<Term, TermUsage>,
    /// The terms of the words that only code would have, such as `max_age` and `E0502`.
    pub(crate) identifiers: BTreeSet<Term>,
    /// The terms of the title, excluding `TASK_WORDS`.
    pub(crate) subject: BTreeSet<Term>,
    /// Pairs of adjacent terms.
    pub(crate) phrases: BTreeMap<[Term; 2], Section>,
    /// Whole names, weighted by how much they look like code.
    pub(crate) symbols: BTreeMap<Term, TermUsage>,
    /// The paths in it, with `/`. Frames of a stack trace count as pasted.
    pub(crate) paths: BTreeMap<String, TermUsage>,
    /// Dotted names, such as `app.models.User`.
    pub(crate) modules: BTreeSet<Vec<String>>,
    /// The query has at most two words, such as a name or a path.
    pub(crate) is_lookup: bool,
    pub(crate) is_one_word: bool,
    pub(crate) is_about_tests: bool,
    /// The nearest files by embedding similarity.
    pub similar: Vec<SimilarFile>,
}

impl TermUsage {
    fn merge_max(&mut self, section: Section, weight: f32) {
        *self = Self { section: self.section.max(section), weight: self.weight.max(weight) };
    }
}

impl Query {
    pub fn new(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').trim();
        let head = &text[..text.floor_char_boundary(MAX_BYTES / 2)];
        let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES / 2).max(head.len()))..];
        let text = [head, tail].concat();
        let title = text.lines().next().unwrap_or_default();
        let (title, body) = text.split_at(title.floor_char_boundary(TITLE_BYTES));
        let mut query = Self {
            literal: (!title.is_empty() && body.is_empty()).then(|| title.to_lowercase()),
            is_lookup: text.split_whitespace().nth(2).is_none(),
            is_one_word: split_words(&text).nth(1).is_none(),
            is_about_tests: split_words(title).any(|(_, word)| word.to_lowercase().starts_with("test")),
            ..Self::default()
        };
        let (mut vocabulary, mut in_fence) = (Vocabulary::default(), false);
        let body = body.lines().map(|line| {
            in_fence ^= line.trim_start().starts_with("```");
            (line, if in_fence || is_pasted(line) { Section::Pasted } else { Section::Prose })
        });
        let mut leading_terms = Vec::new();
        for (line, section) in std::iter::once((title, Section::Title)).chain(body) {
            let terms = query.read_terms(line, section, &mut vocabulary);
            if section != Section::Title {
                leading_terms.extend(terms.into_iter().take(OPENING_TERMS - leading_terms.len()));
            }
            query.read_symbols(line, section);
        }
        query.weigh_terms(&leading_terms);
        query.read_paths(&text, title.len());
        let task_terms = vocabulary.extract_terms(TASK_WORDS);
        query.subject = vocabulary.extract_terms(title).into_iter().filter(|term| !task_terms.contains(term)).collect();
        if query.is_lookup {
            // Treat the whole query as a symbol: two words may be the parts of one identifier.
            query.symbols.entry(hash_name(&text.replace(' ', ""))).or_default().merge_max(Section::Title, 1.0);
        }
        query
    }

    /// Counts the terms of `line`, and returns the parts of its words in order.
    fn read_terms(&mut self, line: &str, section: Section, vocabulary: &mut Vocabulary) -> Vec<Term> {
        let mut in_order = Vec::new();
        for (_, word) in split_words(line) {
            let word = vocabulary.analyze_word(word);
            for term in word.terms {
                let usage = self.terms.entry(*term).or_default();
                usage.merge_max(section, usage.weight + 1.0);
            }
            self.identifiers.extend(&word.terms[word.parts.len()..]);
            in_order.extend(word.parts);
        }
        for phrase in in_order.array_windows() {
            self.phrases.entry(*phrase).or_insert(section);
        }
        in_order
    }

    fn weigh_terms(&mut self, leading_terms: &[Term]) {
        for (term, TermUsage { section, weight }) in &mut self.terms {
            let repeats = 1.0 + weight.ln();
            *weight = match section {
                Section::Pasted => repeats / 2.0,
                Section::Prose if !leading_terms.contains(term) => repeats,
                Section::Prose | Section::Title => repeats + 1.0,
            };
        }
    }

    fn read_symbols(&mut self, line: &str, section: Section) {
        let mut chain: Vec<&str> = Vec::new();
        let mut last_end = 0;
        for (start, word) in split_words(line) {
            let is_member = matches!(&line[last_end..start], "." | "::" | "#" | "->");
            last_end = start + word.len();
            let is_code = is_member || split_word_parts(word).len() > 1 || line[last_end..].starts_with(['(', '`']);
            let is_capitalised = start > 0 && word.starts_with(char::is_uppercase);
            let weight = if is_code {
                1.0
            } else if is_capitalised {
                0.6
            } else {
                0.25
            };
            self.symbols.entry(hash_name(word)).or_default().merge_max(section, weight);
            match chain.last().filter(|_| is_member) {
                Some(parent) => self
                    .symbols
                    .entry(hash_pair(hash_name(parent), hash_name(word)))
                    .or_default()
                    .merge_max(section, 1.0),
                None => self.end_chain(&mut chain),
            }
            chain.push(word);
        }
        self.end_chain(&mut chain);
    }

    fn end_chain(&mut self, chain: &mut Vec<&str>) {
        if chain.len() > 1 {
            self.modules.insert(chain.iter().take(12).map(|name| name.to_string()).collect());
        }
        chain.clear();
    }

    fn read_paths(&mut self, text: &str, title_end: usize) {
        let is_path_character = |character: char| character.is_alphanumeric() || "_-./\\".contains(character);
        let (mut innermost_first, mut innermost_last) = (Vec::new(), Vec::new());
        let mut offset = 0;
        for token in text.split_inclusive(|character| !is_path_character(character)) {
            let path = token.trim_end_matches(|character| !is_path_character(character) || character == '.');
            let (after, in_title) = (&text[offset + path.len()..], offset < title_end);
            offset += token.len();
            if !path.contains(['.', '/', '\\']) && !self.is_lookup {
                continue;
            }
            let path = path.replace('\\', "/");
            let has_line = after.strip_prefix(':').is_some_and(|line| line.starts_with(char::is_numeric));
            if in_title {
                self.paths.entry(path).or_default().merge_max(Section::Title, 1.0);
            } else if after.starts_with("\", line ") || after.starts_with(" in ") && path.contains('/') {
                innermost_last.push(path);
            } else if has_line {
                innermost_first.push(path);
            } else {
                self.paths.entry(path).or_default().merge_max(Section::Prose, 1.0);
            }
        }
        innermost_last.reverse();
        for mut frames in [innermost_first, innermost_last] {
            frames.dedup();
            for (depth, path) in (0..).zip(frames) {
                self.paths.entry(path).or_default().merge_max(Section::Pasted, FRAME_DECAY.powi(depth));
            }
        }
    }
}

fn is_pasted(line: &str) -> bool {
    let punctuation = line.bytes().filter(|byte| b"=(){}[]<>;/\\|".contains(byte)).count();
    let line = line.trim_start();
    punctuation * 12 > line.len()
        || ["File \"", "at ", "import ", "use ", ">>>"].iter().any(|start| line.starts_with(start))
        || line.starts_with("from ") && line.contains(" import ")
}
