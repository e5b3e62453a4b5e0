// The MCP Inspector's command line drives `kairo mcp`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { installed, KAIRO, newProject, run, say, textOf } from "./support.js";

test("the Inspector lists tools with portable schemas, edits a file and runs a task", async (t) => {
  const project = await newProject(t, { a: "old\n" });
  const kairo = { command: KAIRO, args: ["mcp", "--dir", project.dir], env: project.env };
  project.write("../inspector.json", JSON.stringify({ mcpServers: { kairo } }));
  async function inspect(...args) {
    const options = ["--cli", "--config", "../inspector.json", "--server", "kairo", "--method", ...args];
    return JSON.parse(
      (await run(installed("mcp-inspector"), options, { cwd: project.dir, env: project.env })).stdout,
    );
  }
  const use = (name, ...args) => inspect("tools/call", "--tool-name", name, "--tool-arg", ...args);

  assert.equal((await inspect("tools/list", "--strict")).tools.length, 10);
  assert.match(textOf(await use("edit_file", "path=a", "old_text=old", "new_text=new")), /\+new/);
  assert.equal(project.read("a"), "new\n");
  await project.script(say("Hello."));
  assert.equal((await use("orchestrate_coding_task", "prompt=Hi.")).structuredContent.summary, "Hello.");
});
