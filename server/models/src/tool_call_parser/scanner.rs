//! Incrementally classifies a reply's text as thinking, prose or tool calls.

use std::time::Duration;

use kairo_protocol::message::{Role, ToolCall, ToolSpec};

use super::cursor::{Cursor, ParseError, ParseResult};
use super::formats::ParsedCalls;
use super::intent::CallContext;
use super::literal::Dialect;
use super::malformed::{create_malformed_call, parse_malformed_call, parse_mentioned_tag};
use super::tag::{Recipient, TAG_STARTS, Tag, TagKind, consume_tag, parse_header, parse_tag};
use super::{ToolCallParserContext, formats, intent, literal};
use crate::model::Chunk;

/// Languages of a code fence that may hold a call, and those of them that mark one.
const CALL_FENCE_LANGUAGES: &[&str] = &["", "json", "jsonc", "xml", "python"];
const MARKING_FENCE_LANGUAGES: &[&str] = &["tool", "tool_call", "tool_code"];
/// Buffered text up to this size is reparsed on every chunk; larger text only after it grows by a quarter.
const EAGER_PARSE_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Scanner {
    text: String,
    /// The offset in `text` up to which parsing is complete.
    parsed_end: usize,
    reparse_length: usize,
    state: ScanState,
    thinking_ended: bool,
    /// The start offset of the prose since the last call.
    prose_start: usize,
    has_prose: bool,
    /// Whitespace is buffered until the next word, so that none is emitted around a call.
    pending_whitespace: String,
    chunks: Vec<Chunk>,
    /// The prose before the first of `candidates`.
    leading_prose: String,
    candidates: Vec<Candidate>,
}

/// Call markup that is either a call or an example.
struct Candidate {
    parsed: ParsedCalls,
    is_fenced: bool,
    markup: String,
    /// The prose up to the next candidate.
    after: String,
}

#[derive(Clone, Copy, Default)]
enum ScanState {
    #[default]
    Start,
    Thinking,
    Prose,
    InlineCode {
        ticks: usize,
    },
    Fence {
        mark: char,
        length: usize,
    },
}

enum Segment {
    Prose(ScanState),
    Thinking,
    Ignored(ScanState),
    /// The chat template emitted the opening tag, so the reply has only the closing tag.
    EndOfUnopenedThinking,
    Calls {
        parsed: ParsedCalls,
        is_fenced: bool,
    },
}

impl Scanner {
    pub(super) fn push(&mut self, text: &str, context: &ToolCallParserContext) -> Vec<Chunk> {
        self.text.push_str(text);
        if self.text.len() >= self.reparse_length {
            self.advance(context, false);
            let buffered_bytes = self.text.len() - self.parsed_end;
            self.reparse_length =
                self.text.len() + if buffered_bytes > EAGER_PARSE_BYTES { buffered_bytes / 4 } else { 0 };
        }
        std::mem::take(&mut self.chunks)
    }

    pub(super) fn finish(mut self, context: &ToolCallParserContext) -> (Vec<Chunk>, Vec<ToolCall>) {
        self.advance(context, true);
        let calls = self.resolve_candidates(context);
        if self.has_prose && calls.is_empty() && !self.pending_whitespace.is_empty() {
            self.chunks.push(Chunk::Text(self.pending_whitespace));
        }
        (self.chunks, calls)
    }

    /// Records that the server sent thinking separately, so that an unmatched closing tag is treated as text.
    pub(super) fn end_thinking(&mut self) {
        self.thinking_ended = true;
    }

