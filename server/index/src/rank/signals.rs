//! The ranking signals and their weights. docs/search.md describes how the weights were fitted.

use rustc_hash::FxHashSet;

use super::query::Section;
use super::{Candidate, FileId, Ranking};
use crate::files::{FileKind, split_module_path};
use crate::persistent_index::builder::hash_module_path;
use crate::persistent_index::segment::compute_phrase_bits;
use crate::terms::{Field, hash_pair};

pub(super) mod weight {
    pub const FILE: f32 = 0.7;
    pub const LIKELIHOOD: f32 = 0.9;
    pub const BEST_CHUNK: f32 = 3.1;
    /// The weight of a chunk's name, relative to its body.
    pub const NAME: f32 = 0.4;
    pub const PATH_WORDS: f32 = 1.0;
    pub const PATH_WORDS_IN_TITLE: f32 = 0.8;
    pub const TITLE_IN_FILE: f32 = 2.4;
    pub const TITLE_IN_NAMES: f32 = 1.9;
    pub const TITLE_IN_ONE_CHUNK: f32 = 3.3;
    pub const RARE_IDENTIFIERS: f32 = 0.8;
    pub const NAMED_PATH: f32 = 2.7;
    pub const NAMED_MODULE: f32 = 1.5;
    pub const NAMED_SYMBOLS: f32 = 0.3;
    /// The weight of a path or symbol that is the whole query.
    pub const LOOKUP: f32 = 8.0;
    pub const PHRASES: f32 = 0.3;
    pub const TITLE_PHRASES: f32 = 1.4;
    pub const WIDELY_IMPORTED: f32 = 0.6;
    pub const IMPORTED_BY_A_MATCH: f32 = 0.8;
    pub const SEMANTIC: f32 = 1.0;
    /// Added to `SEMANTIC` when no file covers half of the title.
    pub const SEMANTIC_FALLBACK: f32 = 12.0;
}

/// The number of top candidates whose imports are scored.
const IMPORT_SEED_COUNT: usize = 8;

