// The webview's interface to the extension host: calls, and state that persists across reloads.

import { useState } from "preact/hooks";
import type { Action, HostActions, ToHost, ToView } from "../bridge";

const vscode = acquireVsCodeApi<Record<string, unknown>>();
const pendingCalls = new Map<number, (reply: ToView & { type: "reply" }) => void>();
// Start from the clock, so that ids do not collide with those from before a reload.
let lastId = Date.now();

export function onMessage(listener: (message: ToView) => void): () => void {
  const listen = (event: MessageEvent<ToView>): void => listener(event.data);
  window.addEventListener("message", listen);
  return () => window.removeEventListener("message", listen);
}

onMessage((message) => {
  if (message.type !== "reply") return;
  pendingCalls.get(message.id)?.(message);
  pendingCalls.delete(message.id);
});

type Result<A extends Action> = Awaited<ReturnType<HostActions[A]>>;

export function call<A extends Action>(action: A, ...args: Parameters<HostActions[A]>): Promise<Result<A>> {
  const id = ++lastId;
  vscode.postMessage({ id, action, args } satisfies ToHost);
  return new Promise((resolve, reject) => {
    pendingCalls.set(id, ({ result, error }) =>
      error === undefined ? resolve(result as Result<A>) : reject(new Error(error)),
    );
  });
}

/** A call whose result is not needed. The extension shows the user any failure. */
export function act<A extends Action>(action: A, ...args: Parameters<HostActions[A]>): void {
  call(action, ...args).catch(() => {});
}

/** Like `useState`, but the value persists across panel reloads. */
export function useSaved<T>(key: string, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => (vscode.getState()?.[key] as T | undefined) ?? initial);
  const save = (next: T): void => {
    setValue(next);
    vscode.setState({ ...vscode.getState(), [key]: next });
  };
  return [value, save];
}
