//! Masks secrets in text, and restores them when masked text is edited.
//!
//! Invariant: masking never adds or removes a line, so line numbers are valid for the unmasked file.

mod assignments;
mod files;
mod rule_set;
mod token_patterns;
mod values;

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::AhoCorasick;
use base64::Engine as _;

pub use self::files::{FileKind, classify_file, is_secret_file};
use self::values::{NameKind, classify_name, is_distinctive, is_secret_value};

/// The prefix of every placeholder.
pub const MASK_PREFIX: &str = "[masked:";

/// Masks registered values, and any text that is a secret by its key or by its pattern.
#[derive(Clone, Default)]
pub struct Masker {
    secrets: Vec<RegisteredSecret>,
    matcher: Option<AhoCorasick>,
    /// Shared by all clones.
    history: Arc<Mutex<History>>,
}

#[derive(Clone)]
struct RegisteredSecret {
    /// The value, prefixed by its name if it is a common word such as `postgres`, which must stay unmasked elsewhere.
    needle: String,
    value_start: usize,
    placeholder: String,
    source: FileKind,
}

#[derive(Default)]
struct History {
    /// The value of each placeholder that a pattern produced. `None` if two values share it.
    values: HashMap<String, Option<String>>,
    /// Those that were restored in another text, where the pattern may no longer match.
    moved: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} only stands in for a secret, which cannot be written here. Keep each placeholder as it is in its file, and \
     have code read secrets from the environment."
)]
pub struct UnknownPlaceholder(String);

/// Whether an environment variable is a secret, based on its `name`, such as `GITHUB_TOKEN`.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    let kind = classify_name(name);
    // Git reads its settings from numbered pairs of variables, and fails if a `KEY` is missing.
    kind != NameKind::Other
        && value.len() >= 7
        && !name.starts_with("GIT_CONFIG_")
        && !(value.starts_with('/') && kind == NameKind::Ambiguous)
        && (is_secret_value(kind, value, FileKind::Secret) || value.contains("PRIVATE KEY"))
}

impl Masker {
    /// Registers the secrets in `text`, the content of a file of that kind.
    pub fn register_file(&mut self, text: &str, file: FileKind) {
        let previous_count = self.secrets.len();
        for found in assignments::find_secrets(text, file) {
            let line_start = text[..found.value.start].rfind(['\n', '\r']).map_or(0, |end| end + 1);
            let context_start = get_subslice_range(text, found.name).start.clamp(line_start, found.value.start);
            let context_start = if found.name.is_empty() { line_start } else { context_start };
            let start = if is_distinctive(&text[found.value.clone()]) { found.value.start } else { context_start };
            self.add_secret(found.name, &text[start..found.value.end], found.value.start - start, file);
        }
        // Each line of a key is registered separately, so that a partial key is masked too.
        for line in token_patterns::find_private_key_lines(text).filter(|line| line.len() >= 16) {
            self.add_secret("", &text[line], 0, file);
        }
        self.rebuild_matcher(previous_count);
    }

