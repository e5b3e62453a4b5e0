//! Recognizes call markup that no format accepts, so that it is sent back to the model instead of being an answer.

use kairo_protocol::message::{ToolCall, ToolSpec};

use super::cursor::{Cursor, ParseError, ParseResult};
use super::tag::{Tag, TagKind, consume_tag, parse_tag};

pub(super) const NAME_KEYS: [&str; 4] = ["name", "tool", "tool_name", "function"];
pub(super) const ARGUMENT_KEYS: [&str; 4] = ["arguments", "parameters", "args", "input"];
const OTHER_KEYS: [&str; 4] = ["type", "id", "tool_calls", "tool_call_id"];
const BRACKETS: [char; 6] = ['{', '}', '[', ']', '(', ')'];
/// Limits the lookahead at each bracket of a reply.
const MAX_LEADING_BYTES: usize = 32;

/// Returns a call whose arguments no tool accepts. It has the name of the first tool that `markup` names.
pub(super) fn create_malformed_call(markup: &str, tools: &[ToolSpec]) -> ToolCall {
    let named_tools = tools.iter().filter_map(|tool| Some((markup.find(&tool.name)?, &tool.name)));
    let name = named_tools.min().map(|(_, name)| name.clone()).unwrap_or_default();
    ToolCall { name, arguments: format!("<malformed>{markup}"), ..ToolCall::default() }
}

/// Whether `tag` occurs only in tool calls.
pub(super) fn is_call_tag(tag: &Tag, tools: &[ToolSpec]) -> bool {
    match tag.kind {
        TagKind::Wrapper | TagKind::Key | TagKind::Value | TagKind::Separator => true,
        TagKind::Function | TagKind::Parameter => {
            let is_known = |name| tools.iter().any(|tool| tool.name == name);
            tag.is_special
                || tag.attributes.starts_with('=')
                || tag.name.ends_with("invoke")
                || tag.get_subject().is_some_and(is_known)
        }
        _ => false,
    }
}

/// Consumes a call tag that is a word of a sentence, as in "use the <tool_call> tag".
pub(super) fn parse_mentioned_tag(cursor: &mut Cursor, tools: &[ToolSpec]) -> ParseResult<()> {
    if !is_call_tag(&parse_tag(cursor)?, tools) || !" ,.;:)\"'".contains(cursor.peek()?) {
        return Err(ParseError::Mismatch);
    }
    let mut next = *cursor;
    next.skip_whitespace();
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).chain(["call:"]).collect();
    if "<[{".contains(next.peek()?) || next.consume_any(&names)? { Err(ParseError::Mismatch) } else { Ok(()) }
}

/// If the text at `cursor` starts like a call, consumes all of it, since the end of a malformed call is unknown.
/// Returns whether it has call tokens.
pub(super) fn parse_malformed_call(cursor: &mut Cursor, tools: &[ToolSpec], starts_line: bool) -> ParseResult<bool> {
    let markup = cursor.rest.trim_end();
    let has_call_tokens = consume_tag(cursor, |tag| is_call_tag(tag, tools))?.is_some();
    let is_call = has_call_tokens || {
        let padding = cursor.rest.chars().take(MAX_LEADING_BYTES);
        cursor.take(padding.take_while(|next| BRACKETS.contains(next) || next.is_ascii_whitespace()).count());
        let has_call_start = match cursor.peek()? {
            '"' => parse_call_key(cursor).map(|()| has_json_call_keys(markup, tools))?,
            _ => parse_name_before_arguments(cursor, tools).map(|()| true)?,
        };
        // A call ends the reply. A sentence can end with a function's signature.
        let body = markup.trim_end_matches(['`', '\n']);
        let is_signature = body.ends_with(')') && !starts_line && !markup.starts_with(BRACKETS);
        has_call_start && body.ends_with(BRACKETS) && !is_signature
    };
    match (cursor.ended, is_call) {
        (false, _) => Err(ParseError::Incomplete),
        (true, false) => Err(ParseError::Mismatch),
        (true, true) => {
            cursor.rest = "";
            Ok(has_call_tokens)
        }
    }
}

fn parse_call_key(cursor: &mut Cursor) -> ParseResult<()> {
    cursor.expect("\"")?;
    let key = cursor.parse_name()?;
    cursor.expect("\":")?;
    [NAME_KEYS, ARGUMENT_KEYS, OTHER_KEYS].as_flattened().contains(&key).then_some(()).ok_or(ParseError::Mismatch)
}

/// Whether `text` has the name of a tool and a key for arguments, both as JSON strings.
pub(super) fn has_json_call_keys(text: &str, tools: &[ToolSpec]) -> bool {
    let has_string = |content: &str| text.contains(&format!("\"{content}\""));
    ARGUMENT_KEYS.into_iter().any(has_string) && tools.iter().any(|tool| has_string(&tool.name))
}

/// Parses a tool's name, any brackets, and the name of one of its parameters with `=` or `:`.
fn parse_name_before_arguments(cursor: &mut Cursor, tools: &[ToolSpec]) -> ParseResult<()> {
    cursor.consume_any(&["call:", "functions."])?;
    for tool in tools {
        let parse_start = |cursor: &mut Cursor| {
            cursor.expect(&tool.name)?;
            cursor.take_while(|character| BRACKETS.contains(&character) || "\n\"".contains(character))?;
            let has_parameter = tool.parameters["properties"].get(cursor.parse_name()?).is_some();
            (has_parameter && "=:\"".contains(cursor.peek()?)).then_some(()).ok_or(ParseError::Mismatch)
        };
        if cursor.try_parse(parse_start)?.is_some() {
            return Ok(());
        }
    }
    Err(ParseError::Mismatch)
}
