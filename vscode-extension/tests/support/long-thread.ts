import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { CodeServer } from ".";
import { type Model, say } from "./model";

let sectionCount = 0;

/** Each section is unique, so that Kairo's repetition detector does not stop the reply. */
function generateSection(): string {
  const n = ++sectionCount;
  return `### Cart ${n}

The **total** adds up ${n} \`prices\` and then takes off the discount, which test ${n} treats as a percentage.

- Price ${n} is in whole cents, so nothing is lost to rounding.
- An empty cart costs ${n}.

\`\`\`python
def total_${n}(prices, discount=0):
    # A discount of ${n} means that many hundredths off.
    return sum(prices) * (100 - discount) / ${n}
\`\`\`

`;
}

/** Markdown of about `size` characters. */
export function generateMarkdown(size: number): string {
  let text = "";
  while (text.length < size) text += generateSection();
  return text;
}

/** Stores a thread through the CLI, with two messages per turn. Every 25th reply is 50 KB. */
export async function storeThread(
  server: CodeServer,
  model: Model,
  directory: string,
  turnCount: number,
): Promise<void> {
  for (let turn = 1; turn <= turnCount; turn++) {
    // The same reply serves as the summary when the context fills.
    await model.loadScript([], {
      otherwise: say(`${generateMarkdown(turn % 25 === 0 ? 50_000 : 600)}Answer ${turn}.`),
    });
    const options = { cwd: directory, env: server.env };
    await promisify(execFile)(server.kairo, ["--thread-id", "long", `Question ${turn}?`], options);
  }
}
