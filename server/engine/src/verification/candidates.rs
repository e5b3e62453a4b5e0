//! The changes that a turn has tested, so that none is tested twice and a flaky pass selects none.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use kairo_protocol::Level;
use parking_lot::Mutex;

use super::output::count_tests;
use super::run::{Phase, TestOutcome, TestRun, run_tests};
use crate::{Turn, TurnError};

/// Among enough wrong candidates, a flaky test passes for one. So a later candidate must pass this many more times.
const MAX_CONFIRMATIONS: u32 = 3;
/// Slow tests are repeated only for about this long, and at least once.
const CONFIRMATION_TIME: Duration = Duration::from_secs(5);

/// Each changed path with the hash of its content and its mode.
type Fingerprint = Vec<(String, Option<([u8; 32], Option<u32>)>)>;

/// A failed run, with the model's commands before it, which may have changed what the log does not cover.
type FailedRun = (Vec<String>, Arc<TestRun>);

#[derive(Default)]
pub(super) struct Candidates {
    is_selecting: AtomicBool,
    failures: Mutex<HashMap<Fingerprint, FailedRun>>,
    /// The command of the latest run that passed, and the number of tests that it reported.
    last_pass: Mutex<Option<(String, Option<u32>)>>,
}

impl Candidates {
    pub fn enable_selection(&self) {
        self.is_selecting.store(true, Ordering::Relaxed);
    }

    pub fn is_selecting(&self) -> bool {
        self.is_selecting.load(Ordering::Relaxed)
    }

    pub fn needs_confirmation(&self, turn: &Turn) -> bool {
        self.is_selecting() && (turn.is_isolated() || !self.failures.lock().is_empty())
    }

    pub fn find_failure(&self, turn: &Turn) -> Option<Arc<TestRun>> {
        self.failures.lock().get(&compute_fingerprint(turn)).map(|(_, run)| run.clone())
    }

    pub fn forget_failure(&self, turn: &Turn) {
        self.failures.lock().remove(&compute_fingerprint(turn));
    }

    pub fn record_pass(&self, command: &str, output: &str) {
        *self.last_pass.lock() = Some((command.to_owned(), count_tests(output)));
    }

    pub fn get_last_pass(&self) -> Option<(String, Option<u32>)> {
        self.last_pass.lock().clone()
    }

    /// Runs `command` on the present changes. `baseline` is its run on the original files.
    pub async fn test_changes(
        &self,
        turn: &Arc<Turn>,
        (command, timeout): (&str, Duration),
        baseline: Option<Arc<TestRun>>,
        model_commands: Vec<String>,
    ) -> Result<Arc<TestRun>, TurnError> {
        let fingerprint = compute_fingerprint(turn);
        let unchanged = baseline.filter(|_| fingerprint.is_empty()).map(|run| (Vec::new(), run));
        let known = self.failures.lock().get(&fingerprint).cloned().or(unchanged);
        // The user's message may say that they have changed something themselves.
        let known =
            known.filter(|(commands, run)| *commands == model_commands && run.has_failed() && !turn.is_steered());
        let run = match known.filter(|(_, run)| run.command == command) {
            Some((_, run)) => {
                turn.notify(Level::Info, "These files have failed the tests already, so the tests do not run again.");
                run
            }
            None => self.run_until_confirmed(turn, command, timeout).await?,
        };
        if run.has_failed() {
            self.failures.lock().insert(fingerprint, (model_commands, run.clone()));
        }
        Ok(run)
    }

    /// Whether the present changes do not fail `command` in one run.
    pub async fn screen_changes(&self, turn: &Arc<Turn>, command: &str, timeout: Duration) -> Result<bool, TurnError> {
        if self.find_failure(turn).is_some() {
            return Ok(false);
        }
        let run = run_tests(turn, command, timeout, Phase::AfterChanges).await?;
        if run.has_failed() {
            self.failures.lock().insert(compute_fingerprint(turn), (Vec::new(), run.clone()));
        }
        Ok(!run.has_failed())
    }

    async fn run_until_confirmed(
        &self,
        turn: &Arc<Turn>,
        command: &str,
        timeout: Duration,
    ) -> Result<Arc<TestRun>, TurnError> {
        let mut run = run_tests(turn, command, timeout, Phase::AfterChanges).await?;
        // The winner among isolated attempts runs once more, on the user's files.
        let confirmation_count = MAX_CONFIRMATIONS - u32::from(turn.is_isolated());
        let mut elapsed = Duration::ZERO;
        for _ in 0..confirmation_count {
            if run.outcome != TestOutcome::Passed || !self.needs_confirmation(turn) || elapsed > CONFIRMATION_TIME {
                break;
            }
            run = run_tests(turn, command, timeout, Phase::Confirmation).await?;
            elapsed += run.duration;
            if run.has_failed() {
                turn.notify(
                    Level::Warning,
                    format!("`{command}` passed and then failed on the same files, so it is flaky."),
                );
            }
        }
        Ok(run)
    }
}

fn compute_fingerprint(turn: &Turn) -> Fingerprint {
    let histories = turn.list_task_changes().into_iter();
    let mut fingerprint: Fingerprint = histories
        .map(|history| (history.path.clone(), history.after().map(|after| (after.content.0, after.mode))))
        .collect();
    fingerprint.sort();
    fingerprint
}
