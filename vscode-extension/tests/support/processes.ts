import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";

export function getDependencyPath(variable: string): string {
  const path = process.env[variable];
  if (!path)
    throw new Error(`${variable} is not set. Run these tests with \`cargo xtask test vscode-editor\`.`);
  return path;
}

export interface Server {
  url: string;
  stop(): Promise<void>;
}

/** Starts a program in a process group of its own, and waits for it to print a loopback address. */
export async function startServer(
  program: string,
  args: string[],
  options: SpawnOptions = {},
): Promise<Server> {
  const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  // Also when the run is interrupted, which skips the fixtures' own clean-up.
  process.once("exit", () => killGroup(child));
  let output = "";
  const url = await new Promise<string>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on("data", (data) => {
        output += data;
        const found = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec(output);
        if (found?.[1]) resolve(found[1]);
      });
    }
    child.on("error", reject);
    child.on("exit", () => reject(new Error(`${program} ended:\n${output}`)));
  });
  return {
    url,
    async stop() {
      const ended = child.exitCode === null ? once(child, "exit") : undefined;
      killGroup(child);
      await ended;
    },
  };
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The process group has already exited.
  }
}
