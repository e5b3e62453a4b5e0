//! Line normalization, comparison and typo detection.

/// Keywords that precede a declared name.
const DECLARATION_KEYWORDS: [&str; 12] =
    ["class", "def", "enum", "fn", "func", "function", "impl", "interface", "module", "struct", "trait", "type"];
const COMMENT_PREFIXES: [&str; 8] = ["//", "/*", "{/*", "<!--", "#", "--", "* ", ";"];

pub(super) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub(super) fn get_indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub(super) fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub(super) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_word_character(character)).filter(|word| !word.is_empty())
}

pub(super) fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let is_directive = ["#[", "#!", "#include", "#define", "#if"].iter().any(|start| line.starts_with(start));
    !is_directive && COMMENT_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
}

/// Returns `line` without whitespace and with typographic punctuation converted to ASCII. Lines with equal keys differ
/// only in formatting.
pub(super) fn compute_key(line: &str) -> String {
    let mut key = String::with_capacity(line.len());
    for character in line.chars() {
        match character {
            // A long dash is typed as one hyphen or as two.
            '-' | '\u{2010}'..='\u{2015}' | '\u{2212}' if key.ends_with('-') => {}
            '!'..='~' => key.push(character),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => key.push('-'),
            '\u{2018}'..='\u{201B}' => key.push('\''),
            '\u{201C}'..='\u{201F}' => key.push('"'),
            '…' => key.push_str("..."),
            _ if character.is_whitespace() => {}
            _ => key.push(character),
        }
    }
    key
}

/// Whether the lines differ only in leading or trailing whitespace, or in the length of whitespace runs outside quotes.
pub(super) fn is_equivalent(first: &str, second: &str) -> bool {
    let collapse_whitespace = |line: &str| {
        let (mut collapsed, mut quote, mut escaped) = (String::new(), None, false);
        for character in line.trim().chars() {
            match (quote, character) {
                (None, ' ' | '\t') if collapsed.ends_with(' ') => {}
                (None, '\t') => collapsed.push(' '),
                _ => collapsed.push(character),
            }
            match (quote, character) {
                (None, '"' | '\'' | '`') => quote = Some(character),
                (Some(open), _) if open == character && !escaped => quote = None,
                _ => {}
            }
            escaped = character == '\\' && !escaped;
        }
        collapsed
    };
    first == second || collapse_whitespace(first) == collapse_whitespace(second)
}

/// Whether `edit_line` is `file_line` with one typo, rather than a line of similar code.
///
/// Similar code differs in digits, operators, affixes or the declared name. A typo changes the interior of a word and
/// produces a word that does not occur in `file`.
pub(super) fn is_typo(edit_line: &str, file_line: &str, file: &str) -> bool {
    let (edit_words, file_words): (Vec<_>, Vec<_>) =
        (split_words(edit_line).collect(), split_words(file_line).collect());
    let Some(index) = edit_words.iter().zip(&file_words).position(|(a, b)| a != b) else { return false };
    let (misspelled, correct) = (edit_words[index], file_words[index]);
    let start = misspelled.as_ptr().addr() - edit_line.as_ptr().addr();
    let (before, after) = (&edit_line[..start], &edit_line[start + misspelled.len()..]);
    if compute_key(&[before, correct, after].concat()) != compute_key(file_line) {
        return false;
    }
    let Some(typo) = Typo::classify(misspelled, correct) else { return false };
    if is_comment(file_line) || before.contains("// ") || before.contains("# ") {
        return typo.letter_count >= 4;
    }
    let plausible = match typo.kind {
        TypoKind::Swapped => typo.letter_count >= 4,
        TypoKind::Dropped | TypoKind::Doubled => {
            typo.letter_count >= 5 && typo.is_interior && !is_declaration(before, after)
        }
        TypoKind::Other => false,
    };
    plausible && !split_words(file).any(|word| word == misspelled)
}

fn is_declaration(before: &str, after: &str) -> bool {
    let first_word = split_words(before).next().unwrap_or_default();
    let is_statement = ["if", "else", "for", "while", "switch", "match", "return"].contains(&first_word);
    let is_signature = after.trim_start().starts_with('(')
        && (first_word == "func" || !before.contains(['=', '(', '.']))
        && (after.trim_end().ends_with('{') || !(first_word.is_empty() || after.trim_end().ends_with(';')));
    split_words(before).last().is_some_and(|word| DECLARATION_KEYWORDS.contains(&word))
        || (is_signature && !is_statement)
}

struct Typo {
    kind: TypoKind,
    /// The length of the run of letters that contains the typo.
    letter_count: usize,
    /// Whether that run extends to both sides of the typo.
    is_interior: bool,
}

enum TypoKind {
    Swapped,
    Dropped,
    Doubled,
    Other,
}

impl Typo {
    fn classify(misspelled: &str, correct: &str) -> Option<Self> {
        let (misspelled, correct): (Vec<_>, Vec<_>) = (misspelled.chars().collect(), correct.chars().collect());
        let index = misspelled.iter().zip(&correct).take_while(|(a, b)| a == b).count();
        let is_letter = |character: &char| character.is_alphabetic();
        let doubles = |character: &char| correct[..index].last() == Some(character);
        let kind = match (&misspelled[index..], &correct[index..]) {
            ([a, b, rest @ ..], [c, d, same @ ..]) if (a, b, rest) == (d, c, same) && is_letter(a) && is_letter(b) => {
                TypoKind::Swapped
            }
            (rest, [_, same @ ..]) if rest == same && is_single_letter_segment(&correct, index) => TypoKind::Other,
            (rest, [dropped, same @ ..]) if rest == same && is_letter(dropped) => TypoKind::Dropped,
            ([extra, rest @ ..], same) if rest == same && is_letter(extra) && doubles(extra) => TypoKind::Doubled,
            ([extra, rest @ ..], same) if rest == same && is_letter(extra) => TypoKind::Other,
            ([a, rest @ ..], [b, same @ ..]) if rest == same && is_letter(a) && is_letter(b) => TypoKind::Other,
            _ => return None,
        };
        let before = correct[..index].iter().rev().take_while(|character| is_letter(character)).count();
        let after = correct[index..].iter().take_while(|character| is_letter(character)).count();
        Some(Self { kind, letter_count: before + after, is_interior: before > 0 && after > 1 })
    }
}

/// Whether `name[index]` is a one-letter camel-case segment, such as the `U` in `readUInt`.
fn is_single_letter_segment(name: &[char], index: usize) -> bool {
    matches!(name.get(index.wrapping_sub(1)..index + 2), Some([a, b, c]) if a.is_lowercase() && b.is_uppercase() && c.is_uppercase())
}
