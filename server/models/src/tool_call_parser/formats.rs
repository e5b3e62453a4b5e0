//! Tool call formats of model families: wrapper tags around one of several body syntaxes.

use kairo_protocol::message::{ToolCall, ToolSpec};
use serde_json::{Map, Value};

use super::cursor::{Cursor, ParseError, ParseResult};
use super::elements::ElementParser;
use super::literal::Dialect;
use super::malformed::{ARGUMENT_KEYS, NAME_KEYS, create_malformed_call, has_json_call_keys, is_call_tag};
use super::tag::{Recipient, TAG_PREFIX, Tag, TagKind, consume_tag, expect_tag, parse_header, parse_tag};
use super::{TRUNCATED_ARGUMENTS, literal};

/// A sequence of consecutive calls.
#[derive(Default)]
pub(super) struct ParsedCalls {
    pub calls: Vec<ToolCall>,
    /// Whether they include tokens that are specific to tool calls.
    pub has_call_tokens: bool,
    /// The last call is malformed, and extends to the end of the reply.
    pub is_malformed: bool,
}

/// If `is_opened`, the text before `cursor` has already marked the start of a call.
pub(super) fn parse_calls(cursor: &mut Cursor, tools: &[ToolSpec], is_opened: bool) -> ParseResult<ParsedCalls> {
    let mut parser = Parser { tools, parsed: ParsedCalls::default(), enclosing_names: Vec::new(), current_name: None };
    parser.parse_wrapped_call(cursor, is_opened)?;
    let next = |parser: &mut Parser, cursor: &mut Cursor| {
        cursor.skip_whitespace();
        cursor.consume_any(&[",", ";"])?;
        cursor.skip_whitespace();
        parser.parse_wrapped_call(cursor, false)
    };
    while cursor.try_parse(|cursor| next(&mut parser, cursor))?.is_some() {}
    Ok(parser.parsed)
}

struct Parser<'a> {
    tools: &'a [ToolSpec],
    parsed: ParsedCalls,
    /// The names of the wrapper and function tags so far.
    enclosing_names: Vec<String>,
    /// The name of the call being parsed. If set, a parse error means a malformed call rather than prose.
    current_name: Option<String>,
}

