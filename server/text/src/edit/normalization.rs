//! Normalizes an edit by removing code fences, line numbers and double escaping.
//!
//! A normalization applies only if `old_text` has that artifact. The literal text is always tried first.

use super::line;

/// `old_text` and `new_text`, with LF endings.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct NormalizedEdit {
    pub old: String,
    pub new: String,
}

impl NormalizedEdit {
    /// Whether `new` has more word bytes than `old`, so that applying the edit twice would duplicate content.
    pub fn adds_words(&self) -> bool {
        let count_word_bytes = |text| line::split_words(text).map(str::len).sum::<usize>();
        count_word_bytes(&self.new) > count_word_bytes(&self.old)
    }
}

/// Returns the candidates, ordered from the most literal to the most normalized.
pub(super) fn normalize_edit(old: &str, new: &str, file: &str) -> Vec<NormalizedEdit> {
    let normalize_endings = |text: &str| text.strip_prefix('\u{FEFF}').unwrap_or(text).replace("\r\n", "\n");
    let (old, new) = (normalize_endings(old), normalize_endings(new));
    let mut candidates = vec![NormalizedEdit { new: strip_new_text_numbering(&old, &new).unwrap_or(new), old }];
    let unescaped = [unescape(&candidates[0], EscapeMode::Json), unescape(&candidates[0], EscapeMode::Inferred)];
    candidates.extend(unescaped.into_iter().flatten());
    candidates.dedup();
    let unfenced: Vec<_> = candidates.iter().filter_map(strip_fences).collect();
    // If `file` contains fences, a fence in `old_text` is file content.
    if !unfenced.is_empty() && !file.lines().any(|line| line.trim_start().starts_with("```")) {
        candidates.extend(unfenced);
    }
    candidates.extend(candidates.iter().filter_map(strip_numbering).collect::<Vec<_>>());
    candidates.retain(|edit| !edit.old.is_empty());
    candidates
}

fn strip_fences(edit: &NormalizedEdit) -> Option<NormalizedEdit> {
    let extract_body = |text: &str| {
        let (opening, rest) = text.trim().split_once('\n')?;
        let label = opening.trim_start_matches('`');
        let fence = opening.strip_suffix(label).filter(|fence| fence.len() >= 3 && !label.contains('`'))?;
        let body = rest.strip_suffix(fence)?.trim_end_matches(' ');
        if body.is_empty() { Some(String::new()) } else { body.strip_suffix('\n').map(str::to_owned) }
    };
    Some(NormalizedEdit { old: extract_body(&edit.old)?, new: extract_body(&edit.new).unwrap_or(edit.new.clone()) })
}

/// Splits `line` into its line number, separator and content.
fn split_number(line: &str) -> Option<(usize, &'static str, &str)> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit()).unwrap_or(line.len()));
    let strip_separator = |separator: &'static str| Some((separator, rest.strip_prefix(separator)?));
    let (separator, rest) = match ["\t", " |", "|", " │", "│", "→", ":"].into_iter().find_map(strip_separator) {
        Some(found) => found,
        // The trailing tab of a blank line was trimmed.
        None if rest.is_empty() => ("\t", ""),
        None => return None,
    };
    Some((digits.parse().ok()?, separator, rest))
}

/// The line number format of a listing.
struct Numbering {
    separator: &'static str,
    /// Whether a space follows the separator.
    padded: bool,
}

impl Numbering {
    fn detect(text: &str) -> Option<Self> {
        let lines = text.lines().filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.map(split_number).collect::<Option<_>>()?;
        let mark = lines.first()?.1;
        let in_order = lines.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[1].1 == mark);
        let padded = lines.iter().all(|(.., rest)| rest.is_empty() || rest.starts_with(' '));
        in_order.then_some(Self { separator: mark, padded: padded && !["\t", "→"].contains(&mark) })
    }

    fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (.., rest) = split_number(line).filter(|(_, mark, _)| *mark == self.separator)?;
        Some(if self.padded { rest.strip_prefix(' ').unwrap_or(rest) } else { rest })
    }

    fn strip_all(&self, text: &str) -> String {
        text.split('\n').map(|line| self.strip(line).unwrap_or(line)).collect::<Vec<_>>().join("\n")
    }
}

