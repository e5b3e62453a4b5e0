//! Ranks files for a query, and selects the best passages in each.
//!
//! Every file is scored by its terms and by the query's mentions. The best are then rescored with the more expensive
//! signals: chunks, shared phrases and the import graph. A signal is between 0 and about 1, and its weight is in units
//! of log odds.

mod mentions;
mod query;
mod signals;
mod term_scoring;

use rustc_hash::FxHashMap;

use self::mentions::Mentions;
pub use self::query::Query;
use self::signals::weight;
use self::term_scoring::{FileScores, Scores, Statistics};
use crate::files::FileKind;
use crate::persistent_index::segment::FileRecord;
use crate::persistent_index::snapshot::FileId;
use crate::terms::Term;
use crate::{Scope, Snapshot};

/// The candidate counts for file-level scoring, chunk scoring, and phrase and import scoring.
const FILE_STAGE_LIMIT: usize = 4_000;
const CHUNK_STAGE_LIMIT: usize = 400;
const PHRASE_STAGE_LIMIT: usize = 80;
const MAX_PASSAGES: usize = 3;
/// A confident hit exceeds this softmax probability and, unless the query names it, this coverage of the title's
/// subject terms.
const MIN_CONFIDENT_PROBABILITY: f32 = 0.2;
const MIN_CONFIDENT_COVERAGE: f32 = 0.55;

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// Relative, with `/`.
    pub path: String,
    /// Best first; never empty.
    pub passages: Vec<Passage>,
    pub score: f32,
    /// Whether its probability exceeds `MIN_CONFIDENT_PROBABILITY` and it has strong evidence.
    pub is_confident: bool,
}

/// Lines count from 1, inclusive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Passage {
    pub start_line: u32,
    pub end_line: u32,
    /// The definition that the lines belong to.
    pub name: Option<String>,
}

/// A file whose embedding is near the query's.
pub struct SimilarFile {
    pub(crate) path: String,
    pub(crate) passage: Passage,
    /// Its cosine similarity minus that of the best excluded file.
    pub(crate) margin: f32,
}

struct Candidate<'a> {
    file_id: FileId,
    path: &'a str,
    file: &'a FileRecord,
    /// Below 1 for tests and documents, which repeat the terms of the source that they cover.
    kind_weight: f32,
    term_scores: &'a FileScores,
    mentions: &'a Mentions,
    score: f32,
}

struct Ranking<'a> {
    snapshot: &'a Snapshot,
    query: &'a Query,
    statistics: Statistics<'a>,
    scores: Scores,
    mentioned: FxHashMap<FileId, Mentions>,
    unmentioned: Mentions,
}

impl Snapshot {
    /// Returns each query term's weight multiplied by its inverse document frequency (IDF).
    pub(crate) fn compute_term_weights(&self, query: &Query) -> FxHashMap<Term, f32> {
        let statistics = Statistics::from_snapshot(self);
        query.terms.iter().map(|(term, usage)| (*term, usage.weight * statistics.compute_idf(*term))).collect()
    }

    /// The best files, best first.
    pub fn search(&self, query: &Query, scope: &Scope, limit: usize) -> Vec<Hit> {
        let statistics = Statistics::from_snapshot(self);
        let (scores, mentioned) = (statistics.score_query(query), self.resolve_mentions(query));
        let ranking =
            Ranking { snapshot: self, query, statistics, scores, mentioned, unmentioned: Mentions::default() };
        let mut candidates = ranking.select_candidates(scope, limit.max(FILE_STAGE_LIMIT));
        ranking.score_files(&mut candidates);
        retain_best(&mut candidates, limit.max(CHUNK_STAGE_LIMIT));
        let scale = ranking.score_chunks(&mut candidates);
        retain_best(&mut candidates, limit.max(PHRASE_STAGE_LIMIT));
        let rescored = PHRASE_STAGE_LIMIT.min(candidates.len());
        ranking.score_imports(&mut candidates[..rescored]);
        ranking.score_phrases(&mut candidates[..rescored]);
        retain_best(&mut candidates, usize::MAX);
        let odds = |candidate: &Candidate| (candidate.score - candidates[0].score).exp();
        let total_odds: f32 = candidates.iter().map(odds).sum();
        let hit = |candidate: &Candidate| Hit {
            path: candidate.path.to_owned(),
            passages: ranking.select_passages(candidate, scale),
            score: candidate.score,
            is_confident: odds(candidate) / total_odds > MIN_CONFIDENT_PROBABILITY
                && ranking.has_strong_evidence(candidate),
        };
        candidates.iter().take(limit).map(hit).collect()
    }
}

