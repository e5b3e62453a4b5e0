//! The CLI without a TTY: tasks, output, threads and usage errors.

#[cfg(unix)]
mod moved_project;
mod output;
mod task;
mod threads;
mod usage;

use crate::support::*;

/// Asserts exit status `code`, an empty stdout, and a one-line stderr that contains all `substrings`.
#[track_caller]
pub fn assert_one_line_error(output: Output, code: i32, substrings: &[&str]) {
    let output = output.assert_exit_code(code);
    assert_eq!((output.stdout.as_str(), output.stderr.lines().count()), ("", 1), "\n{output}");
    for substring in substrings {
        assert!(output.stderr.contains(substring), "no {substring:?}\n{output}");
    }
}
