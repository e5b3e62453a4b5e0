import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, say, setUp } from "./support.js";

const buildExtensionConfig = (name, command, script) =>
  `[extensions.${name}]\ncommand = '${command}'\nargs = ['${join(import.meta.dirname, "..", script)}']\nrequired = true`;

test("the TypeScript example prompts the model again once", async (t) => {
  const { kairo, sent } = await setUp(t, {
    config: buildExtensionConfig("changelog", "node", "build/changelog.js"),
    steps: [call("write_file", { path: "a.txt", content: "a" }), say("Done."), say("It needs none.")],
  });
  assert.equal((await kairo.run("Add a file")).text, "It needs none.");
  assert.equal((await sent())[2], "Add a line about this change to CHANGELOG.md.");
});

test("the Python example redacts addresses in messages and files", async (t) => {
  const { kairo, dir, sent } = await setUp(t, {
    config: buildExtensionConfig("redact", "python3", "examples/python/redact.py"),
    steps: [call("read_file", { path: "a.txt" }), say("Done.")],
  });
  writeFileSync(join(dir, "a.txt"), "é two@example.com");
  assert.equal((await kairo.run("Ask one@example.com")).outcome.ending, "done");
  assert.deepEqual(await sent(), ["Ask [address]", "1\té [address]\n"]);
});
