import * as vscode from "vscode";
import { withProgress } from "../notify";
import type { Sidecar } from "../sidecar";

/** The used subset of the built-in Git extension's API. */
interface Git {
  getAPI(version: 1): { getRepository(uri: vscode.Uri): Repository | null; repositories: Repository[] };
}

interface Repository {
  rootUri: vscode.Uri;
  inputBox: { value: string };
}

/** `clicked` is the repository whose button was pressed; the palette passes none. */
export async function writeCommitMessage(
  sidecar: Sidecar,
  clicked?: { rootUri?: vscode.Uri },
): Promise<void> {
  const git = (await vscode.extensions.getExtension<Git>("vscode.git")?.activate())?.getAPI(1);
  const hintUri = clicked?.rootUri ?? vscode.window.activeTextEditor?.document.uri;
  const repository = (hintUri && git?.getRepository(hintUri)) ?? git?.repositories[0];
  if (!repository) throw new Error("No Git repository is open.");

  // The repository may begin above the workspace folder.
  const { rootUri } = repository;
  const workspaceFolder = vscode.workspace.workspaceFolders?.find(
    ({ uri }) => `${git?.getRepository(uri)?.rootUri}` === `${rootUri}`,
  );
  const folder = (workspaceFolder?.uri ?? rootUri).toString();
  const { message } = await withProgress("Kairo is writing a commit message", (token) =>
    sidecar.request("kairo/commitMessage", { folder }, token),
  );
  repository.inputBox.value = [message, repository.inputBox.value.trim()].filter(Boolean).join("\n\n");
  await vscode.commands.executeCommand("workbench.view.scm");
}
