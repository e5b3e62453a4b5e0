// A temporary project with its own Kairo home and scripted model.

import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

/** The response to one request, in the format of tests/scripted-model. */
export type Step = unknown[];
export const say = (text: string): Step => [{ say: text }];
export const call = (name: string, args: object): Step => [{ call: { name, arguments: args } }];
export const run = (command: string) => call("run_terminal_command", { command });
export const edit = (path: string, from: string, to: string) =>
  call("edit_file", { path, old_text: from, new_text: to });

interface ModelState {
  requests: { body: { model: string; messages: { content: string; images?: string[] }[] } }[];
  faults: string[];
  holding: number;
}

function getProgramPath(variable: string): string {
  return process.env[variable] ?? assert.fail(`${variable} is not set; run \`cargo xtask test acp\``);
}

export async function waitUntil(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `timed out waiting for: ${condition}`);
    await setTimeout(10);
  }
}

export class Project {
  readonly dir: string;
  readonly home: string;
  private readonly children: ChildProcessWithoutNullStreams[] = [];

  private constructor(
    readonly root: string,
    readonly url: string,
  ) {
    this.dir = join(root, "project");
    this.home = join(root, "kairo");
    for (const directory of [this.dir, this.home, join(root, "user")]) fs.mkdirSync(directory);
  }

  static async create(t: TestContext, files: Record<string, string | Buffer>, steps: Step[], facts = {}) {
    const model = spawn(getProgramPath("KAIRO_SCRIPTED_MODEL"));
    const [url] = await once(createInterface(model.stdout), "line");
    const project = new Project(fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "kairo-acp-"))), url);
    t.after(async () => {
      const { faults } = await project.getModelState();
      for (const child of [...project.children, model]) {
        if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
      }
      fs.rmSync(project.root, { recursive: true, force: true });
      assert.deepEqual(faults, []);
    });
    for (const [name, content] of Object.entries(files)) project.write(name, content);
    const response = await fetch(`${url}/control/script`, {
      method: "POST",
      body: JSON.stringify({ steps, facts }),
    });
    assert.ok(response.ok, await response.text());
    return project;
  }

  /** Starts Kairo outside the project, as an editor may. */
  spawn(args: string[]): ChildProcessWithoutNullStreams {
    const user = join(this.root, "user");
    const { PATH, PYENV_ROOT, SystemRoot } = process.env;
    const model = { OLLAMA_BASE_URL: this.url, OLLAMA_MODEL: "scripted" };
    const env = { PATH, PYENV_ROOT, SystemRoot, HOME: user, KAIRO_HOME: this.home, ...model };
    const child = spawn(getProgramPath("KAIRO_BIN"), args, { cwd: user, env });
    child.stderr.pipe(process.stderr, { end: false });
    this.children.push(child);
    return child;
  }

  resolvePath = (name: string) => join(this.dir, name);
  read = (name: string) => fs.readFileSync(this.resolvePath(name), "utf8");
  hasFile = (name: string) => fs.existsSync(this.resolvePath(name));
  configure = (toml: string) => fs.writeFileSync(join(this.home, "config.toml"), toml);
  releaseHold = () => fetch(`${this.url}/control/release`, { method: "POST" });

  write(name: string, content: string | Buffer) {
    fs.mkdirSync(dirname(this.resolvePath(name)), { recursive: true });
    fs.writeFileSync(this.resolvePath(name), content);
  }

  async getModelState(): Promise<ModelState> {
    return (await fetch(`${this.url}/control/state`)).json() as Promise<ModelState>;
  }

  /** The last message of a request to the model. */
  async getLastMessage(requestIndex: number): Promise<string> {
    return (await this.getModelState()).requests.at(requestIndex)?.body.messages.at(-1)?.content ?? "";
  }
}
