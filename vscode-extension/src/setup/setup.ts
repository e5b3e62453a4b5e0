// Tracks the sidecar's state, the model status, downloads and trust, and notifies listeners of changes.

import * as vscode from "vscode";
import type { SetupState } from "../bridge";
import type { Session } from "../chat/session";
import type { PullProgressParams, StatusResponse } from "../generated/protocol";
import { getErrorMessage, showFailure } from "../notify";
import type { Sidecar } from "../sidecar";
import { getClientSettings } from "./settings";

export class Setup {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private status: StatusResponse | undefined;
  private pulling: { progress: PullProgressParams; cancel: vscode.CancellationTokenSource } | undefined;
  private checkCount = 0;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly sidecar: Sidecar,
    private readonly session: Session,
    private readonly log: vscode.LogOutputChannel,
  ) {
    const reconfigure = (): void => void this.configure().catch(showFailure);
    context.subscriptions.push(
      sidecar.onState((state) => {
        this.changed.fire();
        // After a crash, it was started with the settings of its first start.
        if (state === "running") reconfigure();
      }),
      session.onFolder(() => void this.refresh()),
      session.onEvents((events) => {
        // The turn may have revealed or resolved a setup problem.
        const ended = events.findLast((event) => event.type === "finished");
        if (ended && (this.status?.problem || ended.outcome.ending !== "done")) void this.refresh();
      }),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("kairo.path")) void sidecar.start();
        else if (change.affectsConfiguration("kairo")) reconfigure();
      }),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => {
        if (uri.path.endsWith("/config.toml")) reconfigure();
      }),
      vscode.window.onDidChangeWindowState(({ focused }) => {
        if (focused && this.status?.problem) void this.refresh();
      }),
      vscode.workspace.onDidGrantWorkspaceTrust(reconfigure),
      context.secrets.onDidChange(reconfigure),
    );
    sidecar.onNotification("kairo/pullProgress", (progress) => {
      if (this.pulling) this.pulling.progress = progress;
      this.changed.fire();
    });
  }

  get state(): SetupState {
    return {
      sidecar: this.sidecar.state,
      status: this.status,
      pull: this.pulling?.progress,
      folder: this.session.folder?.name,
      multiRoot: (vscode.workspace.workspaceFolders?.length ?? 0) > 1,
      restricted: !vscode.workspace.isTrusted,
    };
  }

  get folder(): string | undefined {
    return this.session.folder?.uri.toString();
  }

  /** Requests the status again. Unlike `refresh`, it fails if the sidecar does. */
  async check(): Promise<StatusResponse> {
    const check = ++this.checkCount;
    const status = await this.sidecar.request("kairo/status", { folder: this.folder });
    if (check === this.checkCount) {
      this.status = status;
      this.changed.fire();
    }
    return status;
  }

  /** Sends the current editor settings to the sidecar. */
  async configure(): Promise<void> {
    if (this.sidecar.state === "stopped") return;
    await this.sidecar.request("kairo/configure", await getClientSettings(this.context.secrets));
    await this.refresh();
  }

  /** Downloads `model`. Returns false if the download was cancelled. */
  async pull(model: string): Promise<boolean> {
    if (this.pulling) throw new Error(`Kairo is still downloading ${this.pulling.progress.model}.`);
    const cancel = new vscode.CancellationTokenSource();
    this.pulling = { progress: { model, status: "Starting", fraction: null }, cancel };
    this.changed.fire();
    try {
      await this.sidecar.request("kairo/pullModel", { folder: this.folder, model }, cancel.token);
      await this.refresh();
      return true;
    } catch (error) {
      if (cancel.token.isCancellationRequested) return false;
      throw error;
    } finally {
      this.pulling = undefined;
      this.changed.fire();
    }
  }

  cancelPull(): void {
    this.pulling?.cancel.cancel();
  }

  private async refresh(): Promise<void> {
    this.changed.fire();
    await this.check().catch((error: unknown) => this.log.warn(`No status: ${getErrorMessage(error)}`));
  }
}
