// Generated from the Rust types by `cargo xtask codegen`. Do not edit.

export type Answer = "yes" | "always" | "no" | { "hunks": Array<number> };

export type CallState = "running" | "done" | "failed" | "stopped";

export type ChangeKind = "created" | "modified" | "deleted";

/**
 * A change to one file, with both sides for a diff editor.
 */
export type ChangedFile = { uri: string, diff: FileDiff,
/**
 * Empty for a file that did not exist.
 */
before: string, after: string, };

export type ClientSettings = {
/**
 * Keys by provider, such as `openai`. Kairo keeps them in memory only.
 */
apiKeys?: { [key in string]: string },
/**
 * Overrides all other settings, with the schema of `config.toml`. It must never come from the workspace's files.
 */
settings?: JsonValue,
/**
 * The editor does not trust the workspace, so its configuration is skipped and tasks only read.
 */
restricted?: boolean, };

export type CommitMessageResponse = { message: string, };

export type CompleteInputParams = { folder?: string,
/**
 * The message up to the cursor.
 */
text: string, };

export type CompleteInputResponse = {
/**
 * The end of `text` that a candidate's `insert` replaces.
 */
replaces: string,
/**
 * The best first.
 */
candidates: Array<InputCandidate>, };

/**
 * The last reply's token usage and context window size.
 */
export type ContextUsage = { usage: Usage, window: number | null, };

/**
 * An error or warning from another language server.
 */
export type Diagnostic = {
/**
 * From 1.
 */
line: number, severity: Severity, message: string, source?: string, };

export type DiagnosticsParams = { uri: string, diagnostics: Array<Diagnostic>, };

export type DiffLine = { kind: LineKind,
/**
 * The 1-based line number: in the old text for a removed line, otherwise in the new text.
 */
number: number, spans: Array<DiffSpan>, };

export type DiffSpan = { text: string, changed: boolean, };

export type DismissParams = { folder?: string,
/**
 * The ID of a nudge or a finding.
 */
id: string, };

/**
 * Notifications from Kairo to the editor.
 */
export type EditorNotifications = {
/**
 * The next events of an open thread, in order.
 */
"kairo/event": [EventParams, null],
/**
 * A command such as `kairo.explain` began a turn in this thread, which the editor should open and show.
 */
"kairo/showThread": [ThreadParams, null], "kairo/pullProgress": [PullProgressParams, null],
/**
 * All nudges of a workspace folder, sent whenever they change.
 */
"kairo/nudges": [NudgesParams, null], };

/**
 * Requests from Kairo to an editor that set `plugin`, as `[params, response]`.
 */
export type EditorRequests = {
/**
 * Saves these documents without formatters or other save actions, and fails if one stays unsaved.
 */
"kairo/saveBuffers": [SaveBuffersParams, null], };

/**
 * The maximum side effect of a tool.
 */
export type Effect = "read" | "write" | "execute";

export type Ending = "done" | "cancelled" | "interrupted" | "budget" | "stalled" | "checkFailed" | "modelError" | "badRequest" | "error";

export type Event = {
/**
 * Counts from 1 within a thread.
 */
seq: number,
/**
 * The worker run that the event belongs to, counted from 1 within the turn. Absent outside a run.
 */
run?: number, } & ({ "type": "turnStarted", threadId: string, turn: number, op: Op, } | { "type": "steered", text: string, } | { "type": "routed", nextWorker: string, reasoning: string, byModel: boolean, } | { "type": "generating", model: string, } | { "type": "textDelta", text: string, } | { "type": "thinkingDelta", text: string, } | { "type": "replyDiscarded", reason: string, } | { "type": "usage", usage: Usage, window: number | null, } | { "type": "toolStarted", call: string, name: string, subject: string, effect: Effect, arguments: JsonValue, } | { "type": "toolOutput", call: string, text: string, } | { "type": "toolFinished", call: string, failed: boolean, summary: string, output: string, } | { "type": "fileChanged", call: string | null, diff: FileDiff, } | { "type": "asked", id: string, question: Question, } | { "type": "answered", id: string, answer: Answer, } | { "type": "notice", level: Level, text: string, } | { "type": "checked", command: string, passed: boolean, output: string, } | { "type": "workerFinished", worker: string, workerOutputs: { [key in string]: WorkerOutput }, } | { "type": "finished", outcome: Outcome, });

