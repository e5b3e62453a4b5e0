//! Parses lenient JSON and Python literals. Truncated input is never completed.

use serde_json::{Map, Value};

use super::cursor::{Cursor, ParseError, ParseResult};

const MAX_DEPTH: usize = 64;
/// The quotation tokens of Gemma and FunctionGemma, inside which nothing is escaped.
pub(super) const RAW_QUOTES: [&str; 2] = ["<|\"|>", "<escape>"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Json,
    Python,
}

/// Accepts raw line breaks in strings, single quotes, bare keys and trailing commas.
pub fn parse_lenient_json(text: &str) -> Option<Value> {
    let mut cursor = Cursor { rest: text, ended: true };
    parse_value(&mut cursor, Dialect::Json).ok().filter(|_| cursor.rest.trim().is_empty())
}

/// Decodes a possibly incomplete JSON string body. Returns the text, the bytes consumed and whether the string ended.
pub fn decode_string_start(body: &str) -> (String, usize, bool) {
    let mut cursor = Cursor { rest: body, ended: false };
    let mut text = String::new();
    let closed = parse_string_body(&mut cursor, "\"", Some(Dialect::Json), &mut text).is_ok();
    (text, body.len() - cursor.rest.len(), closed)
}

pub(super) fn parse_value(cursor: &mut Cursor, dialect: Dialect) -> ParseResult<Value> {
    parse_nested_value(cursor, dialect, 0)
}

fn parse_nested_value(cursor: &mut Cursor, dialect: Dialect, depth: usize) -> ParseResult<Value> {
    cursor.skip_whitespace();
    if depth > MAX_DEPTH {
        return Err(ParseError::Mismatch);
    }
    if let Some(text) = parse_string(cursor, dialect)? {
        return Ok(text.into());
    }
    if cursor.consume("{")? {
        let mut object = Map::new();
        parse_list(cursor, "}", |cursor| {
            let key = parse_key(cursor, dialect)?;
            object.insert(key, parse_nested_value(cursor, dialect, depth + 1)?);
            Ok(())
        })?;
        return Ok(object.into());
    }
    if cursor.consume("[")? {
        let mut items = Vec::new();
        parse_list(cursor, "]", |cursor| parse_nested_value(cursor, dialect, depth + 1).map(|item| items.push(item)))?;
        return Ok(items.into());
    }
    match cursor.take_while(|character| character.is_ascii_alphanumeric() || "+-.".contains(character))? {
        "true" | "True" => Ok(true.into()),
        "false" | "False" => Ok(false.into()),
        "null" | "None" => Ok(Value::Null),
        word => word.parse().map(Value::Number).map_err(|_| ParseError::Mismatch),
    }
}

/// Parses a key and its colon.
pub(super) fn parse_key(cursor: &mut Cursor, dialect: Dialect) -> ParseResult<String> {
    let key = match parse_string(cursor, dialect)? {
        Some(key) => key,
        None => cursor.parse_name()?.to_owned(),
    };
    cursor.skip_whitespace();
    cursor.expect(":")?;
    Ok(key)
}

/// Parses comma-separated items, up to and including `close`.
pub(super) fn parse_list(
    cursor: &mut Cursor,
    close: &str,
    mut item: impl FnMut(&mut Cursor) -> ParseResult<()>,
) -> ParseResult<()> {
    loop {
        cursor.skip_whitespace();
        if cursor.consume(close)? {
            return Ok(());
        }
        item(cursor)?;
        cursor.skip_whitespace();
        if !cursor.consume(",")? {
            return cursor.expect(close);
        }
    }
}

/// `None` if no string starts here.
pub(super) fn parse_string(cursor: &mut Cursor, dialect: Dialect) -> ParseResult<Option<String>> {
    for quote in RAW_QUOTES {
        if cursor.consume(quote)? {
            return Ok(Some(cursor.take_until(quote)?.to_owned()));
        }
    }
    for (prefix, escapes) in [("", Some(dialect)), ("r", None)] {
        for quote in ["\"\"\"", "'''", "\"", "'"] {
            if cursor.try_parse(|cursor| cursor.expect(prefix).and_then(|()| cursor.expect(quote)))?.is_some() {
                let mut text = String::new();
                return parse_string_body(cursor, quote, escapes, &mut text).map(|()| Some(text));
            }
        }
    }
    Ok(None)
}

/// On error, `cursor` is positioned after the input that was appended to `text`.
fn parse_string_body(cursor: &mut Cursor, quote: &str, escapes: Option<Dialect>, text: &mut String) -> ParseResult<()> {
    loop {
        let literal_length = cursor.rest.find(['\\', '"', '\'']).unwrap_or(cursor.rest.len());
        text.push_str(cursor.take(literal_length));
        if cursor.consume(quote)? {
            return Ok(());
        }
        let mut lookahead = *cursor;
        match (lookahead.next_char()?, escapes) {
            ('\\', Some(dialect)) => parse_escape(&mut lookahead, dialect, text)?,
            ('\\', None) => text.extend(['\\', lookahead.next_char()?]),
            (other_quote, _) => text.push(other_quote),
        }
        *cursor = lookahead;
    }
}

fn parse_escape(cursor: &mut Cursor, dialect: Dialect, text: &mut String) -> ParseResult<()> {
    match (cursor.next_char()?, dialect) {
        ('n', _) => text.push('\n'),
        ('t', _) => text.push('\t'),
        ('r', _) => text.push('\r'),
        ('b', _) => text.push('\u{8}'),
        ('f', _) => text.push('\u{c}'),
        (same @ ('"' | '\'' | '\\'), _) | (same @ '/', Dialect::Json) => text.push(same),
        ('u', _) => text.push(parse_utf16_escape(cursor)?),
        ('x', Dialect::Python) => text.push(char::from_u32(parse_hex(cursor, 2)?).ok_or(ParseError::Mismatch)?),
        ('U', Dialect::Python) => text.push(char::from_u32(parse_hex(cursor, 8)?).ok_or(ParseError::Mismatch)?),
        ('\n', Dialect::Python) => {}
        // An unknown escape, such as `\d` in a regex, keeps its backslash.
        (other, _) => text.extend(['\\', other]),
    }
    Ok(())
}

fn parse_utf16_escape(cursor: &mut Cursor) -> ParseResult<char> {
    let first = parse_hex(cursor, 4)?;
    if let Some(character) = char::from_u32(first) {
        return Ok(character);
    }
    cursor.expect("\\u")?;
    char::decode_utf16([first as u16, parse_hex(cursor, 4)? as u16])
        .next()
        .and_then(Result::ok)
        .ok_or(ParseError::Mismatch)
}

fn parse_hex(cursor: &mut Cursor, digit_count: usize) -> ParseResult<u32> {
    (0..digit_count).try_fold(0, |sum, _| Ok(sum * 16 + cursor.next_char()?.to_digit(16).ok_or(ParseError::Mismatch)?))
}
