// Handlers for the chat's actions.

import * as vscode from "vscode";
import { type HostActions, VIEW_COMMANDS } from "../bridge";
import { getTargetEditor, isProjectFile, openFileAtLine, resolveFileUri } from "../editor/documents";
import type { Proposals } from "../editor/proposals";
import type { Snapshots } from "../editor/snapshots";
import type { ChangedFile } from "../generated/protocol";
import { confirm } from "../notify";
import type { Setup } from "../setup/setup";
import type { Sidecar } from "../sidecar";
import type { Nudges } from "./nudges";
import type { Session } from "./session";

const RECENT_THREAD_COUNT = 4;

export interface Services {
  sidecar: Sidecar;
  session: Session;
  setup: Setup;
  snapshots: Snapshots;
  proposals: Proposals;
  nudges: Nudges;
}

export function createChatActions({
  sidecar,
  session,
  setup,
  snapshots,
  proposals,
  nudges,
}: Services): Omit<HostActions, "ready"> {
  const getChangedFiles = async (turn: number): Promise<ChangedFile[]> =>
    (await sidecar.request("kairo/turnChanges", { ...(await session.getCurrentThread()), turn })).files;
  const resolveThreadPath = async (path: string): Promise<vscode.Uri> =>
    resolveFileUri((await session.getCurrentThread()).folder, path);

  return {
    submit: (op) => session.submit(op),
    page: (which) => session.resubscribe(which),
    completeInput: (text) => sidecar.request("kairo/completeInput", { folder: setup.folder, text }),
    recentThreads: async () =>
      (await sidecar.request("kairo/listThreads", { folder: setup.folder })).threads.slice(
        0,
        RECENT_THREAD_COUNT,
      ),
    openThread: (thread) => session.open(setup.folder, thread),
    turnChanges: async (turn) => (await getChangedFiles(turn)).map((file) => file.diff),
    async openDiff(turn, path) {
      const files = (await getChangedFiles(turn)).filter(
        (file) => path === undefined || file.diff.path === path,
      );
      await snapshots.review(files, `Kairo, turn ${turn}`);
    },
    async restoreBefore(turn) {
      const detail = "Kairo's changes from this message on are taken back. Your own edits and the chat stay.";
      if (await confirm("Restore the files to before this message?", detail, "Restore")) {
        await session.submit({ type: "undo", beforeTurn: turn });
      }
    },
    fileExists: async (path) => isProjectFile(await resolveThreadPath(path)),
    openFile: async (path, line) => openFileAtLine(await resolveThreadPath(path), line),
    copy: async (text) => vscode.env.clipboard.writeText(text),
    async insertCode(code) {
      const { document, viewColumn } = getTargetEditor();
      const editor = await vscode.window.showTextDocument(document, viewColumn);
      // As a snippet, it takes the indentation of the target line.
      await editor.insertSnippet(new vscode.SnippetString().appendText(code));
    },
    applyCode: (code) => proposals.applyCode(getTargetEditor().document, code),
    handOver: (id, mode) => nudges.startTask(id, mode),
    dismiss: (id) => nudges.dismiss(id),
    checkSetup: () => setup.configure(),
    pull: async (model) => void (await setup.pull(model)),
    cancelPull: async () => setup.cancelPull(),
    async run(command) {
      if (VIEW_COMMANDS.includes(command)) await vscode.commands.executeCommand(command);
    },
  };
}
