//! Detects the tokens of about 200 services with the published Gitleaks rules.
//!
//! A rule is compiled only once a line has both a long random word and one of its keywords.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use super::get_subslice_range;
use super::values::is_random_like;

/// Each rule's keywords in lower case, its pattern, and the minimum entropy of its secret in bits.
const RULES: &[(&[&str], &str, f64)] = include!(concat!(env!("OUT_DIR"), "/rule_set.rs"));
const MIN_WORD_BYTES: usize = 20;
/// A rule sees this much of a line before a word, and up to the next whitespace after it.
const CONTEXT_BYTES: usize = 100;

static COMPILED: LazyLock<Vec<OnceLock<Option<Regex>>>> =
    LazyLock::new(|| RULES.iter().map(|_| OnceLock::new()).collect());

pub(super) fn find_rule_matches(text: &str) -> Vec<Range<usize>> {
    let words = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"-_+/".contains(byte));
    let words = words.filter(|word| word.len() >= MIN_WORD_BYTES).filter_map(|word| str::from_utf8(word).ok());
    let mut matches = Vec::new();
    for word in words.filter(|word| is_random_like(word)).map(|word| get_subslice_range(text, word)) {
        let start = text.floor_char_boundary(word.start.saturating_sub(CONTEXT_BYTES));
        let start = text[start..word.start].rfind('\n').map_or(start, |offset| start + offset + 1);
        let end = text.ceil_char_boundary(word.end + 20 * CONTEXT_BYTES);
        let end = text[word.end..end].find(char::is_whitespace).map_or(end, |offset| word.end + offset);
        let lowercase = text[start..text.floor_char_boundary(word.start + CONTEXT_BYTES).min(end)].to_ascii_lowercase();
        for ((keywords, pattern, min_entropy), compiled) in RULES.iter().zip(&*COMPILED) {
            if !keywords.iter().any(|keyword| lowercase.contains(keyword)) {
                continue;
            }
            let regex = compiled.get_or_init(|| RegexBuilder::new(pattern).unicode(false).build().ok());
            for captures in regex.iter().flat_map(|regex| regex.captures_iter(&text.as_bytes()[start..end])) {
                // A first group that is only a marker, as in a few rules, leaves the whole match as the secret.
                let secret = captures.iter().skip(1).flatten().find(|group| group.len() >= MIN_WORD_BYTES / 2);
                let secret = secret.unwrap_or(captures.get_match());
                let range = start + secret.start()..start + secret.end();
                let is_valid = range.start < word.end && word.start < range.end && text.get(range.clone()).is_some();
                matches.extend((is_valid && compute_entropy(secret.as_bytes()) >= *min_entropy).then_some(range));
            }
        }
    }
    matches
}

/// Shannon entropy, in bits for each byte.
fn compute_entropy(bytes: &[u8]) -> f64 {
    let mut counts = [0_u32; 256];
    bytes.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
    let shares = counts.into_iter().filter(|count| *count > 0).map(|count| f64::from(count) / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}
