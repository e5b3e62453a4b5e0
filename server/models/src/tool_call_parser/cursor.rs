//! A cursor over streamed text. Each parse error indicates whether more input could resolve it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ParseError {
    /// The input ended during a partial match.
    Incomplete,
    Mismatch,
}

pub(super) type ParseResult<T> = Result<T, ParseError>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub rest: &'a str,
    /// Whether the input is complete.
    pub ended: bool,
}

impl<'a> Cursor<'a> {
    pub fn skip_whitespace(&mut self) {
        self.rest = self.rest.trim_start();
    }

    pub fn peek(&self) -> ParseResult<char> {
        self.rest.chars().next().ok_or(ParseError::Incomplete)
    }

    pub fn next_char(&mut self) -> ParseResult<char> {
        let character = self.peek()?;
        self.take(character.len_utf8());
        Ok(character)
    }

    pub fn take(&mut self, byte_count: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(byte_count);
        self.rest = rest;
        taken
    }

    pub fn expect(&mut self, token: &str) -> ParseResult<()> {
        match self.rest.strip_prefix(token) {
            Some(rest) => self.rest = rest,
            None => {
                return Err(if token.starts_with(self.rest) { ParseError::Incomplete } else { ParseError::Mismatch });
            }
        }
        Ok(())
    }

    /// Consumes `token` if it is next.
    pub fn consume(&mut self, token: &str) -> ParseResult<bool> {
        match self.expect(token) {
            Ok(()) => Ok(true),
            Err(ParseError::Incomplete) if !self.ended => Err(ParseError::Incomplete),
            Err(_) => Ok(false),
        }
    }

    /// Consumes the first of `tokens` that is next.
    pub fn consume_any(&mut self, tokens: &[&str]) -> ParseResult<bool> {
        for token in tokens {
            if self.consume(token)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns `Incomplete` if the run reaches the end of the input, since it could continue.
    pub fn take_while(&mut self, predicate: impl Fn(char) -> bool) -> ParseResult<&'a str> {
        let end = self.rest.find(|character| !predicate(character)).ok_or(ParseError::Incomplete)?;
        Ok(self.take(end))
    }

    /// Consumes the input up to and including `token`, and returns the text before it.
    pub fn take_until(&mut self, token: &str) -> ParseResult<&'a str> {
        let text = self.take(self.rest.find(token).ok_or(ParseError::Incomplete)?);
        self.take(token.len());
        Ok(text)
    }

    pub fn parse_name(&mut self) -> ParseResult<&'a str> {
        let name = self.take_while(|character| character.is_ascii_alphanumeric() || "_-.".contains(character))?;
        if name.is_empty() { Err(ParseError::Mismatch) } else { Ok(name) }
    }

    /// Like [`Self::try_parse`], but a result that does not satisfy `predicate` is a failure.
    pub fn try_parse_if<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> ParseResult<T>,
        predicate: impl FnOnce(&T) -> bool,
    ) -> ParseResult<Option<T>> {
        self.try_parse(|cursor| Some(parse(cursor)?).filter(predicate).ok_or(ParseError::Mismatch))
    }

    /// Runs `parse`, and leaves the cursor unchanged if it fails.
    pub fn try_parse<T>(&mut self, parse: impl FnOnce(&mut Self) -> ParseResult<T>) -> ParseResult<Option<T>> {
        let mut lookahead = *self;
        match parse(&mut lookahead) {
            Ok(value) => {
                *self = lookahead;
                Ok(Some(value))
            }
            Err(ParseError::Incomplete) if !self.ended => Err(ParseError::Incomplete),
            Err(_) => Ok(None),
        }
    }
}
