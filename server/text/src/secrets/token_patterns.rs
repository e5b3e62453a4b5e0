//! Detects tokens and private keys by pattern, in any text.

use std::ops::Range;

use super::get_subslice_range;

const TOKEN_PREFIXES: &[&str] = &[
    "sk-",
    "sk_live_",
    "rk_live_",
    "gsk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "AIza",
    "AKIA",
    "xoxb-",
    "xoxp-",
    "hf_",
    "npm_",
    "pypi-",
    "xai-",
];
/// Exceeds the PEM size of the largest keys in use.
const MAX_KEY_BYTES: usize = 16 * 1024;
/// Every line of a key but its last is longer than this.
const KEY_LINE_BYTES: usize = 40;

/// Finds tokens of well-known services. A name such as `hf_hub_download_v2` has no long random run and does not match.
pub(super) fn find_tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_random = |run: &str| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit());
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_')
        .filter(|word| word.len() >= 20 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
        .filter(move |word| word.split(['-', '_']).any(is_random))
        .map(|word| get_subslice_range(text, word))
}

/// The lines of each PEM private key, also when they are numbered, quoted or escaped.
pub(super) fn find_private_key_lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("-----BEGIN ").flat_map(move |(start, marker)| {
        let rest = &text[start + marker.len()..];
        let rest = &rest[..rest.floor_char_boundary(MAX_KEY_BYTES)];
        let key = rest.split_once("-----").filter(|(label, _)| label.contains("PRIVATE KEY"));
        let body = key.and_then(|(_, body)| body.split("-----").next()).unwrap_or(&rest[..0]);
        let runs = body.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '/' | '='));
        let mut lines = Vec::new();
        let mut follows_full_line = false;
        // A run of only digits is a line number, and a single `n` is the remainder of a `\n` escape.
        for run in runs.filter(|run| run.len() > 1 && !run.bytes().all(|byte| byte.is_ascii_digit())) {
            if run.len() >= KEY_LINE_BYTES || follows_full_line {
                let range = get_subslice_range(text, run);
                lines.push(range.start + usize::from(text[..range.start].ends_with('\\'))..range.end);
            }
            follows_full_line = run.len() >= KEY_LINE_BYTES;
        }
        lines
    })
}
