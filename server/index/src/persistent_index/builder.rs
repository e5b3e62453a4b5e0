//! Builds a segment from file contents.

use std::path::Path;

use kairo_text::terms::split_words;
use rustc_hash::{FxHashMap, FxHashSet};

use super::segment::{Chunk, DictionaryEntry, FileRecord, Postings, SegmentContents, Span, compute_phrase_bits};
use crate::files::{FileKind, split_module_path};
use crate::outline::{Definition, find_definitions, find_definitions_by_lines};
use crate::terms::{Field, Term, Vocabulary, hash_name, hash_pair};

const MAX_CHUNK_LINES: usize = 80;
/// Bounds the memory of a build.
const MAX_POSTINGS: usize = 2_500_000;
/// The weight of a source file; any other file has weight 1.
pub(crate) const SOURCE_WEIGHT: u16 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SplitStrategy {
    BySyntax,
    ByLines,
}

#[derive(Default)]
pub(crate) struct SegmentBuilder {
    contents: SegmentContents,
    /// Term, chunk and count in one number, which sorts fast.
    postings: Vec<u64>,
    vocabulary: Vocabulary,
    /// The term frequencies of the current chunk.
    counts: FxHashMap<Term, u8>,
    /// The adjacent term pairs of the current file.
    phrases: FxHashSet<Term>,
}

impl SegmentBuilder {
    pub(crate) fn is_full(&self) -> bool {
        self.postings.len() > MAX_POSTINGS
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.contents.files.is_empty()
    }

    /// If `text` is `None`, only the file record is added.
    pub(crate) fn add_file(&mut self, name: &str, stamp: u64, text: Option<&str>, split: SplitStrategy) {
        let (kind, first_chunk) = (FileKind::from_path(name), self.contents.chunks.len());
        let mut file_definitions = Vec::new();
        if let Some(text) = text {
            let outline = if split == SplitStrategy::BySyntax { find_definitions } else { find_definitions_by_lines };
            file_definitions = outline(Path::new(name), text);
            self.add_path(name);
            if kind == FileKind::Source {
                self.add_imports(name, text);
            }
            self.add_chunks(text, &file_definitions);
        }
        let chunks = &self.contents.chunks[first_chunk..];
        let record = FileRecord {
            chunks: Span { start: first_chunk as u32, end: self.contents.chunks.len() as u32 },
            term_count: chunks.iter().map(|chunk| chunk.term_count).sum(),
            definition_count: if kind == FileKind::Text { 0 } else { file_definitions.len() as u32 },
            path: self.store_string(name),
            phrases: self.store_phrases(),
            stamp: stamp.to_ne_bytes(),
            kind: kind as u16,
            weight: if kind == FileKind::Source { SOURCE_WEIGHT } else { 1 },
        };
        let (weight, totals) = (f32::from(record.weight), &mut self.contents.totals);
        totals.files += if text.is_some() { weight } else { 0.0 };
        totals.chunks += weight * (record.chunks.end - record.chunks.start) as f32;
        totals.terms += weight * record.term_count as f32;
        self.contents.files.push(record);
    }

    /// File-level terms are attached to the file's first chunk.
    fn add_path(&mut self, name: &str) {
        let module = split_module_path(name);
        for term in self.vocabulary.extract_terms(&module.join(" ")) {
            self.add_term(Field::Path.tag_term(term));
        }
        self.add_term(Field::Location.tag_term(hash_name(name.rsplit('/').next().unwrap_or(name))));
        self.add_term(Field::Location.tag_term(hash_module_path(&module)));
    }

    /// Adds every [`hash_module_path`] key that an import line could refer to, in any language.
    fn add_imports(&mut self, name: &str, text: &str) {
        const IMPORT_PREFIXES: [&str; 8] =
            ["import ", "from ", "use ", "pub use ", "} from ", "#include", "require", "using "];
        let directory = hash_name(name.rsplit('/').nth(1).unwrap_or_default());
        for line in text.lines().map(str::trim_ascii_start) {
            if !IMPORT_PREFIXES.iter().any(|start| line.starts_with(start)) {
                continue;
            }
            let mut previous = directory;
            let names = line.split(|character: char| !character.is_alphanumeric() && !matches!(character, '_' | '-'));
            for word in names.filter(|word| !matches!(*word, "" | "import")) {
                let is_current_directory = matches!(word, "from" | "use" | "super" | "self" | "include");
                if !is_current_directory {
                    self.add_term(Field::Import.tag_term(hash_pair(previous, hash_name(word))));
                }
                previous = if is_current_directory {
                    directory
                } else {
                    hash_name(if word == "crate" { "src" } else { word })
                };
            }
        }
    }

