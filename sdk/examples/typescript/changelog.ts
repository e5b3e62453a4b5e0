// Prompts the model again, once, if it changed code but not CHANGELOG.md.
//
//   [extensions.changelog]
//   command = "node"
//   args = ["/path/to/changelog.js"]
//   options = { file = "CHANGELOG.md" }

import type { Extension } from "@kairo/sdk";
import { serveStdio } from "@kairo/sdk/node";

/** The latest turn of each thread in which the reminder was sent. */
const reminded = new Map<string, number>();

const changelog: Extension = {
  name: "changelog",
  version: "1.0.0",

  refineTurn({ step }, { meta, notice }) {
    const file = String(meta.options.file ?? "CHANGELOG.md");
    const isMissing = step.done && step.filesModified.length > 0 && !step.filesModified.includes(file);
    if (!isMissing || reminded.get(meta.threadId) === meta.turn) return;
    reminded.set(meta.threadId, meta.turn);
    notice(`${file} has no line for this change yet.`);
    return { feedback: `Add a line about this change to ${file}.` };
  },
};

await serveStdio(changelog);
