//! Lexes the tags and special tokens of chat templates, and classifies them by role.
//!
//! Model families spell the same few roles with different brackets, namespaces and suffixes: `<tool_call>`,
//! `<seed:tool_call>`, `<|tool_call_begin|>`, `[TOOL_CALLS]`. A tag is classified by the words in its name, so that a
//! new spelling needs no new code.

use super::cursor::{Cursor, ParseError, ParseResult};

/// MiniMax M3 writes this special token before each tag of a call.
pub(super) const TAG_PREFIX: &str = "]<]minimax[>[";
/// The characters that can start a tag.
pub(super) const TAG_STARTS: [char; 4] = ['<', '[', ']', '◁'];
const MAX_TAG_BYTES: usize = 200;
/// Special tokens that delimit a message, in lower case and without separators.
const MESSAGE_DELIMITERS: [&str; 19] = [
    "end",
    "return",
    "call",
    "calls",
    "imend",
    "eot",
    "eom",
    "eotid",
    "eomid",
    "content",
    "contenttext",
    "messagemodel",
    "messagesep",
    "endmessage",
    "endofmsg",
    "starttext",
    "endtext",
    "startresponse",
    "endresponse",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TagKind {
    /// Encloses one call or a list of calls.
    Wrapper,
    /// Encloses one call, and has the tool's name as an attribute.
    Function,
    /// Encloses one argument, and has its name as an attribute.
    Parameter,
    Key,
    Value,
    /// Separates a call's id, name and arguments.
    Separator,
    Thinking,
    MessageDelimiter,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Tag<'a> {
    pub kind: TagKind,
    pub name: &'a str,
    pub attributes: &'a str,
    pub is_closing: bool,
    /// Spelled as a special token, which neither prose nor XML contains.
    pub is_special: bool,
}

impl<'a> Tag<'a> {
    /// Returns `x` from `<function=x>`, `<invoke name="x">` or `<argument key="x" type="string">`.
    pub fn get_subject(&self) -> Option<&'a str> {
        let (key, value) = self.attributes.split_once('=')?;
        let value = match key.trim() {
            "" | "name" | "tool" | "key" => value.trim(),
            _ => self.attributes.split_once(" name=")?.1,
        };
        Some(value.split(['"', '\'']).nth(1).unwrap_or(value))
    }

    pub fn opens(&self, kind: TagKind) -> bool {
        self.kind == kind && !self.is_closing
    }

    pub fn closes(&self, kind: TagKind) -> bool {
        self.kind == kind && self.is_closing
    }
}

/// Parses the next tag, after any whitespace, if it satisfies `predicate`.
pub(super) fn consume_tag<'a>(
    cursor: &mut Cursor<'a>,
    predicate: impl FnOnce(&Tag) -> bool,
) -> ParseResult<Option<Tag<'a>>> {
    cursor.try_parse(|cursor| expect_tag(cursor, predicate))
}

pub(super) fn expect_tag<'a>(cursor: &mut Cursor<'a>, predicate: impl FnOnce(&Tag) -> bool) -> ParseResult<Tag<'a>> {
    cursor.skip_whitespace();
    Some(parse_tag(cursor)?).filter(predicate).ok_or(ParseError::Mismatch)
}

pub(super) fn parse_tag<'a>(cursor: &mut Cursor<'a>) -> ParseResult<Tag<'a>> {
    let has_prefix = cursor.consume(TAG_PREFIX)?;
    for (start, is_closing) in [("<|open|>", false), ("<|close|>", true)] {
        if cursor.consume(start)? {
            let (name, attributes) = (cursor.parse_name()?, take_attributes(cursor)?);
            cursor.expect("<|sep|>")?;
            let kind = match name {
                "response" | "message" => TagKind::MessageDelimiter,
                "call" => TagKind::Function,
                _ => classify_name(name, true).0,
            };
            return Ok(Tag { kind, name, attributes, is_closing, is_special: true });
        }
    }
    let bracket = Some(cursor.next_char()?).filter(|first| "<[◁".contains(*first)).ok_or(ParseError::Mismatch)?;
    let has_slash = cursor.consume("/")?;
    let (name, attributes, is_special) = match bracket {
        '[' => {
            let name = cursor.take_while(|character| character.is_ascii_uppercase() || character == '_')?;
            cursor.expect("]").map(|()| (name, "", true))?
        }
        '◁' => cursor.parse_name().and_then(|name| cursor.expect("▷").map(|()| (name, "", true)))?,
        _ => {
            let has_namespace = cursor.try_parse(expect_dsml_namespace)?.is_some();
            let name =
                cursor.take_while(|character| character.is_ascii_alphanumeric() || "_-.:|｜▁".contains(character))?;
            if name.is_empty() || !">= ".contains(cursor.peek()?) {
                return Err(ParseError::Mismatch);
            }
            let attributes = take_attributes(cursor)?;
            cursor.expect(">")?;
            if has_namespace && name == "calls" {
                return Ok(Tag { kind: TagKind::Wrapper, name, attributes, is_closing: has_slash, is_special: true });
            }
            (name, attributes, has_namespace || name.contains(['|', '｜']))
        }
    };
    let (kind, has_closing_name) = classify_name(name, is_special);
    // `[ACTION]` or `[END]` in prose is not a special token.
    if bracket == '[' && !(name.starts_with("TOOL_") || matches!(kind, TagKind::Separator | TagKind::Thinking)) {
        return Err(ParseError::Mismatch);
    }
    Ok(Tag { kind, name, attributes, is_closing: has_slash || has_closing_name, is_special: is_special || has_prefix })
}

