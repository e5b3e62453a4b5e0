//! Watcher data for the dashboard, editors and scripts. Times are seconds since the Unix epoch.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

/// What a scanner reports. The fields are those of `kairo scan --json`, and findings sort by path and then line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS, JsonSchema)]
pub struct Finding {
    /// Relative, with `/`.
    pub path: String,
    /// From 1; null for a whole file.
    pub line: Option<u32>,
    pub kind: FindingKind,
    /// Contains no line number, so that a finding keeps its identity when its line moves.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    Todo,
    UnusedFile,
    DanglingImport,
    MissingEnvKey,
}

impl FindingKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::UnusedFile => "unused_file",
            Self::DanglingImport => "dangling_import",
            Self::MissingEnvKey => "missing_env_key",
        }
    }
}

impl Finding {
    /// Returns the prompt that assigns this finding to the agent.
    pub fn build_task_prompt(&self) -> String {
        let request = match self.kind {
            FindingKind::Todo => "Do what this comment asks, and then remove it.",
            FindingKind::UnusedFile => "Check that nothing uses this file, and then remove it or put it to use.",
            FindingKind::DanglingImport => "Fix this import.",
            FindingKind::MissingEnvKey => "Find where this key is used, and tell me what value it needs.",
        };
        format!("{request}\n{self}")
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.path, self.message),
            None => write!(formatter, "{}: {}", self.path, self.message),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct OpenFinding {
    /// It stays the same when the finding's line moves.
    pub id: String,
    #[serde(flatten)]
    pub finding: Finding,
}

/// A notification from the watcher to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct Nudge {
    pub id: String,
    pub at: i64,
    pub source: NudgeSource,
    /// One line of plain text.
    pub text: String,
    /// The prompt that assigns it to the agent.
    pub task: Option<String>,
    /// A web page, such as a pull request's.
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum NudgeSource {
    Scanner,
    PullRequest,
    Model,
}

/// The watcher's autonomy: `low` while the user is present, and `high` after a long idle time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PresenceLevel {
    #[default]
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Presence {
    pub level: PresenceLevel,
    /// Null if neither the system nor an editor reports it.
    pub idle_seconds: Option<u64>,
}

/// The watcher's state for a project, shared by all processes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The findings that are not dismissed.
    pub findings: Vec<OpenFinding>,
    /// The nudges that are neither dismissed nor resolved, newest first.
    pub nudges: Vec<Nudge>,
    pub github: PullRequests,
    pub drafts: Vec<Draft>,
    pub last_tick: Option<i64>,
    pub last_dream: Option<i64>,
    /// The last 24 hours, oldest first, without the hours in which nothing happened.
    pub activity: Vec<HourOfActivity>,
    /// Current errors, such as an unreachable model. Each is one line.
    pub problems: Vec<String>,
}

/// The response to `GET /api/status`.
#[derive(Clone, Debug, PartialEq, Serialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub project: String,
    pub presence: Presence,
    /// Null unless some process runs the timer.
    pub next_tick: Option<i64>,
    /// Null unless some process dreams at midnight.
    pub next_dream: Option<i64>,
    #[serde(flatten)]
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct HourOfActivity {
    pub start: i64,
    pub ticks: u32,
    pub nudges: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequests {
    /// As `owner/name`.
    pub repository: Option<String>,
    /// Why GitHub is not in use.
    pub off: Option<String>,
    /// The error of the last poll. `pulls` is then from the poll at `checkedAt`.
    pub error: Option<String>,
    pub checked_at: Option<i64>,
    /// Null until a poll has succeeded.
    pub pulls: Option<Vec<PullRequest>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub author: String,
    pub url: String,
    pub draft: bool,
    /// The head commit.
    pub head: String,
    pub review_state: ReviewState,
    /// Each reviewer's latest review.
    pub reviews: Vec<Review>,
    /// Null while GitHub is still computing mergeability.
    pub conflicts: Option<bool>,
    pub days_without_review: u32,
    pub stale: bool,
    /// The start of its diff, for the most recently updated pull requests.
    pub diff: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct Review {
    pub reviewer: String,
    pub state: ReviewState,
}

/// For a whole pull request, the last state in this list that any reviewer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, TS, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewState {
    Unreviewed,
    Commented,
    Approved,
    ChangesRequested,
}

/// A comment that the model wrote for a pull request, and that is not posted yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct Draft {
    pub id: String,
    pub pull: u64,
    /// The commit that the model reviewed.
    pub head: String,
    pub body: String,
    /// `auto_comment` may post it once the user is away.
    pub held: bool,
}

/// What one tick found and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TickReport {
    pub new_findings: Vec<Finding>,
    pub nudges: Vec<Nudge>,
    /// The pull requests on which `auto_comment` posted.
    pub commented: Vec<u64>,
    /// What the model decided, or why it was not asked.
    pub model: String,
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, TS, JsonSchema)]
pub struct DreamReport {
    /// The days whose logs were consolidated, as `2031-04-09`.
    pub days: Vec<String>,
    /// The topics that gained a fact.
    pub topics: Vec<String>,
}

/// The response to `GET /api/memory`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS, JsonSchema)]
pub struct MemoryContents {
    pub folder: String,
    /// The text of `MEMORY.md`.
    pub index: String,
    pub topics: Vec<Topic>,
    /// The daily log entries that no dream has consolidated yet, oldest first.
    pub pending: Vec<LogEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS, JsonSchema)]
pub struct Topic {
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, TS, JsonSchema)]
pub struct LogEntry {
    pub day: String,
    pub text: String,
}
