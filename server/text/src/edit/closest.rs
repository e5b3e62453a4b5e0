//! Finds the lines most similar to an unmatched `old_text`, for the error message.

use std::collections::HashMap;
use std::ops::Range;

use super::file::File;
use super::line::{compute_key, split_words};

const MARGIN_LINES: usize = 2;
const MAX_LINES: usize = 60;

/// Occurrence counts of a word or a whole line of the query.
#[derive(Clone, Default)]
struct Feature {
    query_count: u32,
    file_count: u32,
    window_count: u32,
}

impl Feature {
    /// Returns this feature's contribution to the window score, weighted by rarity in the file.
    fn compute_score(&self) -> u64 {
        u64::from(self.window_count.min(self.query_count)) * 1000 / u64::from(self.file_count.max(1).ilog2() + 1)
    }
}

/// Returns the rows of the window, with as many lines as `query`, that shares the most words and lines with it.
pub(super) fn find_closest_rows(file: &File, query: &str) -> Option<Range<usize>> {
    let keys: Vec<_> = query.lines().map(compute_key).filter(|key| !key.is_empty()).collect();
    let mut ids: HashMap<&str, usize> = HashMap::new();
    let mut features: Vec<Feature> = Vec::new();
    for text in keys.iter().map(String::as_str).chain(split_words(query)) {
        let id = *ids.entry(text).or_insert(features.len());
        features.resize(ids.len(), Feature::default());
        features[id].query_count += 1;
    }
    let get_features = |(row, key): &(usize, String)| {
        split_words(file.get_line(*row)).chain([key.as_str()]).filter_map(|text| ids.get(text).copied()).collect()
    };
    let lines: Vec<Vec<usize>> = file.keys().iter().map(get_features).collect();
    lines.iter().flatten().for_each(|id| features[*id].file_count += 1);

    let (mut score, mut best) = (0, None);
    for end in 0..lines.len() {
        let removed_ids = end.checked_sub(keys.len()).map_or(&[][..], |index| &lines[index]);
        for (id, delta) in lines[end].iter().map(|id| (id, 1)).chain(removed_ids.iter().map(|id| (id, -1))) {
            let feature = &mut features[*id];
            score -= feature.compute_score();
            feature.window_count = feature.window_count.saturating_add_signed(delta);
            score += feature.compute_score();
        }
        if score > best.map_or(0, |(score, _)| score) {
            best = Some((score, end));
        }
    }
    let (_, end) = best?;
    let mut start = (end + 1).saturating_sub(keys.len());
    while lines[start].is_empty() {
        start += 1;
    }
    // The best window ends at its last matching feature, so lines of `query` may follow it.
    let end = (start + keys.len()).min(lines.len()) - 1;
    let first_mismatch = (start..=end).find(|index| !ids.contains_key(file.keys()[*index].1.as_str()));
    let focus = file.get_key_row(first_mismatch.filter(|_| keys.len() > MAX_LINES).unwrap_or(start));
    let first = file.get_key_row(start).saturating_sub(MARGIN_LINES).max(focus.saturating_sub(MAX_LINES / 2));
    Some(first..(file.get_key_row(end) + 1 + MARGIN_LINES).min(first + MAX_LINES))
}
