// Turns: streamed text, tool calls, questions, modes and cancel.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Editor, FILE_ACCESS } from "./support/editor";
import { call, edit, Project, run, say, waitUntil } from "./support/project";

const ADD = "add() { echo $(($1 - $2)); }\n";
const TEST = '. ./add.sh\necho "got $(add 2 3)"\n[ "$(add 2 3)" = 5 ]\n';

for (const [name, capabilities] of Object.entries({ with: FILE_ACCESS, without: {} })) {
  test(`a task reads, edits, sees a test fail, corrects and creates a file, ${name} file access`, async (t) => {
    const project = await Project.create(t, { "add.sh": ADD, "test.sh": TEST }, [
      [{ think: "Look first." }, ...say("I will read it."), ...call("read_file", { path: "add.sh" })],
      edit("add.sh", "$1 - $2", "$1 * $2"),
      run("sh test.sh"),
      edit("add.sh", "$1 * $2", "$1 + $2"),
      run("sh test.sh"),
      call("write_file", { path: "docs/é.md", content: "Adds 🙂" }),
      say("It adds now."),
    ]);
    const editor = await Editor.open(project, capabilities);
    editor.answers = ["yes", "yes"];
    assert.equal(await editor.prompt("Make the test pass."), "end_turn");

    assert.equal(project.read("add.sh"), ADD.replace("-", "+"));
    assert.equal(project.read("docs/é.md"), "Adds 🙂");
    assert.match(await project.getLastMessage(3), /got 6/);
    assert.equal(editor.getText(), "I will read it.It adds now.");
    assert.equal(editor.getText("agent_thought_chunk"), "Look first.");
    const calls = editor.getToolCalls();
    assert.deepEqual(
      calls.map(({ kind, title, status }) => `${kind}: ${title}: ${status}`),
      [
        "read: Read add.sh: completed",
        "edit: Edit add.sh: completed",
        "execute: sh test.sh: failed",
        "edit: Edit add.sh: completed",
        "execute: sh test.sh: completed",
        "edit: Write docs/é.md: completed",
      ],
    );
    const path = project.resolvePath("add.sh");
    assert.deepEqual(calls[1].content, [
      { type: "diff", path, oldText: ADD, newText: ADD.replace("-", "*") },
    ]);
    assert.deepEqual(calls[1].locations, [{ path, line: 1 }]);
    assert.match(JSON.stringify(calls[2].content), /got 6/);
    assert.deepEqual(calls[5].content, [
      { type: "diff", path: project.resolvePath("docs/é.md"), newText: "Adds 🙂" },
    ]);
    assert.equal(editor.getUpdates("session_info_update")[0].title, "Make the test pass.");
    assert.ok(editor.getUpdates("usage_update").every(({ used, size }) => used > 0 && used < size));
    assert.equal(editor.getUpdates("usage_update").length, 7);
  });
}

test("text streams, and a retried reply is not duplicated", async (t) => {
  const project = await Project.create(t, {}, [
    [...say("One two"), "hold", "disconnect"],
    say("One two three"),
  ]);
  const editor = await Editor.open(project);
  const turn = editor.prompt("Count up.");
  await waitUntil(() => editor.getText().startsWith("One"));
  await project.releaseHold();
  await turn;
  assert.equal(editor.getText(), "One two three");
});

test("a permission request is denied or allowed, in the call that raised it", async (t) => {
  const write = (path: string) => call("write_file", { path, content: "x" });
  const project = await Project.create(t, {}, [
    write("../no"),
    write("../odd"),
    write("../yes"),
    say("Over."),
  ]);
  const editor = await Editor.open(project);
  editor.answers = ["no", "never offered", "yes"];
  await editor.prompt("Write them.");

  assert.deepEqual(["../no", "../odd", "../yes"].map(project.hasFile), [false, false, true]);
  const [{ toolCall, options }] = editor.questions;
  assert.equal(toolCall.toolCallId, editor.getToolCalls()[0].toolCallId);
  assert.match(toolCall.title ?? "", /outside/);
  assert.deepEqual(
    options.map(({ kind }) => kind),
    ["allow_once", "reject_once"],
  );
  assert.deepEqual(
    editor.getToolCalls().map(({ status }) => status),
    ["failed", "failed", "completed"],
  );
});

