//! Works out a file's new text from one edit in a reply.

use std::collections::HashSet;
use std::path::Path;

use kairo_index::language::Language;
use kairo_index::merge::{MergeError, MergeOptions, Merged, merge_definitions};
use kairo_index::syntax::find_new_errors;
use kairo_text::change::ChangeSet;
use kairo_text::edit::{Edit, EditError};

use super::parser::Content;
use crate::tools::format_edit_error;

/// Below this many lines, any code that is addressed to a file replaces it.
const SHORT_FILE_LINES: usize = 5;

pub(super) enum RewriteError {
    /// The code corresponds to nothing in the file, like a usage example.
    Unrelated,
    /// With the reason, for the model.
    Refused(String),
}

/// `text` has LF line endings.
pub(super) fn rewrite_text(
    path: &str,
    text: &str,
    content: &Content,
    options: MergeOptions,
) -> Result<Merged, RewriteError> {
    let language = Language::from_path(Path::new(path));
    let without_omissions = |text| Merged { text, omitted: Vec::new() };
    let merged = match (content, language) {
        (Content::Replacements(pairs), _) => without_omissions(apply_replacements(path, text, pairs)?),
        (Content::Code(code), _) if text.trim().is_empty() => without_omissions(code.clone()),
        (Content::Code(code), None) => without_omissions(
            replace_whole_file(text, code)
                .or_else(|| replace_lines(text, code, None))
                .ok_or(RewriteError::Unrelated)?,
        ),
        (Content::Code(code), Some(language)) => {
            match (merge_definitions(language, text, code, options), replace_lines(text, code, Some(language))) {
                (Ok(merged), _) => merged,
                (Err(_), Some(text)) => without_omissions(text),
                (Err(MergeError::NoDefinitions), None) => return Err(RewriteError::Unrelated),
                (Err(MergeError::Syntax(error)), None) => {
                    return Err(describe_syntax_error(path, code, error.line, &error.message));
                }
            }
        }
    };
    match language.and_then(|language| find_new_errors(language, text, &merged.text).into_iter().next()) {
        Some(error) => Err(describe_syntax_error(path, &merged.text, error.line, &error.message)),
        None => Ok(merged),
    }
}

fn describe_syntax_error(path: &str, code: &str, row: usize, message: &str) -> RewriteError {
    let line = code.lines().nth(row).unwrap_or_default().trim();
    RewriteError::Refused(format!("{path} was not changed, because the code has a syntax error ({message}) at: {line}"))
}

fn apply_replacements(path: &str, text: &str, pairs: &[(String, String)]) -> Result<String, RewriteError> {
    pairs.iter().try_fold(text.to_owned(), |text, (old_text, new_text)| {
        match (Edit { old_text, new_text, replace_all: false }).apply(&text) {
            Ok(edited) if text.is_empty() => Ok(edited + "\n"),
            Ok(edited) => Ok(edited),
            Err(EditError::NoChange | EditError::AlreadyApplied(_)) => Ok(text),
            Err(refusal) => {
                Err(RewriteError::Refused(format_edit_error(&refusal, path, &text).replace("old_text", "the old text")))
            }
        }
    })
}