export type EventKind = { "type": "turnStarted", threadId: string, turn: number, op: Op, } | { "type": "steered", text: string, } | { "type": "routed", nextWorker: string, reasoning: string, byModel: boolean, } | { "type": "generating", model: string, } | { "type": "textDelta", text: string, } | { "type": "thinkingDelta", text: string, } | { "type": "replyDiscarded", reason: string, } | { "type": "usage", usage: Usage, window: number | null, } | { "type": "toolStarted", call: string, name: string, subject: string, effect: Effect, arguments: JsonValue, } | { "type": "toolOutput", call: string, text: string, } | { "type": "toolFinished", call: string, failed: boolean, summary: string, output: string, } | { "type": "fileChanged", call: string | null, diff: FileDiff, } | { "type": "asked", id: string, question: Question, } | { "type": "answered", id: string, answer: Answer, } | { "type": "notice", level: Level, text: string, } | { "type": "checked", command: string, passed: boolean, output: string, } | { "type": "workerFinished", worker: string, workerOutputs: { [key in string]: WorkerOutput }, } | { "type": "finished", outcome: Outcome, };

export type EventParams = { folder: string, thread: string,
/**
 * These events are the whole thread so far, and replace what the editor holds. Sent once for each opening,
 * possibly before its response. A turn is running if the last event is not `finished`.
 */
history: boolean, events: Array<Event>,
/**
 * What these events add to the end of the thread's text, if it was opened with `markdown`.
 */
markdown?: string, };

/**
 * The result of verifying the changes.
 */
export type ExecutionStatus = "success" | "failed" | "unverified";

/**
 * A change to one file, ready to show.
 */
export type FileDiff = {
/**
 * Relative to the workspace, with `/`; absolute for a file outside it.
 */
path: string, kind: ChangeKind,
/**
 * A unified diff, with its `---` and `+++` lines.
 */
unified: string, added: number, removed: number, };

export type FolderParams = { folder?: string, };

/**
 * The hunks of a diff are counted from 0, as `Answer::Hunks` counts them.
 */
export type Hunk = { lines: Array<DiffLine>, };

export type Image = {
/**
 * Such as `image/png`.
 */
mediaType: string, base64: string, };

/**
 * The `initializationOptions` of `initialize`.
 */
export type InitializationOptions = {
/**
 * The editor shows threads and their questions itself, and answers `kairo/saveBuffers`.
 */
plugin: boolean,
/**
 * Keys by provider, such as `openai`. Kairo keeps them in memory only.
 */
apiKeys?: { [key in string]: string },
/**
 * Overrides all other settings, with the schema of `config.toml`. It must never come from the workspace's files.
 */
settings?: JsonValue,
/**
 * The editor does not trust the workspace, so its configuration is skipped and tasks only read.
 */
restricted?: boolean, };

export type InputCandidate = { kind: InputCandidateKind, label: string, detail: string, insert: string, };

export type InputCandidateKind = "command" | "file" | "folder" | "symbol" | "context";

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

export type Level = "info" | "warning";

export type LineKind = "context" | "removed" | "added";

export type ListThreadsParams = { folder?: string,
/**
 * Selects the threads whose messages contain all of these words.
 */
query?: string, };

export type ListThreadsResponse = {
/**
 * The most recently used first.
 */
threads: Array<ThreadSummary>, };

export type Mode = "agent" | "plan" | "review";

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

export type NudgesParams = { folder: string,
/**
 * Newest first. They replace those that the editor holds.
 */
nudges: Array<Nudge>, };

/**
 * Every op but `Answer` and `Cancel` is a turn: it runs alone, from `TurnStarted` to `Finished`.
 */
export type Op = { "type": "prompt" } & Prompt | { "type": "callTool", name: string, arguments: JsonValue, } | { "type": "undo" } & Undo | { "type": "redo" } | { "type": "compact" } | { "type": "answer", question: string, answer: Answer, } | { "type": "cancel" };

export type OpenThreadParams = { folder?: string,
/**
 * Without it, a new thread is opened, which is stored from its first turn.
 */
thread?: string,
/**
 * If true, each `kairo/event` also includes its events as Markdown.
 */
markdown?: boolean, };

export type OpenThreadResponse = {
/**
 * The workspace folder URI, exactly as the editor sent it.
 */
folder: string, thread: string, };

export type Outcome = { ending: Ending, status: ExecutionStatus,
/**
 * The reason for the ending, in one line; always present when the ending is not `done`.
 */
message: string | null, filesModified: Array<string>, };

export type Prompt = { text: string, mode: Mode,
/**
 * The worker to start with; otherwise the supervisor picks.
 */
worker?: string, model?: string, selections: Array<Selection>, images: Array<Image>,
/**
 * Discards the conversation from this turn on before the task starts, to retry or to resend an edited message.
 */
replacesTurn?: number, };