    fn add_chunks(&mut self, text: &str, file_definitions: &[Definition]) {
        let mut lines: Vec<&str> = text.lines().collect();
        lines.resize(lines.len().max(1), "");
        let mut next = 0;
        let mut following = file_definitions.iter().peekable();
        while let Some(definition) = following.next() {
            let start = (definition.start_line as usize - 1).clamp(next, lines.len());
            let limit = following.peek().map_or(lines.len(), |after| after.start_line as usize - 1);
            let end = limit.min(definition.end_line as usize).min(lines.len());
            if start < end {
                self.add_lines(&lines[next..start], next, None);
                self.add_lines(&lines[start..end], start, Some(definition));
                next = end;
            }
        }
        self.add_lines(&lines[next..], next, None);
        if !self.counts.is_empty() {
            self.end_chunk(1, 1, 0, Span::default());
        }
    }

    fn add_lines(&mut self, lines: &[&str], offset: usize, definition: Option<&Definition>) {
        let name = definition.map_or_else(Span::default, |definition| self.store_string(&definition.name));
        for (index, lines) in lines.chunks(MAX_CHUNK_LINES).enumerate() {
            let term_count: u32 = lines.iter().map(|line| self.add_line(line)).sum();
            if let Some(definition) = definition {
                self.add_name(definition, index == 0);
            } else if term_count == 0 {
                continue;
            }
            let start = offset + index * MAX_CHUNK_LINES;
            self.end_chunk(start as u32 + 1, (start + lines.len()) as u32, term_count, name);
        }
    }

    fn add_line(&mut self, line: &str) -> u32 {
        let (mut length, mut previous) = (0, None);
        for (_, word) in split_words(line) {
            let word = self.vocabulary.analyze_word(word);
            for term in word.terms {
                let count = self.counts.entry(Field::Body.tag_term(*term)).or_default();
                *count = count.saturating_add(1);
            }
            for part in word.parts {
                self.phrases.extend(previous.replace(*part).map(|previous| hash_pair(previous, *part)));
            }
            length += word.terms.len() as u32;
        }
        length
    }

    fn add_name(&mut self, Definition { name, parent, .. }: &Definition, is_first_chunk: bool) {
        let parent_terms = self.vocabulary.extract_terms(parent.as_deref().unwrap_or_default());
        for term in self.vocabulary.extract_terms(name).into_iter().chain(parent_terms) {
            self.add_term(Field::Name.tag_term(term));
        }
        if is_first_chunk {
            self.add_term(Field::Symbol.tag_term(hash_name(name)));
            parent.iter().for_each(|parent| {
                self.add_term(Field::Symbol.tag_term(hash_pair(hash_name(parent), hash_name(name))))
            });
        }
    }

    fn add_term(&mut self, term: Term) {
        self.counts.entry(term).or_insert(1);
    }

    fn end_chunk(&mut self, start_line: u32, end_line: u32, term_count: u32, name: Span) {
        let chunk = self.contents.chunks.len() as u64;
        let posting = |(term, count)| u64::from(term) << 32 | chunk << 8 | u64::from(count);
        self.postings.extend(self.counts.drain().map(posting));
        self.counts.shrink_to(400);
        let file = self.contents.files.len() as u32;
        self.contents.chunks.push(Chunk { file, start_line, end_line, term_count, name });
    }

    fn store_string(&mut self, text: &str) -> Span {
        let start = self.contents.strings.len() as u32;
        self.contents.strings.push_str(text);
        Span { start, end: self.contents.strings.len() as u32 }
    }

    /// Two bytes per phrase give a false positive rate of 1 in 400.
    fn store_phrases(&mut self) -> Span {
        let (start, size) = (self.contents.phrases.len(), self.phrases.len() * 2);
        self.contents.phrases.resize(start + size, 0);
        for (byte, bit) in self.phrases.drain().flat_map(|phrase| compute_phrase_bits(phrase, size)) {
            self.contents.phrases[start + byte] |= bit;
        }
        self.phrases.shrink_to(3_000);
        Span { start: start as u32, end: (start + size) as u32 }
    }

    /// Resets the builder for the next segment.
    pub(crate) fn finish(&mut self) -> SegmentContents {
        let mut contents = std::mem::take(&mut self.contents);
        self.postings.sort_unstable();
        for postings in self.postings.chunk_by(|first, second| first >> 32 == second >> 32) {
            let (mut weight, mut last_chunk, mut last_file) = (0, 0, None);
            for posting in postings {
                let chunk = *posting as u32 >> 8;
                let file = contents.chunks[chunk as usize].file;
                if last_file.replace(file) != Some(file) {
                    weight += u32::from(contents.files[file as usize].weight);
                }
                Postings::encode_posting(chunk - last_chunk, *posting as u8, &mut contents.postings);
                last_chunk = chunk;
            }
            let (term, postings_end) = ((postings[0] >> 32) as Term, contents.postings.len() as u32);
            contents.dictionary.push(DictionaryEntry { term, file_weight: weight, postings_end });
        }
        self.postings.clear();
        contents
    }
}

/// Hashes the last two components of `module`, the form that imports and bug reports mostly use.
pub(crate) fn hash_module_path(module: &[&str]) -> Term {
    let mut names = module.iter().rev().map(|name| hash_name(name));
    let last_name = names.next().unwrap_or_default();
    hash_pair(names.next().unwrap_or(hash_name("")), last_name)
}
