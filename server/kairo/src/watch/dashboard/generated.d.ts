// Generated from the Rust types by `cargo xtask codegen`. Do not edit.

/**
 * A comment that the model wrote for a pull request, and that is not posted yet.
 */
export type Draft = { id: string, pull: number,
/**
 * The commit that the model reviewed.
 */
head: string, body: string,
/**
 * `auto_comment` may post it once the user is away.
 */
held: boolean, };

export type DreamReport = {
/**
 * The days whose logs were consolidated, as `2031-04-09`.
 */
days: Array<string>,
/**
 * The topics that gained a fact.
 */
topics: Array<string>, };

/**
 * What a scanner reports. The fields are those of `kairo scan --json`, and findings sort by path and then line.
 */
export type Finding = {
/**
 * Relative, with `/`.
 */
path: string,
/**
 * From 1; null for a whole file.
 */
line: number | null, kind: FindingKind,
/**
 * Contains no line number, so that a finding keeps its identity when its line moves.
 */
message: string, };

export type FindingKind = "todo" | "unused_file" | "dangling_import" | "missing_env_key";

export type HourOfActivity = { start: number, ticks: number, nudges: number, };

export type LogEntry = { day: string, text: string, };

/**
 * The response to `GET /api/memory`.
 */
export type MemoryContents = { folder: string,
/**
 * The text of `MEMORY.md`.
 */
index: string, topics: Array<Topic>,
/**
 * The daily log entries that no dream has consolidated yet, oldest first.
 */
pending: Array<LogEntry>, };

/**
 * A notification from the watcher to the user.
 */
export type Nudge = { id: string, at: number, source: NudgeSource,
/**
 * One line of plain text.
 */
text: string,
/**
 * The prompt that assigns it to the agent.
 */
task: string | null,
/**
 * A web page, such as a pull request's.
 */
url: string | null, };

export type NudgeSource = "scanner" | "pullRequest" | "model";

export type OpenFinding = {
/**
 * It stays the same when the finding's line moves.
 */
id: string,
/**
 * Relative, with `/`.
 */
path: string,
/**
 * From 1; null for a whole file.
 */
line: number | null, kind: FindingKind,
/**
 * Contains no line number, so that a finding keeps its identity when its line moves.
 */
message: string, };

/**
 * The response to `GET /api/status`.
 */
export type Overview = { project: string, presence: Presence,
/**
 * Null unless some process runs the timer.
 */
nextTick: number | null,
/**
 * Null unless some process dreams at midnight.
 */
nextDream: number | null,
/**
 * The findings that are not dismissed.
 */
findings: Array<OpenFinding>,
/**
 * The nudges that are neither dismissed nor resolved, newest first.
 */
nudges: Array<Nudge>, github: PullRequests, drafts: Array<Draft>, lastTick: number | null, lastDream: number | null,
/**
 * The last 24 hours, oldest first, without the hours in which nothing happened.
 */
activity: Array<HourOfActivity>,
/**
 * Current errors, such as an unreachable model. Each is one line.
 */
problems: Array<string>, };

export type Presence = { level: PresenceLevel,
/**
 * Null if neither the system nor an editor reports it.
 */
idleSeconds: number | null, };

/**
 * The watcher's autonomy: `low` while the user is present, and `high` after a long idle time.
 */
export type PresenceLevel = "low" | "medium" | "high";

export type PullRequest = { number: number, title: string, author: string, url: string, draft: boolean,
/**
 * The head commit.
 */
head: string, reviewState: ReviewState,
/**
 * Each reviewer's latest review.
 */
reviews: Array<Review>,
/**
 * Null while GitHub is still computing mergeability.
 */
conflicts: boolean | null, daysWithoutReview: number, stale: boolean,
/**
 * The start of its diff, for the most recently updated pull requests.
 */
diff: string | null, };

export type PullRequests = {
/**
 * As `owner/name`.
 */
repository: string | null,
/**
 * Why GitHub is not in use.
 */
off: string | null,
/**
 * The error of the last poll. `pulls` is then from the poll at `checkedAt`.
 */
error: string | null, checkedAt: number | null,
/**
 * Null until a poll has succeeded.
 */
pulls: Array<PullRequest> | null, };

export type Review = { reviewer: string, state: ReviewState, };

/**
 * For a whole pull request, the last state in this list that any reviewer has.
 */
export type ReviewState = "unreviewed" | "commented" | "approved" | "changes_requested";

/**
 * What one tick found and did.
 */
export type TickReport = { newFindings: Array<Finding>, nudges: Array<Nudge>,
/**
 * The pull requests on which `auto_comment` posted.
 */
commented: Array<number>,
/**
 * What the model decided, or why it was not asked.
 */
model: string, problems: Array<string>, };

export type Topic = { name: string, text: string, };
