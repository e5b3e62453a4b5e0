//! What a turn knows about the tests before its changes, so that an old failure is not blamed on them.

use std::sync::Arc;
use std::time::Duration;

use kairo_protocol::{Ending, ExecutionStatus};
use kairo_workspace::run_blocking;
use parking_lot::Mutex;

use super::candidates::Candidates;
use super::failure::{Failure, reduce_failure};
use super::output::count_tests;
use super::run::{Phase, TestOutcome, TestRun, run_tests};
use super::runner::TestRunner;
use crate::{Turn, TurnError};

/// A suite that is faster than this runs whole at once.
const RELEVANT_FIRST_DURATION: Duration = Duration::from_secs(2);
/// Tests that are this many times slower than before, and slower than `MIN_HANG_TIMEOUT`, hang.
const HANG_FACTOR: u32 = 10;
const MIN_HANG_TIMEOUT: Duration = Duration::from_secs(10);

const CHECK_TIMEOUT: Duration = Duration::from_mins(30);
const COMPILED_TIMEOUT_FACTOR: u32 = 4;
/// The key of the thread value that holds a command that timed out, so that later turns skip it.
const SLOW_COMMAND_KEY: &str = "slow_test_command";

#[derive(Default)]
pub(crate) struct Baseline {
    /// Detected once a turn, when first needed.
    runner: Mutex<Option<Option<Arc<TestRunner>>>>,
    /// The full command's run comes first.
    runs: Mutex<Vec<Arc<TestRun>>>,
    pub(super) candidates: Candidates,
    /// A script of the model's that failed before the changes, for a bug that no test covers.
    pub(super) reproduction: Mutex<Option<Arc<TestRun>>>,
}

/// What the tests do before any change.
pub(crate) enum InitialTests {
    Passed { command: String },
    Failed(Failure),
    Unavailable,
}

impl Baseline {
    pub(super) fn get_full_run(&self) -> Option<Arc<TestRun>> {
        self.runs.lock().first().cloned()
    }

    pub(super) fn find_run(&self, command: &str) -> Option<Arc<TestRun>> {
        self.runs.lock().iter().find(|run| run.command == command).cloned()
    }

    /// Whether the tests, or the reproduction, failed before the changes.
    pub(crate) fn has_failed(&self) -> bool {
        self.get_full_run().is_some_and(|run| run.has_failed()) || self.reproduction.lock().is_some()
    }

    pub(crate) fn get_duration(&self) -> Duration {
        self.get_full_run().map_or(Duration::ZERO, |run| run.duration)
    }

    pub(crate) fn has_runner(&self) -> bool {
        matches!(*self.runner.lock(), Some(Some(_))) || self.reproduction.lock().is_some()
    }

    pub(crate) async fn detect_runner(&self, turn: &Arc<Turn>, file: Option<&str>) -> bool {
        self.get_runner(turn, file).await;
        self.has_runner()
    }

    /// From now on, the tests choose among several attempts.
    pub(crate) fn enable_selection(&self) {
        self.candidates.enable_selection();
    }

    /// Whether the present changes have failed the tests, and only as the original files did.
    pub(crate) fn fails_as_before(&self, turn: &Turn) -> bool {
        self.find_run_pair(turn).is_some_and(|(before, after)| after.fails_as_in(&before))
    }

    /// The number of failures that remain, if the present changes have fixed some and caused none.
    pub(crate) fn measure_progress(&self, turn: &Turn) -> Option<usize> {
        let (before, after) = self.find_run_pair(turn).filter(|(before, after)| before.command == after.command)?;
        let (TestOutcome::Failed(old), TestOutcome::Failed(new)) = (&before.outcome, &after.outcome) else {
            return None;
        };
        let ran_all_tests = count_tests(&after.output) >= count_tests(&before.output);
        (!new.is_empty() && new.len() < old.len() && new.is_subset(old) && ran_all_tests).then_some(new.len())
    }

    fn find_run_pair(&self, turn: &Turn) -> Option<(Arc<TestRun>, Arc<TestRun>)> {
        let after = self.candidates.find_failure(turn)?;
        let reproduction = self.reproduction.lock().clone().filter(|run| run.command == after.command);
        Some((reproduction.or_else(|| self.find_run(&after.command)).or_else(|| self.get_full_run())?, after))
    }

    /// The command for the tests of `files`, if it is to run before the whole suite, and the timeout of either.
    pub(super) fn plan_run(&self, turn: &Turn, runner: &TestRunner, files: &[String]) -> (Option<String>, Duration) {
        let finished_duration = self.get_full_run().filter(|run| run.exit_code.is_some()).map(|run| run.duration);
        let relevant_command = (finished_duration.is_none_or(|duration| duration > RELEVANT_FIRST_DURATION))
            .then(|| runner.build_relevant_command(turn.project().workspace().root(), files))
            .flatten();
        let mut timeout = get_timeout(turn, runner);
        if let Some(duration) = finished_duration.filter(|_| !runner.compiles) {
            timeout = timeout.min((duration * HANG_FACTOR).max(MIN_HANG_TIMEOUT)).max(duration * 2);
        }
        (relevant_command, timeout)
    }

