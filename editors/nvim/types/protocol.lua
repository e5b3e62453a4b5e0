-- Generated from the Rust types by `cargo xtask codegen`. Do not edit.
---@meta

---@alias kairo.Answer "yes"|"always"|"no"|{ hunks: integer[] }

---@alias kairo.ChangeKind "created"|"modified"|"deleted"

---@class kairo.ChangedFile
---@field after string
---@field before string
---@field diff kairo.FileDiff
---@field uri string

---@class kairo.CompleteInputParams
---@field folder? string
---@field text string

---@class kairo.CompleteInputResponse
---@field candidates kairo.InputCandidate[]
---@field replaces string

---@class kairo.Diagnostic
---@field line integer
---@field message string
---@field severity kairo.Severity
---@field source? string

---@class kairo.DiagnosticsParams
---@field diagnostics kairo.Diagnostic[]
---@field uri string

---@alias kairo.Effect "read"|"write"|"execute"

---@alias kairo.Ending "done"|"cancelled"|"modelError"|"error"|"interrupted"|"budget"|"stalled"|"checkFailed"|"badRequest"

---@alias kairo.Event kairo.Event.turnStarted|kairo.Event.steered|kairo.Event.routed|kairo.Event.generating|kairo.Event.textDelta|kairo.Event.thinkingDelta|kairo.Event.replyDiscarded|kairo.Event.usage|kairo.Event.toolStarted|kairo.Event.toolOutput|kairo.Event.toolFinished|kairo.Event.fileChanged|kairo.Event.asked|kairo.Event.answered|kairo.Event.notice|kairo.Event.checked|kairo.Event.workerFinished|kairo.Event.finished

---@class kairo.Event.turnStarted
---@field run? integer
---@field seq integer
---@field op kairo.Op
---@field threadId string
---@field turn integer
---@field type "turnStarted"

---@class kairo.Event.steered
---@field run? integer
---@field seq integer
---@field text string
---@field type "steered"

---@class kairo.Event.routed
---@field run? integer
---@field seq integer
---@field byModel boolean
---@field nextWorker string
---@field reasoning string
---@field type "routed"

---@class kairo.Event.generating
---@field run? integer
---@field seq integer
---@field model string
---@field type "generating"

---@class kairo.Event.textDelta
---@field run? integer
---@field seq integer
---@field text string
---@field type "textDelta"

---@class kairo.Event.thinkingDelta
---@field run? integer
---@field seq integer
---@field text string
---@field type "thinkingDelta"

---@class kairo.Event.replyDiscarded
---@field run? integer
---@field seq integer
---@field reason string
---@field type "replyDiscarded"

---@class kairo.Event.usage
---@field run? integer
---@field seq integer
---@field type "usage"
---@field usage kairo.Usage
---@field window? integer

---@class kairo.Event.toolStarted
---@field run? integer
---@field seq integer
---@field arguments any
---@field call string
---@field effect kairo.Effect
---@field name string
---@field subject string
---@field type "toolStarted"

---@class kairo.Event.toolOutput
---@field run? integer
---@field seq integer
---@field call string
---@field text string
---@field type "toolOutput"

---@class kairo.Event.toolFinished
---@field run? integer
---@field seq integer
---@field call string
---@field failed boolean
---@field output string
---@field summary string
---@field type "toolFinished"

---@class kairo.Event.fileChanged
---@field run? integer
---@field seq integer
---@field call? string
---@field diff kairo.FileDiff
---@field type "fileChanged"

---@class kairo.Event.asked
---@field run? integer
---@field seq integer
---@field id string
---@field question kairo.Question
---@field type "asked"

---@class kairo.Event.answered
---@field run? integer
---@field seq integer
---@field answer kairo.Answer
---@field id string
---@field type "answered"

---@class kairo.Event.notice
---@field run? integer
---@field seq integer
---@field level kairo.Level
---@field text string
---@field type "notice"

---@class kairo.Event.checked
---@field run? integer
---@field seq integer
---@field command string
---@field output string
---@field passed boolean
---@field type "checked"

---@class kairo.Event.workerFinished
---@field run? integer
---@field seq integer
---@field type "workerFinished"
---@field worker string
---@field workerOutputs table<string, kairo.WorkerOutput>

---@class kairo.Event.finished
---@field run? integer
---@field seq integer
---@field outcome kairo.Outcome
---@field type "finished"

---@class kairo.EventParams
---@field events kairo.Event[]
---@field folder string
---@field history boolean
---@field markdown? string
---@field thread string

---@alias kairo.ExecutionStatus "failed"|"unverified"|"success"

---@class kairo.FileDiff
---@field added integer
---@field kind kairo.ChangeKind
---@field path string
---@field removed integer
---@field unified string

