//! Reads a test runner's output: whether tests ran, how they failed, and which lines matter.

use std::collections::BTreeSet;

use kairo_text::{is_duration, truncate_middle};

const MAX_BYTES: usize = 3_000;
const FAILURE_WORDS: [&str; 8] = ["error", "fail", "panic", "assert", "traceback", "expected", "exception", "not ok"];
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 6;
const CLOSING_LINES: usize = 6;
const MAX_MESSAGE_LINES: usize = 12;
const MAX_MESSAGE_BYTES: usize = 600;
/// What follows an error message: a stack trace, a hint or a separator.
const MESSAGE_ENDINGS: [&str; 9] =
    ["at ", "note:", "File \"", "Traceback", "-----", "=====", "____", "stack backtrace", "FAIL"];

/// The lines about the failure, and the closing summary.
pub(super) fn extract_failure_lines(output: &str) -> String {
    if output.len() <= MAX_BYTES {
        return output.to_owned();
    }
    let lines: Vec<_> = output.lines().collect();
    let mut is_selected = vec![false; lines.len()];
    is_selected[lines.len().saturating_sub(CLOSING_LINES)..].fill(true);
    for (index, _) in lines.iter().enumerate().filter(|(_, line)| is_failure_line(line)) {
        is_selected[index.saturating_sub(LINES_BEFORE)..lines.len().min(index + 1 + LINES_AFTER)].fill(true);
    }
    let mut selected: Vec<_> =
        lines.iter().zip(is_selected).map(|(line, is_selected)| if is_selected { *line } else { "..." }).collect();
    selected.dedup();
    truncate_middle(&selected.join("\n"), MAX_BYTES)
}

fn is_failure_line(line: &str) -> bool {
    let line = line.trim().to_lowercase();
    // A passing test may have "error" in its name.
    let passed =
        line.ends_with(" ok") || line.contains(" passed [") || line.starts_with(['✓', '✔']) || line.starts_with("ok ");
    !passed && FAILURE_WORDS.iter().any(|word| line.contains(word))
}

/// How many tests a runner's summary reports, if the output has a summary in a known format.
pub(super) fn count_tests(output: &str) -> Option<u32> {
    let count_line = |line: &str| {
        let words: Vec<_> = line.split([' ', '\t', ',', ';']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["Ran", count, "test" | "tests", ..]
            | ["ℹ" | "#", "pass" | "fail", count]
            | [_, "Tests", "run:", count, ..] => count.parse().ok(),
            ["ok" | "FAIL", _, _, ..] if line.contains('\t') => Some(u32::from(!line.contains("[no tests to run]"))),
            ["?", .., "[no", "test", "files]"]
            | [.., "no", "tests", "ran", "in", _]
            | [_, "no", "tests", "ran", ..]
            | ["No", "tests" | "test", ..] => Some(0),
            _ => {
                let is_result = |word: &str| {
                    matches!(word, "passed" | "failed" | "passing" | "failing" | "examples" | "example" | "skipped")
                };
                let counts = words.windows(2).filter(|pair| is_result(pair[1]));
                counts
                    .filter_map(|pair| {
                        pair[0].parse::<u32>().ok().map(|count| if pair[1] == "skipped" { 0 } else { count })
                    })
                    .reduce(u32::saturating_add)
            }
        }
    };
    let count = output.lines().filter_map(count_line).reduce(u32::saturating_add)?;
    // unittest counts skipped tests as run.
    let skipped = output.lines().find_map(|line| line.strip_prefix("OK (skipped=")?.strip_suffix(')')?.parse().ok());
    Some(count.saturating_sub(skipped.unwrap_or(0)))
}

/// The shell or the interpreter could not start the runner.
pub(super) fn is_runner_missing(exit_code: i32, output: &str) -> bool {
    let is_missing_module = output.lines().any(|line| line.ends_with(": No module named pytest"));
    (matches!(exit_code, 126 | 127 | 9009) || is_missing_module) && count_tests(output).is_none()
}

/// The lines about failures, without what differs between two runs that fail in the same way.
pub(super) fn build_failure_signature(output: &str) -> BTreeSet<String> {
    let normalize_word = |word: &str| {
        // Line numbers, addresses, thread ids and temporary paths.
        let is_volatile = is_duration(word)
            || word.contains('/')
            || word.starts_with('(') && word.ends_with(')')
            || word.contains("0x")
            || word.matches(':').count() > 1
            || word.contains('.') && word.ends_with(':');
        match is_volatile {
            true if word.contains("/tmp/") => String::new(),
            true => word.replace(
                |character: char| character.is_ascii_digit() || word.contains("0x") && character.is_ascii_hexdigit(),
                "",
            ),
            false => word.to_owned(),
        }
    };
    let is_detail = |line: &&str| {
        let is_marked =
            ["✖", "●", "×", "E ", "left:", "right:", "actual:", "Received"].iter().any(|mark| line.starts_with(mark));
        (is_marked || is_failure_line(line))
            && count_tests(line).is_none()
            && !line.starts_with("File \"")
            && !line.contains('%')
    };
    let lines = output.lines().map(str::trim).filter(is_detail);
    lines.map(|line| line.split_whitespace().map(normalize_word).collect::<Vec<_>>().join(" ")).collect()
}