export type Proposal = { id: number, file: ChangedFile, };

export type ProposeCodeParams = {
/**
 * A document that is open in the editor.
 */
uri: string, code: string, };

export type PullModelParams = { folder?: string, model: string, };

export type PullProgressParams = { model: string, status: string,
/**
 * From 0 to 1, while a size is known.
 */
fraction: number | null, };

export type Question = { kind: QuestionKind,
/**
 * One self-contained line, to which "yes" means proceed.
 */
text: string,
/**
 * The command or other text to show with it.
 */
detail: string | null,
/**
 * The edit to accept, whole or by hunk.
 */
diff: FileDiff | null,
/**
 * What [`Answer::Always`] would remember; without it, that answer is not offered.
 */
always: string | null, };

export type QuestionKind = "outsideWorkspace" | "protectedFile" | "command" | "outsideTool" | "leaveSandbox" | "trustProject" | "reviewEdit" | "saveBuffers";

export type Resolution = "expired" | Answer;

export type ResolveProposalParams = { id: number,
/**
 * If true, applies the proposal as one `workspace/applyEdit`, rebased onto later edits. Otherwise discards it.
 */
accept: boolean, };

/**
 * What `kairo.refactor`, `kairo.fix` and `kairo.document` do.
 */
export type RewriteKind = "refactor" | "fix" | "document";

export type RewriteParams = { kind: RewriteKind, uri: string,
/**
 * An empty range selects its whole line.
 */
range: TextRange,
/**
 * For `kairo.fix`, the problems to fix.
 */
instruction?: string, };

export type SaveBuffersParams = { uris: Array<string>, };

/**
 * Lines of a file that the user attached to a message.
 */
export type Selection = { path: string,
/**
 * From 1, inclusive.
 */
startLine: number, endLine: number, };

/**
 * The argument of the commands that code actions carry.
 */
export type SelectionArguments = { uri: string,
/**
 * An empty range selects its whole line.
 */
range: TextRange,
/**
 * For `kairo.fix`, the problems to fix.
 */
instruction?: string, };

export type SetupProblem = { kind: SetupProblemKind,
/**
 * One line with the cause and the fix.
 */
message: string,
/**
 * A model that `kairo/pullModel` could fetch to solve it.
 */
pull: string | null, };

export type SetupProblemKind = "settings" | "unreachable" | "key" | "missingModel" | "other";

export type Severity = "error" | "warning";

/**
 * Notifications from the editor to Kairo.
 */
export type SidecarNotifications = {
/**
 * All current diagnostics from other language servers for one file.
 */
"kairo/diagnostics": [DiagnosticsParams, null], };

/**
 * Requests from the editor to Kairo, as `[params, response]`.
 */
export type SidecarRequests = {
/**
 * Subscribes to a thread: `kairo/event` sends its history, then new events. Reopening it resends the history.
 */
"kairo/openThread": [OpenThreadParams, OpenThreadResponse],
/**
 * Unsubscribes from a thread. A running turn continues.
 */
"kairo/closeThread": [ThreadParams, null],
/**
 * Sends an op to a thread, and responds as soon as it is accepted.
 */
"kairo/submit": [SubmitParams, null], "kairo/listThreads": [ListThreadsParams, ListThreadsResponse], "kairo/deleteThread": [ThreadParams, null],
/**
 * The files that a turn changed, for review.
 */
"kairo/turnChanges": [TurnParams, TurnChangesResponse],
/**
 * Candidates for the @-mention or slash command that is being typed in a message.
 */
"kairo/completeInput": [CompleteInputParams, CompleteInputResponse],
/**
 * The model and the project's state. A setup failure is returned in `problem`, not as an error.
 */
"kairo/status": [FolderParams, StatusResponse],
/**
 * Replaces the settings that the editor sent at initialization.
 */
"kairo/configure": [ClientSettings, null],
/**
 * Downloads a model, sends `kairo/pullProgress` notifications, and responds on completion.
 */
"kairo/pullModel": [PullModelParams, null],
/**
 * Accepts the project's configuration as `kairo/status` showed it.
 */
"kairo/trustProject": [TrustProjectParams, null],
/**
 * Has the model rewrite a selection. Nothing changes until the proposal is accepted.
 */
"kairo/proposeRewrite": [RewriteParams, Proposal],
/**
 * Merges a code block from the chat into a file. Nothing changes until the proposal is accepted.
 */
"kairo/proposeCode": [ProposeCodeParams, Proposal], "kairo/resolveProposal": [ResolveProposalParams, null],
/**
 * Writes a commit message for what is staged.
 */
"kairo/commitMessage": [FolderParams, CommitMessageResponse],
/**
 * Hides a nudge or a finding permanently, in every editor.
 */
"kairo/dismiss": [DismissParams, null], };

