//! Wraps code in a Markdown fence, and extracts fenced code from a reply. The code may itself contain fences.

use std::ops::Range;

use anyhow::bail;

/// The fence is longer than any run of backticks inside it.
pub fn wrap_in_fence(language: &str, code: &str) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let backticks = "`".repeat(longest_run.max(2) + 1);
    let language: String = language.chars().filter(|c| c.is_alphanumeric() || "+#-_".contains(*c)).collect();
    let line_end = if code.ends_with('\n') { "" } else { "\n" };
    format!("{backticks}{language}\n{code}{line_end}{backticks}")
}

/// A line that may open or close a fence.
#[derive(Clone, Copy)]
struct FenceDelimiter<'a> {
    indent: &'a str,
    markers: &'a str,
    info: &'a str,
}

impl<'a> FenceDelimiter<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (indent, rest) = line.split_at(line.len() - line.trim_start().len());
        let mark = rest.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let (marks, info) = rest.split_at(rest.len() - rest.trim_start_matches(mark).len());
        (marks.len() >= 3 && !info.contains('`')).then(|| Self { indent, markers: marks, info: info.trim() })
    }

    /// A fence that is indented further, as in a docstring, is part of the code.
    fn pairs_with(self, opening: Self) -> bool {
        self.indent.len() <= opening.indent.len() && self.markers.starts_with(opening.markers)
    }
}

pub struct Block<'a> {
    /// The fence's info string.
    pub language: &'a str,
    pub code: String,
    /// The reply's lines that it covers, fences included.
    pub rows: Range<usize>,
}

/// Returns the replacement for `original` in `reply`, with `\n` line endings and no trailing newline.
pub fn extract_replacement(reply: &str, original: &str, language: &str) -> anyhow::Result<String> {
    let mut blocks = find_blocks(reply, original)?;
    // A reply may also quote the old code, or show how to run the new.
    retain_if_any(&mut blocks, |block| !block.code.split_whitespace().eq(original.split_whitespace()));
    retain_if_any(&mut blocks, |block| block.language == language || !is_shell_or_output_language(block.language));
    match &mut blocks[..] {
        [] => bail!("the model's reply has no code fence, so it was not used"),
        [block] if block.code.trim().is_empty() => bail!("the model's reply has no code, so it was not used"),
        [block] => Ok(std::mem::take(&mut block.code)),
        _ => bail!("the model's reply has several code fences, so it was not used"),
    }
}

fn is_shell_or_output_language(language: &str) -> bool {
    matches!(language, "sh" | "bash" | "shell" | "console" | "text" | "output" | "plaintext" | "diff")
}

fn retain_if_any(blocks: &mut Vec<Block>, predicate: impl Fn(&Block) -> bool) {
    if blocks.iter().any(&predicate) {
        blocks.retain(predicate);
    }
}

pub fn find_blocks<'a>(reply: &'a str, original: &str) -> anyhow::Result<Vec<Block<'a>>> {
    let lines: Vec<_> = reply.lines().collect();
    let (mut blocks, mut rest) = (Vec::new(), &lines[..]);
    while let Some((index, opening)) =
        rest.iter().enumerate().find_map(|(index, line)| Some((index, FenceDelimiter::parse(line)?)))
    {
        let body = &rest[index + 1..];
        let Some(end) = find_closing_line(body, opening, original) else {
            bail!("the model's reply ends inside its code, so it was not used");
        };
        let code = body[..end].iter().map(|line| line.strip_prefix(opening.indent).unwrap_or(line));
        let start = lines.len() - rest.len() + index;
        blocks.push(Block {
            language: opening.info,
            code: code.collect::<Vec<_>>().join("\n"),
            rows: start..start + end + 2,
        });
        rest = &body[end + 1..];
    }
    Ok(blocks)
}

/// Models often nest fences of equal length, where CommonMark would close the outer one too early.
fn find_closing_line(body: &[&str], opening: FenceDelimiter, original: &str) -> Option<usize> {
    let parse_delimiter = |line| FenceDelimiter::parse(line).filter(|delimiter| delimiter.pairs_with(opening));
    let delimiters: Vec<_> =
        body.iter().enumerate().filter_map(|(index, line)| Some((index, parse_delimiter(line)?))).collect();
    let original_delimiter_count = original.lines().filter_map(parse_delimiter).count();
    if original_delimiter_count > 0 {
        let ((index, last), inner) = delimiters.split_last()?;
        return (last.info.is_empty() && inner.len() % 2 == original_delimiter_count % 2).then_some(*index);
    }
    let mut is_nested = false;
    for (index, delimiter) in delimiters {
        if delimiter.info.is_empty() && !is_nested {
            return Some(index);
        }
        is_nested = !delimiter.info.is_empty();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const WITH_FENCE: &str = "Run:\n```\nmake\n```";

    #[test]
    fn extracts_the_single_replacement() {
        for (original, reply, expected) in [
            ("old", "Here:\r\n```py\r\nnew\r\n\r\n  more\r\n```\r\nDone.", "new\n\n  more"),
            ("old", "1. Use:\n   ~~~\n   new\n     more\n   ~~~", "new\n  more"),
            ("old", "Before:\n```py\nold\n```\nAfter:\n```py\nnew\n```\nTry:\n```sh\npytest\n```", "new"),
            ("old", "```py\nold\n```", "old"),
            ("old", "```py\n'''\n    ```\n    f()\n    ```\n'''\n```", "'''\n    ```\n    f()\n    ```\n'''"),
            ("old", "```md\na\n```sh\nmake\n```\nb\n```", "a\n```sh\nmake\n```\nb"),
            (WITH_FENCE, "```md\nDo:\n```\nmake\n```\n```\nBetter.", "Do:\n```\nmake\n```"),
            (WITH_FENCE, "````md\nDo:\n```\nmake\n```\n````", "Do:\n```\nmake\n```"),
        ] {
            assert_eq!(extract_replacement(reply, original, "py").unwrap(), expected, "{reply}");
        }
    }

    #[test]
    fn rejects_an_ambiguous_or_incomplete_reply() {
        for (original, reply, reason) in [
            ("old", "Use `new`, or ```new``` instead.", "no code fence"),
            ("old", "```py\nnew", "ends inside"),
            ("old", "```py\nnew\n```\nand\n```py\nmore", "ends inside"),
            (WITH_FENCE, "```md\nDo:\n```\nmake\n```", "ends inside"),
            ("old", "```py\none\n```\nor\n```py\ntwo\n```", "several"),
            ("old", "```\n\n```", "no code,"),
        ] {
            let error = extract_replacement(reply, original, "py").unwrap_err().to_string();
            assert!(error.contains(reason), "{reply}: {error}");
        }
    }

    #[test]
    fn fenced_code_round_trips() {
        let pieces = ["x", "```", "````", "```sh", "  ```", "~~~", "", "`"];
        for number in 0..pieces.len().pow(4) {
            let line = |position| pieces[number / pieces.len().pow(position) % pieces.len()];
            let code = [line(0), line(1), line(2), line(3), "end"].join("\n");
            assert_eq!(extract_replacement(&wrap_in_fence("md", &code), &code, "md").unwrap(), code);
        }
    }
}
