// The thread that this window's chat shows. Its events are forwarded; the sidecar stores them.

import * as vscode from "vscode";
import type { Page } from "../bridge";
import type { Event, EventParams, Op } from "../generated/protocol";
import { showFailure } from "../notify";
import type { Sidecar } from "../sidecar";

export type Activity = "idle" | "working" | "asking";

export interface ThreadRef {
  folder: string;
  thread: string;
}

/** The minimum size of the first page, in characters of JSON. A page starts at a turn boundary. */
const FIRST_PAGE_SIZE = 100_000;
const THREAD_STATE_KEY = "thread";

export class Session {
  private readonly pageReceived = new vscode.EventEmitter<Page>();
  private readonly eventsReceived = new vscode.EventEmitter<Event[]>();
  private readonly activityChanged = new vscode.EventEmitter<void>();
  private readonly folderChanged = new vscode.EventEmitter<void>();
  private readonly backgroundActivityChanged = new vscode.EventEmitter<{
    threadRef: ThreadRef;
    activity: Activity;
  }>();
  readonly onPage = this.pageReceived.event;
  readonly onEvents = this.eventsReceived.event;
  readonly onActivity = this.activityChanged.event;
  readonly onFolder = this.folderChanged.event;
  /** A background thread has asked a question, or has finished. */
  readonly onBackgroundActivity = this.backgroundActivityChanged.event;
  activity: Activity = "idle";
  /** Threads that the user left during a turn. Each stays subscribed until its turn ends. */
  private backgroundThreads: ThreadRef[] = [];
  private threadRef: ThreadRef | undefined;
  private pageSize = FIRST_PAGE_SIZE;
  private opening: Promise<void> = Promise.resolve();

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly sidecar: Sidecar,
  ) {
    const saved = context.workspaceState.get<ThreadRef>(THREAD_STATE_KEY);
    this.threadRef = saved && findWorkspaceFolder(saved.folder) ? saved : undefined;
    sidecar.onNotification("kairo/event", (params) => this.receive(params));
    context.subscriptions.push(
      sidecar.onState((state) => {
        this.backgroundThreads = [];
        if (state !== "running") this.setActivity("idle");
        else if (this.threadRef) this.resubscribe().catch(showFailure);
      }),
      vscode.workspace.onDidChangeWorkspaceFolders(() => {
        if (this.threadRef && !findWorkspaceFolder(this.threadRef.folder)) this.startNew().catch(showFailure);
        this.folderChanged.fire();
      }),
    );
  }

  /** The thread's folder, or else the one that a new thread would get. */
  get folder(): vscode.WorkspaceFolder | undefined {
    return (this.threadRef && findWorkspaceFolder(this.threadRef.folder)) ?? getActiveWorkspaceFolder();
  }

  get hasBackgroundThreads(): boolean {
    return this.backgroundThreads.length > 0;
  }

  async getCurrentThread(): Promise<ThreadRef> {
    await this.opening;
    if (!this.threadRef) await this.startNew();
    if (!this.threadRef) throw new Error("Open a folder to chat with Kairo.");
    return this.threadRef;
  }

  async submit(op: Op): Promise<void> {
    await this.sidecar.request("kairo/submit", { ...(await this.getCurrentThread()), op });
  }

  async startNew(folder = getActiveWorkspaceFolder(this.folder)): Promise<void> {
    if (folder) await this.open(folder.uri.toString(), undefined);
  }

  open(folder: string | undefined, thread: string | undefined): Promise<void> {
    return this.enqueue(() => this.subscribe(folder, thread, FIRST_PAGE_SIZE));
  }

  /** Requests the thread's history again, as after a reload or a crash. */
  resubscribe(page: "earlier" | "latest" = "latest"): Promise<void> {
    return this.enqueue(async () => {
      const size = page === "earlier" ? this.pageSize * 2 : FIRST_PAGE_SIZE;
      if (this.folder) await this.subscribe(this.folder.uri.toString(), this.threadRef?.thread, size);
    });
  }

  private enqueue(operation: () => Promise<void>): Promise<void> {
    const done = this.opening.then(operation);
    this.opening = done.catch(() => {});
    return done;
  }

  private async subscribe(
    folder: string | undefined,
    thread: string | undefined,
    size: number,
  ): Promise<void> {
    this.pageSize = size;
    this.switchThread(await this.sidecar.request("kairo/openThread", { folder, thread }));
  }

  private switchThread({ folder, thread }: ThreadRef): void {
    const [previous, threadRef] = [this.threadRef, { folder, thread }];
    if (previous && isSameThread(previous, threadRef)) return;
    this.threadRef = threadRef;
    void this.context.workspaceState.update(THREAD_STATE_KEY, threadRef);
    this.backgroundThreads = this.backgroundThreads.filter((other) => !isSameThread(other, threadRef));
    if (previous) this.detachThread(previous);
    this.activityChanged.fire();
    if (folder !== previous?.folder) this.folderChanged.fire();
  }

  private detachThread(threadRef: ThreadRef): void {
    if (this.activity === "idle") this.close(threadRef);
    else this.backgroundThreads.push(threadRef);
    if (this.activity === "asking") this.backgroundActivityChanged.fire({ threadRef, activity: "asking" });
    this.activity = "idle";
  }

  private close(threadRef: ThreadRef): void {
    this.enqueue(async () => {
      const reopened = this.threadRef && isSameThread(this.threadRef, threadRef);
      if (!reopened) await this.sidecar.request("kairo/closeThread", threadRef);
    }).catch(() => {});
  }

  private receive(params: EventParams): void {
    const { thread, history, events } = params;
    if (history) {
      // It may arrive before the response to the request that opened the thread.
      this.switchThread(params);
      this.pageReceived.fire({ thread, ...sliceLastTurns(events, this.pageSize) });
    } else if (this.threadRef && isSameThread(this.threadRef, params)) {
      this.eventsReceived.fire(events);
    } else {
      this.receiveBackgroundEvents(params);
      return;
    }
    this.setActivity(events.reduce(reduceActivity, history ? "idle" : this.activity));
  }

  private receiveBackgroundEvents(params: EventParams): void {
    const threadRef = this.backgroundThreads.find((other) => isSameThread(other, params));
    const activity = params.events.reduce(reduceActivity, "working");
    if (!threadRef || activity === "working") return;
    if (activity === "idle") {
      this.backgroundThreads = this.backgroundThreads.filter((other) => other !== threadRef);
      this.close(threadRef);
      this.activityChanged.fire();
    }
    this.backgroundActivityChanged.fire({ threadRef, activity });
  }

  private setActivity(activity: Activity): void {
    if (activity === this.activity) return;
    this.activity = activity;
    this.activityChanged.fire();
  }
}