impl Ranking<'_> {
    pub(super) fn score_files(&self, candidates: &mut [Candidate]) {
        let (scores, max_idf) = (&self.scores, self.statistics.compute_idf_from_count(1.0));
        add_normalized_signal(candidates, weight::FILE, 0.0, |file| file.term_scores.body);
        add_normalized_signal(candidates, weight::LIKELIHOOD, 0.0, |file| {
            scores.compute_likelihood(file.term_scores, file.file)
        });
        add_normalized_signal(candidates, weight::PATH_WORDS, 0.0, |file| file.term_scores.path);
        add_normalized_signal(candidates, weight::PATH_WORDS_IN_TITLE, max_idf, |file| file.term_scores.path_in_title);
        add_normalized_signal(candidates, weight::RARE_IDENTIFIERS, 1.0, |file| file.term_scores.rare_identifiers);
        add_normalized_signal(candidates, weight::TITLE_IN_FILE, 1.0, |Candidate { term_scores, .. }| {
            scores.compute_coverage(term_scores.in_body | term_scores.in_path)
        });
        add_normalized_signal(candidates, weight::TITLE_IN_NAMES, 1.0, |Candidate { term_scores, .. }| {
            scores.compute_coverage(term_scores.in_names | term_scores.in_path)
        });
        let is_lookup = self.query.is_lookup;
        let symbol_weight = if is_lookup { weight::LOOKUP } else { weight::NAMED_SYMBOLS };
        add_normalized_signal(candidates, symbol_weight, 1.0, |file| file.mentions.symbols);
        for Candidate { score, mentions, kind_weight, .. } in &mut *candidates {
            *score += mentions.path * if is_lookup { weight::LOOKUP } else { weight::NAMED_PATH * *kind_weight };
            *score += weight::NAMED_MODULE * mentions.module;
        }
        if !self.query.similar.is_empty() {
            let covered = |Candidate { term_scores, .. }: &Candidate| {
                scores.compute_coverage(term_scores.in_body | term_scores.in_path)
            };
            let missing = (1.0 - 2.0 * find_max(candidates.iter().map(covered))).max(0.0);
            let weight = weight::SEMANTIC + weight::SEMANTIC_FALLBACK * missing.sqrt();
            add_normalized_signal(candidates, weight, 0.0, |file| {
                file.mentions.semantic_match.as_ref().map_or(0.0, |found| found.0)
            });
        }
    }

    /// Returns the maximum chunk body score and chunk name score, which normalize all chunk scores.
    pub(super) fn score_chunks(&self, candidates: &mut [Candidate]) -> (f32, f32) {
        let segment = |candidate: &Candidate| &self.scores.segments[candidate.file_id.part_index];
        let scale = (
            find_max(candidates.iter().flat_map(|file| file.file.chunks.get_slice(&segment(file).bodies)).copied()),
            find_max(candidates.iter().flat_map(|file| file.file.chunks.get_slice(&segment(file).names)).copied()),
        );
        let best = |candidate: &Candidate| {
            let chunks = self.compute_chunk_scores(candidate, scale);
            chunks.fold((0.0, 0.0), |best: (f32, f32), (_, term_score, title)| {
                (best.0.max(term_score), best.1.max(title))
            })
        };
        let (best_term_scores, title): (Vec<f32>, Vec<f32>) = candidates.iter().map(best).unzip();
        add_normalized_values(candidates, weight::BEST_CHUNK, 0.0, best_term_scores);
        add_normalized_values(candidates, weight::TITLE_IN_ONE_CHUNK, 1.0, title);
        scale
    }

    /// Yields each chunk's index, term score and title coverage.
    pub(super) fn compute_chunk_scores(
        &self,
        candidate: &Candidate,
        scale: (f32, f32),
    ) -> impl Iterator<Item = (usize, f32, f32)> {
        let (scores, span) = (&self.scores.segments[candidate.file_id.part_index], candidate.file.chunks);
        let in_path = candidate.term_scores.in_path;
        (span.start as usize..scores.bodies.len().min(span.end as usize)).map(move |id| {
            let term_score = scores.bodies[id] / scale.0 + weight::NAME * scores.names[id] / scale.1;
            (id, term_score, self.scores.compute_coverage(scores.in_chunks[id] | in_path))
        })
    }

    /// A bug that appears in one file is often in a file that it imports. `candidates` must be sorted best first.
    pub(super) fn score_imports(&self, candidates: &mut [Candidate]) {
        let best = candidates.first().map_or(1.0, |best| best.score);
        let seeds: Vec<_> =
            candidates.iter().take(IMPORT_SEED_COUNT).map(|seed| (seed.file_id, (seed.score / best).powi(4))).collect();
        for candidate in candidates.iter_mut().filter(|candidate| candidate.file.kind == FileKind::Source as u16) {
            let term = Field::Import.tag_term(hash_module_path(&split_module_path(candidate.path)));
            let importers: FxHashSet<FileId> =
                self.snapshot.find_occurrences(term).map(|found| found.file_id).collect();
            let importing = seeds.iter().filter(|(seed, _)| *seed != candidate.file_id && importers.contains(seed));
            candidate.score += weight::IMPORTED_BY_A_MATCH * find_max(importing.map(|(_, strength)| *strength));
            candidate.score += weight::WIDELY_IMPORTED * ((importers.len() as f32).ln_1p() / 5.0).min(1.0);
        }
    }

    /// Adjacent terms in query order indicate a quoted message or a name.
    pub(super) fn score_phrases(&self, candidates: &mut [Candidate]) {
        let filter = |candidate: &Candidate| {
            self.snapshot.parts[candidate.file_id.part_index].segment.get_phrase_filter(candidate.file)
        };
        let filters: Vec<&[u8]> = candidates.iter().map(filter).collect();
        let (mut phrase_scores, mut title_scores) = (vec![0.0; filters.len()], vec![0.0; filters.len()]);
        for (terms, section) in &self.query.phrases {
            let has_phrase = |filter: &[u8]| {
                let is_set = |(byte, bit): (usize, u8)| filter.get(byte).is_some_and(|byte| byte & bit != 0);
                compute_phrase_bits(hash_pair(terms[0], terms[1]), filter.len()).into_iter().all(is_set)
            };
            let matching_indices: Vec<usize> = (0..filters.len()).filter(|index| has_phrase(filters[*index])).collect();
            if matching_indices.is_empty() || terms.iter().any(|term| self.statistics.estimate_file_count(*term) == 0.0)
            {
                continue;
            }
            // Only the candidates are counted, and they include about half of the files with the phrase.
            let idf = self.statistics.compute_idf_from_count(2.0 * matching_indices.len() as f32 - 1.0);
            for index in matching_indices {
                let score = idf / (0.8 + 0.2 * self.statistics.compute_relative_length(candidates[index].file));
                phrase_scores[index] += score;
                title_scores[index] += if *section == Section::Title { score } else { 0.0 };
            }
        }
        let floor = 1.25 * self.statistics.compute_idf_from_count(1.0);
        add_normalized_values(candidates, weight::PHRASES, floor, phrase_scores);
        add_normalized_values(candidates, weight::TITLE_PHRASES, floor, title_scores);
    }
}

fn add_normalized_signal(candidates: &mut [Candidate], weight: f32, floor: f32, signal: impl Fn(&Candidate) -> f32) {
    let values = candidates.iter().map(signal).collect();
    add_normalized_values(candidates, weight, floor, values);
}

/// Adds `weight` times each value, normalized by the maximum value or by `floor`, whichever is larger.
fn add_normalized_values(candidates: &mut [Candidate], weight: f32, floor: f32, mut values: Vec<f32>) {
    values.iter_mut().zip(&*candidates).for_each(|(value, candidate)| *value *= candidate.kind_weight);
    let scale = find_max(values.iter().copied()).max(floor);
    candidates.iter_mut().zip(values).for_each(|(candidate, value)| candidate.score += weight * value / scale);
}

/// Never zero, so that it is a valid divisor.
fn find_max(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(1e-9, f32::max)
}