export type StatusResponse = { provider: string,
/**
 * The default model for a prompt that specifies none.
 */
model: string | null,
/**
 * The names that a user can pick from.
 */
models: Array<string>, completionModel: string | null,
/**
 * Why no task can run.
 */
problem: SetupProblem | null,
/**
 * The project's configuration, while it is skipped because it is not trusted.
 */
untrusted: UntrustedConfig | null,
/**
 * The URI of the user's `config.toml`, which need not exist.
 */
configFile: string, };

export type SubmitParams = { folder?: string, thread: string,
/**
 * A selection's `path` may be a document's URI.
 */
op: Op, };

/**
 * LSP's `Position`, in the encoding agreed in `initialize`.
 */
export type TextPosition = { line: number, character: number, };

export type TextRange = { start: TextPosition, end: TextPosition, };

export type ThreadParams = { folder?: string, thread: string, };

/**
 * A row in a list of threads.
 */
export type ThreadSummary = { id: string,
/**
 * The start of the first message.
 */
title: string, turns: number,
/**
 * Milliseconds since the Unix epoch.
 */
updated: number, };

export type TranscriptItem = {
/**
 * The `seq` of the event that created the item.
 */
seq: number, turn: number, } & ({ "kind": "request", op: Op, } | { "kind": "steer", text: string, } | { "kind": "route", worker: string, reasoning: string, } | { "kind": "text", text: string, } | { "kind": "thinking", text: string, } | { "kind": "tool" } & TranscriptToolCall | { "kind": "question", id: string, question: Question, answer: Resolution | null, } | { "kind": "diff", diff: FileDiff, } | { "kind": "changes" } | { "kind": "notice", level: Level, text: string, } | { "kind": "check", command: string, passed: boolean, output: string, } | { "kind": "ending", outcome: Outcome, op: Op | null, });

/**
 * Brings a copy of a transcript up to date: `items` replaces its items from index `start` on.
 */
export type TranscriptPatch = { start: number, items: Array<TranscriptItem>, status: TranscriptStatus, };

/**
 * The state of a thread apart from its items.
 */
export type TranscriptStatus = {
/**
 * The `seq` of the last applied event.
 */
seq: number, turn: number,
/**
 * The op of the running turn, without its images.
 */
running: Op | null,
/**
 * The `seq` at which the model's current reply began.
 */
replyStart: number, context: ContextUsage | null,
/**
 * In US dollars, summed over the applied events.
 */
cost: number, };

export type TranscriptToolCall = { call: string, name: string, subject: string, effect: Effect, state: CallState, summary: string,
/**
 * The end of a command's streamed output.
 */
printed: string,
/**
 * The result that was sent to the model.
 */
result: string,
/**
 * The call's `start_line` argument.
 */
line: number | null, diffs: Array<FileDiff>, };

export type TrustProjectParams = { folder?: string,
/**
 * From `kairo/status`. If the configuration has changed since, the request fails.
 */
digest: string, };

export type TurnChangesResponse = {
/**
 * Changes that are already reverted are omitted. To revert, submit an `undo` op.
 */
files: Array<ChangedFile>, };

export type TurnParams = { folder?: string, thread: string, turn: number, };

export type Undo = {
/**
 * Restores the files to their state before this turn. By default, reverts the last turn that is not yet undone.
 */
beforeTurn?: number,
/**
 * Reverts only this turn, instead of using `before_turn`.
 */
turn?: number,
/**
 * Only this file.
 */
path?: string,
/**
 * Only these hunks, from 0, of that turn's diff of that file.
 */
hunks?: Array<number>, };

export type UntrustedConfig = {
/**
 * What the user must see before trusting it.
 */
text: string, digest: string, };

export type Usage = {
/**
 * The whole prompt, cached part included.
 */
inputTokens: number, cachedTokens: number, outputTokens: number,
/**
 * In US dollars, if the provider or the settings give prices.
 */
cost: number | null, };

/**
 * The field names are those of the HTTP API's `node_update`.
 */
export type WorkerOutput = { summary: string,
/**
 * The unified diff of what the worker changed.
 */
generated_code: string, execution_status: ExecutionStatus, files_modified: Array<string>, commands_run: Array<string>, };