function isSameThread(a: ThreadRef, b: ThreadRef): boolean {
  return a.folder === b.folder && a.thread === b.thread;
}

function findWorkspaceFolder(uri: string): vscode.WorkspaceFolder | undefined {
  return vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(uri));
}

function getActiveWorkspaceFolder(
  fallback = vscode.workspace.workspaceFolders?.[0],
): vscode.WorkspaceFolder | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? fallback;
}

function reduceActivity(activity: Activity, { type }: Event): Activity {
  if (type === "turnStarted" || type === "answered") return "working";
  if (type === "asked") return "asking";
  return type === "finished" ? "idle" : activity;
}

/** A long thread is megabytes, and the webview may be connected over a network. */
function sliceLastTurns(events: Event[], size: number): Omit<Page, "thread"> {
  let totalSize = 0;
  const found = events.findLastIndex((event) => {
    totalSize += JSON.stringify(event).length;
    return totalSize >= size && event.type === "turnStarted";
  });
  const start = Math.max(0, found);
  const costs = events.slice(0, start).map((event) => (event.type === "usage" ? (event.usage.cost ?? 0) : 0));
  return {
    events: events.slice(start),
    hasEarlier: start > 0,
    earlierCost: costs.reduce((a, b) => a + b, 0),
  };
}
