//! Runs the project's tests or `agent.check` when a worker has changed files, and sets the `ExecutionStatus`.

mod baseline;
mod candidates;
mod changed_tests;
mod failure;
mod output;

mod reproduction;
mod run;
mod runner;
mod special_casing;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kairo_config::Protocol;
use kairo_exec::policy::ShellCommandLine;
use kairo_index::paths::is_test;
use kairo_protocol::{Effect, ExecutionStatus};
use kairo_store::Cause;
use kairo_workspace::FileHistory;
use parking_lot::Mutex;

use self::baseline::get_timeout;
pub(crate) use self::baseline::{Baseline, InitialTests};
use self::changed_tests::list_changed_tests;
use self::failure::{list_assertions, reduce_failure};
use self::output::{count_tests, extract_failure_lines};
use self::run::{TestOutcome, TestRun};
use self::runner::TestRunner;
use self::special_casing::is_special_cased;
use crate::pipeline::{Call, Extension, Next, Step, StepOutcome};

use crate::task::{Intent, TaskState};
use crate::tools::ToolOutput;
use crate::turn::{CommandRun, join_names};
use crate::{Turn, TurnError, prompts};

const DOCUMENT_EXTENSIONS: [&str; 3] = [".md", ".rst", ".adoc"];

pub(crate) struct Verification {
    task: Arc<TaskState>,
    baseline: Arc<Baseline>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The model's last command was the project's full test command, and it passed.
    has_full_pass: bool,
    /// The arguments of the model's commands in this attempt.
    model_commands: Vec<String>,
    /// Why the status is not `success`, where the ending does not say.
    remark: Option<String>,
}

#[async_trait]
impl Extension for Verification {
    async fn execute_tool(&self, turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        let (effect, context) = (call.tool.effect(), next.tool_context());
        if effect == Effect::Read || !context.is_for_model() || context.is_read_only() {
            return next.run(call).await;
        }
        if effect == Effect::Write {
            let location = turn.project().workspace().resolve_path(call.arguments["path"].as_str().unwrap_or_default());
            let file = location.map(|file| file.name).unwrap_or_default();
            if is_verified_file(turn, &file) && !has_code_changes(turn) {
                self.baseline.record_baseline(turn, &file).await?;
            }
        }
        self.state.lock().has_full_pass = false;
        self.state.lock().model_commands.extend((effect == Effect::Execute).then(|| call.arguments.to_string()));
        let command_count = turn.list_commands().len();
        let output = next.run(call).await?;
        if let Some(CommandRun { command, exit_code: Some(exit_code) }) = turn.list_commands()[command_count..].last() {
            self.record_model_run(turn, command.trim(), *exit_code, &output.text).await;
        }
        Ok(output)
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        if step.outcome != StepOutcome::Done || step.worker.read_only {
            return Ok(());
        }
        let files: Vec<_> = list_verified_changes(turn).into_iter().map(|history| history.path).collect();
        // A command may leave a new file behind while it only answers a question.
        let is_due = has_code_changes(turn)
            || self.task.get().is_about_failure
            || !files.is_empty() && self.task.get_intent(turn, step).await? != Intent::Answer;
        if !is_due {
            return Ok(());
        }
        self.state.lock().remark = None;
        let runner = self.baseline.get_runner(turn, files.first().map(String::as_str)).await;
        if !self.run_reproduction(turn, step).await? {
            return Ok(());
        }
        let Some(runner) = runner else { return Ok(()) };
        let has_passed = self.state.lock().has_full_pass && turn.status() == ExecutionStatus::Success;
        match turn.project().settings().agent.check {
            _ if has_passed && !self.baseline.candidates.needs_confirmation(turn) => {}
            Some(_) => self.run_check(turn, step, &runner).await?,
            None => self.verify_changes(turn, step, &runner, &files).await?,
        }
        self.reject_fitted_changes(turn, step, &runner).await;
        Ok(())
    }

    fn begin_attempt(&self) {
        *self.state.lock() = State::default();
    }

