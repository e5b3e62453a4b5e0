//! Recognizes durations in command output.

/// Whether `word` is a duration. Durations in test output vary between otherwise identical runs.
pub fn is_duration(word: &str) -> bool {
    let word = word.trim_matches(|character: char| !character.is_alphanumeric());
    let number = word.strip_suffix("ms").or_else(|| word.strip_suffix('s')).unwrap_or(word);
    (number.len() < word.len() || number.contains('.')) && number.parse::<f64>().is_ok()
}