impl Parser<'_> {
    fn parse_wrapped_call(&mut self, cursor: &mut Cursor, mut opened: bool) -> ParseResult<()> {
        let (markup, previous_count) = (cursor.rest, self.parsed.calls.len());
        self.current_name = None;
        while cursor.try_parse(|cursor| self.parse_opener(cursor))?.is_some() {
            (opened, self.parsed.has_call_tokens) = (true, true);
            cursor.skip_whitespace();
        }
        if let Err(error) = self.parse_body(cursor, opened) {
            self.parsed.calls.truncate(previous_count);
            if !opened && self.current_name.is_none() {
                return Err(error);
            }
            if !cursor.ended {
                return Err(ParseError::Incomplete);
            }
            // The end of a malformed call is unknown and the remaining text may be its content, so all of it is
            // consumed.
            cursor.rest = "";
            let mut call = create_malformed_call(markup, self.tools);
            if error == ParseError::Incomplete && !ends_with_call_closer(markup) {
                call.arguments = TRUNCATED_ARGUMENTS.to_owned();
            }
            self.parsed.calls.push(call);
            self.parsed.is_malformed = true;
        }
        while cursor.try_parse(|cursor| self.parse_closer(cursor))?.is_some() {}
        Ok(())
    }

    /// Parses one token that precedes the body of a call.
    fn parse_opener(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        if let Some(Recipient::Tool(name)) = cursor.try_parse_if(parse_header, |to| matches!(to, Recipient::Tool(_)))? {
            self.current_name = Some(name.to_owned());
            return Ok(());
        }
        if cursor.consume("function call<|role_sep|>")? {
            return Ok(());
        }
        if cursor.consume("functools")? {
            return { *cursor }.expect("[{");
        }
        if cursor.consume(">>>")? {
            return self.parse_tool_name(&mut { *cursor });
        }
        // DeepSeek writes the call's type before a separator, and Inkling repeats the name before its wrapper.
        let expected_kind = if cursor.consume("function")? { TagKind::Separator } else { TagKind::Wrapper };
        cursor.try_parse(|cursor| self.parse_tool_name(cursor))?;
        let tag = Some(parse_tag(cursor)?).filter(|tag| tag.opens(expected_kind)).ok_or(ParseError::Mismatch)?;
        self.enclosing_names.push(tag.name.to_owned());
        Ok(())
    }

    /// Parses one token that follows the body of a call. A surplus closing bracket or tag loses nothing.
    fn parse_closer(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        let is_closer =
            |tag: &Tag| tag.kind == TagKind::MessageDelimiter || tag.is_closing && tag.kind != TagKind::Thinking;
        if let Some(tag) = consume_tag(cursor, is_closer)? {
            self.parsed.has_call_tokens |= tag.kind != TagKind::Other;
            return Ok(());
        }
        cursor.skip_whitespace();
        let is_bracket = consume_tag(cursor, |_| true)?.is_none()
            && (cursor.consume(TAG_PREFIX)? || "}])".contains(cursor.next_char()?));
        is_bracket.then_some(()).ok_or(ParseError::Mismatch)
    }

    fn parse_body(&mut self, cursor: &mut Cursor, opened: bool) -> ParseResult<()> {
        if let Some(tag) = consume_tag(cursor, |tag| tag.opens(TagKind::Function) && is_call_tag(tag, self.tools))? {
            return self.parse_function_element(cursor, &tag);
        }
        if self.current_name.is_some() {
            let has_elements = cursor.peek()? != '{';
            return if has_elements { self.parse_elements(cursor) } else { self.parse_json_arguments(cursor) };
        }
        if cursor.consume("call:")? {
            return self.parse_gemma_call(cursor, opened);
        }
        let mut lookahead = *cursor;
        let is_list = lookahead.consume("[")?;
        lookahead.skip_whitespace();
        match (lookahead.peek()?, is_list) {
            ('{', _) => self.parse_json_calls(cursor, opened),
            (_, true) => {
                *cursor = lookahead;
                let previous_count = self.parsed.calls.len();
                literal::parse_list(cursor, "]", |cursor| self.parse_python_call(cursor, opened))?;
                if self.parsed.calls.len() > previous_count { Ok(()) } else { Err(ParseError::Mismatch) }
            }
            (_, false) => self.parse_named_call(cursor, opened),
        }
    }

    fn find_spec(&self, name: &str) -> Option<&ToolSpec> {
        self.tools.iter().find(|tool| tool.name == name.strip_prefix("functions.").unwrap_or(name))
    }

    /// Fails as soon as the input is not a prefix of a tool's name, so that prose is not buffered.
    fn parse_tool_name(&self, cursor: &mut Cursor) -> ParseResult<()> {
        cursor.consume("functions.")?;
        for tool in self.tools {
            if { *cursor }.consume(&tool.name)? {
                return self.find_spec(cursor.parse_name()?).map(drop).ok_or(ParseError::Mismatch);
            }
        }
        Err(ParseError::Mismatch)
    }

    /// Without an opening token, only the name of a real tool makes a call.
    fn begin_call(&mut self, name: &str, opened: bool) -> ParseResult<()> {
        if !opened && self.find_spec(name).is_none() {
            return Err(ParseError::Mismatch);
        }
        self.current_name = Some(name.to_owned());
        Ok(())
    }

    fn finish_call(&mut self, arguments: Value) -> ParseResult<()> {
        let name = self.current_name.as_deref().unwrap_or_default();
        let name = name.strip_prefix("functions.").unwrap_or(name).to_owned();
        self.parsed.calls.push(ToolCall { name, arguments: arguments.to_string(), ..ToolCall::default() });
        Ok(())
    }

    fn get_properties(&self) -> &Value {
        let spec = self.current_name.as_deref().and_then(|name| self.find_spec(name));
        spec.map_or(&Value::Null, |spec| &spec.parameters["properties"])
    }

    fn get_parameter_names(&self) -> Vec<String> {
        self.get_properties().as_object().into_iter().flat_map(Map::keys).cloned().collect()
    }

    fn parse_json_arguments(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        let arguments = literal::parse_value(cursor, Dialect::Json)?;
        self.finish_call(arguments)
    }

    fn parse_elements(&mut self, cursor: &mut Cursor) -> ParseResult<()> {
        let parser = ElementParser { properties: self.get_properties(), enclosing_names: &self.enclosing_names };
        let arguments = parser.parse_arguments(cursor)?;
        // A call that only a header opened has no closing tag. Any other may be truncated between two arguments.
        let is_end = |tag: &Tag| tag.closes(TagKind::Function) || tag.closes(TagKind::Wrapper);
        match self.enclosing_names.is_empty() && arguments != Value::Object(Map::new()) {
            true if cursor.rest.trim().is_empty() => {}
            true => _ = expect_tag(cursor, |tag| is_end(tag) || tag.kind == TagKind::MessageDelimiter)?,
            false => _ = expect_tag(cursor, is_end)?,
        }
        self.finish_call(arguments)
    }

    /// `{"name": .., "arguments": ..}` or `{"NAME": ..}`, a list of them, or either as the OpenAI API nests it.
    fn parse_json_calls(&mut self, cursor: &mut Cursor, opened: bool) -> ParseResult<()> {
        let start = cursor.rest;
        let value = literal::parse_value(cursor, Dialect::Json).inspect_err(|error| {
            let is_final = cursor.ended || *error == ParseError::Mismatch;
            if is_final && has_json_call_keys(&start[..start.len() - cursor.rest.len()], self.tools) {
                self.current_name = Some(String::new());
            }
        })?;
        let items = value.get("tool_calls").unwrap_or(&value);
        let items = items.as_array().map_or(std::slice::from_ref(items), Vec::as_slice);
        for item in items {
            let item = item.get("function").filter(|inner| inner.is_object()).unwrap_or(item);
            let mut name = NAME_KEYS.iter().find_map(|key| item[key].as_str());
            let mut arguments = ARGUMENT_KEYS.iter().find_map(|key| item.get(key));
            if let Some((key, value)) = item.as_object().and_then(|fields| fields.iter().next())
                && name.is_none()
                && opened
            {
                (name, arguments) = (Some(key.as_str()), Some(value));
            }
            // A tool's definition has a name and parameters too.
            let is_definition =
                arguments.is_some_and(|arguments| arguments["type"] == "object" && arguments["properties"].is_object());
            if !opened
                && (arguments.is_none() || is_definition || name.is_none_or(|name| self.find_spec(name).is_none()))
            {
                self.current_name = None;
                return Err(ParseError::Mismatch);
            }
            self.current_name = Some(name.unwrap_or_default().to_owned());
            // Without a key for them, the arguments are beside the name.
            let fields = item.as_object().into_iter().flatten().filter(|(key, _)| !NAME_KEYS.contains(&key.as_str()));
            let inline_arguments = || fields.map(|(key, value)| (key, value.clone())).collect();
            self.finish_call(arguments.cloned().unwrap_or_else(inline_arguments))?;
        }
        if items.is_empty() { Err(ParseError::Mismatch) } else { Ok(()) }
    }

    /// After a tag that names the tool: JSON or elements.
    fn parse_function_element(&mut self, cursor: &mut Cursor, tag: &Tag) -> ParseResult<()> {
        self.parsed.has_call_tokens = true;
        self.begin_call(tag.get_subject().unwrap_or_default(), true)?;
        self.enclosing_names.push(tag.name.to_owned());
        cursor.skip_whitespace();
        if cursor.peek()? == '{' { self.parse_json_arguments(cursor) } else { self.parse_elements(cursor) }
    }

    /// A bare name, then arguments in any supported syntax.
    fn parse_named_call(&mut self, cursor: &mut Cursor, opened: bool) -> ParseResult<()> {
        let start = *cursor;
        if !opened {
            self.parse_tool_name(&mut { start })?;
        }
        let mut name = cursor.parse_name()?;
        if cursor.consume(":")? {
            cursor.take_while(|character| character.is_ascii_digit())?;
        }
        // A server that strips special tokens leaves the name directly before the arguments.
        let mut is_call = opened || { *cursor }.consume("{\"")?;
        while let Some(separator) = consume_tag(cursor, |tag| tag.kind == TagKind::Separator)? {
            (is_call, self.parsed.has_call_tokens) = (true, true);
            if separator.name == "CALL_ID" {
                cursor.parse_name()?;
            } else if separator.name.contains("name") {
                name = cursor.parse_name()?;
            }
        }
        cursor.skip_whitespace();
        // One wrapper can hold a Python call on each line.
        if cursor.peek()? == '(' && (opened || self.parsed.has_call_tokens) {
            *cursor = start;
            return self.parse_python_call(cursor, true);
        }
        if !is_call {
            return Err(ParseError::Mismatch);
        }
        self.begin_call(name, true)?;
        let is_fenced = cursor.consume("```json")?;
        cursor.skip_whitespace();
        if cursor.peek()? != '{' {
            return self.parse_elements(cursor);
        }
        self.parse_json_arguments(cursor)?;
        if is_fenced { expect_after_whitespace(cursor, "```") } else { Ok(()) }
    }

    /// `name(key='value')`, with literals only.
    fn parse_python_call(&mut self, cursor: &mut Cursor, opened: bool) -> ParseResult<()> {
        let name = cursor.parse_name()?;
        cursor.expect("(")?;
        self.begin_call(name, opened)?;
        let mut positional_names = self.get_parameter_names().into_iter();
        let mut arguments = Map::new();
        literal::parse_list(cursor, ")", |cursor| {
            let keyword = cursor.try_parse(|cursor| {
                cursor.parse_name().and_then(|name| expect_after_whitespace(cursor, "=").map(|()| name))
            })?;
            let name = keyword.map(str::to_owned).or_else(|| positional_names.next()).ok_or(ParseError::Mismatch)?;
            arguments.insert(name, literal::parse_value(cursor, Dialect::Python)?);
            Ok(())
        })?;
        self.finish_call(arguments.into())
    }

    /// After `call:`: `name{key:value}`. A server that strips special tokens also strips the quotes.
    fn parse_gemma_call(&mut self, cursor: &mut Cursor, opened: bool) -> ParseResult<()> {
        let name = cursor.parse_name()?;
        cursor.expect("{")?;
        self.begin_call(name, opened)?;
        let keys: Vec<_> = self.get_parameter_names().iter().map(|name| format!("{name}:")).collect();
        let mut arguments = Map::new();
        let mut unquoted = false;
        literal::parse_list(cursor, "}", |cursor| {
            let key = literal::parse_key(cursor, Dialect::Json)?;
            let literal = cursor.try_parse(|cursor| {
                let value = literal::parse_value(cursor, Dialect::Json)?;
                if is_value_end(cursor.rest, &keys) {
                    Ok(value)
                } else {
                    Err(if cursor.ended { ParseError::Mismatch } else { ParseError::Incomplete })
                }
            })?;
            unquoted |= literal.is_none();
            let value = literal.map_or_else(|| parse_bare_value(cursor, &keys).map(Value::from), Ok)?;
            if arguments.insert(key, value).is_some() { Err(ParseError::Mismatch) } else { Ok(()) }
        })?;
        // A brace in unquoted content would end the call early, and a truncated file would be written.
        if unquoted && cursor.rest.split("call:").next().is_some_and(|after| after.contains('}')) {
            return Err(ParseError::Mismatch);
        }
        self.finish_call(arguments.into())
    }
}

