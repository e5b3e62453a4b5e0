//! Term scoring: the BM25 formulas, and a ranking of short in-memory documents.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::terms::visit_stems;

pub struct Bm25Parameters {
    pub k1: f32,
    pub b: f32,
}

impl Bm25Parameters {
    /// `relative_length` is the document's length divided by the mean length.
    #[inline]
    pub fn score_frequency(&self, count: f32, relative_length: f32) -> f32 {
        let Self { k1, b } = self;
        count * (k1 + 1.0) / (count + k1 * (1.0 - b + b * relative_length))
    }
}

/// Returns the inverse document frequency (IDF) of a term that `match_count` documents contain. It is positive.
pub fn compute_idf(match_count: f32, document_count: f32) -> f32 {
    (1.0 + ((document_count - match_count).max(0.0) + 0.5) / (match_count + 0.5)).ln()
}

/// The distinct terms of a query, sorted.
pub struct QueryTerms(Vec<String>);

impl QueryTerms {
    /// `stop_words` is a text whose terms are excluded, in addition to the common English stop words.
    pub fn new(query: &str, stop_words: &str) -> Self {
        let mut terms = BTreeSet::new();
        split_runs(query).for_each(|run| visit_terms(run, |term| _ = terms.insert(term.to_owned())));
        split_runs(stop_words).for_each(|run| visit_terms(run, |term| _ = terms.remove(term)));
        Self(terms.into_iter().collect())
    }

    /// Scores each document, given as `(text, weight)` fields. Each query term adds its IDF, multiplied by the largest
    /// weight of a field that contains it, so a document without a match scores 0.
    pub fn score_documents<'a, const FIELD_COUNT: usize>(
        &self,
        documents: impl IntoIterator<Item = [(&'a str, f32); FIELD_COUNT]>,
    ) -> Vec<f32> {
        // Stemming is much slower than a lookup.
        let mut term_indices_by_run = HashMap::new();
        let mut match_counts = vec![0.0; self.0.len()];
        let mut document_weights = Vec::new();
        for fields in documents {
            // Ordered, so that equal matches have exactly equal sums.
            let mut weights = BTreeMap::new();
            for (text, weight) in fields {
                for run in split_runs(text) {
                    for index in term_indices_by_run.entry(run).or_insert_with(|| self.find_term_indices(run)) {
                        let max_weight = weights.entry(*index).or_insert(weight);
                        *max_weight = weight.max(*max_weight);
                    }
                }
            }
            weights.keys().for_each(|index| match_counts[*index] += 1.0);
            document_weights.push(weights);
        }
        let document_count = document_weights.len() as f32;
        let score_term = |(index, weight): (usize, f32)| weight * compute_idf(match_counts[index], document_count);
        document_weights.into_iter().map(|weights| weights.into_iter().map(score_term).sum()).collect()
    }

    fn find_term_indices(&self, run: &str) -> Vec<usize> {
        let mut indices = Vec::new();
        visit_terms(run, |term| indices.extend(self.0.binary_search_by(|known| known.as_str().cmp(term))));
        indices
    }
}

fn split_runs(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|run| !run.is_empty())
}

/// Extends [`visit_stems`] for short documents: CJK text yields character bigrams, since single characters match too
/// often, and a number of three or more digits, such as a port, is a term.
fn visit_terms(run: &str, mut visit: impl FnMut(&str)) {
    if run.chars().any(|character| character >= '\u{2e80}') {
        let run = run.to_lowercase();
        let offsets: Vec<usize> = run.char_indices().map(|(offset, _)| offset).chain([run.len()]).collect();
        offsets.windows(3).for_each(|offsets| visit(&run[offsets[0]..offsets[2]]));
    } else if run.len() > 2 && run.bytes().all(|byte| byte.is_ascii_digit()) {
        visit(run);
    } else {
        visit_stems(run, visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_increase_with_term_rarity_and_field_weight() {
        let documents =
            [("listIssues", ""), ("search", "Finds an issue"), ("search", "Lists files"), ("list", ""), ("get", "the")];
        let scores = QueryTerms::new("get the list of issues", "get")
            .score_documents(documents.map(|(name, description)| [(name, 3.0), (description, 1.0)]));
        assert!(scores[0] > scores[3] && scores[3] > scores[1] && scores[1] > scores[2], "{scores:?}");
        assert!(scores[2] > 0.0 && scores[4] == 0.0, "{scores:?}");
    }
}
