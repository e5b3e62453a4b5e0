// Invalid input, and shutdown when the editor exits.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Editor } from "./support/editor";
import { Project, run, say, waitUntil } from "./support/project";

const serializeRequest = (method: string, params: unknown) =>
  JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });

test("a malformed message or an unknown method gets an error, and the server keeps running", async (t) => {
  const project = await Project.create(t, {}, []);
  const kairo = project.spawn(["acp"]);
  const lines = createInterface(kairo.stdout)[Symbol.asyncIterator]();
  const send = async (line: string | Buffer) => {
    kairo.stdin.write(line);
    kairo.stdin.write("\r\n");
    return JSON.parse((await lines.next()).value ?? "");
  };
  for (const round of ["before", "after"]) {
    const cases: [string | Buffer, number][] = [
      ["{not json", -32700],
      [Buffer.from([0x22, 0xff, 0x22]), -32700],
      ["[]", -32600],
      ['{"jsonrpc":"2.0","id":1,"method":5}', -32600],
      [serializeRequest("no/such", {}), -32601],
      [serializeRequest("no/such", { sessionId: "x" }), -32601],
      [serializeRequest("_extension", {}), -32601],
      [serializeRequest("session/new", { cwd: 5 }), -32602],
      [serializeRequest("session/prompt", null), -32602],
    ];
    for (const [line, code] of cases) {
      assert.equal((await send(line)).error?.code, code, `${line}, ${round} initialize`);
    }
    kairo.stdin.write('\n{"jsonrpc":"2.0","method":"session/cancel","params":{}}\n');
    kairo.stdin.write('{"jsonrpc":"2.0","method":"no/such"}\n{"jsonrpc":"2.0","id":"x","result":{}}\n');
    if (round === "before")
      assert.equal(
        (await send(serializeRequest("initialize", { protocolVersion: 99 }))).result.protocolVersion,
        1,
      );
  }
  assert.ok(
    (await send(serializeRequest("session/new", { cwd: project.dir, mcpServers: [] }))).result.sessionId,
  );
});

test("an invalid request's error names its cause", async (t) => {
  const project = await Project.create(t, {}, [say("Fine.")]);
  const editor = await Editor.open(project);
  const openSession = (cwd: string) => editor.agent.request("session/new", { cwd, mcpServers: [] });
  await assert.rejects(openSession("relative"), { code: -32602, message: /absolute/ });
  await assert.rejects(openSession(project.resolvePath("nowhere")), { code: -32602, message: /nowhere/ });
  await assert.rejects(editor.setMode("yolo"), { code: -32602, message: /yolo/ });
  await assert.rejects(editor.prompt(" "), { code: -32602, message: /empty/ });
  await assert.rejects(editor.prompt("x".repeat(9 << 20)), { code: -32602, message: /8 MiB/ });
  await assert.rejects(editor.prompt({ type: "audio", mimeType: "audio/wav", data: "" }), {
    message: /audio/,
  });
  project.configure("max_steps = 'many'");
  await assert.rejects(openSession(project.dir), { message: /config\.toml.*max_steps/ });
  assert.equal(await editor.prompt("Go on."), "end_turn");
});

test("requests sent before EOF get responses", async (t) => {
  const kairo = (await Project.create(t, {}, [])).spawn(["acp"]);
  kairo.stdin.end(serializeRequest("initialize", { protocolVersion: 1 }));
  assert.equal(JSON.parse(await text(kairo.stdout)).result.agentInfo.name, "kairo");
});

for (const ending of ["closes its pipe", "sends SIGTERM"]) {
  test(`Kairo and its commands exit when the editor ${ending}`, async (t) => {
    const project = await Project.create(t, {}, [run("while :; do echo x >> ticks; sleep 0.02; done")]);
    const editor = await Editor.open(project);
    editor.answers = ["yes"];
    const turn = editor.prompt("Keep going.").catch(() => "lost");
    await waitUntil(() => project.hasFile("ticks"));
    if (ending === "sends SIGTERM") editor.kairo.kill();
    else editor.kairo.stdin.end();
    assert.deepEqual(await once(editor.kairo, "exit"), [0, null]);
    await turn;

    const ticks = project.read("ticks");
    const next = await Editor.open(project);
    await next.agent.request("session/load", {
      sessionId: editor.sessionId,
      cwd: project.dir,
      mcpServers: [],
    });
    assert.equal(next.getToolCalls()[0].status, "failed");
    assert.equal(project.read("ticks"), ticks);
  });
}

test("initialize offers an authentication method that the client can run", async (t) => {
  const project = await Project.create(t, {}, []);
  for (const terminal of [false, true]) {
    const kairo = project.spawn(["acp"]);
    const params = { protocolVersion: 1, clientCapabilities: { auth: { terminal } } };
    kairo.stdin.write(`${serializeRequest("initialize", params)}\n`);
    const [line] = await once(createInterface(kairo.stdout), "line");
    assert.deepEqual(JSON.parse(line).result.authMethods[0].args, terminal ? ["--set-up"] : undefined);
    kairo.stdin.end();
  }
});

test("a withheld or truncated reply has its own stop reason", async (t) => {
  const finish = (reason: string) => [
    { raw: `data: {"choices":[{"delta":{"content":"A"},"finish_reason":"${reason}"}]}\n\n` },
  ];
  // After a stall, the supervisor asks the model how to go on.
  const endTask = say('{"reasoning":"","next_worker":"FINISH"}');
  const steps = [finish("content_filter"), endTask, finish("length"), finish("length"), endTask];
  const project = await Project.create(t, {}, steps);
  project.configure(`provider = "openai"\nopenai.base_url = "${project.url}/v1"`);
  const editor = await Editor.open(project);
  assert.equal(await editor.prompt("Go on."), "refusal");
  assert.equal(await editor.prompt("Go on."), "max_tokens");
});
