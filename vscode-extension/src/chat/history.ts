// Earlier chats, in a quick pick that searches their messages.

import * as vscode from "vscode";
import { formatRelativeTime } from "../ago";
import { confirm, escapeMarkup, showFailure } from "../notify";
import type { Sidecar } from "../sidecar";
import type { Session } from "./session";

type Item = vscode.QuickPickItem & { thread: string };

const DELETE = { iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete Chat" };

/** Returns whether a thread was opened. */
export async function pickThread(sidecar: Sidecar, session: Session): Promise<boolean> {
  const { folder, thread: current } = await session.getCurrentThread();
  const pick = vscode.window.createQuickPick<Item>();
  pick.title = "Kairo: Chat History";
  pick.placeholder = "Search your chats";

  const search = async (): Promise<void> => {
    const query = pick.value;
    pick.busy = true;
    const { threads } = await sidecar.request("kairo/listThreads", { folder, query });
    if (query !== pick.value) return;
    pick.busy = false;
    pick.items = threads.map(({ id, title, updated }) => ({
      thread: id,
      label: escapeMarkup(title),
      description: id === current ? "current" : formatRelativeTime(updated),
      // The match may be deep in the thread, where the pick's own filter cannot see it.
      alwaysShow: true,
      buttons: [DELETE],
    }));
  };
  const remove = async ({ thread, label }: Item): Promise<void> => {
    if (!(await confirm("Delete this chat?", label, "Delete"))) return;
    await sidecar.request("kairo/deleteThread", { folder, thread });
    if (thread === current) await session.open(folder, undefined);
  };
  pick.onDidChangeValue(() => search().catch(showFailure));
  pick.onDidTriggerItemButton(({ item }) => {
    pick.hide();
    remove(item).catch(showFailure);
  });
  pick.show();
  search().catch(showFailure);

  const chosen = await new Promise<Item | undefined>((resolve) => {
    pick.onDidAccept(() => resolve(pick.selectedItems[0]));
    pick.onDidHide(() => resolve(undefined));
  });
  pick.dispose();
  if (chosen) await session.open(folder, chosen.thread);
  return chosen !== undefined;
}
