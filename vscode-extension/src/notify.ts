// Notifications, whose text may come from a model, a tool or a server.

import * as vscode from "vscode";

/** VS Code makes `[x](command:y)` in a notification a link that runs, and `$(x)` in a label an icon. */
export function escapeMarkup(text: string): string {
  return text.replaceAll("](", "]\u200b(").replaceAll("$(", "$\u200b(");
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showFailure(error: unknown): void {
  if (!(error instanceof vscode.CancellationError))
    void vscode.window.showErrorMessage(escapeMarkup(getErrorMessage(error)));
}

/** Runs slow work under a notification with a Cancel button. A cancel throws `CancellationError`. */
export async function withProgress<T>(
  title: string,
  operation: (token: vscode.CancellationToken) => Promise<T>,
): Promise<T> {
  const options = {
    location: vscode.ProgressLocation.Notification,
    title: escapeMarkup(title),
    cancellable: true,
  };
  return vscode.window.withProgress(options, (_, token) =>
    operation(token).catch((error: unknown) => {
      throw token.isCancellationRequested ? new vscode.CancellationError() : error;
    }),
  );
}

export async function confirm(question: string, detail: string, confirmLabel: string): Promise<boolean> {
  return (
    (await vscode.window.showWarningMessage(question, { modal: true, detail }, confirmLabel)) === confirmLabel
  );
}
