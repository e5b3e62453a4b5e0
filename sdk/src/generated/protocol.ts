// Generated from the Rust types by `cargo xtask codegen`. Do not edit.

export type Answer = "yes" | "always" | "no" | { "hunks": Array<number> };

export type CallToolParams = { name: string, arguments: { [key in string]: JsonValue }, };

export type CancelParams = { id: string, };

export type ChangeKind = "created" | "modified" | "deleted";

export type ConfigModelParams = { worker: string, model: string, };

export type ConfigModelResult = { model?: string | null, maxTokens?: number | null, temperature?: number | null, thinking?: boolean | null, stop?: Array<string> | null, };

export type ContextMessage = { role: Role, text: string, };

/**
 * The maximum side effect of a tool.
 */
export type Effect = "read" | "write" | "execute";

export type Ending = "done" | "cancelled" | "interrupted" | "budget" | "stalled" | "checkFailed" | "modelError" | "badRequest" | "error";

export type EnrichInputParams = { text: string, };

export type EnrichInputResult = {
/**
 * Replaces the user's text.
 */
text?: string | null,
/**
 * Blocks that follow the user's text.
 */
context?: Array<string> | null,
/**
 * Blocks that are sent once and preserved by compaction. A later block with the same first line replaces one.
 */
rules?: Array<string> | null, };

export type EventKind = { "type": "turnStarted", threadId: string, turn: number, op: Op, } | { "type": "steered", text: string, } | { "type": "routed", nextWorker: string, reasoning: string, byModel: boolean, } | { "type": "generating", model: string, } | { "type": "textDelta", text: string, } | { "type": "thinkingDelta", text: string, } | { "type": "replyDiscarded", reason: string, } | { "type": "usage", usage: Usage, window: number | null, } | { "type": "toolStarted", call: string, name: string, subject: string, effect: Effect, arguments: JsonValue, } | { "type": "toolOutput", call: string, text: string, } | { "type": "toolFinished", call: string, failed: boolean, summary: string, output: string, } | { "type": "fileChanged", call: string | null, diff: FileDiff, } | { "type": "asked", id: string, question: Question, } | { "type": "answered", id: string, answer: Answer, } | { "type": "notice", level: Level, text: string, } | { "type": "checked", command: string, passed: boolean, output: string, } | { "type": "workerFinished", worker: string, workerOutputs: { [key in string]: WorkerOutput }, } | { "type": "finished", outcome: Outcome, };

export type ExecuteToolParams = { call: string, name: string, effect: Effect, arguments: { [key in string]: JsonValue },
/**
 * Null before the tool runs.
 */
result: ToolResult | null, };

export type ExecuteToolResult = {
/**
 * Before the tool runs: the arguments to run it with. Kairo's policy applies to these.
 */
arguments?: { [key in string]: JsonValue } | null,
/**
 * Before the tool runs: a result that skips the call. After it runs: a replacement for its result.
 */
result?: ToolResult | null, };

/**
 * The result of verifying the changes.
 */
export type ExecutionStatus = "success" | "failed" | "unverified";

/**
 * The root of the JSON Schema.
 */
export type ExtensionProtocol = { requests: ExtensionRequests, meta: Meta,
/**
 * The notification with which Kairo cancels a request. The extension should still respond to the request.
 */
cancel: CancelParams, report: Report, };

/**
 * Requests from Kairo to an extension, as `[params, result]`. All but `initialize` also have `params.meta`.
 */
export type ExtensionRequests = {
/**
 * The handshake.
 */
initialize: [InitializeParams, InitializeResult],
/**
 * Once for each user message: rewrite it, or attach context.
 */
enrichInput: [EnrichInputParams, EnrichInputResult],
/**
 * Once for each user message: attach relevant memory.
 */
retrieveMemory: [RetrieveMemoryParams, RetrieveMemoryResult],
/**
 * Before each model request: change or drop messages.
 */
pruneContext: [PruneContextParams, PruneContextResult],
/**
 * Before each model request: add or remove tools.
 */
injectTools: [InjectToolsParams, InjectToolsResult],
/**
 * Before each model request: choose the model and its options.
 */
configModel: [ConfigModelParams, ConfigModelResult],
/**
 * For each chunk of a reply's text, before it is emitted.
 */
streamTransform: [StreamTransformParams, StreamTransformResult],
/**
 * Before and after each tool call.
 */
executeTool: [ExecuteToolParams, ExecuteToolResult],
/**
 * After each step: make the model continue, or stop it.
 */
refineTurn: [RefineTurnParams, RefineTurnResult],
/**
 * After each step, once it is final.
 */
persistContext: [PersistContextParams, PersistContextResult],
/**
 * Runs one of the extension's own tools.
 */
callTool: [CallToolParams, ToolResult], };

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

export type FinishedCall = { name: string,
/**
 * JSON text, as the model wrote it.
 */
arguments: string, result: ToolResult, };