    /// Whether the present change of `path` passes, and so is worth a verification.
    pub(crate) async fn may_pass(&self, turn: &Arc<Turn>, path: &str) -> Result<bool, TurnError> {
        let Some(runner) = self.get_runner(turn, Some(path)).await else { return Ok(false) };
        let (relevant_command, timeout) = self.plan_run(turn, &runner, &[path.to_owned()]);
        let reproduction = self.reproduction.lock().as_ref().map(|run| run.command.clone());
        for command in reproduction.into_iter().chain(relevant_command).chain([runner.build_full_command()]) {
            if !self.candidates.screen_changes(turn, &command, timeout).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs the tests on changes that passed them in an isolated copy, since the user may have typed meanwhile.
    pub(crate) async fn confirm_pass(&self, turn: &Arc<Turn>) -> Result<(), TurnError> {
        let Some(runner) = self.get_runner(turn, None).await else { return Ok(()) };
        let run =
            run_tests(turn, &runner.build_full_command(), get_timeout(turn, &runner), Phase::AfterChanges).await?;
        if run.has_failed() {
            run.report_result(turn, false);
            return Err(TurnError::new(Ending::CheckFailed, format!("`{}` fails on your files", run.command)));
        }
        if run.outcome == TestOutcome::Passed {
            run.report_result(turn, true);
            self.candidates.record_pass(&run.command, &run.output);
        } else {
            turn.set_status(ExecutionStatus::Unverified);
        }
        Ok(())
    }

    /// The configured check, or the detected tests if `verify` is on. `file` chooses among a project's runners.
    pub(super) async fn get_runner(&self, turn: &Arc<Turn>, file: Option<&str>) -> Option<Arc<TestRunner>> {
        if let Some(runner) = self.runner.lock().clone() {
            return runner;
        }
        let (project, file) = (turn.project().clone(), file.map(str::to_owned));
        let runner = run_blocking(move || match (&project.settings().agent.check, project.workspace().root()) {
            (Some(check), root) => (!check.trim().is_empty()).then(|| TestRunner::from_command(root, check)),
            (None, root) => {
                project.settings().agent.verify.then(|| TestRunner::detect(root, file.as_deref())).flatten()
            }
        });
        let runner = runner.await.map(Arc::new);
        *self.runner.lock() = Some(runner.clone());
        runner
    }

    /// Runs the tests before `file` is edited. If they time out, the ones that concern `file` run instead.
    pub(super) async fn record_baseline(&self, turn: &Arc<Turn>, file: &str) -> Result<(), TurnError> {
        let Some(runner) = self.get_runner(turn, Some(file)).await else { return Ok(()) };
        let command = runner.build_full_command();
        if self.get_full_run().is_none()
            && turn.load_thread_value::<String>(SLOW_COMMAND_KEY).as_ref() == Some(&command)
        {
            let outcome = TestOutcome::TimedOut(get_timeout(turn, &runner));
            let run = TestRun {
                command: command.clone(),
                outcome,
                exit_code: None,
                output: String::new(),
                duration: Duration::ZERO,
            };
            self.runs.lock().push(Arc::new(run));
        }
        let full_run = self.run_once(turn, &runner, &command).await?;
        if let TestOutcome::TimedOut(_) = full_run.outcome
            && let Some(relevant) = runner.build_relevant_command(turn.project().workspace().root(), &[file.to_owned()])
        {
            self.run_once(turn, &runner, &relevant).await?;
        }
        Ok(())
    }

    /// Runs the tests before the first request. `file` is one that the task names.
    pub(crate) async fn run_initial_tests(
        &self,
        turn: &Arc<Turn>,
        file: Option<&str>,
    ) -> Result<InitialTests, TurnError> {
        let Some(runner) = self.get_runner(turn, file).await else { return Ok(InitialTests::Unavailable) };
        let run = self.run_once(turn, &runner, &runner.build_full_command()).await?;
        Ok(match run.outcome {
            TestOutcome::Passed => InitialTests::Passed { command: run.command.clone() },
            TestOutcome::NotRun(_) => InitialTests::Unavailable,
            TestOutcome::Failed(_) | TestOutcome::TimedOut(_) => {
                InitialTests::Failed(reduce_failure(turn, &runner, &run).await)
            }
        })
    }

    async fn run_once(&self, turn: &Arc<Turn>, runner: &TestRunner, command: &str) -> Result<Arc<TestRun>, TurnError> {
        if let Some(run) = self.find_run(command) {
            return Ok(run);
        }
        let run = run_tests(turn, command, get_timeout(turn, runner), Phase::BeforeChanges).await?;
        if self.runs.lock().is_empty() {
            turn.store_thread_value(
                SLOW_COMMAND_KEY,
                &matches!(run.outcome, TestOutcome::TimedOut(_)).then_some(command),
            );
        }
        self.runs.lock().push(run.clone());
        Ok(run)
    }
}

pub(super) fn get_timeout(turn: &Turn, runner: &TestRunner) -> Duration {
    let settings = &turn.project().settings().agent;
    let timeout = Duration::from_secs(settings.verify_timeout.into());
    match settings.check {
        Some(_) => CHECK_TIMEOUT,
        None if runner.compiles => timeout * COMPILED_TIMEOUT_FACTOR,
        None => timeout,
    }
}
