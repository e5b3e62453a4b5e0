// Read-only texts for VS Code's diff editor.

import * as vscode from "vscode";
import type { ChangedFile } from "../generated/protocol";
import { getFileName } from "./documents";

export class Snapshots {
  private readonly texts = new Map<string, string>();
  private count = 0;

  constructor(context: vscode.ExtensionContext) {
    const provider = {
      provideTextDocumentContent: (uri: vscode.Uri): string => {
        const text = this.texts.get(uri.toString());
        if (text === undefined) throw new Error("This comparison is over. Open it again from Kairo's chat.");
        return text;
      },
    };
    context.subscriptions.push(
      vscode.workspace.registerTextDocumentContentProvider("kairo-snapshot", provider),
      vscode.workspace.registerTextDocumentContentProvider("kairo-proposal", provider),
      vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
        for (const { input } of closed) {
          if (!(input instanceof vscode.TabInputTextDiff) || findDiffTabs(input.modified).length > 0)
            continue;
          for (const uri of [input.original, input.modified]) this.texts.delete(uri.toString());
        }
      }),
    );
  }

  /** It keeps the file's path, and so its language. A proposal's editor has Accept and Reject buttons. */
  add(file: string, text: string, kind: "snapshot" | "proposal" = "snapshot"): vscode.Uri {
    const query = `${Date.now()}-${++this.count}`;
    const uri = vscode.Uri.from({ scheme: `kairo-${kind}`, path: vscode.Uri.parse(file).path, query });
    this.texts.set(uri.toString(), text);
    return uri;
  }

  async review(files: ChangedFile[], title: string): Promise<void> {
    const [first, ...others] = await Promise.all(files.map((file) => this.getDiffUris(file)));
    if (!first) throw new Error("Those changes have been reverted.");
    const [file, before, after] = first;
    if (others.length > 0) await vscode.commands.executeCommand("vscode.changes", title, [first, ...others]);
    else
      await vscode.commands.executeCommand("vscode.diff", before, after, `${getFileName(file)} (${title})`);
  }

  /** If the file still equals `after`, it is the right side of the diff, so that it can be edited and reverted. */
  private async getDiffUris({
    uri,
    before,
    after,
  }: ChangedFile): Promise<[vscode.Uri, vscode.Uri, vscode.Uri]> {
    const file = vscode.Uri.parse(uri);
    const currentText = await vscode.workspace.openTextDocument(file).then(
      (document) => document.getText(),
      () => undefined,
    );
    return [file, this.add(uri, before), currentText === after ? file : this.add(uri, after)];
  }
}

/** The diff editors that have `modified` on their right side. */
export function findDiffTabs(modified: vscode.Uri): vscode.Tab[] {
  return vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ input }) => input instanceof vscode.TabInputTextDiff && `${input.modified}` === `${modified}`);
}