test("cancel stops a reply, a question and a command, and the session continues", async (t) => {
  const project = await Project.create(t, {}, [
    [...say("Slowly"), "hold"],
    call("write_file", { path: "../outside", content: "x" }),
    run("echo begun; sleep 600"),
    say("Here."),
  ]);
  const editor = await Editor.open(project);
  const stages = [
    async () => (await project.getModelState()).holding,
    () => editor.questions.length,
    () => JSON.stringify(editor.getToolCalls()[1]?.content ?? "").includes("begun"),
  ];
  for (const isReached of stages) {
    const turn = editor.prompt("Go on.");
    await waitUntil(isReached);
    await editor.cancel();
    assert.equal(await turn, "cancelled");
    editor.answers = editor.questions.length ? ["yes"] : [];
  }
  assert.equal((await project.getModelState()).holding, 0);
  assert.equal(project.hasFile("../outside"), false);
  assert.ok(editor.getToolCalls().every(({ status }) => status === "failed"));
  await editor.cancel();
  assert.equal(await editor.prompt("Still there?"), "end_turn");
});

test("a message waits for the one before it, and a cancel reaches both", async (t) => {
  const project = await Project.create(t, {}, [["hold", ...say("One.")], say("Two."), ["hold"]]);
  const editor = await Editor.open(project);
  const turns = [editor.prompt("First."), editor.prompt("Second.")];
  await project.releaseHold();
  assert.deepEqual(await Promise.all(turns), ["end_turn", "end_turn"]);
  assert.equal(editor.getText(), "One.Two.");

  const stopped = [editor.prompt("Third."), editor.prompt("Fourth.")];
  await editor.cancel();
  assert.deepEqual(await Promise.all(stopped), ["cancelled", "cancelled"]);
});

test("plan mode only reads, review mode asks by hunk, and /undo reverts it", async (t) => {
  const text = `first\n${"same\n".repeat(10)}last\n`;
  const change = () => edit("a.txt", text, text.replace("first", "FIRST").replace("last", "LAST"));
  const project = await Project.create(t, { "a.txt": text }, [
    change(),
    say("A plan."),
    change(),
    say("Done."),
  ]);
  const editor = await Editor.open(project, FILE_ACCESS);
  await editor.setMode("plan");
  await editor.prompt("Shout.");
  assert.equal(project.read("a.txt"), text);

  await editor.agent.request("session/set_config_option", {
    sessionId: editor.sessionId,
    configId: "mode",
    value: "review",
  });
  assert.equal(editor.getUpdates("current_mode_update").at(-1)?.currentModeId, "review");
  editor.answers = ["pick", "no", "yes"];
  await editor.prompt("Shout.");
  assert.equal(project.read("a.txt"), text.replace("last", "LAST"));
  assert.deepEqual(
    editor.questions.map(({ toolCall }) => toolCall.content?.length),
    [2, 1, 1],
  );

  assert.equal(await editor.prompt("/undo"), "end_turn");
  assert.equal(project.read("a.txt"), text);
  assert.match(JSON.stringify(editor.getToolCalls().at(-1)?.content), /"oldText":"[^"]*LAST/);
});

test("images, links to files and embedded text reach the model, but not a secret", async (t) => {
  const secret = "TOKEN=k9Xq27vLmz40PwRt58Bn\n";
  const files = { "my notes.txt": "one\ntwo\nthree\n", ".env": secret };
  const project = await Project.create(t, files, [say("Seen.")], {
    capabilities: ["completion", "tools", "vision"],
  });
  const toFileUri = (name: string) => pathToFileURL(project.resolvePath(name)).href;
  const editor = await Editor.open(project);
  await editor.prompt(
    "Compare",
    { type: "resource_link", name: "notes", uri: `${toFileUri("my notes.txt")}#L2:2` },
    { type: "resource", resource: { uri: "zed:///agent/draft", text: "let draft = 1;" } },
    { type: "resource", resource: { uri: toFileUri(".env"), text: secret } },
    { type: "image", mimeType: "image/png", data: "aGVsbG8=" },
  );
  const message = (await project.getModelState()).requests[0].body.messages.at(-1);
  assert.deepEqual(message?.images, ["aGVsbG8="]);
  assert.match(message?.content ?? "", /two/);
  assert.match(message?.content ?? "", /let draft = 1;/);
  assert.doesNotMatch(message?.content ?? "", /three|k9Xq27/);
});

test("a model's failure is an error with its cause, and the step budget is a stop reason", async (t) => {
  const list = (path: string) => call("list_directory", { path });
  const project = await Project.create(t, { "a/b": "" }, [
    [{ status: 400 }, { raw: '{"error":"no good"}' }],
    list("."),
    list("a"),
  ]);
  project.configure("max_steps = 2");
  const editor = await Editor.open(project);
  await assert.rejects(editor.prompt("Go on."), { code: -32603, message: /no good/ });
  assert.equal(await editor.prompt("Go on."), "max_turn_requests");
  assert.match(editor.getText(), /Not done: /);
});
