//! Scores the query's terms in whole files, chunks, definition names and paths.

use kairo_text::ranking::{Bm25Parameters, compute_idf};

use super::query::{Query, Section, TermUsage};
use crate::Snapshot;
use crate::persistent_index::builder::SOURCE_WEIGHT;
use crate::persistent_index::segment::{FileRecord, Segment, Totals};
use crate::terms::{Field, Term};

/// The bytes of postings that one search reads. In a very large project the most common terms are skipped.
const POSTINGS_BUDGET: usize = 1_000_000;
/// An identifier in at most this many files adds to `rare_identifiers`.
const MAX_RARE_IDENTIFIER_FILES: f32 = 10.0;
/// The Dirichlet smoothing parameter of the query likelihood, in terms.
const SMOOTHING_TERMS: f32 = 3_000.0;

const FILE: Bm25Parameters = Bm25Parameters { k1: 2.5, b: 0.75 };
const CHUNK: Bm25Parameters = Bm25Parameters { k1: 1.2, b: 0.45 };
const NAME: Bm25Parameters = Bm25Parameters { k1: 1.2, b: 0.3 };

/// A bit set of the title's terms.
pub(super) type TitleTerms = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct FileScores {
    pub(super) body: f32,
    pub(super) path: f32,
    pub(super) path_in_title: f32,
    pub(super) rare_identifiers: f32,
    log_likelihood: f32,
    pub(super) in_body: TitleTerms,
    pub(super) in_names: TitleTerms,
    pub(super) in_path: TitleTerms,
}

/// Indexed by the file and chunk indices of one segment.
pub(super) struct SegmentScores {
    pub(super) files: Vec<FileScores>,
    pub(super) bodies: Vec<f32>,
    pub(super) names: Vec<f32>,
    pub(super) in_chunks: Vec<TitleTerms>,
}

pub(super) struct Scores {
    pub(super) segments: Vec<SegmentScores>,
    /// The inverse document frequency (IDF) for each bit of [`TitleTerms`].
    title_idfs: Vec<f32>,
    /// The sum of those IDFs. A term absent from the project counts half: it may be irrelevant or essential.
    total_title_idf: f32,
    pub(super) subject: TitleTerms,
    /// The identifier that is the whole query.
    pub(super) identifier: TitleTerms,
    total_weight: f32,
}

/// A query term with its weights in this project.
struct WeightedTerm {
    term: Term,
    usage: TermUsage,
    weight: f32,
    idf: f32,
    path_idf: f32,
    bit: TitleTerms,
    rare_identifier_score: f32,
}

pub(super) struct Statistics<'a> {
    snapshot: &'a Snapshot,
    totals: Totals,
}

impl<'a> Statistics<'a> {
    pub(super) fn from_snapshot(snapshot: &'a Snapshot) -> Self {
        let mut sum = Totals::default();
        for Totals { files, chunks, terms } in snapshot.parts.iter().map(|part| part.segment.totals()) {
            sum = Totals { files: sum.files + files, chunks: sum.chunks + chunks, terms: sum.terms + terms };
        }
        Self { snapshot, totals: sum }
    }

    fn iter_segments(&self) -> impl Iterator<Item = &'a Segment> {
        self.snapshot.parts.iter().map(|part| &*part.segment)
    }

    /// Estimates the number of source files that contain `term`.
    pub(super) fn estimate_file_count(&self, term: Term) -> f32 {
        self.iter_segments().map(|segment| segment.get_postings(term).file_weight as f32).sum::<f32>()
            / f32::from(SOURCE_WEIGHT)
    }

    pub(super) fn compute_idf(&self, term: Term) -> f32 {
        self.compute_idf_from_count(self.estimate_file_count(term))
    }

    pub(super) fn compute_idf_from_count(&self, file_count: f32) -> f32 {
        compute_idf(file_count, self.totals.files / f32::from(SOURCE_WEIGHT))
    }

    pub(super) fn compute_relative_length(&self, file: &FileRecord) -> f32 {
        file.term_count as f32 * self.totals.files / self.totals.terms.max(1.0)
    }

    pub(super) fn score_query(&self, query: &Query) -> Scores {
        let segments = self.iter_segments().map(SegmentScores::new).collect();
        let mut scores = Scores {
            segments,
            title_idfs: Vec::new(),
            total_title_idf: 1e-9,
            subject: 0,
            identifier: 0,
            total_weight: 1e-9,
        };
        let mut query_terms: Vec<WeightedTerm> =
            query.terms.iter().map(|(term, usage)| self.weigh_term(query, *term, *usage)).collect();
        query_terms.sort_by(|first, second| (second.weight * second.idf).total_cmp(&(first.weight * first.idf)));
        let mut budget = POSTINGS_BUDGET;
        for mut query_term in query_terms {
            let bytes: usize =
                self.iter_segments().map(|segment| segment.get_postings(query_term.term).bytes.len()).sum();
            if query_term.usage.section == Section::Title && scores.title_idfs.len() < TitleTerms::BITS as usize {
                query_term.bit = 1 << scores.title_idfs.len();
                scores.title_idfs.push(query_term.idf);
                let is_known = bytes > 0 || self.estimate_file_count(Field::Path.tag_term(query_term.term)) > 0.0;
                scores.total_title_idf += if is_known { query_term.idf } else { query_term.idf / 2.0 };
                scores.identifier |=
                    if query.is_one_word && query.identifiers.contains(&query_term.term) { query_term.bit } else { 0 };
                scores.subject |= if query.subject.contains(&query_term.term) { query_term.bit } else { 0 };
            }
            self.add_term_scores(&query_term, &mut scores);
            budget = budget.saturating_sub(bytes);
            if budget == 0 {
                break;
            }
        }
        scores
    }

    fn weigh_term(&self, query: &Query, term: Term, usage: TermUsage) -> WeightedTerm {
        let (file_count, path_count) =
            (self.estimate_file_count(term), self.estimate_file_count(Field::Path.tag_term(term)));
        let is_identifier = query.identifiers.contains(&term);
        let is_rare = is_identifier && file_count <= MAX_RARE_IDENTIFIER_FILES;
        WeightedTerm {
            term,
            usage,
            // The parts of an identifier are scored too.
            weight: usage.weight * if is_identifier { 0.7 } else { 1.0 },
            // A term that occurs in a file path is likely a domain term of the project.
            idf: self.compute_idf_from_count(file_count) * if path_count > 0.0 { 1.25 } else { 1.0 },
            path_idf: self.compute_idf_from_count(path_count),
            bit: 0,
            rare_identifier_score: if is_rare { usage.weight.min(1.0) / file_count.max(1.0) } else { 0.0 },
        }
    }

    fn add_term_scores(&self, query_term: &WeightedTerm, scores: &mut Scores) {
        let mut counts = Vec::new();
        for (segment, scores) in self.iter_segments().zip(&mut scores.segments) {
            counts.push(scores.add_chunks(segment, self.totals, query_term));
            scores.add_names_and_paths(segment, query_term);
        }
        let weighted_count = |(_, file, count): &(usize, &FileRecord, f32)| f32::from(file.weight) * count;
        let frequency = counts.iter().flatten().map(weighted_count).sum::<f32>() / self.totals.terms;
        scores.total_weight += if frequency > 0.0 { query_term.weight } else { 0.0 };
        for (counts, scores) in counts.into_iter().zip(&mut scores.segments) {
            for (id, file, count) in counts {
                let scores = &mut scores.files[id];
                scores.body += query_term.weight
                    * query_term.idf
                    * FILE.score_frequency(count, self.compute_relative_length(file));
                scores.log_likelihood += query_term.weight * (count / (SMOOTHING_TERMS * frequency)).ln_1p();
                scores.rare_identifiers += query_term.rare_identifier_score;
                scores.in_body |= query_term.bit;
            }
        }
    }
}