/// `｜DSML｜`, whose bars may be doubled, spaced or ASCII.
fn expect_dsml_namespace(cursor: &mut Cursor) -> ParseResult<()> {
    let is_bar = |character| "｜| ".contains(character);
    if cursor.take_while(is_bar)?.is_empty() {
        return Err(ParseError::Mismatch);
    }
    cursor.expect("DSML")?;
    cursor.take_while(is_bar).map(drop)
}

fn take_attributes<'a>(cursor: &mut Cursor<'a>) -> ParseResult<&'a str> {
    let window = &cursor.rest[..cursor.rest.floor_char_boundary(MAX_TAG_BYTES)];
    match window.find(['<', '>', '\n']) {
        Some(length) => Ok(cursor.take(length)),
        None if window.len() < cursor.rest.len() => Err(ParseError::Mismatch),
        None => Err(ParseError::Incomplete),
    }
}

/// Also returns whether the name itself marks a closing tag, as in `<|tool_call_end|>` and `<tool_call|>`.
fn classify_name(name: &str, is_special: bool) -> (TagKind, bool) {
    // A name in mixed case is a type argument or a component, as in `Vec<ToolCall>`.
    if !is_special && name.contains(char::is_uppercase) && name.contains(char::is_lowercase) {
        return (TagKind::Other, false);
    }
    let lowercase_name = name.to_ascii_lowercase();
    let words = lowercase_name.split(|character: char| !character.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let has_any = |expected: &[&str]| words.iter().any(|word| expected.contains(word));
    let joined = words.concat();
    let is_call = (joined.contains("toolcall") || joined.contains("functioncall")) && !has_any(&["id", "result"]);
    let kind = match words.last().copied().unwrap_or_default() {
        _ if joined.contains("argkey") => TagKind::Key,
        _ if joined.contains("argvalue") => TagKind::Value,
        _ if joined.contains("toolsep") || is_call && has_any(&["name", "args", "argument"]) => TagKind::Separator,
        _ if is_special && ["args", "callid", "message", "constrain"].contains(&&*joined) => TagKind::Separator,
        _ if is_call => TagKind::Wrapper,
        "function" | "invoke" => TagKind::Function,
        "parameter" | "param" => TagKind::Parameter,
        "argument" if is_special => TagKind::Parameter,
        _ if is_special && has_any(&["tools", "action", "python", "plugin", "invoke"]) => TagKind::Wrapper,
        _ if has_any(&["think", "thinking", "thought"]) || is_special && has_any(&["inner"]) => TagKind::Thinking,
        _ if name == "channel|" => TagKind::Thinking,
        _ if is_special && MESSAGE_DELIMITERS.contains(&&*joined) => TagKind::MessageDelimiter,
        _ => TagKind::Other,
    };
    let has_closing_word = kind != TagKind::Other && has_any(&["end", "suffix", "eom"]);
    (kind, has_closing_word || name.ends_with('|') && !name.starts_with('|'))
}

/// The addressee of a message in gpt-oss's format, and in the formats derived from it.
pub(super) enum Recipient<'a> {
    User,
    /// The message is thinking.
    Model,
    Tool(&'a str),
}

/// Parses a message header, through its `<|message|>`.
pub(super) fn parse_header<'a>(cursor: &mut Cursor<'a>) -> ParseResult<Recipient<'a>> {
    let start = cursor.rest;
    if !cursor.consume_any(&["<|start|>", "<|channel|>", "to="])? {
        return Err(ParseError::Mismatch);
    }
    loop {
        cursor.take_while(|character| character.is_ascii_alphanumeric() || " =._-".contains(character))?;
        if !cursor.consume_any(&["<|channel|>", "<|constrain|>"])? {
            break;
        }
    }
    let header = &start[..start.len() - cursor.rest.len()];
    cursor.expect("<|message|>")?;
    Ok(match header.split_once("to=").and_then(|(_, recipient)| recipient.split([' ', '<']).next()) {
        Some("self") => Recipient::Model,
        None if header.contains("<|constrain|>") && !header.contains("final") => Recipient::Tool(""),
        None if header.contains("analysis") => Recipient::Model,
        None if cursor.peek() == Ok('{') && !header.contains("final") => Recipient::Tool(""),
        None if !cursor.ended && cursor.rest.is_empty() => return Err(ParseError::Incomplete),
        None | Some("user" | "commentary") => Recipient::User,
        Some(name) => Recipient::Tool(name),
    })
}
