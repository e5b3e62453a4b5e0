// Converts between the protocol's paths and lines and VS Code's documents and editors.

import * as path from "node:path";
import * as vscode from "vscode";
import type { Selection, SelectionArguments } from "../generated/protocol";

/** Whether this document's text is synchronized with the sidecar. */
export function isSynced({ uri }: vscode.TextDocument): boolean {
  return uri.scheme === "file" || uri.scheme === "untitled";
}

/** The editor that a command or a button of the chat acts on. */
export function getTargetEditor(): vscode.TextEditor {
  const { activeTextEditor, visibleTextEditors } = vscode.window;
  const editor = [activeTextEditor, ...visibleTextEditors].find(
    (candidate) => candidate && isSynced(candidate.document),
  );
  if (!editor) throw new Error("Open a file in the editor first.");
  return editor;
}

export function getSelectionArguments({ document, selection }: vscode.TextEditor): SelectionArguments {
  const [start, end] = [selection.start, selection.end].map(({ line, character }) => ({ line, character }));
  return { uri: document.uri.toString(), range: { start, end } as SelectionArguments["range"] };
}

/** The selected lines, or with nothing selected the whole file. */
export function getSelectedLines({ document, selection }: vscode.TextEditor): Selection {
  if (document.uri.scheme !== "file")
    throw new Error("Save the file first, or paste its text into the chat.");
  const { start, end } = selection;
  // Selecting whole lines leaves the cursor at the start of the next one.
  const endLine = end.character === 0 ? end.line : end.line + 1;
  const lines = selection.isEmpty
    ? { startLine: 1, endLine: document.lineCount }
    : { startLine: start.line + 1, endLine };
  return { path: document.uri.fsPath.replaceAll(path.sep, "/"), ...lines };
}

export function getActiveSelection(): Selection | undefined {
  const editor = vscode.window.activeTextEditor;
  return editor?.document.uri.scheme === "file" && !editor.selection.isEmpty
    ? getSelectedLines(editor)
    : undefined;
}

/** `file` is absolute, or relative to the folder with this URI. */
export function resolveFileUri(folder: string, file: string): vscode.Uri {
  return vscode.Uri.file(path.resolve(vscode.Uri.parse(folder).fsPath, file));
}

export async function isProjectFile(uri: vscode.Uri): Promise<boolean> {
  if (!vscode.workspace.getWorkspaceFolder(uri)) return false;
  return vscode.workspace.fs.stat(uri).then(
    ({ type }) => (type & vscode.FileType.File) !== 0,
    () => false,
  );
}

/** `line` counts from 1. Without it, the file opens at its last cursor position. */
export async function openFileAtLine(uri: vscode.Uri, line?: number): Promise<void> {
  const selection = line && line > 0 ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
}

export function findOpenDocument(uri: string): vscode.TextDocument | undefined {
  const normalizedUri = vscode.Uri.parse(uri).toString();
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === normalizedUri);
}

export function getFileName(uri: vscode.Uri): string {
  return path.posix.basename(uri.path);
}
