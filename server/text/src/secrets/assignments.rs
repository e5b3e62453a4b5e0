//! Finds secrets by the key before them, in any format: dotenv, INI, YAML, JSON, XML, HCL, URLs and source code.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::values::{NameKind, classify_name, is_random_like, is_secret_value};
use super::{FileKind, MASK_PREFIX, get_subslice_range};

/// Every name that `classify_name` accepts has one of these.
static STEMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let stems =
        ["pass", "pw", "psk", "secret", "token", "cred", "key", "auth", "salt", "cookie", "_pin", "_pat", "sig"];
    AhoCorasick::builder().ascii_case_insensitive(true).build(stems).expect("the patterns are few")
});
/// A format that has a name and its value as two fields calls the second one of these.
const VALUE_FIELDS: [&str; 4] = ["value", "string", "default", "data"];
const AUTHORIZATION_SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "token "];
const MAX_NAME_BYTES: usize = 100;
const MAX_VALUE_BYTES: usize = 16 * 1024;

pub(super) struct SecretMatch<'a> {
    /// Empty if the value has none.
    pub name: &'a str,
    /// Within one line.
    pub value: Range<usize>,
}

/// Commented-out lines count too, since an old key is often still valid.
pub(super) fn find_secrets(text: &str, file: FileKind) -> Vec<SecretMatch<'_>> {
    let mut found = Vec::new();
    let mut add = |name, value: &str| {
        let lines =
            value.split(['\n', '\r']).map(str::trim).filter(|line| line.len() >= 4 || line.len() == value.len());
        found.extend(lines.map(|line| SecretMatch { name, value: get_subslice_range(text, line) }));
    };
    let mut name_end = 0;
    for stem in STEMS.find_iter(text) {
        if stem.start() < name_end {
            continue;
        }
        let name = expand_name(text, stem.range());
        name_end = get_subslice_range(text, name).end;
        let Some(value) = parse_value(text, name_end, file).filter(|_| name.len() <= MAX_NAME_BYTES) else { continue };
        let value = AUTHORIZATION_SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
        if is_secret_value(classify_name(name), value, file) {
            add(name, value);
        }
    }
    for (start, _) in text.match_indices("://") {
        let before = text[text.floor_char_boundary(start.saturating_sub(MAX_NAME_BYTES))..start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let name = before.split_once('=').map_or(&before[..0], |(name, _)| {
            name.trim_end().rsplit(|character| !is_name_character(character)).next().unwrap_or(name)
        });
        find_url_secrets(&text[start + 3..], file).into_iter().for_each(|value| add(name, value));
    }
    if file == FileKind::Secret {
        text.lines().filter_map(|line| find_unlabeled_secret(text, line)).for_each(|(name, value)| add(name, value));
    }
    found
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

fn expand_name(text: &str, stem: Range<usize>) -> &str {
    let start = text[..stem.start].trim_end_matches(is_name_character).len();
    &text[start..text.len() - text[stem.end..].trim_start_matches(is_name_character).len()]
}

/// The value of the key that ends at `name_end`.
fn parse_value(text: &str, name_end: usize, file: FileKind) -> Option<&str> {
    let after_name = &text[name_end..text.floor_char_boundary(name_end + MAX_VALUE_BYTES)];
    let line_start = || text[..name_end].rsplit('\n').next().unwrap_or_default();
    let punctuation = |character: char| character.is_whitespace() || "\"',<>{".contains(character);
    let next_field = after_name.trim_start_matches("</key>").trim_start_matches(punctuation);
    let second_field = VALUE_FIELDS.iter().find_map(|field| {
        next_field
            .get(..field.len())
            .filter(|word| word.eq_ignore_ascii_case(field))
            .map(|word| &next_field[word.len()..])
    });
    let second_field = second_field.filter(|rest| rest.trim_start_matches(['"', ' ']).starts_with([':', '=', '>']));
    let key_end = second_field.unwrap_or(after_name);
    let rest = key_end.trim_start_matches(['"', '\'', ']', '\\']).trim_start_matches([' ', '\t']);
    let is_quoted_key = key_end.starts_with(['"', '\'']);
    let separator = ["=>", ":=", "==", "::", "=", ":", ">", ","]
        .into_iter()
        .find(|separator| rest.starts_with(separator))
        .unwrap_or_default();
    let raw_value = rest[separator.len()..].trim_start_matches([' ', '\t']);
    let line = raw_value.split(['\n', '\r']).next()?;
    match separator {
        "==" | "::" => return None,
        // `define('NAME', 'value')`
        "," if !is_quoted_key || file > FileKind::SourceSettings || !line_start().contains('(') => return None,
        ">" => return Some(line.trim_start_matches("<![CDATA[").split_once("</")?.0.trim_end_matches("]]>")),
        // `requirepass value` and `ENV NAME value`, but not a sentence.
        "" if is_quoted_key
            || raw_value.len() == key_end.len()
            || line_start().trim_start().starts_with(['#', ';', '/']) =>
        {
            return None;
        }
        "" if file < FileKind::Secret
            && (file == FileKind::Text || line.trim_end().contains(' ') || line_start().contains([':', '='])) =>
        {
            return None;
        }
        _ => {}
    }
    if let Some(quote) = raw_value.chars().next().filter(|first| matches!(first, '"' | '\'' | '`')) {
        let content = &raw_value[1..];
        let end =
            content.match_indices(quote).map(|(offset, _)| offset).find(|offset| !content[..*offset].ends_with('\\'));
        // An unclosed quote must not consume the lines up to the next value's opening quote.
        let is_closed =
            |end: &usize| *end < line.len() || content[end + 1..].lines().next().unwrap_or_default().trim().is_empty();
        return end
            .filter(is_closed)
            .map(|end| &content[..end])
            .or((file == FileKind::Secret).then(|| line[1..].trim_end()));
    }
    if file >= FileKind::Config && line.starts_with(['|', '>']) && line.trim_end().len() <= 2 {
        return raw_value.lines().nth(1).map(str::trim);
    }
    // Inside a connection string or a URL, more follows the value.
    let is_embedded =
        separator.is_empty() || line_start().contains([';', '?', '&', '"', '\'', '=', '{']) && !is_quoted_key;
    if file >= FileKind::Config && !is_embedded {
        let value = line.split(" #").next()?.split("\t#").next()?.trim_end().trim_end_matches([',', '\\']).trim_end();
        let is_structure = file == FileKind::Config
            && (is_quoted_key
                || value.starts_with(['[', '{', '!', '*', '&']) && !is_random_like(value)
                || value.contains('(') && value.ends_with(')'));
        return (!is_structure).then_some(value);
    }
    let value = line.split(|next: char| next.is_whitespace() || ";&\"'`,".contains(next)).next()?;
    let is_expression = value.contains(['(', '[', '{', ')', '}']) || file < FileKind::Config && value.contains('.');
    (!is_expression
        && (file != FileKind::SourceSettings
            || raw_value.len() + 1 == key_end.len() && is_embedded && line_start().contains(';')))
    .then_some(value)
}

/// The password of the URL whose scheme is before `rest`, and in a file of secrets also its generated parts.
fn find_url_secrets(rest: &str, file: FileKind) -> Vec<&str> {
    let url = rest.split(|next: char| next.is_whitespace() || "\"'<>`".contains(next)).next().unwrap_or_default();
    let is_generated = |part: &&str| part.len() >= 16 && !part.contains('.') && is_random_like(part);
    let credentials = url.rsplit_once('@').map(|(credentials, _)| credentials);
    let password = credentials.and_then(|credentials| match credentials.split_once(':') {
        Some((user, password)) => {
            let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            (!user.contains('/') && !is_port && !password.is_empty() && !password.starts_with(['$', '{', '%']))
                .then_some(password)
        }
        None => Some(credentials).filter(|user| !user.contains('/')).filter(is_generated),
    });
    // Documentation and tests are full of `user:password@`.
    let is_real = |password: &&str| {
        file != FileKind::Text || password.len() >= 8 && password.contains(|next: char| next.is_ascii_digit())
    };
    let parts = url.split(['/', '?', '&', '=', ':', '@']).filter(|_| file == FileKind::Secret).filter(is_generated);
    password.filter(is_real).into_iter().chain(parts).filter(|secret| !secret.contains(MASK_PREFIX)).collect()
}

/// A generated value under an ordinary name, a file that is only a key, or the last field of `host:user:password`.
fn find_unlabeled_secret<'a>(text: &'a str, line: &'a str) -> Option<(&'a str, &'a str)> {
    let line = line.trim().trim_start_matches('\u{feff}');
    match line.trim_end_matches('=').split_once('=').or_else(|| line.split_once(": ")) {
        Some((key, _)) => {
            let name = key.trim_end().rsplit(|character| !is_name_character(character)).next()?;
            let value = parse_value(text, get_subslice_range(text, name).end, FileKind::Secret)?;
            let is_other = classify_name(name) == NameKind::Other && !value.contains(';');
            (is_other && is_secret_value(NameKind::Other, value, FileKind::Secret)).then_some((name, value))
        }
        None if line.starts_with(['#', '[']) || line.ends_with('=') && line.len() < 20 || line.contains(' ') => None,
        None => {
            let is_whole_file = text.trim().len() == line.len() || line.contains(':');
            let (value, kind) =
                (line.rsplit(':').next()?, if is_whole_file { NameKind::Secret } else { NameKind::Other });
            (!line.contains("://") && is_secret_value(kind, value, FileKind::Secret)).then_some((&line[..0], value))
        }
    }
}