/**
 * One model reply and the results of its tool calls.
 */
export type FinishedStep = { worker: string, text: string, calls: Array<FinishedCall>,
/**
 * The worker intends to finish with this step.
 */
done: boolean,
/**
 * In this turn so far.
 */
filesModified: Array<string>, };

export type Image = {
/**
 * Such as `image/png`.
 */
mediaType: string, base64: string, };

export type InitializeParams = { protocolVersions: Array<number>, kairoVersion: string, };

export type InitializeResult = {
/**
 * One of those that Kairo offered.
 */
protocolVersion: number, name: string, version: string,
/**
 * Kairo calls no others.
 */
stages: Array<Stage>,
/**
 * Offered at every step.
 */
tools?: Array<ToolDefinition> | null, };

export type InjectToolsParams = { worker: string,
/**
 * The names of the tools so far.
 */
tools: Array<string>, };

export type InjectToolsResult = { add?: Array<ToolDefinition> | null, remove?: Array<string> | null, };

export type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

export type Level = "info" | "warning";

export type MessageEdit = { index: number, text: string, };

/**
 * The context of a request. A service needs no session, since each request is self-contained.
 */
export type Meta = {
/**
 * A W3C Trace Context header: one trace for each turn, and one span for each request.
 */
traceparent: string, threadId: string, turn: number, mode: Mode,
/**
 * The project's root directory.
 */
root: string,
/**
 * The extension's `options` table in config.toml.
 */
options: { [key in string]: JsonValue }, };

export type Mode = "agent" | "plan" | "review";

/**
 * Every op but `Answer` and `Cancel` is a turn: it runs alone, from `TurnStarted` to `Finished`.
 */
export type Op = { "type": "prompt" } & Prompt | { "type": "callTool", name: string, arguments: JsonValue, } | { "type": "undo" } & Undo | { "type": "redo" } | { "type": "compact" } | { "type": "answer", question: string, answer: Answer, } | { "type": "cancel" };

export type Outcome = { ending: Ending, status: ExecutionStatus,
/**
 * The reason for the ending, in one line; always present when the ending is not `done`.
 */
message: string | null, filesModified: Array<string>, };

export type PersistContextParams = { step: FinishedStep, };

export type PersistContextResult = Record<symbol, never>;

export type Prompt = { text: string, mode: Mode,
/**
 * The worker to start with; otherwise the supervisor picks.
 */
worker?: string, model?: string, selections: Array<Selection>, images: Array<Image>,
/**
 * Discards the conversation from this turn on before the task starts, to retry or to resend an edited message.
 */
replacesTurn?: number, };

export type PruneContextParams = { worker: string,
/**
 * The system message comes first.
 */
messages: Array<ContextMessage>,
/**
 * The maximum size of the request in bytes, if it has exceeded the context window.
 */
roomBytes: number | null, };

export type PruneContextResult = { edits?: Array<MessageEdit> | null,
/**
 * The indexes of messages to drop. The first and the last must stay.
 */
drop?: Array<number> | null, };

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

export type RefineTurnParams = { step: FinishedStep, };

export type RefineTurnResult = {
/**
 * A message for the model, which then continues.
 */
feedback?: string | null,
/**
 * Ends the turn as not done, with this reason for the user.
 */
stop?: string | null, };

/**
 * Notifications from an extension about a pending request.
 */
export type Report = { "method": "progress", "params": { id: string, message: string, } } | { "method": "notice", "params": { id: string, level: Level, text: string, } };

export type RetrieveMemoryParams = { text: string, };

export type RetrieveMemoryResult = {
/**
 * Blocks that follow the user's text, unless they are already in the model's context.
 */
context?: Array<string> | null, };

export type Role = "system" | "user" | "assistant" | "tool";

/**
 * Lines of a file that the user attached to a message.
 */
export type Selection = { path: string,
/**
 * From 1, inclusive.
 */
startLine: number, endLine: number, };

export type Stage = "enrichInput" | "retrieveMemory" | "pruneContext" | "injectTools" | "configModel" | "streamTransform" | "executeTool" | "refineTurn" | "persistContext";

export type StreamTransformParams = {
/**
 * The same for all chunks of one reply.
 */
reply: string, text: string,
/**
 * The reply has ended, so return any buffered text.
 */
done: boolean, };

export type StreamTransformResult = {
/**
 * Replaces this chunk. An empty text withholds it.
 */
text?: string | null, };

export type ToolDefinition = {
/**
 * 1 to 64 letters, digits, `_` and `-`.
 */
name: string, description: string,
/**
 * A JSON Schema of type `object`. Without it, the tool takes no arguments.
 */
parameters?: { [key in string]: JsonValue } | null,
/**
 * The default is `execute`. Only a `read` tool runs without approval, and in plan mode.
 */
effect?: Effect | null, };

export type ToolResult = {
/**
 * The text that is sent to the model.
 */
text: string, failed?: boolean | null, };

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