/// The first error message with the values that it shows, and without its stack trace.
pub(super) fn extract_error_message(output: &str) -> Option<String> {
    let is_heading = |line: &str| {
        let line = line.trim_start();
        let name = line.split([':', ' ', '[']).next().unwrap_or_default();
        let is_exception =
            (name.ends_with("Error") || name.ends_with("Exception")) && !line[name.len()..].starts_with(" as");
        is_exception
            || line.contains(" panicked at ")
            || ["E  ", "error:", "error[", "--- FAIL", "● "].iter().any(|mark| line.starts_with(mark))
    };
    let mut lines = output.lines().skip_while(|line| !is_heading(line));
    let heading = lines.next()?;
    // Python prints a handled exception before the one that ends the test.
    let mut until_next_error = lines.clone().skip_while(|line| is_heading(line)).take_while(|line| !is_heading(line));
    if let Some(marker) =
        until_next_error.find(|line| line.ends_with("exception occurred:") || line.ends_with("following exception:"))
    {
        return extract_error_message(&output[output.substr_range(marker)?.end..]);
    }
    let is_ending = |line: &&str| {
        heading.starts_with("E  ") && !line.starts_with('E')
            || MESSAGE_ENDINGS.iter().any(|ending| line.trim_start().starts_with(ending))
    };
    let details = lines.take_while(|line| !is_ending(line)).filter(|line| !line.trim().is_empty());
    let heading = Some(heading.trim()).filter(|heading| !heading.contains(" panicked at "));
    let lines: Vec<_> = heading.into_iter().chain(details).take(MAX_MESSAGE_LINES).collect();
    Some(truncate_middle(&lines.join("\n"), MAX_MESSAGE_BYTES))
}

/// Each `path:line` and `File "path", line N` in the output, in order, except those of warnings. Lines count from 1.
pub(super) fn extract_locations(output: &str) -> Vec<(&str, usize)> {
    let parse_location = |path, rest: &str, end: char| Some((path, rest.split(end).next()?.parse().ok()?));
    let (mut locations, mut is_warning) = (Vec::new(), false);
    for line in output.lines() {
        // A compiler indents the rest of a diagnostic, or starts it with a line number. Other tools use one line.
        let continues = line.starts_with([' ', '.']) || line.starts_with(|first: char| first.is_ascii_digit());
        is_warning = line.starts_with("warning")
            || is_warning && (continues || line.starts_with("help:") || line.starts_with("note:"));
        if is_warning || line.contains(": warning") || line.contains("Warning: ") {
            continue;
        }

        if let Some((path, rest)) =
            line.trim_start().strip_prefix("File \"").and_then(|rest| rest.split_once("\", line "))
        {
            locations.extend(parse_location(path, rest, ','));
            continue;
        }
        for word in line.split([' ', '\t', '(', ')']).map(|word| word.trim_start_matches("file://")) {
            let separator = word
                .match_indices(':')
                .find(|(index, _)| word[index + 1..].starts_with(|next: char| next.is_ascii_digit()));
            let Some((index, _)) = separator.filter(|(index, _)| word[..*index].contains('.')) else {
                continue;
            };
            locations.extend(parse_location(&word[..index], &word[index + 1..], ':'));
        }
    }
    locations
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn summaries_give_the_number_of_tests_that_ran() {
        for (output, expected) in [
            ("Ran 3 tests in 0.001s\n\nOK", Some(3)),
            ("Ran 1 test in 0.001s\n\nOK (skipped=1)", Some(0)),
            ("ℹ tests 0\nℹ pass 0\nℹ fail 0", Some(0)),
            ("===== 1 failed, 2 passed in 0.03s =====", Some(3)),
            ("===== 2 skipped in 0.03s =====", Some(0)),
            ("===== no tests ran in 0.01s =====", Some(0)),
            ("test result: ok. 0 passed; 0 failed; 0 ignored\ntest result: ok. 0 passed; 0 failed", Some(0)),
            ("ok  \texample/a\t0.002s\n?   \texample/b\t[no test files]", Some(1)),
            ("all good", None),
        ] {
            assert_eq!(count_tests(output), expected, "{output}");
        }
    }

    #[test]
    fn a_signature_ignores_line_numbers_and_timings_but_not_values() {
        let build = |line: u32, value: u32, passed_count: u32| {
            build_failure_signature(&format!(
                "thread 'a' ({line}77) panicked at src/lib.rs:{line}:9:\n  left: {value}\n✖ adds (0.{line}ms)\n\
                 test_a.py:{line}: AssertionError\nE   assert f({value}) == 2\n1 failed, {passed_count} passed in 0.{line}s"
            ))
        };
        assert_eq!(build(10, 1, 2), build(31, 1, 3));
        assert_ne!(build(10, 1, 2), build(10, 5, 2));
    }

    #[test]
    fn a_warning_is_no_location_of_a_failure() {
        let output = "warning: unused\n  --> src/a.rs:3:1\n3 | let x;\nnote: here\n --> src/a.rs:1:1\n\n\
                      a.c:4:2: warning: unused\n  a.py:5: DeprecationWarning: old\n\
                      warning: 2 warnings\n   Running tests\nthread 'a' panicked at src/b.rs:9:5:\nerror: no\n --> src/c.rs:2:1";
        assert_eq!(extract_locations(output), [("src/b.rs", 9), ("src/c.rs", 2)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_location_is_found_in_any_output(noise in "(Error|E  |File \"|\", line |passed|[é:.(9 \n]){0,30}", line in 1..999_usize) {
            let output = format!("{noise}\n    at f (/p/a.js:{line}:3)\n");
            let _ = (count_tests(&output), build_failure_signature(&output), extract_error_message(&output));
            prop_assert_eq!(extract_locations(&output).pop(), Some(("/p/a.js", line)));
        }
    }
}
