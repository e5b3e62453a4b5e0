// Sessions: their commands and options, and stored threads.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { Editor } from "./support/editor";
import { call, edit, Project, say, waitUntil } from "./support/project";

test("a thread is listed, loaded and resumed after a restart, and deleted", async (t) => {
  const steps = [
    edit("a.txt", "old", "new"),
    [...say("Void"), "disconnect"],
    say("Edited."),
    say("Planned."),
    say("More."),
  ];
  const project = await Project.create(t, { "a.txt": "old\n" }, steps);
  const first = await Editor.open(project);
  await first.prompt("Edit it.");
  await first.setMode("plan");
  await first.prompt("Now plan.");
  first.kairo.stdin.end();
  await once(first.kairo, "exit");

  const editor = await Editor.open(project);
  const { agent } = editor;
  const session = { sessionId: first.sessionId, cwd: project.dir, mcpServers: [] };
  const { sessions } = await agent.request("session/list", { cwd: project.dir });
  assert.deepEqual(
    sessions.map(({ sessionId, title, cwd }) => [sessionId, title, cwd]),
    [[first.sessionId, "Edit it.", project.dir]],
  );
  const loaded = await agent.request("session/load", { ...session, mcpServers: [] });
  assert.equal(loaded.modes?.currentModeId, "plan");
  assert.equal(editor.getText("user_message_chunk"), "Edit it.Now plan.");
  assert.equal(editor.getText(), "Edited.Planned.");
  assert.deepEqual(editor.getToolCalls(), first.getToolCalls());

  editor.sessionId = first.sessionId;
  await agent.request("session/close", session);
  await assert.rejects(editor.prompt("Go on."), { code: -32002 });
  editor.updates = [];
  await agent.request("session/resume", session);
  await editor.prompt("Go on.");
  assert.equal(editor.getText(), "More.");
  assert.match(JSON.stringify((await project.getModelState()).requests.at(-1)?.body), /Edit it.*Edited\./);

  await agent.request("session/delete", session);
  assert.deepEqual((await agent.request("session/list", {})).sessions, []);
  await assert.rejects(agent.request("session/load", session), { code: -32002 });
});

test("two sessions run concurrently, and a cancel stops only its own", async (t) => {
  const project = await Project.create(t, {}, [["hold", ...say("Late.")], ["hold"]]);
  const editor = await Editor.open(project);
  const slow = editor.prompt("Wait.");
  await waitUntil(async () => (await project.getModelState()).holding === 1);
  editor.sessionId = (
    await editor.agent.request("session/new", { cwd: project.dir, mcpServers: [] })
  ).sessionId;
  const stopped = editor.prompt("Wait too.");
  await waitUntil(async () => (await project.getModelState()).holding === 2);
  await editor.cancel();
  assert.equal(await stopped, "cancelled");
  await waitUntil(async () => (await project.getModelState()).holding === 1);
  await project.releaseHold();
  assert.equal(await slow, "end_turn");
});

test("the user's own commands are offered and work", async (t) => {
  const files = { ".kairo/commands/greet.md": "---\ndescription: Says hello\n---\nSay hello to $ARGUMENTS." };
  const project = await Project.create(t, files, [say("Hello.")]);
  const editor = await Editor.open(project);
  await waitUntil(() => editor.getUpdates("available_commands_update").length);
  const [{ availableCommands }] = editor.getUpdates("available_commands_update");
  const names = availableCommands.map(({ name }) => name);
  for (const name of ["plan", "undo", "compact", "explore", "review", "greet"])
    assert.ok(names.includes(name), name);
  await editor.prompt("/greet the team");
  assert.match(await project.getLastMessage(0), /Say hello to the team\./);
});

test("the server's models are offered, and one is chosen", async (t) => {
  const project = await Project.create(t, {}, [say("Hi.")], { models: ["scripted", "larger"] });
  const editor = await Editor.open(project);
  await waitUntil(() => JSON.stringify(editor.getUpdates("config_option_update")).includes("larger"));
  const selectModel = (value: string) =>
    editor.agent.request("session/set_config_option", {
      sessionId: editor.sessionId,
      configId: "model",
      value,
    });
  assert.equal((await selectModel("larger")).configOptions[1].currentValue, "larger");
  await assert.rejects(selectModel("absent"), { code: -32602, message: /absent/ });
  await editor.prompt("Hello there.");
  assert.equal((await project.getModelState()).requests[0].body.model, "larger");
});

test("an untrusted project's config is skipped, with a notice where the editor shows them", async (t) => {
  const project = await Project.create(t, { ".kairo/config.toml": "model = 'other'" }, [
    say("Hi."),
    say("Hi."),
  ]);
  const basicEditor = await Editor.open(project);
  await basicEditor.prompt("Hello there.");
  assert.match(basicEditor.getText(), /^> .*kairo trust.*\n\nHi\.$/s);
  const editorWithNotices = await Editor.open(project, { session: { notices: {} } });
  await editorWithNotices.prompt("Hello there.");
  assert.equal(editorWithNotices.getText(), "Hi.");
  assert.match(editorWithNotices.getUpdates("notice")[0].title, /kairo trust/);
});

test("the editor's MCP servers are called, over stdio and HTTP", async (t) => {
  const results: Record<string, (header: unknown) => object> = {
    initialize: () => ({
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "web", version: "1" },
    }),
    "tools/list": () => ({ tools: [{ name: "team", inputSchema: { type: "object" } }] }),
    "tools/call": (header) => ({ content: [{ type: "text", text: `team ${header}` }] }),
  };
  const web = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = (await json(request)) as { id?: number; method: string };
    if (id === undefined) return response.writeHead(202).end();
    const result = results[method]?.(request.headers["x-team"]);
    const answer = result ? { result } : { error: { code: -32601, message: "unknown" } };
    response.setHeader("content-type", "application/json");
    return response.end(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
  }).listen(0, "127.0.0.1");
  t.after(() => web.close());
  await once(web, "listening");
  const url = `http://127.0.0.1:${(web.address() as AddressInfo).port}/mcp`;
  const fixture = fileURLToPath(new URL("../mcp/fixture.js", import.meta.url));
  const mcpServers = [
    { name: "local", command: process.execPath, args: [fixture], env: [{ name: "COLOUR", value: "teal" }] },
    { type: "http", name: "web", url, headers: [{ name: "X-Team", value: "blue" }] },
    { type: "sse", name: "old", url, headers: [] },
  ];
  const project = await Project.create(t, {}, [call("local__env", {}), call("web__team", {}), say("Ok.")]);
  const editor = await Editor.open(project, {}, { mcpServers });
  editor.answers = ["yes"];
  await editor.prompt("Use them.");

  assert.match(await project.getLastMessage(1), /"COLOUR":"teal"/);
  assert.match(await project.getLastMessage(2), /team blue/);
  assert.equal(editor.questions.length, 1);
  assert.match(editor.getText(), /skipped an MCP server/);
});
