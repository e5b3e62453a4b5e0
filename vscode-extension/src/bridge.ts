// The messages between the extension and its webview.

import type {
  CompleteInputResponse,
  Event,
  FileDiff,
  Mode,
  Nudge,
  Op,
  PullProgressParams,
  Selection,
  StatusResponse,
  ThreadSummary,
} from "./generated/protocol";

/** The commands that the webview may run. None takes an argument from it. */
export const VIEW_COMMANDS = [
  "kairo.chooseFolder",
  "kairo.chooseModel",
  "kairo.chooseProvider",
  "kairo.history",
  "kairo.openConfig",
  "kairo.restart",
  "kairo.setKey",
  "kairo.showLog",
  "kairo.trustProject",
  "workbench.action.files.openFolder",
  "workbench.trust.manage",
] as const;

export type ViewCommand = (typeof VIEW_COMMANDS)[number];

/** The extension actions that the webview can call. Paths and turns are those of the open thread. */
export interface HostActions {
  /** The page has loaded, and needs all its state. */
  ready(): Promise<void>;
  submit(op: Op): Promise<void>;
  /** Sends the thread again, with earlier turns or with only its latest turns. */
  page(which: "earlier" | "latest"): Promise<void>;
  completeInput(text: string): Promise<CompleteInputResponse>;
  recentThreads(): Promise<ThreadSummary[]>;
  openThread(thread: string): Promise<void>;
  turnChanges(turn: number): Promise<FileDiff[]>;
  /** Opens one file of a turn in the diff editor, or without `path` all of them. */
  openDiff(turn: number, path?: string): Promise<void>;
  restoreBefore(turn: number): Promise<void>;
  fileExists(path: string): Promise<boolean>;
  openFile(path: string, line?: number): Promise<void>;
  copy(text: string): Promise<void>;
  insertCode(code: string): Promise<void>;
  applyCode(code: string): Promise<void>;
  /** Both take a nudge's id. */
  handOver(id: string, mode: Mode): Promise<void>;
  dismiss(id: string): Promise<void>;
  checkSetup(): Promise<void>;
  pull(model: string): Promise<void>;
  cancelPull(): Promise<void>;
  run(command: ViewCommand): Promise<void>;
}

export type Action = keyof HostActions;

export interface ToHost {
  id: number;
  action: Action;
  args: unknown[];
}

export type SidecarState = "starting" | "running" | "stopped";

export interface SetupState {
  sidecar: SidecarState;
  /** Absent until the sidecar has responded. */
  status: StatusResponse | undefined;
  pull: PullProgressParams | undefined;
  /** The name of the folder that the chat works in; absent if none is open. */
  folder: string | undefined;
  multiRoot: boolean;
  restricted: boolean;
}

/** The end of a thread, from the start of a turn. */
export interface Page {
  thread: string;
  events: Event[];
  hasEarlier: boolean;
  /** US dollars spent before these events. */
  earlierCost: number;
}

export type ToView =
  | { type: "page"; page: Page }
  | { type: "events"; events: Event[] }
  | { type: "setup"; setup: SetupState }
  | { type: "nudges"; nudges: Nudge[] }
  /** The editor's current selection. */
  | { type: "selection"; selection: Selection | undefined }
  /** Moves the focus to the message box, with a selection to attach. */
  | { type: "focus"; attach: Selection | undefined }
  | { type: "reply"; id: number; result?: unknown; error?: string };
