// The watcher's nudges for the chat's workspace folder.

import * as vscode from "vscode";
import type { Mode, Nudge } from "../generated/protocol";
import type { Sidecar } from "../sidecar";
import type { Session } from "./session";

export class Nudges {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChange = this.changed.event;
  private readonly byFolder = new Map<string, Nudge[]>();

  constructor(
    context: vscode.ExtensionContext,
    private readonly sidecar: Sidecar,
    private readonly session: Session,
  ) {
    sidecar.onNotification("kairo/nudges", ({ folder, nudges }) => {
      this.byFolder.set(folder, nudges);
      this.changed.fire();
    });
    context.subscriptions.push(
      session.onFolder(() => this.changed.fire()),
      sidecar.onState((state) => {
        if (state === "running") return;
        this.byFolder.clear();
        this.changed.fire();
      }),
    );
  }

  get current(): Nudge[] {
    return this.byFolder.get(`${this.session.folder?.uri}`) ?? [];
  }

  async dismiss(id: string): Promise<void> {
    await this.sidecar.request("kairo/dismiss", { folder: this.session.folder?.uri.toString(), id });
  }

  /** Starts a new chat with the nudge's task. */
  async startTask(id: string, mode: Mode): Promise<void> {
    const text = this.current.find((nudge) => nudge.id === id)?.task;
    if (!text) return;
    await this.session.startNew(this.session.folder);
    await this.session.submit({ type: "prompt", text, mode, selections: [], images: [] });
    await this.dismiss(id);
  }
}