    /// Registers the secret values among `variables`.
    pub fn register_variables<'a>(&mut self, variables: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let previous_count = self.secrets.len();
        for (name, value) in variables {
            if is_secret_variable(name, value) {
                let lines = value.lines().filter(|line| line.len() >= 7 && !line.starts_with("-----"));
                for line in lines {
                    let prefix = if is_distinctive(line) { String::new() } else { format!("{name}=") };
                    self.add_secret(name, &format!("{prefix}{line}"), prefix.len(), FileKind::Secret);
                }
            } else if value.contains("://") {
                self.register_file(&format!("{name}={value}"), FileKind::Config);
            }
        }
        self.rebuild_matcher(previous_count);
    }

    fn add_secret(&mut self, name: &str, needle: &str, value_start: usize, source: FileKind) {
        if needle.contains(MASK_PREFIX) || self.secrets.iter().any(|known| known.needle == needle) {
            return;
        }
        let named = format!("{MASK_PREFIX}{name}]");
        let is_unused = !name.is_empty() && self.secrets.iter().all(|known| known.placeholder != named);
        let placeholder = match (is_unused, name) {
            (true, _) => named,
            (false, "") => build_hash_placeholder(needle),
            (false, _) => format!(
                "{MASK_PREFIX}{name}.{}]",
                self.secrets.iter().filter(|known| known.placeholder.contains(name)).count()
            ),
        };
        self.secrets.push(RegisteredSecret { needle: needle.to_owned(), value_start, placeholder, source });
        for needle in list_base64_forms(needle).into_iter().filter(|_| value_start == 0) {
            self.secrets.push(RegisteredSecret {
                placeholder: build_hash_placeholder(&needle),
                needle,
                value_start,
                source,
            });
        }
    }

    fn lock_history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn rebuild_matcher(&mut self, previous_count: usize) {
        if self.secrets.len() > previous_count {
            let finder = AhoCorasick::builder()
                .match_kind(aho_corasick::MatchKind::LeftmostLongest)
                .kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA))
                .build(self.secrets.iter().map(|known| &known.needle));
            self.matcher = Some(finder.expect("the automaton's limit is billions of bytes"));
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.find_spans(text);
        if spans.is_empty() { Cow::Borrowed(text) } else { Cow::Owned(replace_spans(text, spans)) }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    /// Replaces the placeholders in `edited`, which derives from the masked form of `original`, with their values.
    ///
    /// A value from a file of secrets moves only to another one, which `target` tells, since source code gets published.
    pub fn restore(&self, original: &str, edited: &str, target: FileKind) -> Result<String, UnknownPlaceholder> {
        let spans = if edited.contains(MASK_PREFIX) { self.find_spans(original) } else { Vec::new() };
        let mut restored = Vec::new();
        for (start, _) in edited.match_indices(MASK_PREFIX) {
            let line = edited[start..].lines().next().unwrap_or_default();
            let placeholder = line.split_inclusive(']').next().unwrap_or_default();
            let mut own_values =
                spans.iter().filter(|(_, known)| known == placeholder).map(|(range, _)| &original[range.clone()]);
            let value = match own_values.next() {
                Some(value) => own_values.all(|other| other == value).then(|| value.to_owned()),
                None if original.contains(placeholder) || !is_placeholder(placeholder) => continue,
                None => self.move_value(placeholder, target),
            };
            restored.push((
                start..start + placeholder.len(),
                value.ok_or_else(|| UnknownPlaceholder(placeholder.to_owned()))?,
            ));
        }
        Ok(replace_spans(edited, restored))
    }

    fn move_value(&self, placeholder: &str, target: FileKind) -> Option<String> {
        if let Some(known) = self.secrets.iter().find(|known| known.placeholder == placeholder) {
            let stays_masked = known.value_start == 0 || target == FileKind::Secret;
            let stays_private = known.source != FileKind::Secret || target == FileKind::Secret;
            return (stays_masked && stays_private).then(|| known.needle[known.value_start..].to_owned());
        }
        let mut history = self.lock_history();
        let value = history.values.get(placeholder)?.clone()?;
        history.moved.push(value.clone());
        Some(value)
    }

    /// Returns the sorted, non-overlapping secret ranges in `text`, each with its placeholder.
    fn find_spans(&self, text: &str) -> Vec<(Range<usize>, String)> {
        let registered = self.matcher.iter().flat_map(|finder| finder.find_iter(text)).map(|found| {
            let known = &self.secrets[found.pattern()];
            (found.start() + known.value_start..found.end(), known.placeholder.clone())
        });
        let mut ranges = rule_set::find_rule_matches(text);
        ranges.extend(token_patterns::find_tokens(text).chain(token_patterns::find_private_key_lines(text)));
        ranges.extend(assignments::find_secrets(text, FileKind::Text).into_iter().map(|found| found.value));
        let mut history = self.lock_history();
        ranges.extend(
            history
                .moved
                .iter()
                .flat_map(|value| text.match_indices(value).map(|(start, _)| start..start + value.len())),
        );
        // What follows the prefix of a placeholder can look like a key with its value.
        ranges.retain(|range| !text[range.clone()].contains("masked:") && !text[..range.start].ends_with(MASK_PREFIX));
        let record = |range: Range<usize>| {
            let (value, placeholder) = (&text[range.clone()], build_hash_placeholder(&text[range.clone()]));
            history
                .values
                .entry(placeholder.clone())
                .or_insert_with(|| Some(value.to_owned()))
                .take_if(|known| known != value);
            (range, placeholder)
        };
        let mut spans: Vec<_> = registered.chain(ranges.into_iter().map(record)).collect();
        spans.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut end = 0;
        spans.retain_mut(|(range, placeholder)| {
            let extends_range = range.end > end;
            if extends_range && range.start < end {
                range.start = end;
                *placeholder = build_hash_placeholder(&text[range.clone()]);
            }
            end = end.max(range.end);
            extends_range
        });
        spans
    }
}

/// The FNV-1a hash is stable across processes, and too short to confirm a guess of the value.
fn build_hash_placeholder(value: &str) -> String {
    let hash = value.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    if value.len() < 20 { format!("{MASK_PREFIX}{:04x}]", hash >> 16) } else { format!("{MASK_PREFIX}{hash:08x}]") }
}

fn is_placeholder(text: &str) -> bool {
    let name = text.strip_prefix(MASK_PREFIX).and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    name.starts_with(|first| first != '.')
        && name.chars().all(|character| character.is_alphanumeric() || "_-.".contains(character))
}

/// What Base64 makes of `value` at each alignment, without the characters that depend on its neighbors.
fn list_base64_forms(value: &str) -> Vec<String> {
    let groups = (0..3).filter_map(|start| Some(value.as_bytes().get(start..)?.as_chunks::<3>().0.as_flattened()));
    groups.filter(|bytes| bytes.len() >= 9).map(|bytes| base64::prelude::BASE64_STANDARD.encode(bytes)).collect()
}

fn replace_spans(text: &str, spans: Vec<(Range<usize>, impl AsRef<str>)>) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, replacement) in spans {
        result.push_str(&text[copied..range.start]);
        result.push_str(replacement.as_ref());
        copied = range.end;
    }
    result + &text[copied..]
}

/// Returns the byte range of `part`, which must be a subslice of `text`.
fn get_subslice_range(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

#[cfg(test)]
mod tests;
