//! Reads the edits in a reply: fenced code, SEARCH/REPLACE blocks and unified diffs.

use kairo_text::edit::strip_line_numbers;
use kairo_text::fence::find_blocks;

use crate::task::extract_paths;

/// How far above a block its path may stand.
const MAX_HEADING_LINES: usize = 2;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content {
    /// A whole file, definitions, or a run of lines.
    Code(String),
    /// Pairs of old and new text.
    Replacements(Vec<(String, String)>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct ReplyEdit {
    /// A path that labels the block: alone above it, on its fence, in a first-line comment, or in a diff's header.
    pub path: Option<String>,
    /// Paths in the sentence above the block, which may or may not be its target.
    pub nearby_paths: Vec<String>,
    /// The fence's language, in lower case.
    pub language: String,
    pub content: Content,
}

/// `original` is the text of a target that has fences of its own. A reply that ends inside a fence has no edits.
pub(super) fn parse_reply(reply: &str, original: &str) -> Vec<ReplyEdit> {
    let lines: Vec<_> = reply.lines().collect();
    let (mut edits, mut prose_start) = (Vec::new(), 0);
    let Ok(blocks) = find_blocks(reply, original) else { return edits };
    for block in blocks {
        let prose = &lines[prose_start..block.rows.start];
        prose_start = block.rows.end;
        edits.extend(parse_structured(prose, &[]));
        let code_lines: Vec<_> = block.code.lines().collect();
        let is_diff = matches!(block.language, "diff" | "patch");
        let mut block_edits = parse_structured(&code_lines, prose);
        if block_edits.is_empty() && is_diff {
            block_edits = parse_diff(&[&["@@"], &code_lines[..]].concat(), prose);
        } else if block_edits.is_empty() && !block.code.trim().is_empty() {
            block_edits.push(parse_code(block.language, &block.code, prose));
        }
        edits.extend(block_edits);
    }
    edits.extend(parse_structured(&lines[prose_start..], &[]));
    edits
}

fn parse_structured(lines: &[&str], prose: &[&str]) -> Vec<ReplyEdit> {
    let edits = parse_search_replace(lines, prose);
    let starts_diff = |line: &&str| line.starts_with("@@ ") || line.trim_end() == "@@";
    if edits.is_empty() && lines.iter().any(starts_diff) { parse_diff(lines, prose) } else { edits }
}

fn create_edit(heading: &[&str], content: Content) -> ReplyEdit {
    let mut lines = heading.iter().rev().filter(|line| !line.trim().is_empty());
    let path = lines.clone().next().and_then(|line| parse_label(line));
    let nearby_paths =
        lines.by_ref().take(MAX_HEADING_LINES).flat_map(|line| extract_paths(line)).map(str::to_owned).collect();
    ReplyEdit { path, nearby_paths, language: String::new(), content }
}

/// The path in a line such as `**File: src/a.py**` or `# a.py`, which has at most one other word.
fn parse_label(line: &str) -> Option<String> {
    let line = line.split(" (lines ").next()?;
    let is_decoration = |character: char| character.is_whitespace() || "`*#:\"'=<>!".contains(character);
    let words: Vec<_> = line.split(is_decoration).filter(|word| word.contains(char::is_alphanumeric)).collect();
    let (last, others) = words.split_last()?;
    let is_label =
        others.is_empty() || others.len() == 1 && line.contains([':', '=']) && !line.trim_end().ends_with(':');
    extract_paths(last).next().filter(|path| is_label && last.ends_with(path)).map(str::to_owned)
}

fn parse_code(info: &str, code: &str, prose: &[&str]) -> ReplyEdit {
    let mut code = strip_line_numbers(code).unwrap_or_else(|| code.to_owned());
    let mut edit = create_edit(prose, Content::Code(String::new()));
    let (first_line, rest) = code.split_once('\n').unwrap_or_default();
    let is_comment = ["#", "//", "/*", "<!--", "--"].iter().any(|mark| first_line.starts_with(mark))
        && !first_line.starts_with("#!");
    let names_file = |path: &String| {
        is_comment || edit.nearby_paths.contains(path) || path.contains('/') && path == first_line.trim()
    };
    if let Some(path) = parse_label(first_line).filter(names_file).filter(|_| !first_line.contains("include")) {
        (edit.path, code) = (Some(path), rest.to_owned());
    }
    let mut info_words = info.split([' ', ':', '=', '"']);
    edit.path = info_words.clone().find_map(parse_label).or(edit.path);
    edit.language = info_words.next().filter(|word| !word.contains('.')).unwrap_or_default().to_lowercase();
    ReplyEdit { content: Content::Code(code + "\n"), ..edit }
}

fn parse_search_replace(lines: &[&str], prose: &[&str]) -> Vec<ReplyEdit> {
    let is_marker = |line: &str, mark: char, word: &str| {
        line.trim().starts_with(&mark.to_string().repeat(4)) && line.trim().trim_start_matches(mark).trim() == word
    };
    let (mut edits, mut rest): (Vec<ReplyEdit>, _) = (Vec::new(), lines);
    while let Some(start) = rest.iter().position(|line| is_marker(line, '<', "SEARCH")) {
        let body = &rest[start + 1..];
        let Some(end) = body.iter().position(|line| is_marker(line, '>', "REPLACE")) else { break };
        let Some(divider) = body[..end].iter().position(|line| is_marker(line, '=', "")) else { break };
        let heading = if edits.is_empty() { [prose, &rest[..start]].concat() } else { rest[..start].to_vec() };
        let pair = (body[..divider].join("\n"), body[divider + 1..end].join("\n"));
        let mut edit = create_edit(&heading, Content::Replacements(vec![pair]));
        edit.path = edit.path.or_else(|| edits.last()?.path.clone());
        edits.push(edit);
        rest = &body[end + 1..];
    }
    edits
}

/// The numbers in `@@` lines are ignored, because models rarely get them right.
fn parse_diff(lines: &[&str], prose: &[&str]) -> Vec<ReplyEdit> {
    let mut files: Vec<(Option<String>, Vec<Vec<&str>>)> = Vec::new();
    let mut is_in_hunk = false;
    for (index, line) in lines.iter().enumerate() {
        let is_old_header =
            line.starts_with("--- ") && lines.get(index + 1).is_some_and(|next| next.starts_with("+++ "));
        if let Some(path) = line.strip_prefix("+++ ").filter(|_| index > 0 && lines[index - 1].starts_with("--- ")) {
            let path = path.split('\t').next().unwrap_or_default().trim();
            files.push((Some(path.strip_prefix("b/").unwrap_or(path).to_owned()), vec![Vec::new()]));
            is_in_hunk = true;
        } else if line.starts_with("@@") {
            if files.is_empty() {
                files.push((None, Vec::new()));
            }
            files.last_mut().into_iter().for_each(|(_, hunks)| hunks.push(Vec::new()));
            is_in_hunk = true;
        } else if is_old_header || line.starts_with("diff --git") {
            is_in_hunk = false;
        } else if let Some(hunk) =
            files.last_mut().and_then(|(_, hunks)| hunks.last_mut()).filter(|_| is_in_hunk && !line.starts_with('\\'))
        {
            hunk.push(line);
        }
    }
    let convert_hunk = |hunk: &Vec<&str>| {
        let has_mark = |line: &&str| line.starts_with(['+', '-']);
        // Prose may follow a diff that has no fence.
        let last_change = hunk.iter().rposition(has_mark)?;
        let end = last_change + 1 + hunk[last_change + 1..].iter().take_while(|line| line.starts_with(' ')).count();
        let join_side = |other_mark: char| {
            let lines = hunk[..end].iter().filter(|line| !line.starts_with(other_mark));
            lines.map(|line| line.strip_prefix(['+', '-', ' ']).unwrap_or(line)).collect::<Vec<_>>().join("\n")
        };
        Some((join_side('+'), join_side('-')))
    };
    let convert_file = |(path, hunks): (Option<String>, Vec<Vec<&str>>)| {
        let pairs: Vec<_> = hunks.iter().filter_map(convert_hunk).collect();
        let edit = (!pairs.is_empty()).then(|| create_edit(prose, Content::Replacements(pairs)))?;
        Some(ReplyEdit { path: path.or(edit.path), ..edit })
    };
    files.into_iter().filter_map(convert_file).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_block_gets_the_path_that_labels_it() {
        for (reply, expected) in [
            ("src/a.py\n```python\nx = 1\n```", Some("src/a.py")),
            ("**File: `src/a.py`**\n\n```python\nx = 1\n```", Some("src/a.py")),
            ("```python title=\"a.py\"\nx = 1\n```", Some("a.py")),
            ("```python\n# src/a.py\nx = 1\n```", Some("src/a.py")),
            ("This is what a.py needs:\n```python\nx = 1\n```", None),
            ("```python\n1\tx = 1\n```", None),
        ] {
            let edit = parse_reply(reply, "").remove(0);
            assert_eq!((edit.path.as_deref(), edit.content), (expected, Content::Code("x = 1\n".into())), "{reply}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_format_carries_the_same_replacement(old in "[a-z][a-z =é(]{0,12}(\n  [a-z]{1,5}){0,3}", new in "[A-Z][a-z =é(]{0,12}", count in 0..99) {
            let removed: String = old.lines().map(|line| format!("-{line}\n")).collect();
            let diff = format!("--- a/a.py\n+++ b/a.py\n@@ -{count},{count} +1 @@\n{removed}+{new}");
            let block = format!("<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE");
            for reply in [format!("```diff\n{diff}\n```"), format!("{diff}\n\nDone."), format!("a.py\n```\n{block}\n```"), format!("a.py\n{block}")] {
                let edits = parse_reply(&reply, "");
                prop_assert_eq!(edits.len(), 1);
                prop_assert_eq!(edits[0].path.as_deref(), Some("a.py"));
                prop_assert_eq!(&edits[0].content, &Content::Replacements(vec![(old.clone(), new.clone())]));
            }
        }

        #[test]
        fn no_reply_causes_a_panic(reply in "(```|diff|@@ |--- |\\+\\+\\+ |<<<<<<< SEARCH|=======|>>>>>>> REPLACE|a\\.py|[é#+ \n\n-]){0,30}") {
            parse_reply(&reply, "");
        }
    }
}
