// Kairo calls the protocol's reference server, over both transports.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";

import { test } from "node:test";
import { call, findFreePort, installed, newProject, say } from "./support.js";

const SERVER = installed("mcp-server-everything");

const transports = {
  stdio: () => ({ command: SERVER, arguments: ["stdio"] }),
  async http(t) {
    const port = await findFreePort();
    const env = { PATH: process.env.PATH, PORT: port };
    const server = spawn(SERVER, ["streamableHttp"], { env, stdio: ["ignore", "ignore", "pipe"] });
    t.after(() => server.kill());
    await new Promise((listening) =>
      server.stderr.on("data", (text) => /listening/.test(text) && listening()),
    );
    return { url: `http://127.0.0.1:${port}/mcp` };
  },
};

for (const [transport, start] of Object.entries(transports)) {
  test(`over ${transport}`, async (t) => {
    const servers = { all: { label: "Everything", active: true, transport, ...(await start(t)) } };
    const project = await newProject(t, { "kairo-mcp.config.json": JSON.stringify({ servers }) });
    await project.kairo("trust");
    const use = (name, args) => call("call_tool", { name: `all__${name}`, arguments: args });
    const { results, events } = await project.task(
      [],
      call("find_tools", { query: "sum of two numbers" }),
      use("get-sum", { a: 40, b: "2" }),
      use("echo", { message: "héllo" }),
      use("get-tiny-image", {}),
      use("trigger-long-running-operation", { duration: 1, steps: 4 }),
      use("get-structured-content", { location: "Nowhere" }),
      use("toggle-simulated-logging", {}),
      say("Done."),
    );
    const expected = [
      /^all__get-sum: /,
      /is 42/,
      /Echo: héllo/,
      /An image \(image\/png\)/,
      /completed/,
      /location/,
      /did not allow/,
    ];
    for (const [index, pattern] of expected.entries()) assert.match(results[index], pattern);
    assert.ok(events.some((event) => event.type === "toolOutput" && event.text === "2 of 4\n"));
    const failed = events.filter((event) => event.type === "toolFinished").map((event) => event.failed);
    assert.deepEqual(failed, [false, false, false, false, false, true, true]);
  });
}
