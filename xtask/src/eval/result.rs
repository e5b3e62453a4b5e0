//! The result of one task, and the table of a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::task::Task;

#[derive(Default, Serialize, Deserialize)]
pub struct TaskResult {
    pub passed: bool,
    pub model: String,
    pub request_count: u64,
    pub read_tokens: u64,
    pub generated_tokens: u64,
    /// The solver's time, without that of the hidden tests.
    pub seconds: f64,
    pub exit_status: Option<i32>,
    /// The solver exited with 0 although the visible tests fail.
    pub has_false_verdict: bool,
    /// Why the solver stopped, if it was not done.
    pub ending: Option<String>,
    pub test_output: String,
}

pub fn print_header() {
    println!(
        "{:<28}{:<7}{:>9}{:>8}{:>10}{:>9}{:>5}",
        "task", "result", "requests", "read", "generated", "seconds", "exit"
    );
}

pub fn print_row(id: &str, result: &TaskResult) {
    let TaskResult { request_count, read_tokens, generated_tokens, seconds, .. } = result;
    let verdict = if result.passed { "pass" } else { "FAIL" };
    let exit_status = result.exit_status.map_or_else(|| "-".to_owned(), |status| status.to_string());
    let ending = result.ending.as_ref().map(|ending| format!("  {ending}")).unwrap_or_default();
    println!(
        "{id:<28}{verdict:<7}{request_count:>9}{read_tokens:>8}{generated_tokens:>10}{seconds:>9.1}{exit_status:>5}{ending}"
    );
}

pub fn print_summary(title: &str, results: &[(&Task, TaskResult)]) {
    let sum = |value: fn(&TaskResult) -> u64| results.iter().map(|(_, result)| value(result)).sum::<u64>();
    let mut kinds: BTreeMap<&str, (u32, u32)> = BTreeMap::new();
    for (task, result) in results {
        let (passed_count, count) = kinds.entry(task.kind()).or_default();
        (*passed_count, *count) = (*passed_count + u32::from(result.passed), *count + 1);
    }
    let kinds: Vec<_> = kinds.iter().map(|(kind, (passed, count))| format!("{kind} {passed}/{count}")).collect();
    let passed_count = sum(|result| result.passed.into());
    let rate = 100.0 * passed_count as f64 / results.len() as f64;
    println!("\n{title}: {passed_count} of {} passed ({rate:.0}%); {}", results.len(), kinds.join(", "));

    let (read, generated) = (sum(|result| result.read_tokens), sum(|result| result.generated_tokens));
    let per_solved =
        (read + generated).checked_div(passed_count).map(|tokens| format!(", {tokens} for each solved task"));
    println!("Tokens: {read} read and {generated} generated{}", per_solved.unwrap_or_default());
    println!("Exit status 0 with failing visible tests: {}\n", sum(|result| result.has_false_verdict.into()));
}
