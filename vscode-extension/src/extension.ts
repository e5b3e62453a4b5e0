// Kairo for VS Code. It only presents: models, prompts and policy are the sidecar's.

import * as vscode from "vscode";
import { createChatActions } from "./chat/actions";
import { Nudges } from "./chat/nudges";
import { Session } from "./chat/session";
import { ChatView } from "./chat/view";
import { registerCommands } from "./commands";
import { forwardDiagnostics } from "./editor/diagnostics";
import { Proposals } from "./editor/proposals";
import { saveBuffers } from "./editor/save";
import { Snapshots } from "./editor/snapshots";
import { showFailure } from "./notify";
import { Setup } from "./setup/setup";
import { createStatusBar } from "./setup/status-bar";
import { Sidecar } from "./sidecar";

let running: Sidecar | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Kairo", { log: true });
  const sidecar = new Sidecar(context, log);
  const session = new Session(context, sidecar);
  const setup = new Setup(context, sidecar, session, log);
  const snapshots = new Snapshots(context);
  const nudges = new Nudges(context, sidecar, session);
  const services = {
    sidecar,
    session,
    setup,
    snapshots,
    nudges,
    proposals: new Proposals(context, sidecar, snapshots),
  };
  const chat = new ChatView(context, session, setup, nudges, createChatActions(services));

  registerCommands(context, services, chat, log);
  sidecar.onRequest("kairo/saveBuffers", saveBuffers);
  sidecar.onNotification("kairo/showThread", ({ folder, thread }) => {
    Promise.all([session.open(folder, thread), chat.focus()]).catch(showFailure);
  });
  context.subscriptions.push(log, createStatusBar(setup, session, nudges), forwardDiagnostics(sidecar));

  running = sidecar;
  void sidecar.start();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
