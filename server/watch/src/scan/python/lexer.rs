//! Tokenizes Python. Its strings and comments need no parser, and a syntax tree costs ten times as much.

use crate::scan::tokens::{Kind, Token};

pub(in crate::scan) fn tokenize(text: &str) -> Vec<Token<'_>> {
    let bytes = text.as_bytes();
    let scan_while = |from: usize, predicate: fn(u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| predicate(**byte)).count()
    };
    let mut tokens = Vec::with_capacity(text.len() / 5);
    let (mut offset, mut line, mut line_start, mut depth, mut opens_line) = (0, 1, 0, 0usize, true);
    while let Some(&byte) = bytes.get(offset) {
        let (kind, end) = match byte {
            b'\n' => {
                let is_continued = text[..offset].trim_end_matches('\r').ends_with('\\')
                    && tokens.last().is_none_or(|last: &Token| last.kind != Kind::Comment);
                opens_line |= depth == 0 && !is_continued;
                (offset, line, line_start) = (offset + 1, line + 1, offset + 1);
                continue;
            }
            b' ' | b'\t' | b'\r' | b'\x0C' | b'\\' => {
                offset += 1;
                continue;
            }
            b'#' => (Kind::Comment, scan_while(offset, |byte| byte != b'\n')),
            b'"' | b'\'' => (Kind::String, find_string_end(bytes, offset, false)),
            _ if is_in_word(byte) => {
                let end = scan_while(offset, is_in_word);
                let prefix = &bytes[offset..end];
                let is_prefix = prefix.len() <= 2 && prefix.iter().all(|byte| b"rbuftRBUFT".contains(byte));
                match bytes.get(end) {
                    Some(b'"' | b'\'') if is_prefix => {
                        (Kind::String, find_string_end(bytes, end, prefix.iter().any(|byte| b"ftFT".contains(byte))))
                    }
                    _ => (Kind::Code, end),
                }
            }
            _ => {
                depth =
                    (depth + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(b")]}".contains(&byte)));
                (Kind::Code, offset + 1)
            }
        };
        if kind != Kind::Comment && std::mem::take(&mut opens_line) {
            tokens.push(Token { kind: Kind::Indent, text: &text[line_start..offset], line });
        }
        tokens.push(Token { kind, text: &text[offset..end], line });
        if kind == Kind::String {
            line += text[offset..end].matches('\n').count() as u32;
        }
        offset = end;
    }
    tokens
}

/// Each logical line's indent token, and the tokens after it. `tokens` must contain no comments.
pub(super) fn split_logical_lines<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> impl Iterator<Item = (Token<'a>, &'t [Token<'a>])> {
    tokens.chunk_by(|_, next| next.kind != Kind::Indent).map(|line| (line[0], &line[1..]))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// An unterminated string ends at the end of the line or, if it is triple-quoted, of the file.
fn find_string_end(bytes: &[u8], start: usize, has_fields: bool) -> usize {
    let is_triple = bytes[start..].starts_with(&[bytes[start]; 3]);
    let quote = &bytes[start..start + if is_triple { 3 } else { 1 }];
    let (mut offset, mut fields, mut in_inner_string) = (start + quote.len(), 0, false);
    while let Some(&byte) = bytes.get(offset) {
        match byte {
            b'\\' if bytes[offset + 1..].starts_with(b"\r\n") => offset += 2,
            b'\\' if !matches!(bytes.get(offset + 1), Some(b'{' | b'}')) => offset += 1,
            b'\n' if !is_triple => return offset,
            // Since Python 3.12, a field may use the string's own quotes.
            _ if byte == quote[0] && fields > 0 && !is_triple => in_inner_string = !in_inner_string,
            _ if byte == quote[0] && bytes[offset..].starts_with(quote) => return offset + quote.len(),
            b'{' if has_fields && fields == 0 && bytes.get(offset + 1) == Some(&b'{') => offset += 1,
            b'{' if has_fields && !in_inner_string => fields += 1,
            b'}' if fields > 0 && !in_inner_string => fields -= 1,
            _ => {}
        }
        offset += 1;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn tokens_cover_any_text_and_have_correct_line_numbers(text in "(f|rb|\"|'|'''|\"\"\"|\\\\|\r\n|\n|#|é|[ {}()x.]){0,40}") {
            let tokens = tokenize(&text);
            let strip_whitespace = |text: &str| text.replace([' ', '\r', '\n', '\\'], "");
            let joined: String = tokens.iter().map(|token| token.text).collect();
            prop_assert_eq!(strip_whitespace(&joined), strip_whitespace(&text));
            for token in tokens.iter().filter(|token| token.kind != Kind::Indent) {
                let start = token.text.as_ptr().addr() - text.as_ptr().addr();
                prop_assert_eq!(token.line as usize, text[..start].matches('\n').count() + 1);
            }
        }
    }
}
