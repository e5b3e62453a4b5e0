//! Finds the existing tests and test scripts that a turn changed, since they prove less when they pass.

use std::collections::HashSet;

use kairo_index::paths::is_test;
use kairo_index::syntax::split_identifiers;
use kairo_text::change::{Change, ChangeSet};
use kairo_workspace::FileHistory;
use serde_json::Value;

use crate::Turn;

/// An identifier that contains one of these, in an added line, can keep existing tests from running.
const SKIP_MARKERS: [&str; 6] = ["skip", "xfail", "expectedfailure", "ignore", "todo", "exit"];
/// An identifier that starts with one of these declares a test or checks a value.
const TEST_PREFIXES: [&str; 5] = ["test", "assert", "expect", "describe", "it"];

/// `command` runs the tests. A test file may have moved only if `runs_as_many_tests` as before.
pub(super) fn list_changed_tests(turn: &Turn, command: &str, runs_as_many_tests: bool) -> Vec<String> {
    let histories = turn.list_task_changes();
    let new_tests =
        histories.iter().filter(|history| runs_as_many_tests && history.before().is_none() && is_test(&history.path));
    let new_contents: HashSet<_> = new_tests.filter_map(|history| Some(history.after()?.content.0)).collect();
    let is_moved = |history: &FileHistory| {
        history.after().is_none() && history.before().is_some_and(|old| new_contents.contains(&old.content.0))
    };
    let is_weakened = |history: &&FileHistory| {
        let path = history.path.as_str();
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_script = command.split_whitespace().enumerate().any(|(index, word)| {
            word.trim_start_matches("./") == path && (index == 0 || path.ends_with(".sh"))
                || word == "make" && name.eq_ignore_ascii_case("makefile")
        });
        let is_candidate = is_script || is_test(path) || path.ends_with(".rs") || name == "package.json";
        let change = (is_candidate && history.before().is_some() && history.is_listed() && !is_moved(history))
            .then(|| turn.project().build_turn_change(history).ok())
            .flatten();
        let Some(change) = change else { return false };
        let (before, after) = (change.before.unwrap_or_default(), change.after.unwrap_or_default());
        let changes = ChangeSet::between(&before, &after);
        match name {
            "package.json" => {
                list_test_scripts(&before).iter().any(|script| !list_test_scripts(&after).contains(script))
            }
            _ if is_test(path) => !changes.changes().iter().all(is_addition),
            _ if is_script => before != after,
            _ => changes.changes().iter().any(weakens_rust_test),
        }
    };
    histories.iter().filter(is_weakened).map(|history| history.path.clone()).collect()
}

fn list_test_scripts(package: &str) -> Vec<(String, Value)> {
    let package: Value = serde_json::from_str(package).unwrap_or_default();
    package["scripts"].as_object().cloned().into_iter().flatten().filter(|(name, _)| name.contains("test")).collect()
}

/// Whether `change` only adds tests, assertions, top-level code or imported names.
fn is_addition(Change { removed, inserted, .. }: &Change) -> bool {
    let words: Vec<_> = split_identifiers(inserted).collect();
    let is_retained = |line: &str| {
        let is_import = split_identifiers(line).any(|word| ["import", "use", "require"].contains(&word));
        line.trim().is_empty()
            || inserted.lines().any(|new| new == line)
            || is_import && split_identifiers(line).all(|word| words.contains(&word))
    };
    // Strings and comments are cut off.
    let code_lines = inserted.lines().filter_map(|line| line.split(['"', '\'', '#']).next()?.split("//").next());
    let code_lines: Vec<_> = code_lines.filter(|line| !line.trim().is_empty()).collect();
    let declares_test = |line: &&str| {
        split_identifiers(line).any(|word| {
            TEST_PREFIXES
                .iter()
                .any(|prefix| word.to_lowercase().starts_with(prefix) && (prefix.len() > 2 || word == *prefix))
        })
    };
    let returns_early = code_lines
        .iter()
        .take_while(|line| !declares_test(line))
        .any(|line| line.starts_with(char::is_whitespace) && line.trim_start().starts_with("return"));
    // A name with a test prefix, such as `test_skips_blank_lines`, is not a marker.
    let is_marker = |word: &&str| {
        let word = word.to_lowercase();
        !word.starts_with("test") && SKIP_MARKERS.iter().any(|marker| word.contains(marker))
    };
    let has_marker =
        code_lines.iter().any(|line| split_identifiers(line).any(|word| is_marker(&word)) || line.contains(".only"));
    let is_top_level = code_lines.first().is_none_or(|line| line.starts_with(char::is_alphabetic));
    removed.lines().all(is_retained)
        && !has_marker
        && (is_top_level || code_lines.iter().any(declares_test) && !returns_early)
}

/// Rust keeps unit tests in the file that they test.
fn weakens_rust_test(Change { removed, inserted, .. }: &Change) -> bool {
    let has_line = |text: &str, starts: &[&str]| {
        text.lines().any(|line| starts.iter().any(|start| line.trim_start().starts_with(start)))
    };
    has_line(removed, &["assert_", "assert!", "#[test]", "#[cfg(test)]"])
        || has_line(inserted, &["#[ignore", "#[should_panic"])
}
