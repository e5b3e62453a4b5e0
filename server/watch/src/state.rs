//! The watcher's state for one project. It is persisted across processes, so that no nudge is repeated.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use kairo_protocol::watch::{Draft, HourOfActivity, Nudge, NudgeSource, OpenFinding, PullRequests, Status};
use serde::{Deserialize, Serialize};

pub(crate) const FORMAT: u32 = 1;
const SECONDS_PER_HOUR: i64 = 3600;
const NUDGE_TTL_SECONDS: i64 = 7 * 24 * SECONDS_PER_HOUR;
const MAX_NUDGES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WatchState {
    /// From the latest scan.
    pub findings: Vec<OpenFinding>,
    /// The ids of the findings that existed at the last tick.
    pub announced: BTreeSet<String>,
    /// The findings that are new since the model last answered.
    pub unseen_by_model: BTreeSet<String>,
    dismissed: BTreeSet<String>,
    nudges: Vec<(Subject, Nudge)>,
    pub github: PullRequests,
    pub drafts: Vec<Draft>,
    /// The repository whose pull requests the drafts are for.
    pub drafts_are_for: Option<String>,
    day: String,
    /// The subjects of today's nudges.
    told: BTreeSet<Subject>,
    /// The pull requests that got a comment today.
    pub commented: BTreeSet<u64>,
    pub last_commit: Option<String>,
    pub asked_at: Option<i64>,
    /// The digest of the snapshot that the model last answered.
    pub answered: Option<String>,
    pub last_tick: Option<i64>,
    pub next_tick: Option<i64>,
    pub last_dream: Option<i64>,
    activity: Vec<HourOfActivity>,
    problems: BTreeMap<Component, String>,
}

/// The subject of a nudge, independent of its text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Subject {
    Finding(String),
    Stale(u64),
    Conflicts(u64),
    Comment(u64),
    /// One of the names that the snapshot gave the model.
    Named(String),
    /// A nudge that summarizes several others.
    Several(String),
}

/// A watcher component that can fail independently of the others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Component {
    Files,
    Git,
    Model,
    Dream,
    Comments,
}

/// A nudge that has not been added to the state yet.
pub(crate) struct PendingNudge {
    pub subject: Subject,
    pub text: String,
    pub task: Option<String>,
    pub url: Option<String>,
}

impl WatchState {
    pub fn begin_day(&mut self, today: String) {
        if self.day != today {
            self.day = today;
            self.told.clear();
            self.commented.clear();
        }
    }

    /// Records `subject`, and returns true if it had not been reported today.
    pub fn mark_reported(&mut self, subject: &Subject) -> bool {
        self.told.insert(subject.clone())
    }

    /// Replaces any earlier nudge with the same subject.
    pub fn add_nudge(&mut self, source: NudgeSource, PendingNudge { subject, text, task, url }: PendingNudge) -> Nudge {
        let id = compute_short_hash(&format!("{} {subject:?}", self.day));
        let nudge = Nudge { id, at: get_unix_time(), source, text: kairo_store::to_single_line(&text), task, url };
        self.nudges.retain(|(earlier, old)| *earlier != subject && nudge.at - old.at < NUDGE_TTL_SECONDS);
        self.nudges.insert(0, (subject, nudge.clone()));
        self.nudges.truncate(MAX_NUDGES);
        self.get_current_hour_mut().nudges += 1;
        nudge
    }

    pub fn get_current_hour_mut(&mut self) -> &mut HourOfActivity {
        let start = get_unix_time() / SECONDS_PER_HOUR * SECONDS_PER_HOUR;
        self.activity.retain(|hour| (0..24 * SECONDS_PER_HOUR).contains(&(start - hour.start)));
        if self.activity.last().is_none_or(|hour| hour.start != start) {
            self.activity.push(HourOfActivity { start, ..HourOfActivity::default() });
        }
        self.activity.last_mut().expect("the current hour was just inserted")
    }

    pub fn set_problem(&mut self, component: Component, problem: Option<String>) {
        match problem {
            Some(problem) => self.problems.insert(component, problem),
            None => self.problems.remove(&component),
        };
    }

    pub fn dismiss(&mut self, id: &str) -> bool {
        let before = self.nudges.len() + self.drafts.len();
        self.nudges.retain(|(_, nudge)| nudge.id != id);
        self.drafts.retain(|draft| draft.id != id);
        let is_finding = self.findings.iter().any(|open| open.id == id);
        self.dismissed.extend(is_finding.then(|| id.to_owned()));
        is_finding || self.nudges.len() + self.drafts.len() < before
    }

    pub fn iter_open_findings(&self) -> impl Iterator<Item = &OpenFinding> {
        self.findings.iter().filter(|open| !self.dismissed.contains(&open.id))
    }

    pub fn build_status(&self) -> Status {
        let open: HashSet<&str> = self.iter_open_findings().map(|open| open.id.as_str()).collect();
        let pull = |number: u64| self.github.pulls.iter().flatten().find(|pull| pull.number == number);
        let is_current = |subject: &Subject| match subject {
            Subject::Finding(id) => open.contains(id.as_str()),
            Subject::Stale(number) => pull(*number).is_some_and(|pull| pull.stale),
            Subject::Conflicts(number) => pull(*number).is_some_and(|pull| pull.conflicts != Some(false)),
            Subject::Comment(number) => pull(*number).is_some(),
            Subject::Named(_) | Subject::Several(_) => true,
        };
        let nudges = self
            .nudges
            .iter()
            .filter(|(subject, nudge)| is_current(subject) && get_unix_time() - nudge.at < NUDGE_TTL_SECONDS);
        Status {
            findings: self.iter_open_findings().cloned().collect(),
            nudges: nudges.map(|(_, nudge)| nudge.clone()).collect(),
            github: self.github.clone(),
            drafts: self.drafts.clone(),
            last_tick: self.last_tick,
            last_dream: self.last_dream,
            activity: self.activity.clone(),
            problems: self.problems.values().cloned().collect(),
        }
    }
}

/// Seconds since the Unix epoch.
pub(crate) fn get_unix_time() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub(crate) fn compute_short_hash(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..12].to_owned()
}