    /// A pass does not count if a test that may have failed before was deleted, skipped or rewritten unasked.
    fn finish_turn(&self, turn: &Turn) -> Vec<String> {
        let (mut remarks, review) = (Vec::from_iter(self.state.lock().remark.clone()), self.review_tests(turn));
        if turn.status() == ExecutionStatus::Success && review.is_weakened {
            turn.set_status(ExecutionStatus::Unverified);
        }
        remarks.extend(review.remark);
        remarks
    }
}

/// What a turn has done to the existing tests.
struct TestReview {
    is_weakened: bool,
    remark: Option<String>,
}

fn is_verified_file(turn: &Turn, path: &str) -> bool {
    turn.project().settings().agent.check.is_some()
        || !DOCUMENT_EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

fn list_verified_changes(turn: &Turn) -> Vec<FileHistory> {
    let mut histories = turn.list_task_changes();
    histories.retain(|history| history.is_listed() && is_verified_file(turn, &history.path));
    histories
}

/// Whether a tool has changed code, or a command has changed existing code.
fn has_code_changes(turn: &Turn) -> bool {
    list_verified_changes(turn).iter().any(|history| history.has_cause(Cause::Tool) || history.before().is_some())
}

impl Verification {
    pub fn new(task: Arc<TaskState>, baseline: Arc<Baseline>) -> Self {
        Self { task, baseline, state: Mutex::default() }
    }

    fn review_tests(&self, turn: &Turn) -> TestReview {
        let (task, baseline) = (self.task.get(), self.baseline.get_full_run());
        let (command, test_count) = self.baseline.candidates.get_last_pass().unwrap_or_default();
        let earlier_count =
            baseline.as_ref().filter(|run| run.command == command).and_then(|run| count_tests(&run.output));
        // An undo or a direct tool call has no task.
        let changed_tests = match task.text.is_empty() {
            true => Vec::new(),
            false => list_changed_tests(turn, &command, earlier_count.is_some() && test_count >= earlier_count),
        };
        let failed_before = baseline.as_ref().is_some_and(|run| run.has_failed());
        let has_fewer_tests = failed_before && test_count < earlier_count && turn.status() == ExecutionStatus::Success;
        let is_unrequested =
            |path: &String| !task.named_files.contains(path) || !turn.project().workspace().root().join(path).exists();
        TestReview {
            is_weakened: has_fewer_tests
                || changed_tests.iter().any(is_unrequested) && (failed_before || baseline.is_none()),
            remark: match changed_tests.is_empty() {
                true => has_fewer_tests.then(|| format!("`{command}` ran fewer tests than before this task")),
                false => Some(format!("existing tests were changed: {}", join_names(&changed_tests))),
            },
        }
    }

    /// Where tests select among attempts, a change that is fitted to them fails. Elsewhere it is only unverified.
    async fn reject_fitted_changes(&self, turn: &Arc<Turn>, step: &mut Step<'_>, runner: &TestRunner) {
        let Some(baseline) = self.baseline.get_full_run().filter(|run| run.has_failed()) else { return };
        if turn.status() != ExecutionStatus::Success {
            return;
        }
        let (assertions, review) = (list_assertions(turn, runner, &baseline.output).await, self.review_tests(turn));
        let is_fitted = |history: &&FileHistory| {
            let change = turn.project().build_turn_change(history).ok().filter(|_| !is_test(&history.path));
            let texts = change.and_then(|change| change.before.zip(change.after));
            texts.is_some_and(|(before, after)| is_special_cased(&history.path, &before, &after, &assertions))
        };
        let special_casing = (list_verified_changes(turn).iter().find(is_fitted))
            .map(|history| format!("{} special-cases the input of a test", history.path));
        if !self.baseline.candidates.is_selecting() {
            special_casing.iter().for_each(|_| turn.set_status(ExecutionStatus::Unverified));
            self.state.lock().remark = special_casing;
        } else if let Some(reason) = special_casing.or(review.remark.filter(|_| review.is_weakened)) {
            self.baseline.candidates.forget_failure(turn);
            turn.set_status(ExecutionStatus::Failed);
            let feedback = prompts::render_template(prompts::FITTED_TO_TESTS, &[("reason", &reason)]);
            step.outcome =
                StepOutcome::CheckFailed { reason: format!("the tests pass only because {reason}"), feedback };
        }
    }

    /// Returns false if there is a reproduction, and it still fails.
    async fn run_reproduction(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<bool, TurnError> {
        let Some(before) = self.baseline.reproduction.lock().clone() else { return Ok(true) };
        let run = self.test_changes(turn, &before.command, reproduction::TIMEOUT).await?;
        if run.has_failed() {
            run.report_result(turn, false);
            let failure = extract_failure_lines(&run.output);
            let feedback =
                prompts::render_template(prompts::CHECK_STILL_FAILS, &[("command", "script"), ("output", &failure)]);
            step.outcome =
                StepOutcome::CheckFailed { reason: "the model's reproduction of the bug still fails".into(), feedback };
        }
        Ok(!run.has_failed())
    }

    async fn test_changes(
        &self,
        turn: &Arc<Turn>,
        command: &str,
        timeout: Duration,
    ) -> Result<Arc<TestRun>, TurnError> {
        let model_commands = self.state.lock().model_commands.clone();
        self.baseline
            .candidates
            .test_changes(turn, (command, timeout), self.baseline.find_run(command), model_commands)
            .await
    }

    /// A test run of the model's own counts in any form, unless Kairo's run later says otherwise.
    async fn record_model_run(&self, turn: &Arc<Turn>, command: &str, exit_code: i32, output: &str) {
        let check = turn.project().settings().agent.check.as_deref().map(str::trim);
        let line = ShellCommandLine::parse(command);
        let runs_tests = line.commands.last().is_some_and(|words| {
            let names_runner =
                |word: &String| ["test", "spec", "jest", "mocha", "tox", "nox"].iter().any(|name| word.contains(name));
            words.iter().any(names_runner)
                && !["cat", "echo", "printf", "tail", "head", "grep"].contains(&words[0].as_str())
        });
        // A pipe, `||` or `;` can hide the runner's exit code.
        let (test_count, may_hide_exit_code) = (count_tests(output), command.contains(['|', ';', '\n']));
        let is_test_run = check.map_or(runs_tests && test_count.is_some(), |check| check == command);
        if is_test_run && !may_hide_exit_code && test_count != Some(0) {
            if exit_code == 0 {
                self.baseline.candidates.record_pass(command, output);
            }
            turn.set_status(if exit_code == 0 { ExecutionStatus::Success } else { ExecutionStatus::Failed });
            let is_full = has_code_changes(turn)
                && self
                    .baseline
                    .get_runner(turn, None)
                    .await
                    .is_some_and(|runner| runner.build_full_command() == command);
            self.state.lock().has_full_pass = exit_code == 0 && is_full;
        }
    }

    /// The configured check must pass, whatever it did before.
    async fn run_check(&self, turn: &Arc<Turn>, step: &mut Step<'_>, runner: &TestRunner) -> Result<(), TurnError> {
        let run = self.test_changes(turn, &runner.build_full_command(), get_timeout(turn, runner)).await?;
        let passed = run.exit_code == Some(0);
        self.report_result(turn, &run, passed);
        if let (true, TestOutcome::NotRun(reason)) = (passed, &run.outcome) {
            turn.set_status(ExecutionStatus::Unverified);
            self.state.lock().remark = Some(format!("`{}` {reason}", run.command));
        } else if !passed {
            let failed_before = self.baseline.get_full_run().is_some_and(|run| run.exit_code != Some(0));
            step.outcome = build_failure_outcome(turn, step, runner, &run, failed_before).await;
        }
        Ok(())
    }

    async fn verify_changes(
        &self,
        turn: &Arc<Turn>,
        step: &mut Step<'_>,
        runner: &TestRunner,
        files: &[String],
    ) -> Result<(), TurnError> {
        let (baseline, full_command) = (&self.baseline, runner.build_full_command());
        let full_baseline = baseline.get_full_run();
        let full_baseline = full_baseline.as_ref();
        let finished_duration = full_baseline.filter(|run| run.exit_code.is_some()).map(|run| run.duration);
        let (relevant_command, timeout) = baseline.plan_run(turn, runner, files);

        let is_about_hang = match full_baseline.filter(|run| matches!(run.outcome, TestOutcome::TimedOut(_))) {
            Some(run) => self.is_task_about(turn, step, runner, run, files).await?,
            None => false,
        };

        let mut remarks = Vec::new();
        for command in relevant_command.iter().chain([&full_command]) {
            let before = baseline.find_run(command);
            let before = before.as_ref();
            let is_pointless = |run: &&Arc<TestRun>| match run.outcome {
                TestOutcome::TimedOut(_) => !is_about_hang,
                TestOutcome::NotRun(_) => run.exit_code.is_none_or(|code| !matches!(code, 0 | 5)),
                _ => false,
            };
            let run = match before.filter(is_pointless) {
                Some(run) => run.clone(),
                None => self.test_changes(turn, command, timeout).await?,
            };
            let failed_before = before.or(full_baseline).is_some_and(|before| run.fails_as_in(before));
            match &run.outcome {
                TestOutcome::Passed if *command == full_command => {
                    self.report_result(turn, &run, true);
                    return Ok(());
                }
                TestOutcome::Passed => remarks.push(format!("`{command}` passed")),
                TestOutcome::NotRun(reason) => remarks.push(format!("`{command}` {reason}")),
                // Without a finished run to compare with, a timeout shows only that the tests are slow.
                TestOutcome::TimedOut(timeout) if finished_duration.is_none() && !is_about_hang => {
                    remarks.push(format!(
                        "`{command}` did not end within {} s; raise verify_timeout to wait for it",
                        timeout.as_secs()
                    ));
                }
                _ if failed_before && !self.is_task_about(turn, step, runner, &run, files).await? => {
                    turn.set_status(ExecutionStatus::Failed);
                    remarks = vec![format!("`{command}` fails in the same way as before this task")];
                }
                _ => {
                    self.report_result(turn, &run, false);
                    step.outcome = build_failure_outcome(turn, step, runner, &run, failed_before).await;

                    return Ok(());
                }
            }
        }
        if turn.status() != ExecutionStatus::Success {
            self.state.lock().remark = Some(remarks.join("; "));
        }
        Ok(())
    }

    async fn is_task_about(
        &self,
        turn: &Arc<Turn>,
        step: &Step<'_>,
        runner: &TestRunner,
        run: &TestRun,
        files: &[String],
    ) -> Result<bool, TurnError> {
        if self.task.get().is_about_failure {
            return Ok(true);
        }
        let intent = self.task.get_intent(turn, step).await?;
        Ok(intent == Intent::Fix && reduce_failure(turn, runner, run).await.concerns(&self.task.get(), files))
    }

    fn report_result(&self, turn: &Turn, run: &TestRun, passed: bool) {
        run.report_result(turn, passed);
        if passed {
            self.baseline.candidates.record_pass(&run.command, &run.output);
        }
    }
}

async fn build_failure_outcome(
    turn: &Arc<Turn>,
    step: &Step<'_>,
    runner: &TestRunner,
    run: &TestRun,
    failed_before: bool,
) -> StepOutcome {
    let feedback = match step.get_protocol() {
        Protocol::Edits => prompts::render_template(
            prompts::EDITS_TESTS_FAIL,
            &[("failure", &reduce_failure(turn, runner, run).await.description)],
        ),
        Protocol::Tools => {
            let template = if failed_before { prompts::CHECK_STILL_FAILS } else { prompts::CHECK_FAILS };
            prompts::render_template(
                template,
                &[("command", &run.command), ("output", &extract_failure_lines(&run.output))],
            )
        }
    };
    let subject = if turn.project().settings().agent.check.is_some() { "the check" } else { "the test command" };
    let result = if let TestOutcome::TimedOut(_) = run.outcome { "does not end" } else { "fails" };
    let history = if failed_before { ", and it was already failing before this task" } else { "" };
    StepOutcome::CheckFailed { reason: format!("{subject} `{}` {result}{history}", run.command), feedback }
}
