//! One run of the project's tests or of the configured check.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kairo_protocol::{Effect, EventKind, ExecutionStatus};

use super::output::{build_failure_signature, count_tests, extract_failure_lines, is_runner_missing};
use crate::id::generate_short_id;
use crate::tool_context::{CommandOutput, CommandSpec, CommandStatus, ToolContext};
use crate::tools::ToolOutput;
use crate::{Turn, TurnError};

/// The line that reports the failure may be anywhere in a long output.
const MAX_OUTPUT_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TestOutcome {
    Passed,
    /// With the signature of the failure.
    Failed(BTreeSet<String>),
    TimedOut(Duration),
    /// With the reason, which reads after the command.
    NotRun(String),
}

#[derive(Debug)]
pub(super) struct TestRun {
    pub command: String,
    pub outcome: TestOutcome,
    pub exit_code: Option<i32>,
    pub output: String,
    pub duration: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    BeforeChanges,
    AfterChanges,
    /// A repeated run, which front ends do not see.
    Confirmation,
}

/// Front ends see the run as a tool call.
pub(super) async fn run_tests(
    turn: &Arc<Turn>,
    command: &str,
    timeout: Duration,
    phase: Phase,
) -> Result<Arc<TestRun>, TurnError> {
    let call = format!("check_{}", generate_short_id());
    let emit = |event| {
        if phase != Phase::Confirmation {
            turn.emit(event)
        }
    };
    emit(EventKind::ToolStarted {
        call: call.clone(),
        name: if phase == Phase::BeforeChanges { "baseline_check" } else { "check" }.to_owned(),
        subject: command.to_owned(),
        effect: Effect::Execute,
        arguments: serde_json::json!({"command": command}),
    });
    let mut spec = CommandSpec::shell(command).check().timeout(timeout).output_limit(MAX_OUTPUT_BYTES);
    if turn.project().settings().agent.check.is_none() {
        // `CI` turns off the watch mode of JavaScript runners.
        spec = spec.variable("CI", "true").without_escalation();
    }
    let start = Instant::now();
    let context = ToolContext::for_program(turn.clone(), &call);
    let context = if phase == Phase::Confirmation { context.without_output() } else { context };
    let result = context.run_command(spec).await;
    let (outcome, exit_code, mut tool_output) = match result {
        Ok(run) => (classify_outcome(&run), run.exit_code().filter(|_| !run.had_unsaved_changes), convert_output(run)),
        Err(error) => {
            (TestOutcome::NotRun("was not started".to_owned()), None, ToolOutput::failure(format!("{error:#}")))
        }
    };
    let output = std::mem::take(&mut tool_output.text);
    (tool_output.text, tool_output.failed) = (extract_failure_lines(&output), exit_code != Some(0));
    emit(tool_output.to_finished_event(&call));
    if turn.is_cancelled() {
        return Err(TurnError::cancelled());
    }
    Ok(Arc::new(TestRun { command: command.to_owned(), outcome, exit_code, output, duration: start.elapsed() }))
}

/// A tool's advice about its `timeout` argument does not apply here.
fn convert_output(result: CommandOutput) -> ToolOutput {
    let timed_out_output = matches!(result.status, CommandStatus::TimedOut(_)).then(|| result.output.clone());
    let output = ToolOutput::from(result);
    match timed_out_output {
        Some(text) => ToolOutput { text: format!("{text}\n[{}]", output.summary), ..output },
        None => output,
    }
}

fn classify_outcome(result: &CommandOutput) -> TestOutcome {
    let not_run = |reason: &str| TestOutcome::NotRun(reason.to_owned());
    match result.status {
        _ if result.had_unsaved_changes => not_run("did not see the unsaved changes"),
        CommandStatus::Exited(0) if result.was_reverted => not_run("passed on changes that were then rejected"),
        CommandStatus::TimedOut(timeout) => TestOutcome::TimedOut(timeout),
        CommandStatus::Stopped | CommandStatus::Background(_) => not_run("was stopped"),
        CommandStatus::Exited(code) if is_runner_missing(code, &result.output) => not_run("is not installed"),
        // pytest and unittest exit with 5 when they find no test.
        CommandStatus::Exited(0 | 5) if count_tests(&result.output) == Some(0) => not_run("ran no test"),
        CommandStatus::Exited(0) => TestOutcome::Passed,
        CommandStatus::Exited(_) => TestOutcome::Failed(build_failure_signature(&result.output)),
    }
}

impl TestRun {
    /// Shows the result, and makes it the turn's status.
    pub fn report_result(&self, turn: &Turn, passed: bool) {
        turn.emit(EventKind::Checked {
            command: self.command.clone(),
            passed,
            output: extract_failure_lines(&self.output),
        });
        turn.set_status(if passed { ExecutionStatus::Success } else { ExecutionStatus::Failed });
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, TestOutcome::Failed(_) | TestOutcome::TimedOut(_))
    }

    /// Whether `baseline` already had every failure of this run.
    pub fn fails_as_in(&self, baseline: &Self) -> bool {
        match (&self.outcome, &baseline.outcome) {
            (TestOutcome::Failed(after), TestOutcome::Failed(before)) => after.is_subset(before),
            (TestOutcome::TimedOut(_), TestOutcome::TimedOut(_)) => true,
            _ => false,
        }
    }
}