fn list_non_blank_lines(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// Code is a whole file if it spans the old text: it is at least as long, or has the same first and last line.
fn replace_whole_file(text: &str, code: &str) -> Option<String> {
    let (old_lines, new_lines) = (list_non_blank_lines(text), list_non_blank_lines(code));
    let new_set: HashSet<_> = new_lines.iter().collect();
    let retains_half = old_lines.iter().filter(|line| new_set.contains(line)).count() * 2 >= old_lines.len();
    let has_same_ends = old_lines.first() == new_lines.first() && old_lines.last() == new_lines.last();
    let is_as_long = new_lines.len() >= old_lines.len();
    (retains_half && (is_as_long || has_same_ends) || is_as_long && old_lines.len() < SHORT_FILE_LINES)
        .then(|| code.to_owned())
}

/// Code is a run of lines if its first and last statement each occur once in the file, about as far apart.
fn replace_lines(text: &str, code: &str, language: Option<Language>) -> Option<String> {
    let (lines, new_lines): (Vec<_>, _) = (text.lines().collect(), list_non_blank_lines(code));
    let find_row = |anchor: &&str| {
        let mut rows = (0..lines.len()).filter(|row| lines[*row].trim() == *anchor);
        rows.next().filter(|_| rows.next().is_none())
    };
    let is_punctuation = |line: &str| !line.contains(char::is_alphanumeric);
    let is_new_comment = |line: &&str| {
        language.is_some() && (line.starts_with("//") || line.starts_with("# ")) && find_row(line).is_none()
    };
    let first_line = new_lines.iter().find(|line| !is_new_comment(line)).filter(|line| !is_punctuation(line))?;
    let closer_count = new_lines.iter().rev().take_while(|line| is_punctuation(line)).count();
    let (first_row, last_row) = (find_row(first_line)?, find_row(new_lines.iter().rev().nth(closer_count)?)?);
    lines.get(first_row..=last_row).filter(|old_lines| (2..=2 * new_lines.len()).contains(&old_lines.len()))?;

    let get_indentation_width = |line: &str| line.len() - line.trim_start().len();
    let code = code.trim_matches('\n');
    let (old_indentation, new_indentation) =
        (&lines[first_row][..get_indentation_width(lines[first_row])], &code[..get_indentation_width(code)]);
    let reindent = |line: &str| {
        line.strip_prefix(new_indentation)
            .filter(|rest| !rest.is_empty())
            .map_or(line.to_owned(), |rest| [old_indentation, rest].concat())
    };
    let code = code.lines().map(reindent).collect::<Vec<_>>().join("\n");
    let splice = |end_row: usize| {
        [&lines[..first_row], &[code.as_str()], &lines[end_row..]].concat().join("\n")
            + if text.ends_with('\n') { "\n" } else { "" }
    };
    // Only the parser can tell which of the code's closing brackets are new, and which repeat the file's.
    let old_closers = lines[last_row + 1..].iter().take(closer_count).take_while(|line| is_punctuation(line));
    (0..=old_closers.count()).rev().map(|count| splice(last_row + 1 + count)).find(|spliced| {
        closer_count == 0 || language.is_none_or(|language| find_new_errors(language, text, spliced).is_empty())
    })
}

/// The shortest `old_text` and `new_text` with which `edit_file` turns `before` into `after`.
pub(super) fn build_edit_arguments<'a>(before: &'a str, after: &'a str) -> (&'a str, &'a str) {
    let changes = ChangeSet::between(before, after);
    let (Some(first), Some(last)) = (changes.changes().first(), changes.changes().last()) else {
        return (before, after);
    };
    let (prefix, suffix) = (&before[..first.byte_range().start], &before[last.byte_range().end..]);
    let add_context = |line_count: usize| {
        let start = prefix.len() - prefix.split_inclusive('\n').rev().take(line_count).map(str::len).sum::<usize>();
        let tail_length = suffix.len() - suffix.split_inclusive('\n').take(line_count).map(str::len).sum::<usize>();
        (&before[start..before.len() - tail_length], &after[start..after.len() - tail_length])
    };
    let is_exact = |(old_text, new_text): &(&str, &str)| {
        Edit { old_text, new_text, replace_all: false }.apply(before).is_ok_and(|edited| edited == after)
    };
    [1, 4, 16].into_iter().map(add_context).find(is_exact).unwrap_or((before, after))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn statements_replace_the_lines_that_they_span() {
        let text = "fn get(all: &[u8]) -> u8 {\n    let index = 1;\n    all[index]\n}\n";
        let expected = "fn get(all: &[u8]) -> u8 {\n    // Checked.\n    let index = 1;\n    if all.is_empty() {\n        0\n    } else {\n        all[index]\n    }\n}\n";
        let code = "// Checked.\nlet index = 1;\nif all.is_empty() {\n    0\n} else {\n    all[index]\n}\n";
        assert_eq!(replace_lines(text, code, Some(Language::Rust)).as_deref(), Some(expected));
        assert_eq!(replace_lines(text, "let index = 1;\nprint(index);\n", Some(Language::Rust)), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_arguments_reproduce_the_new_text(head in "(( {4})?[ab]\n){1,20}", old in "(( {4})?[abc]\n){0,3}", new in "(( {4})?[dé]\n){1,3}", tail in "([ab]\n){0,20}") {
            let (before, after) = (format!("{head}{old}{tail}"), format!("{head}{new}{tail}"));
            let (old_text, new_text) = build_edit_arguments(&before, &after);
            prop_assert_eq!(Edit { old_text, new_text, replace_all: false }.apply(&before), Ok(after.clone()));
        }
    }
}
