//! Ranks facts by term overlap with a message, without a model request.

use kairo_text::ranking::QueryTerms;

use super::{Memory, REMEMBERED_TOPIC, extract_statements, topics};
use crate::Result;

/// Words that are common in requests, and so say nothing about their topic.
const STOP_WORDS: &str = "about add after again all always because before change code did don each file fix get go he \
    here let like ll make more must need never new now ok one only other out over please project re run tell up us use \
    ve very want work";
/// A longer message is mostly pasted text, which would match everything.
const MAX_QUERY_BYTES: usize = 4000;
/// The minimum score of a result, as a fraction of the best score.
const MIN_SCORE_RATIO: f32 = 0.4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    pub topic: String,
    pub text: String,
}

impl Memory {
    /// Returns up to `max_bytes` of facts, ordered by relevance and then newest first.
    pub fn recall(&self, message: &str, max_bytes: usize) -> Result<Vec<Fact>> {
        let (topic_files, index) = (self.load_topics()?, self.load_index()?);
        let in_topics = topic_files
            .iter()
            .flat_map(|topic_file| extract_statements(&topic_file.text).map(|text| (&*topic_file.name, text)));
        let facts: Vec<_> =
            in_topics.chain(topics::extract_user_notes(&index).map(|text| (REMEMBERED_TOPIC, text))).collect();
        if facts.is_empty() {
            return Ok(Vec::new());
        }
        let mut remaining_bytes = max_bytes;
        let ranked = rank_facts(&facts, &message[..message.floor_char_boundary(MAX_QUERY_BYTES)]);
        let fitting = ranked.into_iter().filter_map(|(topic, text)| {
            // A fact longer than `max_bytes` is truncated.
            let text = &text[..text.floor_char_boundary(max_bytes)];
            remaining_bytes = remaining_bytes.checked_sub(text.len())?;
            Some(Fact { topic: topic.to_owned(), text: text.to_owned() })
        });
        Ok(fitting.collect())
    }
}

/// A topic's name counts as part of each of its facts.
fn rank_facts<'a>(facts: &[(&'a str, &'a str)], message: &str) -> Vec<(&'a str, &'a str)> {
    let documents =
        facts.iter().map(|&(topic, text)| [(text, 1.0), (if topic == REMEMBERED_TOPIC { "" } else { topic }, 1.0)]);
    let scores = QueryTerms::new(message, STOP_WORDS).score_documents(documents);
    let min_score = scores.iter().copied().fold(0.0, f32::max) * MIN_SCORE_RATIO;
    let mut scored: Vec<_> = scores.into_iter().zip(facts).rev().collect();
    scored.retain(|(score, _)| *score > 0.0 && *score >= min_score);
    scored.sort_by(|first, second| second.0.total_cmp(&first.0));
    scored.into_iter().map(|(_, fact)| *fact).collect()
}
