// Saves buffers so that a command sees the agent's edits, without running save actions.

import * as vscode from "vscode";
import type { SaveBuffersParams } from "../generated/protocol";
import { findOpenDocument, getFileName } from "./documents";

const SAVE_ACTIONS = [
  "editor.formatOnSave",
  "editor.codeActionsOnSave",
  "files.trimTrailingWhitespace",
  "files.insertFinalNewline",
  "files.trimFinalNewlines",
];

export async function saveBuffers({ uris }: SaveBuffersParams): Promise<null> {
  for (const document of uris.map(findOpenDocument)) {
    if (!document?.isDirty) continue;
    // VS Code skips save actions only for the active editor, and switching tabs is worth avoiding where none is set.
    if (document === vscode.window.activeTextEditor?.document || hasSaveActions(document)) {
      await saveWithoutActions(document);
    } else {
      await document.save();
    }
    if (document.isDirty) throw new Error(`${getFileName(document.uri)} could not be saved`);
  }
  return null;
}

function hasSaveActions(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  return SAVE_ACTIONS.map((name) => settings.get<boolean | object>(name)).some((value) =>
    typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value,
  );
}

async function saveWithoutActions(document: vscode.TextDocument): Promise<void> {
  const groups = vscode.window.tabGroups;
  const { tabs, activeTab: previous } = groups.activeTabGroup;
  const showsDocument = (tab: vscode.Tab | undefined): boolean =>
    getTabUri(tab)?.toString() === document.uri.toString();
  const isTemporaryTab = !tabs.some(showsDocument);
  const showOptions = { viewColumn: vscode.ViewColumn.Active, preserveFocus: true };

  if (!showsDocument(previous))
    await vscode.window.showTextDocument(document, { ...showOptions, preview: false });
  await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
  if (showsDocument(previous)) return;

  const previousUri = getTabUri(previous);
  if (isTemporaryTab && !document.isDirty)
    await groups.close(groups.activeTabGroup.tabs.filter(showsDocument), true);
  else if (previousUri) await vscode.window.showTextDocument(previousUri, showOptions);
}

function getTabUri(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  return tab?.input instanceof vscode.TabInputText ? tab.input.uri : undefined;
}
