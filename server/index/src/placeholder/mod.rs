//! Detects a placeholder such as `// ... rest unchanged`, which a model writes instead of code that it means to keep.
//!
//! The words of a comment are not read, so any human language works. A placeholder is a new comment that stands where
//! code was lost, and that describes no new code.

mod lines;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use kairo_text::change::find_changed_ranges;

use self::lines::{Line, split_lines};
use crate::outline::find_definitions;
use crate::syntax::split_identifiers;

/// The suffixes of Kairo's own truncation notices.
const TRUNCATION_NOTICES: [&str; 2] = [" more lines not shown", " more characters not shown"];
/// Statements that only make an empty block valid.
const NO_OP_STATEMENTS: [&str; 5] = ["pass", "todo!()", "unimplemented!()", "todo!();", "unimplemented!();"];
const DOCUMENTATION_PREFIXES: [&str; 6] = ["///", "//!", "/**", "* ", "\"\"\"", "'''"];
/// The net loss in lines of code from which a comment with no code below it is a placeholder.
const MIN_LOST_LINES: usize = 2;
/// A comment directly above new code is a placeholder only if the change keeps less than this fraction of the code.
const MAX_KEPT_FRACTION: f64 = 0.25;
/// A comment this similar to a removed line is that line, reworded or commented out.
const MIN_REWORDING_SIMILARITY: f64 = 0.6;

/// In lines.
const MAX_SPLIT_DISTANCE: usize = 2;
const SMALL_CHANGE_LINES: usize = 8;
/// A new line this similar to a removed line is that line with a small change.
const MIN_ORIGIN_SIMILARITY: f64 = 0.7;

/// Returns the first line of `after` that is a placeholder for code in `before`.
pub fn find_placeholder(path: &Path, before: &str, after: &str) -> Option<String> {
    let old_texts: HashSet<_> = before.lines().map(str::trim).collect();
    if let Some(notice) = after.lines().map(str::trim).find(|line| is_notice(line) && !old_texts.contains(line)) {
        return Some(notice.to_owned());
    }
    if before.trim().is_empty() {
        return None;
    }
    let (old, new) = (split_lines(path, before), split_lines(path, after));
    // Blank lines and lone brackets match anywhere, and would split one change into several.
    let select_rows = |lines: &[Line]| (0..lines.len()).filter(|&row| is_significant(&lines[row])).collect::<Vec<_>>();
    let (old_rows, new_rows) = (select_rows(&old), select_rows(&new));
    let select_texts =
        |lines: &[Line], rows: &[usize]| rows.iter().map(|&row| lines[row].text.to_owned()).collect::<Vec<_>>();
    let ranges = find_changed_ranges(&select_texts(&old, &old_rows), &select_texts(&new, &new_rows));
    // Code that moved is not lost.
    let inserted_rows = ranges.iter().flat_map(|(_, inserted)| &new_rows[inserted.clone()]);
    let inserted_code: HashSet<_> = inserted_rows.map(|&row| new[row].code.as_str()).collect();
    let removed_rows = ranges.iter().flat_map(|(removed, _)| &old_rows[removed.clone()]);
    let lost_line_count =
        removed_rows.filter(|&&row| has_code(&old[row]) && !inserted_code.contains(&*old[row].code)).count();
    let losses = ranges.iter().filter(|(removed, inserted)| {
        old_rows[removed.clone()]
            .iter()
            .filter(|&&row| has_code(&old[row]) && !inserted_code.contains(&*old[row].code))
            .count()
            >= inserted.len() + MIN_LOST_LINES
    });
    let loss_rows = losses.map(|(_, inserted)| new_rows.get(inserted.end).copied().unwrap_or(new.len())).collect();
    let file =
        FileChange { loss_rows, path, before, after, old: &old, new: &new, old_texts, inserted_code, lost_line_count };
    let find_in_hunk = |(removed, inserted): &(Range<usize>, Range<usize>)| {
        file.find_in_hunk(&old_rows[removed.clone()], &new_rows[inserted.clone()])
    };
    ranges.iter().find_map(find_in_hunk).map(|line| line.text.to_owned())
}

struct FileChange<'a> {
    path: &'a Path,
    before: &'a str,
    after: &'a str,
    old: &'a [Line<'a>],
    new: &'a [Line<'a>],
    old_texts: HashSet<&'a str>,
    inserted_code: HashSet<&'a str>,
    lost_line_count: usize,
    /// The row of `new` after each change that removes at least `MIN_LOST_LINES` more lines than it inserts.
    loss_rows: Vec<usize>,
}

