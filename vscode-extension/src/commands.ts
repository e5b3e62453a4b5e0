// Every command that package.json declares or a code action carries.

import * as vscode from "vscode";
import type { Services } from "./chat/actions";
import { pickThread } from "./chat/history";
import type { ChatView } from "./chat/view";
import { writeCommitMessage } from "./editor/commit-message";
import { getSelectedLines, getSelectionArguments, getTargetEditor } from "./editor/documents";
import type { SelectionArguments } from "./generated/protocol";
import { showFailure } from "./notify";
import * as pickers from "./setup/pickers";

type Command = (argument?: never) => unknown;

export function registerCommands(
  context: vscode.ExtensionContext,
  { sidecar, session, setup, proposals }: Services,
  chat: ChatView,
  log: vscode.LogOutputChannel,
): void {
  const commands: Record<string, Command> = {
    "kairo.openChat": () => chat.focus(),
    "kairo.newChat": () => Promise.all([session.startNew(), chat.focus()]),
    "kairo.history": async () => (await pickThread(sidecar, session)) && chat.focus(),
    "kairo.stop": () => session.submit({ type: "cancel" }),
    "kairo.addSelection": () => chat.focus(getSelectedLines(getTargetEditor())),
    async "kairo.chooseFolder"() {
      const folder = await vscode.window.showWorkspaceFolderPick({
        placeHolder: "Start a chat in which folder?",
      });
      if (folder) await Promise.all([session.startNew(folder), chat.focus()]);
    },

    async "kairo.refactor"(input?: unknown) {
      const selection = resolveSelection(input);
      const instruction = selection.instruction ?? (await askForInstruction());
      if (instruction === undefined) return;
      await proposals.rewrite("refactor", { ...selection, instruction: instruction.trim() || undefined });
    },
    "kairo.fix": (input?: unknown) => proposals.rewrite("fix", resolveSelection(input)),
    "kairo.document": (input?: unknown) => proposals.rewrite("document", resolveSelection(input)),
    "kairo.explain": (input?: unknown) => sidecar.execute("kairo.explain", resolveSelection(input)),
    "kairo.writeTests": (input?: unknown) => sidecar.execute("kairo.writeTests", resolveSelection(input)),
    "kairo.followComment": (input?: unknown) =>
      sidecar.execute("kairo.followComment", resolveSelection(input)),
    "kairo.fixFinding": (finding?: unknown) => sidecar.execute("kairo.fixFinding", finding),
    "kairo.dismissFinding": (finding?: unknown) => sidecar.execute("kairo.dismissFinding", finding),
    "kairo.accept": () => proposals.resolve(true),
    "kairo.reject": () => proposals.resolve(false),
    "kairo.commitMessage": (clicked?: { rootUri?: vscode.Uri }) => writeCommitMessage(sidecar, clicked),

    "kairo.menu": () => pickers.showMenu(),
    "kairo.chooseModel": () => pickers.chooseModel(setup),
    "kairo.chooseCompletionModel": () => pickers.chooseCompletionModel(setup),
    "kairo.chooseProvider": () => pickers.chooseProvider(setup, context.secrets),
    "kairo.setKey": () => pickers.setKey(setup, context.secrets),
    "kairo.trustProject": () => pickers.trustProject(setup, sidecar),
    "kairo.openConfig": () => pickers.openConfig(setup),
    "kairo.getStarted": () =>
      vscode.commands.executeCommand("workbench.action.openWalkthrough", `${context.extension.id}#start`),
    "kairo.showLog": () => log.show(),
    "kairo.restart": () => sidecar.start(),
  };
  for (const [id, command] of Object.entries(commands)) {
    const run = async (argument: never): Promise<unknown> => command(argument);
    context.subscriptions.push(
      vscode.commands.registerCommand(id, (argument: never) => run(argument).catch(showFailure)),
    );
  }
}

/** A code action passes its selection. A menu passes a URI, and a keybinding passes nothing. */
function resolveSelection(input: unknown): SelectionArguments {
  const fromAction = typeof input === "object" && input !== null && "range" in input;
  return fromAction ? (input as SelectionArguments) : getSelectionArguments(getTargetEditor());
}

function askForInstruction(): Thenable<string | undefined> {
  return vscode.window.showInputBox({
    title: "Refactor with Kairo",
    prompt: "Leave it empty to improve clarity and keep the behaviour.",
    placeHolder: "What should change?",
  });
}
