// A rewrite waits in a diff editor until the user accepts or rejects it. Closing the editor rejects it.

import * as vscode from "vscode";
import type { Proposal, RewriteKind, SelectionArguments } from "../generated/protocol";
import { withProgress } from "../notify";
import type { Sidecar } from "../sidecar";
import { getFileName } from "./documents";
import { findDiffTabs, type Snapshots } from "./snapshots";

const VERBS: Record<RewriteKind, string> = {
  refactor: "refactoring",
  fix: "fixing",
  document: "documenting",
};

interface PendingProposal {
  id: number;
  file: vscode.Uri;
  preview: vscode.Uri;
}

export class Proposals {
  private readonly pending = new Set<PendingProposal>();
  private readonly buttons: vscode.StatusBarItem[];

  constructor(
    context: vscode.ExtensionContext,
    private readonly sidecar: Sidecar,
    private readonly snapshots: Snapshots,
  ) {
    const modifier = process.platform === "darwin" ? "⌘" : "Ctrl+";
    this.buttons = [
      createButton("kairo.accept", "check", `Accept (${modifier}Enter)`),
      createButton("kairo.reject", "close", `Reject (${modifier}Backspace)`),
    ];
    context.subscriptions.push(
      ...this.buttons,
      vscode.window.tabGroups.onDidChangeTabs(() => this.onTabsChanged()),
      vscode.window.tabGroups.onDidChangeTabGroups(() => this.onTabsChanged()),
      sidecar.onState(() => {
        // Proposals do not survive a sidecar restart, and the new process reuses their ids.
        for (const proposal of this.pending) void this.close(proposal);
      }),
    );
  }

  async rewrite(kind: RewriteKind, selection: SelectionArguments): Promise<void> {
    const title = `Kairo is ${VERBS[kind]} ${getFileName(vscode.Uri.parse(selection.uri))}`;
    await this.show(
      await withProgress(title, (token) =>
        this.sidecar.request("kairo/proposeRewrite", { kind, ...selection }, token),
      ),
    );
  }

  async applyCode({ uri }: vscode.TextDocument, code: string): Promise<void> {
    await this.show(
      await withProgress(`Kairo is applying the code to ${getFileName(uri)}`, (token) =>
        this.sidecar.request("kairo/proposeCode", { uri: uri.toString(), code }, token),
      ),
    );
  }

  /** Accepts or rejects the active proposal, and returns to its file. */
  async resolve(accept: boolean): Promise<void> {
    const proposal = this.getActiveProposal();
    if (!proposal) return;
    this.pending.delete(proposal);
    // If the request fails, the diff stays open so that the user can copy its text.
    await this.sidecar.request("kairo/resolveProposal", { id: proposal.id, accept });
    await this.close(proposal);
    await vscode.window.showTextDocument(proposal.file);
  }

  private async show({ id, file }: Proposal): Promise<void> {
    const uri = vscode.Uri.parse(file.uri);
    const before = this.snapshots.add(file.uri, file.before);
    const preview = this.snapshots.add(file.uri, file.after, "proposal");
    const title = `${getFileName(uri)} (Kairo's proposal)`;
    await vscode.commands.executeCommand("vscode.diff", before, preview, title, { preview: false });
    this.pending.add({ id, file: uri, preview });
    this.onTabsChanged();
  }

  private async close(proposal: PendingProposal): Promise<void> {
    this.pending.delete(proposal);
    await vscode.window.tabGroups.close(findDiffTabs(proposal.preview));
  }

  private getActiveProposal(): PendingProposal | undefined {
    return [...this.pending].find(({ preview }) =>
      findDiffTabs(preview).some((tab) => tab.isActive && tab.group.isActive),
    );
  }

  private onTabsChanged(): void {
    for (const proposal of this.pending) {
      if (findDiffTabs(proposal.preview).length > 0) continue;
      this.pending.delete(proposal);
      this.sidecar.request("kairo/resolveProposal", { id: proposal.id, accept: false }).catch(() => {});
    }
    const inView = this.getActiveProposal() !== undefined;
    void vscode.commands.executeCommand("setContext", "kairo.proposalInView", inView);
    for (const item of this.buttons) inView ? item.show() : item.hide();
  }
}

function createButton(command: string, icon: string, label: string): vscode.StatusBarItem {
  const item = vscode.window.createStatusBarItem(command, vscode.StatusBarAlignment.Left);
  item.name = `Kairo: ${label}`;
  item.text = `$(${icon}) ${label}`;
  item.command = command;
  item.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
  return item;
}