---@class kairo.Image
---@field base64 string
---@field mediaType string

---@class kairo.InputCandidate
---@field detail string
---@field insert string
---@field kind kairo.InputCandidateKind
---@field label string

---@alias kairo.InputCandidateKind "command"|"file"|"folder"|"symbol"|"context"

---@alias kairo.Level "info"|"warning"

---@class kairo.ListThreadsResponse
---@field threads kairo.ThreadSummary[]

---@alias kairo.Mode "agent"|"plan"|"review"

---@alias kairo.Op kairo.Op.prompt|kairo.Op.callTool|kairo.Op.undo|kairo.Op.redo|kairo.Op.compact|kairo.Op.answer|kairo.Op.cancel

---@class kairo.Op.prompt: kairo.Prompt
---@field type "prompt"

---@class kairo.Op.callTool
---@field arguments any
---@field name string
---@field type "callTool"

---@class kairo.Op.undo: kairo.Undo
---@field type "undo"

---@class kairo.Op.redo
---@field type "redo"

---@class kairo.Op.compact
---@field type "compact"

---@class kairo.Op.answer
---@field answer kairo.Answer
---@field question string
---@field type "answer"

---@class kairo.Op.cancel
---@field type "cancel"

---@class kairo.OpenThreadParams
---@field folder? string
---@field markdown? boolean
---@field thread? string

---@class kairo.OpenThreadResponse
---@field folder string
---@field thread string

---@class kairo.Outcome
---@field ending kairo.Ending
---@field filesModified string[]
---@field message? string
---@field status kairo.ExecutionStatus

---@class kairo.Prompt
---@field images? kairo.Image[]
---@field mode? kairo.Mode
---@field model? string
---@field replacesTurn? integer
---@field selections? kairo.Selection[]
---@field text string
---@field unattended? boolean
---@field worker? string

---@class kairo.Proposal
---@field file kairo.ChangedFile
---@field id integer

---@class kairo.PullModelParams
---@field folder? string
---@field model string

---@class kairo.PullProgressParams
---@field fraction? number
---@field model string
---@field status string

---@class kairo.Question
---@field always? string
---@field detail? string
---@field diff? kairo.FileDiff
---@field kind kairo.QuestionKind
---@field text string

---@alias kairo.QuestionKind "outsideWorkspace"|"command"|"trustProject"|"reviewEdit"|"saveBuffers"|"protectedFile"|"outsideTool"|"leaveSandbox"

---@class kairo.ResolveProposalParams
---@field accept boolean
---@field id integer

---@alias kairo.RewriteKind "refactor"|"fix"|"document"

---@class kairo.RewriteParams
---@field instruction? string
---@field kind kairo.RewriteKind
---@field range kairo.TextRange
---@field uri string

---@class kairo.SaveBuffersParams
---@field uris string[]

---@class kairo.Selection
---@field endLine integer
---@field path string
---@field startLine integer

---@class kairo.SelectionArguments
---@field instruction? string
---@field range kairo.TextRange
---@field uri string

---@class kairo.SetupProblem
---@field kind kairo.SetupProblemKind
---@field message string
---@field pull? string

---@alias kairo.SetupProblemKind "settings"|"unreachable"|"missingModel"|"other"|"key"

---@alias kairo.Severity "error"|"warning"

---@class kairo.StatusResponse
---@field completionModel? string
---@field configFile string
---@field model? string
---@field models string[]
---@field problem? kairo.SetupProblem
---@field provider string
---@field untrusted? kairo.UntrustedConfig

---@class kairo.SubmitParams
---@field folder? string
---@field op kairo.Op
---@field thread string

---@class kairo.TextPosition
---@field character integer
---@field line integer

---@class kairo.TextRange
---@field end kairo.TextPosition
---@field start kairo.TextPosition

---@class kairo.ThreadParams
---@field folder? string
---@field thread string

---@class kairo.ThreadSummary
---@field id string
---@field title string
---@field turns integer
---@field updated integer

---@class kairo.TrustProjectParams
---@field digest string
---@field folder? string

---@class kairo.TurnChangesResponse
---@field files kairo.ChangedFile[]

---@class kairo.TurnParams
---@field folder? string
---@field thread string
---@field turn integer

---@class kairo.Undo
---@field beforeTurn? integer
---@field hunks? integer[]
---@field path? string
---@field turn? integer

---@class kairo.UntrustedConfig
---@field digest string
---@field text string

---@class kairo.Usage
---@field cachedTokens integer
---@field cost? number
---@field inputTokens integer
---@field outputTokens integer

---@class kairo.WorkerOutput
---@field commands_run string[]
---@field execution_status kairo.ExecutionStatus
---@field files_modified string[]
---@field generated_code string
---@field summary string
