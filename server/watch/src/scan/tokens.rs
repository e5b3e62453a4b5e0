//! Source code as a flat list of tokens, which is usable even if the file has syntax errors.

use kairo_index::language::Language;

const STRING_NODE_KINDS: [&str; 4] = ["string", "string_literal", "raw_string_literal", "template_string"];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) enum Kind {
    /// A word, a number or punctuation.
    Code,
    /// With its prefix and quotes.
    String,
    Comment,
    /// The indentation that opens a logical line of Python.
    Indent,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// One-based.
    pub line: u32,
}

impl<'a> Token<'a> {
    /// The content of a string literal, with escape sequences not decoded.
    pub fn as_string(&self) -> Option<&'a str> {
        let quoted = self.text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        (self.kind == Kind::String).then(|| quoted.trim_matches('#').trim_matches(['"', '\'', '`']))
    }

    pub fn is_word(&self) -> bool {
        self.kind == Kind::Code && self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
    }
}

/// Empty if `index` is out of range, so that callers need no bounds checks.
pub(super) fn get_text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    tokens.get(index).map_or("", |token| token.text)
}

pub(super) fn matches_anywhere(tokens: &[Token], matches_at: impl Fn(&[Token], usize) -> bool) -> bool {
    (0..tokens.len()).any(|index| matches_at(tokens, index))
}

/// The leaves of the syntax tree, with each string and comment whole. `None` if parsing takes too long.
pub(super) fn parse_tokens(language: Language, text: &str) -> Option<Vec<Token<'_>>> {
    let tree = language.parse(text)?;
    let (mut tokens, mut cursor) = (Vec::new(), tree.walk());
    loop {
        let node = cursor.node();
        let name = if node.is_named() { node.kind() } else { "" };
        let kind = match name {
            _ if name.ends_with("comment") => Kind::Comment,
            _ if STRING_NODE_KINDS.contains(&name) => Kind::String,
            _ => Kind::Code,
        };
        let source = text.get(node.byte_range()).unwrap_or_default();
        let token = Token { kind, text: source, line: node.start_position().row as u32 + 1 };
        if name == "preproc_arg" {
            tokens.extend(extract_macro_comment(token));
        } else if (kind != Kind::Code || node.child_count() == 0) && !source.is_empty() && name != "string_fragment" {
            tokens.push(token);
        }
        // A template string contains code.
        if (kind == Kind::Code || name == "template_string") && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Some(tokens);
            }
        }
    }
}

/// The C grammars parse a `//` comment as part of the preceding macro.
fn extract_macro_comment(body: Token) -> Option<Token> {
    let is_unquoted = |offset: &usize| body.text[..*offset].matches('"').count().is_multiple_of(2);
    let start = body.text.match_indices("//").map(|(offset, _)| offset).find(is_unquoted)?;
    let line = body.line + body.text[..start].matches('\n').count() as u32;
    Some(Token { kind: Kind::Comment, text: &body.text[start..], line })
}