impl FileChange<'_> {
    fn find_in_hunk(&self, removed_rows: &[usize], inserted_rows: &[usize]) -> Option<&Line<'_>> {
        let inserted = || inserted_rows.iter().map(|&row| &self.new[row]);
        let removed = || removed_rows.iter().map(|&row| &self.old[row]);
        let comments: Vec<_> = inserted().map(|line| strip_comment_syntax(line.comment)).collect();
        let is_lost = |line: &&Line| {
            has_code(line)
                && !self.inserted_code.contains(&*line.code)
                && !comments.contains(&strip_comment_syntax(&line.code))
        };
        let is_new = |line: &&Line| has_code(line) && !self.old_texts.contains(line.text) && !has_empty_body(line);
        let (lost_count, new_count) = (removed().filter(is_lost).count(), inserted().filter(is_new).count());
        let net_loss = lost_count.saturating_sub(new_count);
        let loses_definitions = std::cell::LazyCell::new(|| {
            self.loses_definitions(removed_rows, (new_count as f64) < lost_count as f64 * MAX_KEPT_FRACTION)
        });
        let is_placeholder = |&row: &usize| {
            let line = &self.new[row];
            let comment = if has_empty_body(line) && line.comment.is_empty() { line.text } else { line.comment };
            let has_ellipsis = has_ellipsis_at_edge(comment) || line.comment.is_empty();
            let is_rewording = |old: &Line| {
                !old.comment.is_empty() && strsim::sorensen_dice(old.comment, comment) >= MIN_REWORDING_SIMILARITY
            };
            let is_existing = if has_ellipsis {
                removed().any(|old| old.comment == comment)
            } else {
                self.old_texts.contains(comment) || removed().any(is_rewording)
            };
            match self.get_position(row, inserted_rows) {
                _ if comment.is_empty() || is_existing => false,
                _ if is_enclosed_in_ellipses(comment) && !self.old_texts.contains(line.text) => true,
                Position::Alone if has_ellipsis => net_loss > 0 || self.lost_line_count >= MIN_LOST_LINES,
                _ if has_leading_ellipsis(comment) => net_loss > 0 || self.lost_line_count >= MIN_LOST_LINES,
                // A repeated line can split a change in two, and leave the comment just outside the loss.
                Position::Alone if self.has_loss_near(row) && !self.follows_new_code(row, inserted_rows) => true,
                // In a small change, new code that is apart from the comment does not make up for the loss.
                Position::Alone if new_count <= SMALL_CHANGE_LINES && !self.follows_new_code(row, inserted_rows) => {
                    lost_count >= MIN_LOST_LINES
                }
                Position::Alone => net_loss > 0 && lost_count >= MIN_LOST_LINES,
                Position::AboveNewCode(_) if is_documentation(comment) => false,
                Position::AboveNewCode(code) => {
                    // If the code below is a changed old line, the comment stands for the lines above that.
                    let is_origin = |old: &Line| strsim::sorensen_dice(&old.code, code) >= MIN_ORIGIN_SIMILARITY;
                    let skips_lines =
                        removed().filter(is_lost).position(is_origin).is_some_and(|index| index >= MIN_LOST_LINES);
                    net_loss >= MIN_LOST_LINES && (skips_lines || *loses_definitions)
                }
                Position::Documenting => false,
            }
        };
        inserted_rows.iter().copied().find(is_placeholder).map(|row| &self.new[row])
    }

    fn has_loss_near(&self, row: usize) -> bool {
        let is_near = |&loss_row: &usize| loss_row.abs_diff(row) <= MAX_SPLIT_DISTANCE;
        self.loss_rows.iter().any(is_near)
    }

    fn follows_new_code(&self, row: usize, inserted_rows: &[usize]) -> bool {
        row.checked_sub(1).is_some_and(|above| inserted_rows.contains(&above) && has_code(&self.new[above]))
    }

    fn get_position(&self, row: usize, inserted_rows: &[usize]) -> Position<'_> {
        let line = &self.new[row];
        if has_code(line) {
            return if has_empty_body(line) { Position::Alone } else { Position::Documenting };
        }
        let is_comment_only = |line: &Line| line.code.is_empty() && !line.comment.is_empty();
        let next_row = (row + 1..self.new.len()).find(|&row| !is_comment_only(&self.new[row]));
        let is_documentation = is_documentation(line.comment);
        match next_row.filter(|&row| has_code(&self.new[row])) {
            Some(row) if inserted_rows.contains(&row) => Position::AboveNewCode(&self.new[row].code),
            Some(_) if is_documentation => Position::Documenting,
            // The header of a file has a blank line below it.
            None if is_documentation && self.new[..row].iter().all(|line| line.code.is_empty()) => {
                Position::Documenting
            }
            _ => Position::Alone,
        }
    }

    /// Whether a definition that is still in use disappears from `removed_rows`, or several do if `is_mostly_lost`.
    fn loses_definitions(&self, removed_rows: &[usize], is_mostly_lost: bool) -> bool {
        let remaining: HashSet<_> = find_definitions(self.path, self.after).into_iter().map(|item| item.name).collect();
        let mut lost = find_definitions(self.path, self.before);
        lost.retain(|item| removed_rows.contains(&(item.line as usize - 1)) && !remaining.contains(&item.name));
        let unchanged_lines = self.new.iter().filter(|line| self.old_texts.contains(line.text));
        let used: HashSet<_> = unchanged_lines.flat_map(|line| split_identifiers(&line.code)).collect();
        is_mostly_lost && lost.len() > 1 || lost.iter().any(|item| used.contains(item.name.as_str()))
    }
}

