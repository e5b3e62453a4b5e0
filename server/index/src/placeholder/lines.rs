//! Splits each line of a file into code and comment: by the syntax tree if there is a grammar, otherwise by prefix.

use std::ops::Range;
use std::path::Path;

use tree_sitter::Node;

use crate::language::Language;
use crate::syntax::MAX_PARSED_BYTES;

const LINE_COMMENT_PREFIXES: [&str; 5] = ["# ", "-- ", "; ", "% ", "{/*"];
const BLOCK_COMMENTS: [(&str, &str); 2] = [("<!--", "-->"), ("/*", "*/")];
/// In these files `#` after a blank line starts a heading.
const PROSE_EXTENSIONS: [&str; 5] = ["md", "markdown", "mdx", "rst", "txt"];

pub(super) struct Line<'a> {
    /// All three are trimmed.
    pub text: &'a str,
    pub code: String,
    /// Empty if the line has none.
    pub comment: &'a str,
}

pub(super) fn split_lines<'a>(path: &Path, text: &'a str) -> Vec<Line<'a>> {
    let language = Language::from_path(path).filter(|_| text.len() <= MAX_PARSED_BYTES);
    let tree = language.and_then(|language| language.parse(text));
    // A syntax error can turn any text into a literal.
    let is_valid = tree.as_ref().is_some_and(|tree| !tree.root_node().has_error());
    let mut spans = tree.map(|tree| find_text_spans(tree.root_node())).unwrap_or_default().into_iter().peekable();
    let is_prose = path.extension().is_some_and(|extension| PROSE_EXTENSIONS.iter().any(|prose| extension == *prose));
    let (mut start, mut is_in_fence, mut follows_blank_line) = (0, false, true);
    let split_line = |line: &'a str| {
        let range = start..start + line.len();
        start = range.end;
        is_in_fence ^= line.trim_start().starts_with("```");
        while spans.next_if(|(span, _)| span.end <= range.start).is_some() {}
        let may_be_heading =
            std::mem::replace(&mut follows_blank_line, line.trim().is_empty()) && is_prose && !is_in_fence;
        let is_in_literal =
            is_valid && spans.peek().is_some_and(|(span, is_comment)| !is_comment && span.start < range.start);
        while spans.next_if(|(span, is_comment)| !is_comment && span.end <= range.end).is_some() {}
        let parsed = spans.peek().filter(|(span, is_comment)| *is_comment && span.start < range.end);
        let parsed =
            parsed.map(|(span, _)| span.start.saturating_sub(range.start)..span.end.min(range.end) - range.start);
        // A model also writes a placeholder in the comment syntax of another language, or in none.
        let find_unparsed = || {
            let is_remark = has_comment_prefix(line.trim(), may_be_heading) || is_aside(line.trim());
            if is_remark {
                Some(0..line.len())
            } else {
                find_block_comment(line).filter(|span| language.is_none() || line[..span.start].trim().is_empty())
            }
        };
        let comment = find_unparsed().filter(|_| !is_in_literal).or(parsed).unwrap_or_default();
        let code = [&line[..comment.start], &line[comment.end..]].concat().trim().to_owned();
        Line { text: line.trim(), code, comment: line[comment].trim() }
    };
    text.split_inclusive('\n').map(split_line).collect()
}

/// Returns the byte ranges of comments and string literals in source order, each with whether it is a comment.
fn find_text_spans(root: Node) -> Vec<(Range<usize>, bool)> {
    let (mut spans, mut pending) = (Vec::new(), vec![root]);
    while let Some(node) = pending.pop() {
        let is_docstring = node.kind() == "expression_statement"
            && node.child_count() == 1
            && node.child(0).is_some_and(|child| child.kind() == "string");
        let is_comment = node.kind().ends_with("comment") || is_docstring;
        if is_comment || node.kind().contains("string") {
            spans.push((node.byte_range(), is_comment));
        } else {
            let first_index = pending.len();
            pending.extend(node.named_children(&mut node.walk()));
            pending[first_index..].reverse();
        }
    }
    spans
}

fn has_comment_prefix(line: &str, may_be_heading: bool) -> bool {
    let is_hash_comment = line.strip_prefix('#').is_some_and(|rest| rest.starts_with(|next: char| !next.is_ascii()));
    let has_prefix = LINE_COMMENT_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
    ["//", "# ...", "# …"].iter().any(|prefix| line.starts_with(prefix))
        || !may_be_heading && (is_hash_comment || has_prefix)
}

fn find_block_comment(line: &str) -> Option<Range<usize>> {
    BLOCK_COMMENTS.into_iter().find_map(|(open, close)| {
        let start = line.find(open)?;
        Some(start..start + line[start..].find(close)? + close.len())
    })
}

/// Whether `line` is a remark without comment syntax: it starts with an ellipsis, or it is words in brackets.
fn is_aside(line: &str) -> bool {
    // In code, `...rest` spreads a value.
    let is_spread = line
        .strip_prefix("...")
        .is_some_and(|rest| rest.starts_with(|next: char| next.is_ascii_alphabetic() || "_$([{".contains(next)));
    let is_remark = |(open, close)| {
        let Some(inner) = line.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)) else { return false };
        let is_words = inner.chars().all(|character| character.is_alphanumeric() || " .…'".contains(character));
        is_words && inner.contains(|character: char| character == ' ' || !character.is_ascii() || open == '(')
    };
    (line.starts_with("...") && !is_spread || line.starts_with('…'))
        || [('(', ')'), ('[', ']'), ('<', '>'), ('（', '）'), ('【', '】')].into_iter().any(is_remark)
}