    fn advance(&mut self, context: &ToolCallParserContext, ended: bool) {
        let text = std::mem::take(&mut self.text);
        while self.parsed_end < text.len() {
            let mut cursor = Cursor { rest: &text[self.parsed_end..], ended };
            let Ok(found) = self.scan_segment(&mut cursor, &text[self.prose_start..self.parsed_end], context) else {
                break;
            };
            let end = text.len() - cursor.rest.len();
            let segment = &text[self.parsed_end..end];
            match found {
                Segment::Prose(state) => {
                    self.state = state;
                    match self.candidates.last_mut() {
                        Some(last) => last.after.push_str(segment),
                        None => self.emit_text(segment),
                    }
                }
                Segment::Thinking => match self.chunks.last_mut() {
                    Some(Chunk::Thinking(thinking)) => thinking.push_str(segment),
                    _ => self.chunks.push(Chunk::Thinking(segment.to_owned())),
                },
                Segment::Ignored(state) => {
                    self.thinking_ended |= matches!(state, ScanState::Thinking);
                    (self.state, self.prose_start) = (state, end);
                }
                Segment::EndOfUnopenedThinking => {
                    let retraction = Chunk::Retry { reason: String::new(), delay: Duration::ZERO };
                    let thinking = Chunk::Thinking(text[..self.parsed_end].to_owned());
                    let chunks = self.has_prose.then_some(retraction).into_iter().chain([thinking]).collect();
                    *self = Self { chunks, thinking_ended: true, prose_start: end, ..Self::default() };
                }
                Segment::Calls { parsed, is_fenced } => {
                    if self.candidates.is_empty() {
                        self.leading_prose = text[self.prose_start..self.parsed_end].to_owned();
                    }
                    self.candidates.push(Candidate {
                        parsed,
                        is_fenced,
                        markup: segment.to_owned(),
                        after: String::new(),
                    });
                    self.prose_start = end;
                }
            }
            self.parsed_end = end;
        }
        self.text = text;
    }

    fn emit_text(&mut self, segment: &str) {
        let trimmed = segment.trim_end();
        if !trimmed.is_empty() {
            let mut output = std::mem::take(&mut self.pending_whitespace) + trimmed;
            if !std::mem::replace(&mut self.has_prose, true) {
                output = output.trim_start().to_owned();
            }
            match self.chunks.last_mut() {
                Some(Chunk::Text(text)) => text.push_str(&output),
                _ => self.chunks.push(Chunk::Text(output)),
            }
        }
        self.pending_whitespace.push_str(&segment[trimmed.len()..]);
    }

    /// Fails only with `ParseError::Incomplete`.
    fn scan_segment(&self, cursor: &mut Cursor, before: &str, context: &ToolCallParserContext) -> ParseResult<Segment> {
        let starts_line = || is_line_start(before);
        match (self.state, cursor.peek()?) {
            (ScanState::Start, first) if first.is_whitespace() => {
                cursor.skip_whitespace();
                Ok(Segment::Ignored(ScanState::Start))
            }
            (ScanState::Start, _) => scan_start(cursor).map(Segment::Ignored),
            (ScanState::Thinking, _) if cursor.try_parse_if(parse_tag, ends_thinking)?.is_some() => {
                Ok(Segment::Ignored(ScanState::Start))
            }
            (ScanState::Thinking, _) => skip_to(cursor, &TAG_STARTS).map(|()| Segment::Thinking),

            (ScanState::InlineCode { .. }, '\n') => Ok(Segment::Prose(ScanState::Prose)),
            (ScanState::InlineCode { ticks }, '`') if consume_run(cursor, '`')? == ticks => {
                Ok(Segment::Prose(ScanState::Prose))
            }
            (ScanState::InlineCode { .. }, '`') => Ok(Segment::Prose(self.state)),
            (ScanState::Fence { mark, length }, first) if first == mark => {
                let closes = consume_run(cursor, mark)? >= length && starts_line();
                Ok(Segment::Prose(if closes { ScanState::Prose } else { self.state }))
            }
            (ScanState::InlineCode { .. } | ScanState::Fence { .. }, _) => {
                skip_to(cursor, &['`', '~', '\n']).map(|()| Segment::Prose(self.state))
            }

            (ScanState::Prose, mark @ ('`' | '~')) => {
                let length = consume_run(cursor, mark)?;
                if length >= 3
                    && let Some(parsed) =
                        cursor.try_parse(|cursor| self.parse_fenced_calls(cursor, mark, &context.tools))?
                {
                    return Ok(Segment::Calls { parsed, is_fenced: true });
                }
                Ok(Segment::Prose(match mark {
                    _ if length >= 3 && (mark == '`' || starts_line()) => ScanState::Fence { mark, length },
                    '`' => ScanState::InlineCode { ticks: length },
                    _ => ScanState::Prose,
                }))
            }
            (ScanState::Prose, _) => self.scan_prose(cursor, before, context),
        }
    }

