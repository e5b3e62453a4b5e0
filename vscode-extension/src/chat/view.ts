// The chat's webview: its page, and the messages to and from it.

import * as vscode from "vscode";
import type { Action, HostActions, ToHost, ToView } from "../bridge";
import { getActiveSelection } from "../editor/documents";
import type { Selection } from "../generated/protocol";
import { getErrorMessage, showFailure } from "../notify";
import type { Setup } from "../setup/setup";
import type { Nudges } from "./nudges";
import type { Session, ThreadRef } from "./session";

const VIEW_ID = "kairo.chat";
/** The user does not trigger these actions, so their failures show no notification. */
const SILENT_ACTIONS: Action[] = ["completeInput", "fileExists", "recentThreads", "turnChanges"];

export class ChatView implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  private loaded = false;
  /** Messages queued until the page has loaded. */
  private pendingMessages: ToView[] = [];
  private readonly actions: HostActions;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly session: Session,
    private readonly setup: Setup,
    private readonly nudges: Nudges,
    actions: Omit<HostActions, "ready">,
  ) {
    this.actions = { ...actions, ready: () => this.onReady() };
    let lastSelectionJson: string | undefined;
    const postSelection = (): void => {
      const selection = getActiveSelection();
      if (JSON.stringify(selection) !== lastSelectionJson) this.post({ type: "selection", selection });
      lastSelectionJson = JSON.stringify(selection);
    };
    context.subscriptions.push(
      vscode.window.registerWebviewViewProvider(VIEW_ID, this, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      session.onPage((page) => this.post({ type: "page", page })),
      session.onEvents((events) => this.post({ type: "events", events })),
      session.onActivity(() => this.showActivity()),
      session.onBackgroundActivity(({ threadRef, activity }) => {
        const statusText = activity === "asking" ? "is waiting for your answer" : "has finished";
        this.notifyUser(`Kairo ${statusText} in another chat.`, threadRef).catch(showFailure);
      }),
      nudges.onChange(() => this.post({ type: "nudges", nudges: nudges.current })),
      setup.onChange(() => this.post({ type: "setup", setup: setup.state })),
      vscode.window.onDidChangeTextEditorSelection(postSelection),
      vscode.window.onDidChangeActiveTextEditor(postSelection),
    );
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const assets = vscode.Uri.joinPath(this.context.extensionUri, "dist");
    this.view = view;
    view.onDidDispose(() => {
      this.view = undefined;
      this.loaded = false;
    });
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [assets] };
    view.webview.onDidReceiveMessage((message: ToHost) => this.handleAction(message));
    view.webview.html = buildPageHtml(view.webview, assets);
  }

  /** Shows the chat, with the cursor in its message box. */
  async focus(attach?: Selection): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW_ID}.focus`);
    if (this.loaded) this.post({ type: "focus", attach });
    else this.pendingMessages.push({ type: "focus", attach });
  }

  private async onReady(): Promise<void> {
    this.loaded = true;
    for (const message of this.pendingMessages.splice(0)) this.post(message);
    this.post({ type: "selection", selection: getActiveSelection() });
    this.post({ type: "nudges", nudges: this.nudges.current });
    // The page renders nothing until it receives `setup`.
    this.post({ type: "setup", setup: this.setup.state });
    if (this.setup.state.sidecar !== "stopped") await this.session.resubscribe();
  }

  private post(message: ToView): void {
    if (this.loaded) void this.view?.webview.postMessage(message);
  }

  private async handleAction({ id, action, args }: ToHost): Promise<void> {
    try {
      const run = this.actions[action] as (...args: unknown[]) => Promise<unknown>;
      this.post({ type: "reply", id, result: await run(...args) });
    } catch (error) {
      if (!SILENT_ACTIONS.includes(action)) showFailure(error);
      this.post({ type: "reply", id, error: getErrorMessage(error) });
    }
  }

  private showActivity(): void {
    const asking = this.session.activity === "asking";
    // A badge is hidden when its value is 0, but not when it is unset.
    if (this.view) this.view.badge = { value: asking ? 1 : 0, tooltip: "Waiting for your answer" };
    if (asking && !this.view?.visible)
      this.notifyUser("Kairo is waiting for your answer.").catch(showFailure);
  }

  /** Shows a notification whose button opens the chat, at `threadRef` if given. */
  private async notifyUser(text: string, threadRef?: ThreadRef): Promise<void> {
    if (!(await vscode.window.showInformationMessage(text, "Show"))) return;
    if (threadRef) await this.session.open(threadRef.folder, threadRef.thread);
    await this.focus();
  }
}

function buildPageHtml(webview: vscode.Webview, assets: vscode.Uri): string {
  const getAssetUri = (name: string): vscode.Uri => webview.asWebviewUri(vscode.Uri.joinPath(assets, name));
  // The page can load its own files and show pasted images. It can reach nothing else.
  const policy = [
    "default-src 'none'",
    `script-src ${webview.cspSource} 'wasm-unsafe-eval'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; ");
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Kairo</title>
    <link rel="stylesheet" href="${getAssetUri("webview.css")}">
  </head>
  <body><script src="${getAssetUri("webview.js")}"></script></body>
</html>`;
}
