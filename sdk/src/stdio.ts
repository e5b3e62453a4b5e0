// The stdio transport: one message a line.

import { Console } from "node:console";
import { type Extension, ExtensionServer } from "./index.js";
import { readLines } from "./lines.js";

/** Serves until Kairo closes stdin. Redirects `console` to stderr, because stdout carries the protocol. */
export async function serveStdio(extension: Extension): Promise<void> {
  const server = new ExtensionServer(extension);
  globalThis.console = new Console(process.stderr);
  const send = (message: string): void => void process.stdout.write(`${message}\n`);
  for await (const line of readLines(process.stdin)) void server.receive(line, send);
}