    fn scan_prose(&self, cursor: &mut Cursor, before: &str, context: &ToolCallParserContext) -> ParseResult<Segment> {
        // A sentence about the tag has a space on both sides of it.
        let parse_unopened_closer = |cursor: &mut Cursor| {
            let tag = Some(parse_tag(cursor)?).filter(|tag| tag.closes(TagKind::Thinking));
            let opener = format!("<{}>", tag.ok_or(ParseError::Mismatch)?.name);
            let in_sentence = before.ends_with(' ') && cursor.consume_any(&[" ", ",", "."])?;
            if in_sentence || before.contains(&opener) { Err(ParseError::Mismatch) } else { Ok(()) }
        };
        if !self.thinking_ended && cursor.try_parse(parse_unopened_closer)?.is_some() {
            return Ok(Segment::EndOfUnopenedThinking);
        }
        if let Some(state) = cursor.try_parse(|cursor| parse_delimiter(cursor, ScanState::Prose))? {
            return Ok(Segment::Ignored(state));
        }
        let (first, tools) = (cursor.peek()?, &*context.tools);
        let continues_word = is_word_character(first) && before.ends_with(is_word_character);
        if !(tools.is_empty() || first.is_whitespace() || continues_word) {
            let starts_line = is_line_start(before);
            if !starts_line && cursor.try_parse(|cursor| parse_mentioned_tag(cursor, tools))?.is_some() {
                return Ok(Segment::Prose(ScanState::Prose));
            }
            let parse = |cursor: &mut Cursor| self.parse_candidate(cursor, tools, starts_line, false);
            match cursor.try_parse(parse)? {
                Some(Some(parsed)) => return Ok(Segment::Calls { parsed, is_fenced: false }),
                Some(None) => return Ok(Segment::Prose(ScanState::Prose)),
                None => {}
            }
        }
        if is_word_character(cursor.next_char()?) {
            cursor.take(cursor.rest.find(|next| !is_word_character(next)).unwrap_or(cursor.rest.len()));
        }
        Ok(Segment::Prose(ScanState::Prose))
    }

    /// Parses valid or malformed calls, or returns `None` after a JSON value that is not a call. The text after a call
    /// determines whether it is an example, so calls are `Incomplete` until the reply ends.
    fn parse_candidate(
        &self,
        cursor: &mut Cursor,
        tools: &[ToolSpec],
        starts_line: bool,
        is_opened: bool,
    ) -> ParseResult<Option<ParsedCalls>> {
        let markup = cursor.rest;
        let parse_json = |cursor: &mut Cursor| match cursor.peek()? {
            '{' => literal::parse_value(cursor, Dialect::Json),
            _ => Err(ParseError::Mismatch),
        };
        let parsed = match cursor.try_parse(|cursor| formats::parse_calls(cursor, tools, is_opened))? {
            Some(parsed) => parsed,
            None if cursor.try_parse(parse_json)?.is_some() => return Ok(None),
            None => {
                let has_call_tokens = parse_malformed_call(cursor, tools, starts_line)?;
                ParsedCalls { calls: vec![create_malformed_call(markup, tools)], has_call_tokens, is_malformed: true }
            }
        };
        match cursor.ended {
            false => Err(ParseError::Incomplete),
            // A draft of a call, in thinking that the chat template opened.
            true if parsed.is_malformed && !self.thinking_ended && markup.contains("</think>") => {
                Err(ParseError::Mismatch)
            }
            true => Ok(Some(parsed)),
        }
    }

    /// Parses calls that fill a whole code fence, starting after its opening delimiter.
    fn parse_fenced_calls(&self, cursor: &mut Cursor, delimiter: char, tools: &[ToolSpec]) -> ParseResult<ParsedCalls> {
        let language = cursor.take_while(is_word_character)?.to_lowercase();
        let is_opened = MARKING_FENCE_LANGUAGES.contains(&language.as_str());
        if tools.is_empty() || !(is_opened || CALL_FENCE_LANGUAGES.contains(&language.as_str())) {
            return Err(ParseError::Mismatch);
        }
        cursor.skip_whitespace();
        let content = cursor.rest;
        let parsed = self.parse_candidate(cursor, tools, false, is_opened)?.ok_or(ParseError::Mismatch)?;
        let after_fence = content.split_once(&format!("\n{delimiter}{delimiter}{delimiter}")).map(|(_, after)| after);
        let is_example = parsed.is_malformed
            && after_fence.is_some_and(|after| !after.trim_end().ends_with(delimiter) && !after.trim().is_empty());
        cursor.skip_whitespace();
        if is_example || !cursor.rest.is_empty() && consume_run(cursor, delimiter)? < 3 {
            return Err(ParseError::Mismatch);
        }
        Ok(parsed)
    }

