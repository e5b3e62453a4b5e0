// The client's file access, with the behaviour of real editors.

import assert from "node:assert/strict";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Editor, FILE_ACCESS } from "./support/editor";
import { call, edit, Project, run, say, waitUntil } from "./support/project";

const readStep = (path: string) => call("read_file", { path });

test("unsaved text is read and edited through the editor, under the editor's symlinked path", async (t) => {
  const project = await Project.create(t, { "a.txt": "old\n" }, [
    readStep("a.txt"),
    edit("a.txt", "old", "new"),
    say("Ok."),
  ]);
  const cwd = join(project.root, "link");
  symlinkSync(project.dir, cwd, "junction");
  const editor = await Editor.open(project, FILE_ACCESS, { cwd });
  editor.buffers.set(join(cwd, "a.txt"), "old\ntyped 🙂\n");
  await editor.prompt("Edit it.");

  assert.match(await project.getLastMessage(1), /typed 🙂/);
  assert.deepEqual(editor.writtenPaths, [join(cwd, "a.txt")]);
  assert.equal(project.read("a.txt"), "new\ntyped 🙂\n");
});

test("typing while an edit waits for its review is kept", async (t) => {
  const text = `old\n${"same\n".repeat(10)}`;
  const project = await Project.create(t, { "a.txt": text }, [edit("a.txt", "old", "new"), say("Ok.")]);
  const editor = await Editor.open(project, FILE_ACCESS);
  await editor.setMode("review");
  editor.answers.shift = () => {
    editor.buffers.set(project.resolvePath("a.txt"), `${text}typed\n`);
    return "yes";
  };
  await editor.prompt("Edit it.");
  assert.equal(project.read("a.txt"), `${text.replace("old", "new")}typed\n`);
});

test("line endings, a byte-order mark and a legacy encoding survive an editor that normalizes them", async (t) => {
  const files = {
    "mixed.txt": Buffer.from("old\r\nb\nc\r\n"),
    "bom.txt": Buffer.from("\ufeffold\nb\n"),
    "latin.txt": Buffer.from("old\ncafé\n", "latin1"),
  };
  const names = Object.keys(files);
  const createEditSteps = (from: string, to: string) => names.flatMap((name) => edit(name, from, to));
  const project = await Project.create(t, files, [
    createEditSteps("old", "mid"),
    createEditSteps("mid", "new"),
    say("Ok."),
  ]);
  const editor = await Editor.open(project, FILE_ACCESS);
  for (const name of names)
    editor.buffers.set(project.resolvePath(name), project.read(name).replace(/\r|\ufeff/g, ""));
  await editor.prompt("Edit them.");

  for (const [name, bytes] of Object.entries(files)) {
    assert.equal(
      readFileSync(project.resolvePath(name), "latin1"),
      bytes.toString("latin1").replace("old", "new"),
    );
  }
});

test("a stale buffer does not revert a command's change", async (t) => {
  const steps = [readStep("a.txt"), run("echo added >> a.txt"), edit("a.txt", "old", "new"), say("Ok.")];
  const project = await Project.create(t, { "a.txt": "old\n" }, steps);
  const editor = await Editor.open(project, FILE_ACCESS);
  editor.answers = ["yes"];
  editor.buffers.set(project.resolvePath("a.txt"), "old\n");
  await editor.prompt("Edit it.");
  assert.equal(project.read("a.txt"), "new\nadded\n");
});

test("the user's typing is saved before a command only if they agree", async (t) => {
  const steps = () => [readStep("a.txt"), run("cat a.txt"), say("Ok.")];
  const project = await Project.create(t, { "a.txt": "saved\n" }, [...steps(), ...steps()]);
  const editor = await Editor.open(project, FILE_ACCESS);
  editor.buffers.set(project.resolvePath("a.txt"), "typed\n");
  const answerSaving = (answer: string) => {
    editor.answers.shift = () =>
      editor.questions.at(-1)?.toolCall.title?.startsWith("Save") ? answer : "yes";
  };
  answerSaving("no");
  await editor.prompt("Show it.");
  assert.equal(project.read("a.txt"), "saved\n");
  assert.match(editor.getText(), /does not see the unsaved changes in a.txt/);
  answerSaving("yes");
  await editor.prompt("Show it.");
  assert.match(await project.getLastMessage(5), /typed/);
});

test("a write that fails or is dropped is reported as a failure", async (t) => {
  const steps = [edit("a.txt", "old", "new"), ["hold", ...edit("a.txt", "old", "newer")], say("Ok.")];
  const project = await Project.create(t, { "a.txt": "old\n" }, steps);
  const editor = await Editor.open(project, FILE_ACCESS);
  editor.write = () => assert.fail("the buffer is locked");
  const turn = editor.prompt("Edit it.");
  await waitUntil(async () => (await project.getModelState()).holding);
  editor.write = () => {};
  await project.releaseHold();
  await turn;

  assert.match(await project.getLastMessage(1), /not changed.*locked/s);
  assert.match(await project.getLastMessage(2), /not changed.*still the same/s);
  assert.equal(project.read("a.txt"), "old\n");
});

test("an editor that only reads keeps its unsaved text, and a saved file is edited on disk", async (t) => {
  const steps = [edit("a.txt", "old", "new"), edit("b.txt", "old", "new"), say("Ok.")];
  const project = await Project.create(t, { "a.txt": "old\n", "b.txt": "old\n" }, steps);
  const editor = await Editor.open(project, { fs: { readTextFile: true } });
  editor.buffers.set(project.resolvePath("a.txt"), "old\ntyped\n");
  await editor.prompt("Edit them.");
  assert.match(await project.getLastMessage(1), /save it first/);
  assert.deepEqual(
    [project.read("a.txt"), project.read("b.txt"), editor.writtenPaths],
    ["old\n", "new\n", []],
  );
});
