// Forwards other language servers' errors and warnings to the sidecar.

import * as vscode from "vscode";
import type { Diagnostic } from "../generated/protocol";
import type { Sidecar } from "../sidecar";

const MAX_DIAGNOSTICS_PER_FILE = 200;

export function forwardDiagnostics(sidecar: Sidecar): vscode.Disposable {
  const send = (uri: vscode.Uri): void => {
    if (uri.scheme !== "file") return;
    const diagnostics = vscode.languages
      .getDiagnostics(uri)
      .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
      .sort((a, b) => a.severity - b.severity)
      .slice(0, MAX_DIAGNOSTICS_PER_FILE)
      .map(convertDiagnostic);
    sidecar.notify("kairo/diagnostics", { uri: uri.toString(), diagnostics });
  };
  return vscode.Disposable.from(
    vscode.languages.onDidChangeDiagnostics(({ uris }) => uris.forEach(send)),
    sidecar.onState((state) => {
      if (state === "running") for (const [uri] of vscode.languages.getDiagnostics()) send(uri);
    }),
  );
}

function convertDiagnostic({ range, severity, message, source }: vscode.Diagnostic): Diagnostic {
  const level = severity === vscode.DiagnosticSeverity.Error ? "error" : "warning";
  return { line: range.start.line + 1, severity: level, message, source };
}
