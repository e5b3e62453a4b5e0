import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, say, setUp } from "./support.js";

const parameters = { type: "object", properties: { id: { type: "integer" } }, required: ["id"] };

test("an application supplies tools, follows the events and resumes the thread", async (t) => {
  const closed = [];
  const run = ({ id }, { progress }) => {
    progress("closing");
    return `Closed ${closed.push(id)} ticket`;
  };
  const close = call("close_ticket", { id: "7" });
  const { kairo, sent } = await setUp(t, {
    steps: [close, say("It is closed."), close, say("I may not.")],
    tools: [{ name: "close_ticket", description: "Close a ticket", parameters, run }],
    stages: { retrieveMemory: () => ({ context: ["The user is on call."] }) },
  });
  const events = [];
  const first = await kairo.run("Close ticket 7", { onEvent: (event) => events.push(event) });
  assert.deepEqual([first.outcome.ending, first.text, closed], ["done", "It is closed.", [7]]);
  assert.equal(events.find(({ event }) => event === "toolOutput").text, "closing\n");
  assert.deepEqual(await sent(), ["Close ticket 7\n\nThe user is on call.", "Closed 1 ticket"]);

  await kairo.run("Again", { threadId: first.threadId, mode: "plan" });
  assert.deepEqual(closed, [7]);
  assert.doesNotMatch((await sent())[2], /on call/);
});

test("a question goes to the application, and is otherwise answered no", async (t) => {
  const write = call("write_file", { path: "../outside.txt", content: "text" });
  const { kairo, dir } = await setUp(t, { steps: [write, say("No."), write, say("Yes.")] });
  await kairo.run("Write it");
  assert.ok(!existsSync(join(dir, "../outside.txt")));
  await kairo.run("Write it", { onQuestion: ({ kind }) => (kind === "outsideWorkspace" ? "yes" : "no") });
  assert.ok(existsSync(join(dir, "../outside.txt")));
});

test("a signal cancels the task and the tool that is running", async (t) => {
  const controller = new AbortController();
  let aborted = false;
  const run = async (_, { signal }) => {
    controller.abort();
    await once(signal, "abort");
    aborted = true;
  };
  const { kairo } = await setUp(t, {
    steps: [call("wait")],
    tools: [{ name: "wait", description: "Wait", run }],
  });
  const { outcome } = await kairo.run("Wait", { signal: controller.signal });
  assert.deepEqual([outcome.ending, aborted], ["cancelled", true]);
});

test("commands are not told how to reach the application's tools", async (t) => {
  const { kairo, sent } = await setUp(t, {
    steps: [call("run_terminal_command", { command: "env | cut -d= -f1" }), say("Done.")],
    tools: [{ name: "noop", description: "Nothing", run: () => "" }],
  });
  await kairo.run("List them", { onQuestion: () => "yes" });
  assert.match((await sent())[1], /PATH/);
  assert.doesNotMatch((await sent())[1], /KAIRO_(EXTENSIONS|TOKEN)/);
});

test("invalid options and requests fail with their cause", async (t) => {
  await assert.rejects(setUp(t, { steps: [], config: "max_steps = 'many'", tools: [] }), /max_steps/);
  await assert.rejects(setUp(t, { steps: [], binary: "no-such-kairo" }), /ENOENT/);
  const { kairo } = await setUp(t, { steps: [] });
  await assert.rejects(kairo.run(" "), /empty/);
});

test("the package that the binary writes installs, runs and has its types outside the checkout", async (t) => {
  const { dir } = await setUp(t, { steps: [] });
  const run = (program, ...args) => execFileSync(program, args, { cwd: dir, encoding: "utf8" });
  run(process.env.KAIRO_BIN, "ext", "sdk", "vendor");
  run(
    process.execPath,
    process.env.npm_execpath,
    "install",
    "--offline",
    "--no-audit",
    "--prefix",
    ".",
    "./vendor",
  );
  const script =
    "import('@kairo/sdk/node').then(({ Kairo }) => console.log(Kairo.name && typeof Kairo.start))";
  assert.equal(run(process.execPath, "-e", script).trim(), "function");
  const modules = join(import.meta.dirname, "../node_modules");
  const options = `--noEmit --strict --module nodenext --target es2023 --types node --skipLibCheck`.split(
    " ",
  );
  const tsc = join(modules, "typescript/bin/tsc");
  run(process.execPath, tsc, ...options, "--typeRoots", join(modules, "@types"), "vendor/src/node.ts");
});
