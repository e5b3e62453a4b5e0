//! Approximate data flow analysis: finds the lines of a Python file that supply a call's arguments.

use std::collections::HashSet;

use super::lexer;
use crate::scan::names;
use crate::scan::tokens::{Token, get_text_at, matches_anywhere};

/// The maximum number of assignments and calls between a value and its use.
const MAX_HOPS: usize = 4;

pub(super) type Line<'t, 'a> = &'t [Token<'a>];
/// The line number of the outermost function around a line. Outside functions, there is none.
type Scope = Option<u32>;

/// The lines that match `is_use`, and the lines that bind the identifiers that they read.
pub(super) fn find_dataflow_lines<'t, 'a>(
    tokens: &'t [Token<'a>],
    is_use: impl Fn(&[Token], usize) -> bool,
) -> Vec<Line<'t, 'a>> {
    let (mut found, mut rest): (Vec<_>, Vec<_>) =
        split_scoped_lines(tokens).partition(|(_, line)| matches_anywhere(line, &is_use));
    let (mut words, mut functions, mut read) = (HashSet::new(), HashSet::new(), 0);
    for _ in 0..MAX_HOPS {
        for (scope, line) in &found[read..] {
            words.extend(get_read_identifiers(line).flat_map(|word| [(*scope, word), (None, word)]));
        }
        read = found.len();
        let binds = |(scope, line): &(Scope, Line)| {
            let scope = scope.filter(|_| !matches!(get_text_at(line, 0), "self" | "cls"));
            get_bound_identifiers(line).any(|word| words.contains(&(scope, word)))
        };
        functions.extend(rest.iter().filter(|line| binds(line)).filter_map(|(_, line)| get_defined_function(line)));
        let calls = |line: Line| {
            get_defined_function(line).is_none()
                && line.windows(2).any(|pair| pair[1].text == "(" && functions.contains(pair[0].text))
        };
        found.extend(rest.extract_if(.., |line| binds(line) || calls(line.1)));
    }
    found.into_iter().map(|(_, line)| line).collect()
}

fn split_scoped_lines<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (Scope, Line<'t, 'a>)> {
    let mut head: Option<Token> = None;
    lexer::split_logical_lines(tokens).map(move |(indent, line)| {
        head = head.filter(|head| indent.text.len() > head.text.len());
        head = head.or(get_defined_function(line).map(|_| indent));
        (head.map(|head| head.line), line)
    })
}

fn get_defined_function<'a>(line: &[Token<'a>]) -> Option<&'a str> {
    line.iter().take(2).position(|token| token.text == "def").map(|index| get_text_at(line, index + 1))
}

/// The identifiers that `line` reads, including in f-string fields. A function signature reads none.
fn get_read_identifiers<'t, 'a>(line: Line<'t, 'a>) -> impl Iterator<Item = &'a str> + 't {
    let before_calls = line.iter().take_while(|token| token.text != "(");
    let targets = before_calls.enumerate().filter(|(_, token)| token.text == "=").last();
    let read =
        &line[if get_defined_function(line).is_some() { line.len() } else { targets.map_or(0, |(index, _)| index) }..];
    let fields = read.iter().filter_map(Token::as_string).flat_map(|string| string.split('{').skip(1));
    let in_fields = fields.flat_map(|field| names::split_words(field.split('}').next().unwrap_or_default()));
    let plain = read.iter().filter(|token| token.is_word()).map(|token| token.text);
    plain.chain(in_fields).filter(|word| !matches!(*word, "self" | "cls" | "for" | "_"))
}

/// The targets of an assignment or a loop, the list that is appended to, or a function's parameters.
fn get_bound_identifiers<'t, 'a>(line: Line<'t, 'a>) -> impl Iterator<Item = &'a str> + 't {
    let end = |texts: &[&str]| line.iter().position(|token| texts.contains(&token.text));
    let is_function = get_defined_function(line).is_some();
    let targets = match get_text_at(line, 0) {
        _ if is_function => 0..line.len(),
        "for" => 0..end(&["in"]).unwrap_or_default(),
        "if" | "elif" | "while" | "assert" | "return" => 0..0,
        _ => match end(&["=", ":", "(", "append", "extend"]) {
            Some(index) if line[index].text != "(" => 0..index,
            _ => 0..0,
        },
    };
    let is_parameter = |index: usize| {
        matches!(get_text_at(line, index.wrapping_sub(1)), "(" | "," | "*") && get_text_at(line, index + 1) != "]"
    };
    targets.filter(move |index| !is_function || is_parameter(*index)).map(|index| line[index].text)
}