/// What a comment is attached to.
enum Position<'a> {
    /// Nothing: a blank line, the end of a block or unchanged code follows.
    Alone,
    AboveNewCode(&'a str),
    /// It documents a file or an existing definition, or follows code on its line.
    Documenting,
}

fn is_notice(line: &str) -> bool {
    let has_count =
        |notice: &&str| line.split_once(notice).is_some_and(|(start, _)| start.ends_with(|c: char| c.is_ascii_digit()));
    TRUNCATION_NOTICES.iter().any(has_count) && line.contains('[') && !line.contains("\"[")
}

fn is_documentation(comment: &str) -> bool {
    DOCUMENTATION_PREFIXES.iter().any(|prefix| comment.starts_with(prefix))
}

fn is_significant(line: &Line) -> bool {
    !line.comment.is_empty() || line.code.contains(char::is_alphanumeric)
}

fn has_code(line: &Line) -> bool {
    line.code.contains(char::is_alphanumeric) && !NO_OP_STATEMENTS.contains(&&*line.code)
}

/// Such as `fn a() { /* unchanged */ }` or `def a(): ...`.
fn has_empty_body(line: &Line) -> bool {
    let code: String = line.code.split_whitespace().collect();
    let code = code.trim_end_matches([',', ';']);
    ["{...}", "{…}", ":..."].iter().any(|body| code.ends_with(body))
        || !line.comment.is_empty()
            && ["{}", "[]", ":pass"].iter().any(|body| code.ends_with(body))
            && !line.text.starts_with(&line.code)
        || !line.comment.is_empty() && code.ends_with(":pass")
}

fn strip_comment_syntax(comment: &str) -> &str {
    comment.trim_matches(|character: char| character.is_whitespace() || "/*#-;%<!>{}[]()\"'".contains(character))
}

fn has_leading_ellipsis(comment: &str) -> bool {
    ["...", "…"].iter().any(|ellipsis| strip_comment_syntax(comment).starts_with(ellipsis))
}

fn has_trailing_ellipsis(comment: &str) -> bool {
    ["...", "…"].iter().any(|ellipsis| strip_comment_syntax(comment).ends_with(ellipsis))
}

fn has_ellipsis_at_edge(comment: &str) -> bool {
    has_leading_ellipsis(comment) || has_trailing_ellipsis(comment)
}

/// `... existing code ...` marks an omission even where nothing is lost.
fn is_enclosed_in_ellipses(comment: &str) -> bool {
    has_leading_ellipsis(comment) && has_trailing_ellipsis(comment) && comment.contains(char::is_alphabetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "function run() {\n  start();\n  load();\n  parse();\n  stop();\n}\n";

    fn find_in_file(name: &str, before: &str, after: &str) -> Option<String> {
        find_placeholder(Path::new(name), before, after)
    }

    #[test]
    fn a_comment_in_place_of_code_is_a_placeholder_in_any_language() {
        for name in ["a.js", "a.kt"] {
            for placeholder in [
                "// ...",
                "...",
                "// 其余代码保持不变",
                "// остальное без изменений",
                "/* unverändert */",
                "[same as before]",
                "（省略）",
            ] {
                let after = format!("function run() {{\n  begin();\n  {placeholder}\n}}\n");
                assert_eq!(find_in_file(name, BODY, &after).as_deref(), Some(placeholder), "{name}");
            }
            assert!(find_in_file(name, BODY, "function run() { /* inchangé */ }\n").is_some(), "{name}");
            assert!(find_in_file(name, BODY, &format!("// ... 既存のコード ...\n{BODY}")).is_some(), "{name}");
        }
        let functions: String = (0..30).map(|number| format!("def f{number}():\n    return {number}\n\n")).collect();
        // In the first, the comment is directly above new code.
        for after in ["# 前面不变\ndef g():\n    return -1\n", "def f0():\n    \"\"\"그대로\"\"\"\n", "def f0(): ...\n"]
        {
            assert!(find_in_file("a.py", &functions, after).is_some(), "{after}");
        }
    }

    #[test]
    fn deletions_and_comments_on_code_are_accepted() {
        for after in [
            "function run() {\n  start();\n}\n",
            "function run() {\n  // The rest of the code is unchanged by this call.\n  runAll();\n}\n",
            "function run() {\n  start();\n  // load();\n  // parse();\n  stop();\n}\n",
            "function run() {\n  runAll(); // 全部\n}\n",
            "function run() {\n  print(`\n  // unchanged\n\n  `);\n}\n",
            &format!("// previous content\n\n{BODY}"),
        ] {
            assert_eq!(find_in_file("a.js", BODY, after), None, "{after}");
        }
        assert_eq!(find_in_file("a.md", "# Old\n\nOne.\nTwo.\nThree.\n", "# Summary\n\nAll.\n"), None);
        assert_eq!(find_in_file("a.js", "// ... rest unchanged\na\n", "// ... rest unchanged\nb\n"), None);
    }
}
