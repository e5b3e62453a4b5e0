//! Leader election, and the schedule of ticks and dreams. Followers poll the state file.

use std::time::Duration;

use anyhow::Result;
use jiff::Zoned;
use kairo_store::{ActivityGuard, Lock, get_local_date};
use kairo_workspace::watcher::{FileWatcher, Subscription, WatchError};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::dream::is_server_busy;
use super::tick::Trigger;
use crate::state::{Component, get_unix_time};
use crate::watcher::Watcher;

/// Activity lock names for a process that runs the timer, one that dreams, and a `kairo watch`.
pub(crate) const TICKING: &str = "ticking";
pub(crate) const DREAMING: &str = "dreaming";
const DEDICATED: &str = "dedicated";
/// How often a process polls the state file and the locks.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// Deadlines are checked against the wall clock this often, since timers pause during system suspend.
const MAX_SLEEP_SECONDS: i64 = 20;
/// A file that is being saved or checked out may be missing briefly, which must not cause a nudge.
const TICK_DEBOUNCE: Duration = Duration::from_secs(1);
const FILE_POLL_INTERVAL: Duration = Duration::from_secs(10);
const DREAM_RETRY_SECONDS: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// `kairo watch`, which preempts an editor as the leader.
    Dedicated,
    /// Becomes the leader if no other process is.
    Editor,
    /// Ticks only on a request or a webhook.
    Follower,
}

pub(crate) async fn run(watcher: Watcher, role: Role) {
    let election = async {
        if role != Role::Follower {
            log_error(run_leader_election(&watcher, role).await);
        }
    };
    tokio::join!(poll_state(&watcher), handle_webhooks(&watcher), election);
}

/// Also signals `heartbeat` for the other loops, because wakeups are most of an idle watcher's CPU cost.
async fn poll_state(watcher: &Watcher) {
    loop {
        if watcher.shared.has_state_changed() {
            log_error(watcher.read_state().await);
        }
        sleep(HEARTBEAT_INTERVAL).await;
        watcher.shared.heartbeat.notify_waiters();
    }
}

async fn handle_webhooks(watcher: &Watcher) {
    loop {
        watcher.shared.webhook.notified().await;
        log_error(watcher.run_tick_for_trigger(Trigger::Webhook, |_| ()).await);
        sleep(TICK_DEBOUNCE).await;
    }
}

async fn run_leader_election(watcher: &Watcher, role: Role) -> Result<()> {
    let dedicated = watcher.shared.get_activity_lock(DEDICATED);
    let _dedicated_guard = (role == Role::Dedicated).then(|| dedicated.begin()).transpose()?;
    let must_yield = || role == Role::Editor && dedicated.is_in_use();
    loop {
        if let Some(_leader_lock) = Lock::try_acquire(&watcher.shared.get_path("lead.lock"))?.filter(|_| !must_yield())
        {
            let preempted = async {
                while !must_yield() {
                    watcher.shared.heartbeat.notified().await;
                }
            };
            tokio::select! {
                result = run_as_leader(watcher) => result?,
                () = preempted => {}
            }
            // A follower does not need the scanner's cache.
            watcher.run_blocking(|shared| Ok(shared.scanner.lock().take())).await?;
        }
        watcher.shared.heartbeat.notified().await;
    }
}

async fn run_as_leader(watcher: &Watcher) -> Result<()> {
    let _ticking = watcher.shared.get_activity_lock(TICKING).begin()?;
    let dreaming = watcher.setup().use_model.then(|| watcher.shared.get_activity_lock(DREAMING).begin()).transpose()?;
    // Start watching before the first scan, so that no change is missed.
    let subscription =
        watcher.run_blocking(|shared| Ok(FileWatcher::subscribe(&shared.setup.root, &shared.project_state))).await?;
    report_watch_error(watcher, subscription.as_ref().err()).await;
    watcher.shared.last_full_scan.lock().take();
    let changed = Notify::new();
    tokio::try_join!(rescan_on_changes(watcher, subscription.ok(), &changed), run_timer(watcher, &changed, dreaming))?;
    Ok(())
}

async fn report_watch_error(watcher: &Watcher, error: Option<&WatchError>) {
    let problem = error.map(|error| {
        format!("files cannot be watched ({error}), so they are polled every {} s", FILE_POLL_INTERVAL.as_secs())
    });
    log_error(watcher.update_state(|state| state.set_problem(Component::Files, problem)).await);
}

async fn rescan_on_changes(watcher: &Watcher, mut subscription: Option<Subscription>, changed: &Notify) -> Result<()> {
    while let Some(active) = &mut subscription {
        let paths = match active.wait_for_changed_files().await {
            Ok(paths) => paths,
            Err(error) => {
                report_watch_error(watcher, Some(&error)).await;
                subscription = None;
                None
            }
        };
        log_error(watcher.run_blocking(move |shared| shared.rescan(paths.as_deref())).await);
        changed.notify_one();
    }
    loop {
        sleep(FILE_POLL_INTERVAL).await;
        if log_error(watcher.run_blocking(|shared| shared.rescan(None)).await) == Some(true) {
            changed.notify_one();
        }
    }
}

async fn run_timer(watcher: &Watcher, changed: &Notify, dreaming: Option<ActivityGuard>) -> Result<()> {
    let interval = watcher.get_tick_interval().as_secs() as i64;
    let (mut next_tick, mut next_dream) = (0, 0);
    let mut last_dream_day = String::new();
    loop {
        // The second condition detects a clock that was set back.
        if get_unix_time() >= next_tick || next_tick - get_unix_time() > interval {
            log_error(watcher.run_tick_for_trigger(Trigger::Timer, |_| ()).await);
            next_tick = get_unix_time() + interval;
            // A change within `interval` of the last model request is sent as soon as that interval has elapsed.
            let planned = watcher.update_state(move |state| {
                let allowed = state.asked_at.map(|at| at + interval).filter(|allowed| *allowed > get_unix_time());
                *state.next_tick.insert(allowed.map_or(next_tick, |allowed| allowed.min(next_tick)))
            });
            next_tick = log_error(planned.await).unwrap_or(next_tick);
        }
        if dreaming.is_some() && get_unix_time() >= next_dream && last_dream_day != get_local_date() {
            let day = get_local_date();
            match watcher.run_dream_with_lock(false).await {
                Ok(report) => {
                    last_dream_day = day;
                    watcher.setup().host.trace(&format!("Dream: folded {} days", report.days.len()));
                }
                Err(error) => {
                    next_dream = get_unix_time() + if is_server_busy(&error) { interval } else { DREAM_RETRY_SECONDS }
                }
            }
        }
        let due = get_next_midnight().map_or(next_tick, |midnight| midnight.min(next_tick));
        let sleep_duration = Duration::from_secs((due - get_unix_time()).clamp(1, MAX_SLEEP_SECONDS) as u64);
        if tokio::time::timeout(sleep_duration, changed.notified()).await.is_ok() {
            // Continuous changes must not delay the timer tick.
            while get_unix_time() < next_tick && tokio::time::timeout(TICK_DEBOUNCE, changed.notified()).await.is_ok() {
            }
            log_error(watcher.run_tick_for_trigger(Trigger::FileChange, |_| ()).await);
        }
    }
}

pub(crate) fn get_next_midnight() -> Option<i64> {
    Some(Zoned::now().tomorrow().ok()?.start_of_day().ok()?.timestamp().as_second())
}

/// Logs an error and continues, because background work has no caller to return it to.
fn log_error<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| tracing::warn!("{error:#}")).ok()
}
