// Each test gets a Git project whose remote is on a loopback GitHub, a Kairo home, and a scripted model.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { test as base, expect } from "@playwright/test";
import { GitHub, TOKEN } from "./github";
import { Program } from "./program";

export { expect };

export const createDecision = (action: string, about = "project", message = "") => ({
  action,
  about,
  message,
});

export class Project {
  readonly root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "kairo-")));
  readonly dir = path.join(this.root, "shop");
  readonly github = new GitHub();
  /** Nothing else is inherited, so no key, address or display of the developer's reaches Kairo. */
  readonly env: NodeJS.ProcessEnv = {
    PATH: process.env.PATH,
    HOME: this.root,
    KAIRO_HOME: `${this.root}/kairo`,
  };
  /** The address of the latest `kairo watch` or `kairo serve`. */
  url = "";
  private readonly programs: Program[] = [];

  async open(): Promise<void> {
    await this.github.start();
    this.write(".gitignore", ".env\n");
    execFileSync("git", ["init", "-q"], { cwd: this.dir, env: this.env });
    this.write(".git/config", '[remote "origin"]\nurl = git@github.com:octo/app.git\n');
    const model = await this.start("KAIRO_SCRIPTED_MODEL").waitForOutput(/(http:\S+)\n/);
    const github = { GITHUB_API_URL: this.github.url, GITHUB_TOKEN: TOKEN };
    Object.assign(this.env, github, { OLLAMA_BASE_URL: model, KAIRO_TOKEN: "test+token" });
    await this.scriptReplies();
  }

  async close(): Promise<void> {
    for (const program of this.programs.reverse()) await program.stop();
    this.github.stop();
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  write(name: string, text: string, mode?: number): void {
    const file = path.join(this.dir, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, text, { mode });
  }

  start(variable: string, ...args: string[]): Program {
    this.programs.push(new Program(variable, args, { cwd: this.dir, env: this.env }));
    return this.programs.at(-1) as Program;
  }

  /** Runs Kairo, asserts exit status 0, and returns its output. */
  async run(...args: string[]): Promise<string> {
    const kairo = this.start("KAIRO_BIN", ...args);
    expect((await kairo.closed)[0], kairo.output).toBe(0);
    return kairo.output;
  }

  async serve(command: "watch" | "serve"): Promise<Program> {
    const kairo = this.start("KAIRO_BIN", command, "--port", "0");
    this.url = await kairo.waitForOutput(/ at (http:\S+)\n/);
    if (command === "watch") await expect.poll(async () => (await this.getStatus()).nextTick).not.toBeNull();
    return kairo;
  }

  async callApi(method: string, route: string) {
    const headers = { Authorization: `Bearer ${this.env.KAIRO_TOKEN}` };
    const response = await fetch(`${this.url}/api/${route}`, { method, headers });
    return { status: response.status, body: await response.json().catch(() => null) };
  }

  async getStatus() {
    return (await this.callApi("GET", "status")).body;
  }

  /** Scripts the model's next replies, after which it sleeps. It clears the recorded requests. */
  async scriptReplies(...replies: object[]): Promise<void> {
    const createStep = (reply: object) => [{ say: JSON.stringify(reply) }];
    const body = JSON.stringify({
      steps: replies.map(createStep),
      otherwise: createStep(createDecision("sleep")),
    });
    expect((await fetch(`${this.env.OLLAMA_BASE_URL}/control/script`, { method: "POST", body })).ok).toBe(
      true,
    );
  }

  /** Returns all model requests as JSON. */
  async getPrompts(): Promise<string> {
    return JSON.stringify((await (await fetch(`${this.env.OLLAMA_BASE_URL}/control/state`)).json()).requests);
  }
}

export const test = base.extend<{ project: Project }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern.
  project: async ({}, use) => {
    const project = new Project();
    await project.open();
    await use(project);
    await project.close();
    expect([...new Set(project.github.faults)]).toEqual([]);
  },
});