fn is_value_end(rest: &str, keys: &[String]) -> bool {
    let next_key = |after: &str| {
        let after = after.trim_start();
        keys.is_empty() || after.starts_with(['"', '}']) || keys.iter().any(|key| after.starts_with(key))
    };
    rest.trim_start().starts_with('}') || rest.trim_start().strip_prefix(',').is_some_and(next_key)
}

fn parse_bare_value<'a>(cursor: &mut Cursor<'a>, keys: &[String]) -> ParseResult<&'a str> {
    let mut depth = 0;
    for (offset, delimiter) in cursor.rest.match_indices(['{', '}', ',']) {
        let after = cursor.rest[offset + 1..].trim_start();
        match delimiter {
            "{" => depth += 1,
            "}" if depth > 0 => depth -= 1,
            "}" => return take_unless_markup(cursor, offset),
            _ if depth == 0 && keys.iter().any(|key| after.starts_with(key)) => {
                return take_unless_markup(cursor, offset);
            }
            _ => {}
        }
    }
    Err(ParseError::Incomplete)
}

/// An unquoted value with a quotation token or another call in it is the result of a missing delimiter.
fn take_unless_markup<'a>(cursor: &mut Cursor<'a>, byte_count: usize) -> ParseResult<&'a str> {
    let value = cursor.take(byte_count);
    let has_markup =
        literal::RAW_QUOTES.iter().chain(&["_call|>", "_call>", "\ncall:"]).any(|token| value.contains(token));
    if has_markup { Err(ParseError::Mismatch) } else { Ok(value) }
}

fn expect_after_whitespace(cursor: &mut Cursor, token: &str) -> ParseResult<()> {
    cursor.skip_whitespace();
    cursor.expect(token)
}

/// A call that has its closing tag was not truncated.
fn ends_with_call_closer(markup: &str) -> bool {
    let mut last_tag = Cursor { rest: &markup[markup.rfind('<').unwrap_or_default()..], ended: true };
    parse_tag(&mut last_tag).is_ok_and(|tag| tag.closes(TagKind::Wrapper) || tag.closes(TagKind::Function))
        && last_tag.rest.trim().is_empty()
}
