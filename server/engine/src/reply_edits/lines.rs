//! Reads the reply to a request for corrected lines: a numbered list, in the order of the request.

use kairo_protocol::message::Role;

use crate::pipeline::Step;
use crate::project::search::SuspectLine;
use crate::task::{Task, render_line_request};

/// A correction that is less like its line is prose, or other code.
const MIN_SIMILARITY: f64 = 0.3;
const LINE_ENDINGS: [char; 4] = ['{', ';', ':', ','];

/// The lines that the step's request asks about.
pub(super) fn get_requested_lines(task: Task, step: &Step<'_>) -> Option<Vec<SuspectLine>> {
    let request = step.transcript.messages().iter().rfind(|message| message.role == Role::User)?;
    Some(task.suspect_lines).filter(|lines| !lines.is_empty() && request.text == render_line_request(lines))
}

/// Whether the list in `text` has reached its last line. What follows only explains it.
pub(super) fn is_list_complete(text: &str, line_count: usize) -> bool {
    let finished = &text[..text.rfind('\n').unwrap_or(0)];
    parse_items(finished).any(|(number, _)| number >= line_count)
}

/// Each line with a correction that changes its code. `None` if `reply` is no list.
pub(super) fn find_corrections<'a>(
    reply: &'a str,
    lines: &'a [SuspectLine],
) -> Option<Vec<(&'a SuspectLine, &'a str)>> {
    let normalize_code = |text: &str| text.trim_end_matches(LINE_ENDINGS).split_whitespace().collect::<String>();
    let to_correction = |(number, text): (usize, &'a str)| {
        let line = lines.get(number.checked_sub(1)?)?;
        let unquoted = text.strip_prefix('`').and_then(|text| text.split('`').next());
        let mut text = unquoted.filter(|_| !line.text.starts_with('`')).unwrap_or(text);
        // The model's comment is about the correction, and does not belong in the file.
        for marker in [" # ", " // "].into_iter().filter(|marker| !line.text.contains(marker)) {
            text = text.split(marker).next()?.trim_end();
        }
        let is_similar = strsim::normalized_levenshtein(text, &line.text) >= MIN_SIMILARITY;
        (is_similar && normalize_code(text) != normalize_code(&line.text)).then_some((line, text))
    };
    parse_items(reply).next().map(|_| parse_items(reply).filter_map(to_correction).take(lines.len()).collect())
}

/// `text` with `line` replaced by `correction`, if it is still there.
pub(super) fn replace_line(text: &str, line: &SuspectLine, correction: &str) -> Option<String> {
    let mut rows: Vec<_> = text.split('\n').map(str::to_owned).collect();
    let target = rows.get_mut(line.number as usize - 1).filter(|target| target.trim() == line.text)?;
    // In a list, a model tends to leave out the punctuation that ends a line.
    let ending =
        line.text.chars().last().filter(|last| LINE_ENDINGS.contains(last) && !correction.ends_with(LINE_ENDINGS));
    let ending = ending.map_or(String::new(), |last| if last == '{' { " {".to_owned() } else { last.to_string() });
    *target = target.replacen(&line.text, &format!("{correction}{ending}"), 1);
    Some(rows.join("\n"))
}

fn parse_items(reply: &str) -> impl Iterator<Item = (usize, &str)> {
    let items = reply.lines().filter_map(|row| row.trim().split_once(". "));
    items.filter_map(|(number, text)| Some((number.parse().ok()?, text.trim())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::search::CodeLocation;

    #[test]
    fn a_list_gives_only_the_lines_whose_code_changes() {
        let definition = CodeLocation { path: "a.py".into(), line: 1 };
        let lines = ["if n != 1:", "return a // b"].map(|text| SuspectLine {
            definition: definition.clone(),
            number: 2,
            text: text.into(),
        });
        for (reply, expected) in [
            ("1. if n == 1:\n2. return a // b", Some(vec!["if n == 1:"])),
            (
                "Here:\n2. `return b // a` is right\n1. if n > 1:  # at least two",
                Some(vec!["return b // a", "if n > 1:"]),
            ),
            ("1. if n!=1:\n2. This line needs no change at all.\n0. if n:\n3. if n < 1:", Some(Vec::new())),
            ("```python\nif n == 1:\n```", None),
        ] {
            let corrections = find_corrections(reply, &lines);
            assert_eq!(corrections.map(|all| all.into_iter().map(|(_, text)| text).collect()), expected, "{reply}");
        }
        assert_eq!(replace_line("x\n  if n != 1:\n", &lines[0], "if n"), Some("x\n  if n:\n".to_owned()));
        assert!(!is_list_complete("1. a\n2. b", 2) && is_list_complete("1. a\n2. b\n", 2));
    }
}
