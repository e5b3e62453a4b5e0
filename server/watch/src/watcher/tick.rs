//! One tick: scan, report new items, and query the model if the snapshot changed and the interval has elapsed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use kairo_protocol::watch::{Finding, Nudge, NudgeSource, OpenFinding, PresenceLevel, TickReport};
use kairo_store::to_single_line;

use super::dream::GITHUB_LOG_KIND;
use super::presence;
use crate::nudges;
use crate::scan::Scanner;
use crate::snapshot::Repository;
use crate::state::{Component, compute_short_hash, get_unix_time};
use crate::watcher::{Shared, Watcher};

const FULL_SCAN_INTERVAL: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trigger {
    Timer,
    /// The files are rescanned already.
    FileChange,
    Webhook,
    /// The user is waiting for this one.
    Request,
}

impl Watcher {
    /// Runs a tick after any running one. `on_findings` receives the partial report before the model is queried.
    pub async fn run_tick(&self, on_findings: impl FnOnce(&TickReport) + Send) -> Result<TickReport> {
        self.run_tick_for_trigger(Trigger::Request, on_findings).await
    }

    pub(crate) async fn run_tick_for_trigger(
        &self,
        trigger: Trigger,
        on_findings: impl FnOnce(&TickReport) + Send,
    ) -> Result<TickReport> {
        let _lock = self.acquire_lock("tick.lock").await?;
        let started = get_unix_time();
        let state = self.read_state().await?;
        let interval = self.get_tick_interval().as_secs() as i64;
        let is_model_due = self.setup().use_model
            && (trigger == Trigger::Request
                || state.asked_at.is_none_or(|at| !(0..interval).contains(&(started - at))));
        let has_new_findings = state.findings.iter().any(|open| !state.announced.contains(&open.id));
        drop(state);

        // A save without new findings must be cheap.
        let reads_repository = trigger != Trigger::FileChange || is_model_due;
        let unchanged = match trigger {
            Trigger::Timer => self.run_blocking(|shared| Ok(get_unchanged_repository(shared))).await?,
            _ => None,
        };
        let is_unchanged = unchanged.is_some();
        let reads_new_text = reads_repository && (!is_unchanged || self.setup().github.token.is_some());
        let masker = if reads_new_text || has_new_findings {
            self.refresh_masker().await?
        } else {
            self.setup().secrets.masker()
        };
        if trigger != Trigger::FileChange {
            let rescan = self.run_blocking(move |shared| (!is_unchanged).then(|| shared.rescan(None)).transpose());
            tokio::try_join!(rescan, self.refresh_pull_requests())?;
        }
        let repository = match unchanged {
            None if reads_repository => Some(self.run_blocking(move |shared| read_repository(shared, trigger)).await?),
            unchanged => unchanged,
        };
        let mut report = self
            .update_state(move |state| {
                state.last_tick = Some(started);
                state.get_current_hour_mut().ticks += 1;
                nudges::report_changes(state, &masker)
            })
            .await?;
        on_findings(&report);
        self.deliver_nudges(&report.nudges).await?;

        report.model = match repository.filter(|_| is_model_due) {
            Some(repository) => {
                let (outcome, nudge) = self.query_tick_model(trigger, started, &repository).await?;
                self.deliver_nudges(nudge.as_slice()).await?;
                report.nudges.extend(nudge);
                outcome
            }
            None if self.setup().use_model => "not asked, since it was within this interval".to_owned(),
            None => "not in use".to_owned(),
        };
        report.commented = self.post_held_drafts().await?;
        let status = self.subscribe().borrow().clone();
        report.problems = status.problems.iter().chain(&status.github.error).cloned().collect();
        let (findings, nudges) = (status.findings.len(), report.nudges.len());
        let summary = format!("{findings} open findings, {nudges} new nudges; model: {}", report.model);
        self.setup().host.trace(&format!("Tick ({trigger:?}): {summary}"));
        if trigger == Trigger::Timer {
            self.setup().secrets.clear_directory_cache();
        }
        kairo_index::heap::release_free_memory();
        Ok(report)
    }

