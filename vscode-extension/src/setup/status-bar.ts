import * as vscode from "vscode";
import type { SetupState } from "../bridge";
import type { Nudges } from "../chat/nudges";
import type { Session } from "../chat/session";
import type { Setup } from "./setup";

interface Appearance {
  icon: string;
  description: string;
  background?: "error" | "warning";
}

export function createStatusBar(setup: Setup, session: Session, nudges: Nudges): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "Kairo";
  const update = (): void => {
    const { status } = setup.state;
    const { icon, description, background } = getAppearance(setup.state, session);
    const nudgeCount = nudges.current.length;
    const label = `Kairo: ${description}${nudgeCount > 0 ? `. Nudges: ${nudgeCount}` : ""}`;
    item.text = `$(${icon}) Kairo${nudgeCount > 0 ? ` $(eye) ${nudgeCount}` : ""}`;
    item.tooltip = label;
    item.accessibilityInformation = { label, role: "button" };
    item.backgroundColor = background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    item.command =
      session.activity === "idle" && !background && nudgeCount === 0 ? "kairo.menu" : "kairo.openChat";
    void vscode.commands.executeCommand("setContext", "kairo.running", session.activity !== "idle");
    void vscode.commands.executeCommand("setContext", "kairo.hasModel", Boolean(status && !status.problem));
  };
  update();
  item.show();
  return vscode.Disposable.from(
    item,
    setup.onChange(update),
    session.onActivity(update),
    nudges.onChange(update),
  );
}

function getAppearance(
  { sidecar, status, pull }: SetupState,
  { activity, hasBackgroundThreads: worksElsewhere }: Session,
): Appearance {
  if (sidecar === "stopped") return { icon: "error", description: "not running", background: "error" };
  if (activity === "asking")
    return { icon: "question", description: "waiting for your answer", background: "warning" };
  if (activity === "working") return { icon: "loading~spin", description: "working" };
  if (worksElsewhere) return { icon: "loading~spin", description: "working in another chat" };
  if (pull) return { icon: "cloud-download", description: `downloading ${pull.model}` };
  if (status?.problem) return { icon: "warning", description: status.problem.message, background: "warning" };
  if (!status || sidecar === "starting") return { icon: "robot", description: "starting" };
  const completion = status.completionModel ? `, completing with ${status.completionModel}` : "";
  return { icon: "robot", description: `ready with ${status.model}${completion}` };
}
