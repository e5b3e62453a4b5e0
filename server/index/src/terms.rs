//! The index's terms: hashes of stems, tagged by field.

use std::hash::BuildHasher;
use std::ops::Range;

use kairo_text::terms::{split_words, visit_stems};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub(crate) type Term = u32;

const MAX_CACHED_WORDS: usize = 200_000;

/// Where a term was found. The same word gives a different term in each field.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Body,
    /// A word of a definition's name.
    Name,
    /// A definition's whole name.
    Symbol,
    Path,
    /// The last two parts of a path, by which a file can be named.
    Location,
    Import,
}

impl Field {
    pub(crate) fn tag_term(self, term: Term) -> Term {
        term ^ (self as u32).wrapping_mul(0x9E37_79B9)
    }
}

/// Hashes `name`, ignoring case, `_` and `-`. Uses FNV-1a, because persisted hashes must be stable.
pub(crate) fn hash_name(name: &str) -> Term {
    let bytes = name.bytes().filter(|byte| !matches!(byte, b'_' | b'-'));
    bytes.fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0193))
}

/// Combines two adjacent terms into one.
pub(crate) fn hash_pair(first: Term, second: Term) -> Term {
    let mixed = (u64::from(first) << 32 | u64::from(second)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed >> 32) as u32 ^ mixed as u32
}

#[derive(Clone, Copy)]
pub(crate) struct Word<'a> {
    /// The parts, and then the whole word if it has several.
    pub(crate) terms: &'a [Term],
    pub(crate) parts: &'a [Term],
}

/// Caches each word's terms, because stemming is much slower than a lookup.
#[derive(Default)]
pub(crate) struct Vocabulary {
    cache: FxHashMap<u64, (Range<u32>, bool)>,
    terms: Vec<Term>,
}

impl Vocabulary {
    pub(crate) fn analyze_word(&mut self, word: &str) -> Word<'_> {
        if self.cache.len() > MAX_CACHED_WORDS {
            *self = Self::default();
        }
        let (range, is_compound) = self.cache.entry(FxBuildHasher.hash_one(word)).or_insert_with(|| {
            let start = self.terms.len() as u32;
            let is_compound = visit_stems(word, |stem| self.terms.push(hash_name(stem)));
            (start..self.terms.len() as u32, is_compound)
        });
        let terms = &self.terms[range.start as usize..range.end as usize];
        Word { terms, parts: &terms[..terms.len() - usize::from(*is_compound)] }
    }

    pub(crate) fn extract_terms(&mut self, text: &str) -> Vec<Term> {
        let mut terms = Vec::new();
        split_words(text).for_each(|(_, word)| terms.extend(self.analyze_word(word).terms));
        terms
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_share_their_terms() {
        let mut vocabulary = Vocabulary::default();
        assert_eq!(vocabulary.extract_terms("retry_requests"), vocabulary.extract_terms("the RetryRequest"));
    }
}
