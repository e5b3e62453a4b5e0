//! Judges a key's name, and the value under it.

use super::{FileKind, MASK_PREFIX};

/// The last word of a name ends in one of these, as in `DBPWD`.
const SECRET_SUFFIXES: [&str; 9] =
    ["PASSWORD", "PASSWD", "PWD", "PASSPHRASE", "SECRET", "TOKEN", "CREDENTIAL", "APIKEY", "REQUIREPASS"];
const SECRET_WORDS: [&str; 5] = ["PASS", "PW", "PSK", "MASTERAUTH", "CREDENTIALS"];
/// Before `KEY`, these make it a credential rather than a dictionary's key.
const KEY_QUALIFIERS: &str =
    "ACCESS ACCOUNT API APP AUTH ENCRYPTION LICENSE MASTER PRIVATE SECRET SIGNING SUBSCRIPTION";
const AMBIGUOUS_SUFFIXES: [&str; 8] = ["KEY", "KEYS", "SECRETS", "TOKENS", "AUTH", "AUTHORIZATION", "SALT", "COOKIE"];
const AMBIGUOUS_WORDS: [&str; 3] = ["PIN", "PAT", "SIG"];
/// A name that ends in one of these is a plain setting, whatever its other words.
const SETTING_WORDS: &str = "ADDR ADDRESS ALGORITHM BUCKET CLASS DIR DOMAIN EMAIL EXPIRY FIELD FILE HEADER HOST IMAGE \
    LABEL LENGTH MODE MODEL NAME PATH PREFIX PROVIDER REGION SOCK TIMEOUT TTL TYPE URI URL USER USERNAME VERSION";
const KEYWORDS: &str =
    "true false yes no on off null none nil undefined string required optional read write inherit include omit";
const PATH_PREFIXES: &str =
    "./ ../ ~/ /app/ /dev/ /etc/ /home/ /mnt/ /opt/ /root/ /run/ /srv/ /tmp/ /Users/ /usr/ /var/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NameKind {
    Setting,
    Other,
    /// Such as `key`, which may name anything.
    Ambiguous,
    Secret,
}

pub(super) fn classify_name(name: &str) -> NameKind {
    let mut words = vec![String::new()];
    for (previous, character) in std::iter::once('_').chain(name.chars()).zip(name.chars()) {
        if !character.is_alphabetic() || previous.is_lowercase() && character.is_uppercase() {
            words.push(String::new());
        }
        words
            .last_mut()
            .into_iter()
            .filter(|_| character.is_alphabetic())
            .for_each(|word| word.push(character.to_ascii_uppercase()));
    }
    words.retain(|word| !word.is_empty());
    let is_secret =
        |word: &String| SECRET_WORDS.contains(&&**word) || SECRET_SUFFIXES.iter().any(|suffix| word.ends_with(suffix));
    let is_ambiguous = |word: &String| {
        AMBIGUOUS_WORDS.contains(&&**word) || AMBIGUOUS_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))
    };
    match &words[..] {
        _ if ["PWD", "OLDPWD"].contains(&name) => NameKind::Ambiguous,
        [.., last] if is_listed(SETTING_WORDS, last) => NameKind::Setting,
        [.., qualifier, _] if ["PUBLIC", "PUBLISHABLE"].contains(&&**qualifier) => NameKind::Setting,
        [.., last] if is_secret(last) => NameKind::Secret,
        [.., qualifier, last] if last == "KEY" && is_listed(KEY_QUALIFIERS, qualifier) => NameKind::Secret,
        _ if words.iter().any(|word| is_secret(word) || is_ambiguous(word)) => NameKind::Ambiguous,
        _ => NameKind::Other,
    }
}

/// Whether `value` is a secret, under a name of that kind and in a file of that kind.
pub(super) fn is_secret_value(name: NameKind, value: &str, file: FileKind) -> bool {
    let is_reference =
        value.starts_with("${") || value.contains("{{") || value.contains(MASK_PREFIX) || value.contains("-----");
    let is_variable =
        value.strip_prefix(['$', '%', '<']).is_some_and(|rest| is_words(rest.trim_end_matches(['%', '>'])));
    let is_path = PATH_PREFIXES.split(' ').any(|prefix| value.starts_with(prefix)) || value.contains("://");
    if value.len() < 4 || is_reference || is_variable || is_path || is_listed(KEYWORDS, &value.to_ascii_lowercase()) {
        return false;
    }
    let has_space = value.contains(char::is_whitespace);
    let is_label =
        value.starts_with(char::is_uppercase) && value.chars().skip(1).all(|next| next.is_lowercase() || next == ' ');
    let is_version =
        value.contains('.') && value.chars().all(|next| next.is_ascii_digit() || "^~<>=.*x ".contains(next));
    let is_long_random = value.len() >= 20 && is_random_like(value);
    match (file, name) {
        (_, NameKind::Setting) => false,
        (FileKind::Secret, NameKind::Secret) => true,
        (FileKind::Secret, NameKind::Ambiguous) => {
            value.len() >= 16 || !is_words(value) && value.parse::<u32>().is_err()
        }
        (FileKind::Secret, NameKind::Other) => value.len() >= 12 && is_random_like(value),
        (_, NameKind::Other) => false,
        (FileKind::Config | FileKind::SourceSettings, NameKind::Secret) => {
            !is_label && !is_version && (!has_space || value.is_ascii())
        }
        (FileKind::Config | FileKind::SourceSettings, NameKind::Ambiguous) => {
            value.len() >= 16 && is_random_like(value)
        }
        (FileKind::Text, NameKind::Secret) => value.len() >= 10 && is_random_like(value),
        (FileKind::Text, NameKind::Ambiguous) => is_long_random && value.len() >= 32,
    }
}

/// Whether it alternates among digits, letters of either case and symbols more than words and numbers do.
pub(super) fn is_random_like(value: &str) -> bool {
    let classify = |byte: &u8| match byte {
        b'0'..=b'9' => Some(0),
        b'a'..=b'z' => Some(1),
        b'A'..=b'Z' => Some(2),
        b'_' | b'-' | b'.' | b':' | b'/' => None,
        _ => Some(3),
    };
    let classes: Vec<_> = value.as_bytes().iter().filter_map(classify).collect();
    // A capital letter before a small one starts a word.
    let change_count = classes.windows(2).filter(|pair| pair[0] != pair[1] && **pair != [2, 1]).count();
    let is_long_mix = value.len() >= 20 && change_count * 4 >= value.len();
    value.is_ascii()
        && !value.contains(char::is_whitespace)
        && (classes.contains(&0) && change_count >= 3.max(value.len().min(60) / 8) || is_long_mix)
}

/// Whether `value` is unlikely to occur in code by coincidence, so that it can be masked everywhere.
pub(super) fn is_distinctive(value: &str) -> bool {
    let is_number = value.chars().all(|character| character.is_ascii_digit());
    let is_identifier = value.chars().all(|character| character.is_ascii_alphabetic() || character == '_');
    value.len()
        >= if is_identifier {
            16
        } else if is_words(value) || is_number {
            12
        } else {
            7
        }
}

fn is_words(value: &str) -> bool {
    value.chars().all(|character| character.is_alphabetic() || "_-.: ".contains(character))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}
