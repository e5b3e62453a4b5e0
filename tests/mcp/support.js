// A throw-away project with a Kairo home and a scripted model of its own. `cargo xtask test` names the binaries.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const KAIRO = process.env.KAIRO_BIN;
export const run = promisify(execFile);
export const installed = (name) => fileURLToPath(new URL(`node_modules/.bin/${name}`, import.meta.url));
export const say = (text) => [{ say: text }];
export const call = (name, args) => [{ call: { name, arguments: args } }];
export const textOf = (result) => result.content.map((block) => block.text).join("\n");

export async function findFreePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

export async function until(probe) {
  for (let tries = 0; !(await probe()); tries++) {
    assert.ok(tries < 6000, `gave up waiting for ${probe}`);
    await sleep(20);
  }
}

export async function newProject(t, files = {}) {
  const root = mkdtempSync(join(tmpdir(), "kairo-mcp-"));
  const [dir, home] = [join(root, "project"), join(root, "kairo")];
  for (const folder of [dir, home]) mkdirSync(folder);
  const model = spawn(process.env.KAIRO_SCRIPTED_MODEL, { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => {
    model.kill();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  });
  const [url] = await once(createInterface({ input: model.stdout }), "line");
  const control = async (route, body) => {
    const reply = await fetch(
      `${url}/control/${route}`,
      body && { method: "POST", body: JSON.stringify(body) },
    );
    assert.ok(reply.ok);
    return reply.json();
  };
  const project = {
    dir,
    env: {
      PATH: process.env.PATH,
      HOME: root,
      KAIRO_HOME: home,
      OLLAMA_BASE_URL: url,
      OLLAMA_MODEL: "scripted",
    },
    script: (...steps) => control("script", { steps }),
    model: () => control("state"),
    has: (path) => existsSync(join(dir, path)),
    read: (path) => readFileSync(join(dir, path), "utf8"),
    write(path, text) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), text);
    },
    kairo: (...args) => run(KAIRO, args, { cwd: dir, env: project.env }),
    /** Runs a task, and gives its events and what the model was told after each step. */
    async task(flags, ...steps) {
      await project.script(...steps);
      const { stdout } = await project.kairo("--json", ...flags, "Go.");
      const { requests } = await project.model();
      return {
        events: stdout.trim().split("\n").map(JSON.parse),
        results: requests.slice(1).map(({ body }) => body.messages.at(-1).content),
        requests,
      };
    },
  };
  for (const [path, text] of Object.entries(files)) project.write(path, text);
  return project;
}