/// `text` without its line numbers, if every line has one, as in `read_file`'s output.
pub fn strip_line_numbers(text: &str) -> Option<String> {
    // Numeric map keys are also followed by a colon.
    Numbering::detect(text)
        .filter(|numbering| numbering.separator != ":" || text.lines().count() > 3)
        .map(|numbering| numbering.strip_all(text))
}

fn strip_numbering(edit: &NormalizedEdit) -> Option<NormalizedEdit> {
    let numbering = Numbering::detect(&edit.old)?;
    let old = numbering.strip_all(&edit.old);
    let lines = || edit.new.lines().filter(|line| !line.is_empty());
    // Source lines can resemble numbered lines, such as numeric map keys.
    let is_numbered = |line: &&str| numbering.strip(line).is_some() && !old.lines().any(|old_line| old_line == *line);
    let numbered_count = lines().filter(is_numbered).count();
    let repeats_a_line = lines().any(|line| edit.old.lines().any(|old_line| old_line == line));
    let new = if numbered_count == lines().count() || repeats_a_line {
        numbering.strip_all(&edit.new)
    } else if numbered_count == 0 || lines().next().is_some_and(|first| !is_numbered(&first)) {
        edit.new.clone()
    } else {
        return None;
    };
    Some(NormalizedEdit { old, new })
}

/// Strips the line numbers from `new` if `old` has none.
fn strip_new_text_numbering(old: &str, new: &str) -> Option<String> {
    let numbering = Numbering::detect(new).filter(|_| old.lines().all(|line| split_number(line).is_none()))?;
    let stripped = numbering.strip_all(new);
    let is_shared = |line: &str| !line::is_blank(line) && old.lines().any(|old_line| old_line == line);
    // If the numbers are the only difference, adding them is the intended edit.
    (stripped.lines().any(is_shared) && stripped.trim() != old.trim()).then_some(stripped)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EscapeMode {
    /// The texts are the contents of JSON string literals.
    Json,
    /// Unescapes only the characters that never appear unescaped.
    Inferred,
}

fn unescape(edit: &NormalizedEdit, escapes: EscapeMode) -> Option<NormalizedEdit> {
    let both = [&edit.old, &edit.new];
    let is_always_escaped = |character: char| {
        let is_escaped = |text: &str, offset: usize| character != '\n' && text[..offset].ends_with('\\');
        both.iter().all(|text| text.match_indices(character).all(|(offset, _)| is_escaped(text, offset)))
    };
    let decode = |text: &str| match escapes {
        EscapeMode::Json => serde_json::from_str::<String>(&format!("\"{text}\"")).ok(),
        EscapeMode::Inferred => {
            let mut text = text.to_owned();
            for quote in ['"', '\''].into_iter().filter(|quote| is_always_escaped(*quote)) {
                text = text.replace(&format!("\\{quote}"), &quote.to_string());
            }
            if is_always_escaped('\n') && edit.old.contains("\\n") {
                let lines = text.replace("\\r\\n", "\\n");
                text = lines.split("\\n").map(unescape_indent).collect::<Vec<_>>().join("\n");
            }
            Some(text)
        }
    };
    let [old, new] = both.map(|text| Some(decode(text)?.replace("\r\n", "\n")));
    let (old, new) = (old.filter(|old| *old != edit.old)?, new?);
    // Decoding a `\n` inside a string literal in the code would split that literal across two lines.
    let breaks_a_string = ['"', '\''].into_iter().any(|quote| {
        let count_unbalanced_lines = |text: &str| {
            let triple = quote.to_string().repeat(3);
            text.lines().filter(|line| line.replace(&triple, "").matches(quote).count() % 2 == 1).count()
        };
        count_unbalanced_lines(&new) >= count_unbalanced_lines(&old) + 2
    });
    (!breaks_a_string).then_some(NormalizedEdit { old, new })
}

fn unescape_indent(line: &str) -> String {
    let rest = line.trim_start_matches("\\t");
    "\t".repeat((line.len() - rest.len()) / 2) + rest
}