impl Scores {
    /// Returns the IDF-weighted fraction of the title that `matched_terms` covers.
    pub(super) fn compute_coverage(&self, matched_terms: TitleTerms) -> f32 {
        self.sum_idf(matched_terms) / self.total_title_idf
    }

    pub(super) fn sum_idf(&self, mut terms: TitleTerms) -> f32 {
        let mut sum = 0.0;
        while let Some(idf) = self.title_idfs.get(terms.trailing_zeros() as usize) {
            sum += idf;
            terms &= terms - 1;
        }
        sum
    }

    /// Returns the mean likelihood ratio of the query's terms in `file` relative to the project.
    pub(super) fn compute_likelihood(&self, scores: &FileScores, file: &FileRecord) -> f32 {
        (scores.log_likelihood / self.total_weight).exp() / (1.0 + file.term_count as f32 / SMOOTHING_TERMS)
    }
}

impl SegmentScores {
    fn new(segment: &Segment) -> Self {
        let (files, chunks) = (vec![FileScores::default(); segment.files().len()], segment.chunks().len());
        Self { files, bodies: vec![0.0; chunks], names: vec![0.0; chunks], in_chunks: vec![0; chunks] }
    }

    /// Returns the index, record and term frequency of each file that contains the term.
    fn add_chunks<'a>(
        &mut self,
        segment: &'a Segment,
        totals: Totals,
        query_term: &WeightedTerm,
    ) -> Vec<(usize, &'a FileRecord, f32)> {
        let (files, chunks, per_chunk) = (segment.files(), segment.chunks(), totals.chunks / totals.terms);
        let mut counts: Vec<(usize, &FileRecord, f32)> = Vec::new();
        for (id, count) in segment.get_postings(Field::Body.tag_term(query_term.term)) {
            let Some(chunk) = chunks.get(id) else { break };
            let (file, count) = (chunk.file as usize, f32::from(count));
            self.bodies[id] +=
                query_term.weight * query_term.idf * CHUNK.score_frequency(count, chunk.term_count as f32 * per_chunk);
            self.in_chunks[id] |= query_term.bit;
            match counts.last_mut() {
                Some((last, _, in_file)) if *last == file => *in_file += count,
                _ => counts.extend(files.get(file).map(|record| (file, record, count))),
            }
        }
        counts
    }

    fn add_names_and_paths(&mut self, segment: &Segment, query_term: &WeightedTerm) {
        let chunks = segment.chunks();
        for (id, _) in segment.get_postings(Field::Name.tag_term(query_term.term)) {
            let Some(chunk) = chunks.get(id) else { return };
            let Some(scores) = self.files.get_mut(chunk.file as usize) else { return };
            self.names[id] +=
                query_term.weight * query_term.idf * NAME.score_frequency(1.0, chunk.name.len() as f32 / 14.0);
            self.in_chunks[id] |= query_term.bit;
            scores.in_names |= query_term.bit;
        }
        for (id, _) in segment.get_postings(Field::Path.tag_term(query_term.term)) {
            let Some(file) = chunks.get(id).map(|chunk| chunk.file as usize) else { return };
            let Some(record) = segment.files().get(file) else { return };
            let (scores, score) = (
                &mut self.files[file],
                query_term.path_idf * NAME.score_frequency(1.0, record.path.len() as f32 / 35.0),
            );
            scores.path += query_term.weight * score;
            scores.path_in_title += if query_term.bit == 0 { 0.0 } else { score };
            scores.in_path |= query_term.bit;
        }
    }
}