    /// Accepts the candidates that are intended as calls, and emits the others with the prose around them.
    fn resolve_candidates(&mut self, context: &ToolCallParserContext) -> Vec<ToolCall> {
        let (mut calls, mut previous_decision) = (Vec::new(), None);
        let mut candidates = std::mem::take(&mut self.candidates);
        // Markup that ends the reply after a call is what remains of another call.
        if let Some(Candidate { parsed, markup, after, is_fenced: false }) = candidates.last_mut()
            && parsed.has_call_tokens
            && (after.trim_end().ends_with(['>', '}']) || after.trim_start().starts_with("<|"))
        {
            parsed.calls.push(create_malformed_call(after, &context.tools));
            markup.push_str(&std::mem::take(after));
        }
        let ends_reply = candidates.last().is_some_and(|last| last.after.trim().is_empty());
        let mut before = std::mem::take(&mut self.leading_prose);
        for Candidate { parsed, is_fenced, markup, after } in candidates {
            let content = markup.trim_matches(['`', '~']).trim_start_matches(is_word_character);
            let content = if is_fenced { content.trim() } else { markup.trim() };
            let is_copied =
                context.messages.iter().any(|message| message.role == Role::Tool && message.text.contains(content));
            let ParsedCalls { has_call_tokens, is_malformed, .. } = parsed;
            let call =
                CallContext { before: &before, after: &after, ends_reply, has_call_tokens, is_fenced, is_malformed };
            let decision = previous_decision.filter(|_| before.trim().is_empty() && !is_malformed);
            let is_intended = decision.unwrap_or_else(|| intent::is_intended_call(&call)) && !is_copied;
            if is_intended {
                calls.extend(parsed.calls);
            } else {
                self.emit_text(&markup);
            }
            self.emit_text(&after);
            (before, previous_decision) = (after, Some(is_intended));
        }
        calls
    }
}

/// Parses a chat template token that is not shown. Returns the state after it, which is `state` unless thinking starts.
fn parse_delimiter(cursor: &mut Cursor, state: ScanState) -> ParseResult<ScanState> {
    if cursor.consume_any(&["<|begin|>assistant", ">>>all\n"])? {
        return Ok(state);
    }
    match cursor.try_parse(parse_header)? {
        Some(Recipient::User) => Ok(ScanState::Prose),
        Some(Recipient::Model) => Ok(ScanState::Thinking),
        Some(Recipient::Tool(_)) => Err(ParseError::Mismatch),
        None => (parse_tag(cursor)?.kind == TagKind::MessageDelimiter).then_some(state).ok_or(ParseError::Mismatch),
    }
}

/// Thinking tags are recognized only at the start of a reply, so the same tags in file content are preserved.
fn scan_start(cursor: &mut Cursor) -> ParseResult<ScanState> {
    if cursor.consume("<|channel>thought")? || consume_tag(cursor, |tag| tag.opens(TagKind::Thinking))?.is_some() {
        return Ok(ScanState::Thinking);
    }
    Ok(cursor.try_parse(|cursor| parse_delimiter(cursor, ScanState::Start))?.unwrap_or(ScanState::Prose))
}

fn ends_thinking(tag: &Tag) -> bool {
    tag.closes(TagKind::Thinking) || tag.closes(TagKind::MessageDelimiter)
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_line_start(before: &str) -> bool {
    before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|last| last == '\n')
}

/// Takes at least one character, and stops before the next of `stops`.
fn skip_to(cursor: &mut Cursor, stops: &[char]) -> ParseResult<()> {
    cursor.next_char()?;
    cursor.take(cursor.rest.find(stops).unwrap_or(cursor.rest.len()));
    Ok(())
}

fn consume_run(cursor: &mut Cursor, delimiter: char) -> ParseResult<usize> {
    let length = cursor.rest.len() - cursor.rest.trim_start_matches(delimiter).len();
    if length == cursor.rest.len() && !cursor.ended {
        return Err(ParseError::Incomplete);
    }
    Ok(cursor.take(length).len())
}
