//! Adapts generated code to the selection's indentation, leading and trailing blank lines, and line endings.

use kairo_text::lines::convert_line_endings;
use kairo_text::lines::detect_line_ending;

/// A shorter match, such as a closing bracket, may equal the adjacent text by chance.
const MIN_DUPLICATE_BYTES: usize = 20;

pub(super) struct SelectionContext<'a> {
    pub before: &'a str,
    pub selection: &'a str,
    pub after: &'a str,
}

impl SelectionContext<'_> {
    pub(super) fn adapt_code(&self, code: &str) -> String {
        let mut lines: Vec<&str> = code.lines().collect();
        self.remove_duplicate_context(&mut lines);
        trim_blank_lines(&mut lines);
        let code = self.restore_indentation(&lines);

        let content = self.selection.trim_end();
        let first_line =
            content[..content.len() - content.trim_start().len()].rfind('\n').map_or(0, |offset| offset + 1);
        let mut multiline_texts =
            [self.selection, self.before, self.after].into_iter().filter(|text| text.contains('\n'));
        let line_ending = multiline_texts.next().map_or("\n", detect_line_ending);
        [
            &self.selection[..first_line],
            &convert_line_endings(code.trim_end(), line_ending),
            &self.selection[content.len()..],
        ]
        .concat()
    }

    /// Small models repeat the context lines from the prompt, which would duplicate them in the file.
    fn remove_duplicate_context(&self, lines: &mut Vec<&str>) {
        let selection: Vec<_> = self.selection.lines().collect();
        remove_duplicate_prefix(lines, &self.before.lines().collect::<Vec<_>>(), &selection);
        lines.reverse();
        let selection: Vec<_> = selection.into_iter().rev().collect();
        remove_duplicate_prefix(lines, &self.after.lines().rev().collect::<Vec<_>>(), &selection);
        lines.reverse();
    }

    /// Models drop the indentation of the whole block, or only that of its first line.
    fn restore_indentation(&self, lines: &[&str]) -> String {
        let selection_indents = || self.selection.lines().filter(|line| !is_blank(line)).map(get_indent);
        let base = selection_indents().min_by_key(|indent| indent.len()).unwrap_or_default();
        let Some((first, rest)) = lines.split_first().filter(|(first, _)| !first.starts_with(base)) else {
            return lines.join("\n");
        };
        let mut later_lines = rest.iter().filter(|line| !is_blank(line));
        let opens_block = first.trim_end().ends_with([':', '{', '(', '[']);
        let is_body_at_base_indent =
            opens_block && later_lines.clone().next().is_some_and(|line| get_indent(line) == base);
        if later_lines.all(|line| line.starts_with(base)) && !is_body_at_base_indent {
            let first = [selection_indents().next().unwrap_or_default(), first.trim_start()].concat();
            return [&[&*first], rest].concat().join("\n");
        }
        let missing = base.strip_prefix(get_indent(first)).unwrap_or(base);
        let indent = |line: &&str| if is_blank(line) { String::new() } else { [missing, line].concat() };
        lines.iter().map(indent).collect::<Vec<_>>().join("\n")
    }
}

/// Removes the longest prefix of `lines` that is a suffix of `context_lines`, unless `selection` has that prefix too.
fn remove_duplicate_prefix(lines: &mut Vec<&str>, context_lines: &[&str], selection: &[&str]) {
    let (code, context_lines) = (collect_non_blank_lines(lines), collect_non_blank_lines(context_lines));
    let duplicate = (1..code.len()).rev().map(|count| &code[..count]).find(|start| context_lines.ends_with(start));
    let Some(duplicate) = duplicate.filter(|duplicate| !collect_non_blank_lines(selection).starts_with(duplicate))
    else {
        return;
    };
    if duplicate.iter().map(|line| line.len()).sum::<usize>() >= MIN_DUPLICATE_BYTES {
        let mut remaining_count = duplicate.len();
        lines.retain(|line| {
            let is_retained = remaining_count == 0;
            remaining_count -= usize::from(!is_retained && !is_blank(line));
            is_retained
        });
    }
}

fn collect_non_blank_lines<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    lines.iter().filter(|line| !is_blank(line)).map(|line| line.trim()).collect()
}

fn trim_blank_lines(lines: &mut Vec<&str>) {
    lines.truncate(lines.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1));
    lines.drain(..lines.iter().take_while(|line| is_blank(line)).count());
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn get_indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_matches_the_indentation_and_line_endings_of_the_selection() {
        for (before, selection, after, code, expected) in [
            ("", "a\n", "", "b", "b\n"),
            ("", "a", "\n", "\nb\n\n", "b"),
            ("", "\n  a\n\n", "", "  b", "\n  b\n\n"),
            ("", "a\r\n", "", "b\nc", "b\r\nc\r\n"),
            ("x\r\n", "a", "", "b\nc", "b\r\nc"),
            ("", "    a\n", "", "b\n\nc", "    b\n\n    c\n"),
            ("", "    a\n", "", "if b:\n    c", "    if b:\n        c\n"),
            ("", "    a\n", "", "if b:\n        c\n    d", "    if b:\n        c\n    d\n"),
            ("", "\t\ta\n", "", "\tb\n\tc", "\t\tb\n\t\tc\n"),
            ("def total(prices, tax):\n", "  a\n", "", "def total(prices, tax):\n  b", "  b\n"),
            ("", "a\n", "\nprint(total(prices, tax))\n", "b\n\nprint(total(prices, tax))", "b\n"),
            ("", "  a\n", "}\n", "  if b {\n    c\n  }", "  if b {\n    c\n  }\n"),
        ] {
            assert_eq!(SelectionContext { before, selection, after }.adapt_code(code), expected, "{code:?}");
        }
    }
}