impl Ranking<'_> {
    /// Returns up to `limit` files: those that the query mentions, then those with the highest term scores.
    fn select_candidates(&self, scope: &Scope, limit: usize) -> Vec<Candidate<'_>> {
        let mut scored_files = Vec::new();
        for (index, part) in self.snapshot.parts.iter().enumerate() {
            for ((id, file), term_scores) in (0..).zip(part.segment.files()).zip(&self.scores.segments[index].files) {
                let file_id = FileId { part_index: index, file_index: id };
                let initial_score = match self.mentioned.contains_key(&file_id) {
                    true => f32::INFINITY,
                    false => (term_scores.body + term_scores.path) * self.get_kind_weight(file),
                };
                let is_in_scope = || scope.is_unrestricted() || scope.contains(part.segment.get_text(file.path));
                if initial_score > 0.0 && !part.manifest_entry.outdated.contains(&id) && is_in_scope() {
                    scored_files.push((initial_score, file_id));
                }
            }
        }
        if limit < scored_files.len() {
            scored_files.select_nth_unstable_by(limit, |first, second| second.0.total_cmp(&first.0));
            scored_files.truncate(limit);
        }
        let mut candidates: Vec<_> =
            scored_files.into_iter().map(|(_, file_id)| self.build_candidate(file_id)).collect();
        // If any file has the whole identifier, drop the files that have only its parts.
        let has_identifier =
            |file: &Candidate| (file.term_scores.in_body | file.term_scores.in_path) & self.scores.identifier != 0;
        if candidates.iter().any(has_identifier) {
            candidates.retain(has_identifier);
        }
        candidates
    }

    fn build_candidate(&self, file_id: FileId) -> Candidate<'_> {
        let segment = &self.snapshot.parts[file_id.part_index].segment;
        let file = &segment.files()[file_id.file_index as usize];
        Candidate {
            file_id,
            path: segment.get_text(file.path),
            file,
            kind_weight: self.get_kind_weight(file),
            term_scores: &self.scores.segments[file_id.part_index].files[file_id.file_index as usize],
            mentions: self.mentioned.get(&file_id).unwrap_or(&self.unmentioned),
            score: 0.0,
        }
    }

    fn get_kind_weight(&self, file: &FileRecord) -> f32 {
        match file.kind {
            kind if kind == FileKind::Source as u16 => 1.0,
            kind if kind == FileKind::Supporting as u16 && self.query.is_about_tests => 0.8,
            _ => 0.6,
        }
    }

    /// The best of several weak matches also has a high probability, so confidence also requires coverage or a mention.
    fn has_strong_evidence(&self, Candidate { term_scores, mentions, .. }: &Candidate) -> bool {
        let (matched_terms, subject) = (term_scores.in_body | term_scores.in_path, self.scores.subject);
        let has_subject = (matched_terms & subject).count_ones() > 1
            && self.scores.sum_idf(matched_terms & subject) > MIN_CONFIDENT_COVERAGE * self.scores.sum_idf(subject);
        has_subject || mentions.path.max(mentions.module) > 0.6 || mentions.chunks.iter().any(|(_, share)| *share > 0.9)
    }

    fn select_passages(&self, candidate: &Candidate, scale: (f32, f32)) -> Vec<Passage> {
        let segment = &self.snapshot.parts[candidate.file_id.part_index].segment;
        let symbol_weight = if self.query.is_lookup { weight::LOOKUP } else { weight::NAMED_SYMBOLS };
        let score = |(id, term_score, coverage): (usize, f32, f32)| {
            let named = candidate.mentions.chunks.iter().filter(|(chunk, _)| *chunk == id).map(|(_, share)| share);
            (id, term_score + coverage + symbol_weight * named.sum::<f32>())
        };
        let mut chunks: Vec<(usize, f32)> = self.compute_chunk_scores(candidate, scale).map(score).collect();
        chunks.sort_by(|first, second| second.1.total_cmp(&first.1));
        if let Some((_, passage)) =
            candidate.mentions.semantic_match.as_ref().filter(|_| candidate.term_scores.body == 0.0)
        {
            return vec![passage.clone()];
        }
        // A file that is found by its path alone is shown from its start.
        let count = if candidate.term_scores.body > 0.0 { MAX_PASSAGES } else { 1 };
        let (identifier, in_chunks) =
            (self.scores.identifier, &self.scores.segments[candidate.file_id.part_index].in_chunks);
        let is_relevant = |(id, score): &&(usize, f32)| match candidate.term_scores.in_body & identifier {
            0 => *score >= 0.75 * chunks[0].1,
            _ => in_chunks[*id] & identifier != 0,
        };
        let relevant = chunks.iter().filter(is_relevant).take(count);
        let passages = relevant.filter_map(|(id, _)| segment.chunks().get(*id)).map(|chunk| {
            let name = Some(segment.get_text(chunk.name)).filter(|name| !name.is_empty()).map(str::to_owned);
            Passage { start_line: chunk.start_line, end_line: chunk.end_line, name }
        });
        passages.collect()
    }
}

fn retain_best(candidates: &mut Vec<Candidate>, count: usize) {
    let order = |first: &Candidate, second: &Candidate| {
        second.score.total_cmp(&first.score).then_with(|| first.path.cmp(second.path))
    };
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, order);
        candidates.truncate(count);
    }
    candidates.sort_unstable_by(order);
}
