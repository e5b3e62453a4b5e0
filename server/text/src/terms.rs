//! Tokenizes code and prose: identifiers are split into parts, and the parts are stemmed.
//!
//! The code index stores hashes of these stems, so a change to them needs a new index format.

use rust_stemmers::{Algorithm, Stemmer};

/// Longer words are hashes or encoded data.
const MAX_WORD_BYTES: usize = 80;
const STOP_WORDS: &str = "also am an and any are as at be been but by can could do does for from had has have how \
    if in into is it its just me my no not of on or our should so some such than that the their them then there \
    these they this to was we were what when where which while who why will with would you your";

/// The identifiers and words of a text, each with its offset.
pub fn split_words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word_byte = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let mut end = 0;
    std::iter::from_fn(move || {
        let bytes = text.as_bytes();
        let start = end + bytes[end..].iter().position(is_word_byte)?;
        end = start + bytes[start..].iter().take_while(|byte| is_word_byte(byte)).count();
        Some((start, &text[start..end]))
    })
}

/// Splits at underscores, digits and changes of case: `parseHTTPHeader_2` has four parts.
pub fn split_word_parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for run in word.split(|character: char| !character.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let characters: Vec<(usize, char)> = run.char_indices().collect();
        let mut start = 0;
        for (index, &(offset, character)) in characters.iter().enumerate().skip(1) {
            let previous = characters[index - 1].1;
            let lower_follows = characters.get(index + 1).is_some_and(|(_, next)| next.is_lowercase());
            if character.is_uppercase() && (!previous.is_uppercase() || lower_follows)
                || character.is_numeric() != previous.is_numeric()
                || is_unspaced(character)
                || is_unspaced(previous)
            {
                parts.push(&run[start..offset]);
                start = offset;
            }
        }
        parts.push(&run[start..]);
    }
    parts
}

/// Chinese and Japanese have no spaces, so each character is a part.
fn is_unspaced(character: char) -> bool {
    ('\u{3040}'..='\u{9FFF}').contains(&character)
}

/// Visits the lowercase stem of each part of `word` that is not a stop word. If `word` has several parts, also visits
/// the stem of their concatenation, last, and returns true.
pub fn visit_stems(word: &str, mut visit: impl FnMut(&str)) -> bool {
    if word.is_ascii() && (word.len() > MAX_WORD_BYTES || word.bytes().all(|byte| byte.is_ascii_digit())) {
        return false;
    }
    let stemmer = Stemmer::create(Algorithm::English);
    let parts: Vec<String> = split_word_parts(word).into_iter().map(str::to_lowercase).collect();
    parts.iter().filter(|part| is_significant(part)).for_each(|part| visit(&stemmer.stem(part)));
    if parts.len() > 1 {
        visit(&stemmer.stem(&parts.concat()));
    }
    parts.len() > 1
}

fn is_significant(part: &str) -> bool {
    part.len() > 1 && (part.len() > 6 || !STOP_WORDS.split(' ').any(|stop_word| stop_word == part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_in_any_style() {
        assert_eq!(split_word_parts("parseHTTPHeader_2"), ["parse", "HTTP", "Header", "2"]);
        assert_eq!(split_word_parts("größeÄndern"), ["größe", "Ändern"]);
        assert_eq!(split_word_parts("读取file"), ["读", "取", "file"]);
    }
}
