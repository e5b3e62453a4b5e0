// Kairo logs in to the official SDK's OAuth example server, and calls it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { call, findFreePort, KAIRO, newProject, say, until } from "./support.js";

const resolve = (specifier) => fileURLToPath(import.meta.resolve(specifier));

/** Starts a program, and returns it with a function that gives its stdout so far. */
function start(t, program, args, options) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => child.kill("SIGKILL"));
  let output = "";
  child.stdout.on("data", (text) => {
    output += text;
  });
  return { exit: once(child, "exit"), getOutput: () => output };
}

test("login, a call, a prompt, a resource and logout", async (t) => {
  const env = { MCP_PORT: await findFreePort(), MCP_AUTH_PORT: await findFreePort() };
  const example = resolve("@modelcontextprotocol/sdk/examples/server/simpleStreamableHttp.js");
  const args = ["--import", resolve("./listen-on-loopback.js"), example, "--oauth", "--oauth-strict"];
  const server = start(t, process.execPath, args, { env });
  await until(() => server.getOutput().match(/listening/g)?.length === 2);

  const servers = { demo: { url: `http://localhost:${env.MCP_PORT}/mcp` } };
  const project = await newProject(t, { "../kairo/kairo-mcp.config.json": JSON.stringify({ servers }) });
  const assertLoggedOut = async () => {
    await project.script();
    await assert.rejects(project.kairo("/demo:greeting-template Ada"), /kairo mcp login demo/);
  };
  await assertLoggedOut();

  const login = start(t, KAIRO, ["mcp", "login", "demo"], { cwd: project.dir, env: project.env });
  await until(() => /http:\S+\n/.test(login.getOutput()));
  const page = new URL(login.getOutput().match(/http:\S+/)[0]);
  // A request that is not the answer to this login does not end it.
  await assert.rejects(fetch(`${page.searchParams.get("redirect_uri")}?code=x&state=other`));
  assert.match(await (await fetch(page)).text(), /logged in/);
  assert.deepEqual(await login.exit, [0, null]);
  const [tokenFile] = globSync(join(project.env.KAIRO_HOME, "**/mcp-logins/*.json"));
  assert.equal(statSync(dirname(tokenFile)).mode & 0o077, 0);

  await project.script(say("Hi."));
  await project.kairo("/demo:greeting-template Ada @demo:https://example.com/greetings/default");
  const prompt = (await project.model()).requests[0].body.messages[1].content;
  assert.match(prompt, /^Please greet Ada .*Hello, world!/s);
  const { results } = await project.task(["--yes"], call("demo__greet", { name: "Ada" }), say("Done."));
  assert.equal(results[0], "Hello, Ada!");

  await project.kairo("mcp", "logout", "demo");
  await assertLoggedOut();
});