    /// Logs `nudges`, and notifies the user if away. Front ends show them when they are added to the state.
    async fn deliver_nudges(&self, nudges: &[Nudge]) -> Result<()> {
        if nudges.is_empty() {
            return Ok(());
        }
        let texts: Vec<String> = nudges.iter().map(|nudge| nudge.text.clone()).collect();
        if self.setup().settings.notifications && self.get_presence().await.level != PresenceLevel::Low {
            presence::send_notification(&self.setup().root, &texts).await;
        }
        let has_pulls = self.subscribe().borrow().github.pulls.as_ref().is_some_and(|pulls| !pulls.is_empty());
        let (trusted, untrusted): (Vec<_>, Vec<_>) =
            nudges.iter().cloned().partition(|nudge| nudge.source == NudgeSource::Scanner || !has_pulls);
        self.run_blocking(move |shared| {
            shared.memory.append_log("nudge", trusted.iter().map(|nudge| &nudge.text))?;
            Ok(shared.memory.append_log(GITHUB_LOG_KIND, untrusted.iter().map(|nudge| &nudge.text))?)
        })
        .await
    }
}

/// Returns the repository if a full scan can be skipped. The file watcher keeps findings current, and Git's status
/// cheaply detects changes that it misses, as on a network drive.
fn get_unchanged_repository(shared: &Shared) -> Option<Repository> {
    let (scanned_at, previous) = shared.last_full_scan.lock().clone()?;
    let read = || Repository::read(&shared.setup.root, &shared.setup.secrets).ok();
    (scanned_at.elapsed() < FULL_SCAN_INTERVAL).then(read)?.filter(|repository| *repository == previous)
}

/// Also logs the commits since `last_commit`.
fn read_repository(shared: &Shared, trigger: Trigger) -> Result<Repository> {
    let read = Repository::read(&shared.setup.root, &shared.setup.secrets);
    let problem = read.as_ref().err().map(|error| format!("commits and changes are left out: {error}"));
    let repository = read.unwrap_or_default();
    if trigger != Trigger::FileChange {
        *shared.last_full_scan.lock() = Some((Instant::now(), repository.clone()));
    }
    let newest = repository.commits.first().map(|commit| commit.hash.clone());
    let previous = shared.update_state(|state| {
        state.set_problem(Component::Git, problem);
        newest.and_then(|newest| state.last_commit.replace(newest))
    })?;
    let new = repository
        .commits
        .iter()
        .take_while(|commit| previous.as_ref().is_some_and(|previous| *previous != commit.hash));
    let subjects: Vec<_> = new.map(|commit| &commit.subject).collect();
    shared.memory.append_log("commit", subjects.into_iter().rev())?;
    Ok(repository)
}

impl Shared {
    /// Rescans `changed`, or all files if it is `None`, and publishes the findings. Returns whether they changed.
    pub(crate) fn rescan(&self, changed: Option<&[PathBuf]>) -> Result<bool> {
        let mut slot = self.scanner.lock();
        let findings = match (slot.as_mut(), changed) {
            (Some(scanner), Some(changed)) => scanner.rescan(changed),
            _ => slot.get_or_insert_with(|| Scanner::new(&self.setup.root)).scan(),
        };
        self.setup.secrets.scan_top_directories();
        let masker = self.setup.secrets.masker();
        let mut findings = assign_ids(findings);
        for open in &mut findings {
            open.finding.message = to_single_line(&masker.mask(&open.finding.message));
        }
        self.update_state(|state| std::mem::replace(&mut state.findings, findings) != state.findings)
    }
}

/// Findings that differ only in their line are distinguished by their order.
fn assign_ids(findings: Vec<Finding>) -> Vec<OpenFinding> {
    let mut counts: HashMap<String, u32> = HashMap::new();
    let identified = findings.into_iter().map(|finding| {
        let key = format!("{}\0{}\0{}", finding.kind.name(), finding.path, finding.message);
        let count = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        OpenFinding { id: compute_short_hash(&format!("{key}\0{count}")), finding }
    });
    identified.collect()
}
