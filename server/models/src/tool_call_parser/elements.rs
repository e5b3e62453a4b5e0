//! Parses arguments that are written as elements with raw text content.
//!
//! Nothing in such content is escaped, so one missing or extra tag moves the end of a value. A value is therefore
//! rejected if it contains the structure of the enclosing call.

use serde_json::{Map, Value};

use super::cursor::{Cursor, ParseError, ParseResult};
use super::malformed::is_call_tag;
use super::tag::{TAG_PREFIX, TAG_STARTS, Tag, TagKind, consume_tag, expect_tag, parse_tag};

const MAX_DEPTH: usize = 16;

pub(super) struct ElementParser<'a> {
    /// The tool's parameter schemas, by name.
    pub properties: &'a Value,
    /// The names of the tags that enclose the arguments.
    pub enclosing_names: &'a [String],
}

impl ElementParser<'_> {
    /// Parses consecutive arguments, and stops before the first tag that does not open one.
    pub fn parse_arguments(&self, cursor: &mut Cursor) -> ParseResult<Value> {
        let mut arguments = Map::new();
        while let Some(opener) = consume_tag(cursor, |tag| self.opens_argument(tag))? {
            let (name, value_opener) = match opener.kind {
                TagKind::Key => {
                    let name = cursor.take_while(|character| character != '<')?.trim();
                    expect_tag(cursor, |tag| tag.closes(TagKind::Key))?;
                    (name, expect_tag(cursor, |tag| tag.opens(TagKind::Value))?)
                }
                TagKind::Parameter => (opener.get_subject().ok_or(ParseError::Mismatch)?, opener),
                _ => (opener.name, opener),
            };
            let text = self.parse_text(cursor, &opener, &value_opener)?;
            if arguments.insert(name.to_owned(), self.decode_value(name, text, &opener)?).is_some() {
                return Err(ParseError::Mismatch);
            }
        }
        Ok(arguments.into())
    }

    fn opens_argument(&self, tag: &Tag) -> bool {
        let is_named_for_argument = tag.is_special && tag.kind == TagKind::Other || self.has_parameter(tag.name);
        !tag.is_closing && (matches!(tag.kind, TagKind::Parameter | TagKind::Key) || is_named_for_argument)
    }

    fn has_parameter(&self, name: &str) -> bool {
        self.properties.get(name).is_some()
    }

    /// Returns the text up to the tag that closes `value_opener`, and consumes that tag.
    fn parse_text<'a>(&self, cursor: &mut Cursor<'a>, opener: &Tag, value_opener: &Tag) -> ParseResult<&'a str> {
        let start = cursor.rest;
        // The elements that the value itself has opened, among those that are named like the call's own.
        let mut open_names = Vec::new();
        loop {
            cursor.take_while(|character| !TAG_STARTS.contains(&character))?;
            let text = &start[..start.len() - cursor.rest.len()];
            let Some(tag) = cursor.try_parse(parse_tag)? else {
                cursor.next_char()?;
                continue;
            };
            let is_closer = tag.is_closing && tag.name == value_opener.name;
            if is_closer && open_names.is_empty() && self.is_before_structure(*cursor)? {
                return Ok(text);
            }
            let is_sibling = opener.kind == TagKind::Other
                && tag.is_special == opener.is_special
                && tag.attributes.is_empty()
                && self.has_parameter(tag.name)
                && !text.trim_start().starts_with(TAG_PREFIX);
            let is_own = [opener.name, value_opener.name].contains(&tag.name)
                || self.enclosing_names.iter().any(|name| name == tag.name);
            if !(is_own || is_sibling) || is_quoted(text, cursor)? {
                continue;
            }
            let repeats_structure = matches!(tag.kind, TagKind::Key | TagKind::Value)
                || is_sibling
                || tag.get_subject().is_some_and(|name| self.has_parameter(name));
            match tag.is_closing {
                true if open_names.pop() == Some(tag.name) => {}
                false if !repeats_structure => open_names.push(tag.name),
                _ => return Err(ParseError::Mismatch),
            }
        }
    }

    /// Whether the next argument, the end of the call or the end of the reply follows.
    fn is_before_structure(&self, mut cursor: Cursor) -> ParseResult<bool> {
        let ends_call = |tag: &Tag| {
            tag.closes(TagKind::Function) || tag.closes(TagKind::Wrapper) || tag.kind == TagKind::MessageDelimiter
        };
        let next_tag = consume_tag(&mut cursor, |tag| self.opens_argument(tag) || ends_call(tag))?;
        Ok(next_tag.is_some() || cursor.rest.trim().is_empty())
    }

    fn decode_value(&self, name: &str, mut text: &str, opener: &Tag) -> ParseResult<Value> {
        if matches!(self.properties[name]["type"].as_str(), Some("object" | "array")) && text.contains(TAG_PREFIX) {
            return parse_nested_elements(&mut Cursor { rest: text, ended: true }, 0);
        }
        if text.contains(TAG_PREFIX) || has_markup_at_edge(text) {
            return Err(ParseError::Mismatch);
        }
        // These formats put each tag on its own line.
        if opener.attributes.starts_with('=') || opener.name.starts_with("rfl:") {
            text = text.strip_prefix('\n').unwrap_or(text);
            text = text.strip_suffix('\n').unwrap_or(text);
        }
        if opener.name == "param" {
            text = text.strip_prefix("<![CDATA[").and_then(|data| data.strip_suffix("]]>")).unwrap_or(text);
        }
        Ok(if name == "path" { text.trim() } else { text }.into())
    }
}

/// Whether the tag between `before` and `after` is in a string literal or a sentence.
fn is_quoted(before: &str, after: &Cursor) -> ParseResult<bool> {
    let has_text_before = !before.rsplit('\n').next().unwrap_or_default().trim().is_empty();
    Ok(has_text_before && before.ends_with([' ', '"', '\'', '`', '(']) && " \"'`),.\\".contains(after.peek()?))
}

/// Whether `text` starts or ends with a misplaced tag of a call, or with a part of one.
fn has_markup_at_edge(text: &str) -> bool {
    let is_fragment = |token| text.trim_start().starts_with(token) || text.trim_end().ends_with(token);
    let is_markup = |tag: &Tag| is_call_tag(tag, &[]) || tag.kind == TagKind::MessageDelimiter;
    let skip_markup = |rest| {
        let mut cursor = Cursor { rest, ended: true };
        expect_tag(&mut cursor, is_markup).map(|_| cursor.rest)
    };
    skip_markup(text).is_ok()
        || skip_markup(&text[text.rfind('<').unwrap_or_default()..]).is_ok_and(|rest| rest.trim().is_empty())
        || text.starts_with(">\n")
        || text.ends_with("\n<")
        || ["<|open|>", "<|close|>", "<|sep|>"].into_iter().any(is_fragment)
}

/// Parses MiniMax M3's form of an object, with an element for each key, or of an array, with `item` elements.
fn parse_nested_elements(cursor: &mut Cursor, depth: usize) -> ParseResult<Value> {
    let mut children = Vec::new();
    while let Some(opener) = consume_tag(cursor, |tag| depth < MAX_DEPTH && tag.is_special && !tag.is_closing)? {
        children.push((opener.name, parse_nested_elements(cursor, depth + 1)?));
        expect_tag(cursor, |tag| tag.is_closing && tag.name == opener.name)?;
    }
    Ok(match children.first() {
        None => cursor.take(cursor.rest.find(TAG_PREFIX).ok_or(ParseError::Mismatch)?).into(),
        Some(("item", _)) => children.into_iter().map(|(_, value)| value).collect(),
        Some(_) => children.into_iter().collect(),
    })
}
