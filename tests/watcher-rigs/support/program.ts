import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { expect } from "@playwright/test";

/** A child process, and its captured output. */
export class Program {
  output = "";
  readonly closed: Promise<unknown[]>;
  private readonly child: ChildProcess;

  /** `variable` names the program, as `cargo xtask test` sets it. */
  constructor(variable: string, args: string[], options: SpawnOptions = {}) {
    const path = process.env[variable];
    if (!path) throw new Error(`${variable} is not set. Use \`cargo xtask test watcher\`.`);
    this.child = spawn(path, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.closed = once(this.child, "close");
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.on("data", (data) => {
        this.output += data;
      });
    }
  }

  /** Waits until the output matches `pattern`, and returns the first capture group. */
  async waitForOutput(pattern: RegExp): Promise<string> {
    await expect.poll(() => this.output).toMatch(pattern);
    return pattern.exec(this.output)?.[1] ?? "";
  }

  async stop(): Promise<void> {
    this.child.kill();
    await this.closed;
  }
}
