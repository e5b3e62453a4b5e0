import { execFileSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, request as forward, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import * as path from "node:path";
import { call, expect, read, say, test, writeFiles } from "./support";
import { SHOP } from "./support/shop";

test("with no model, the chat offers a download and shows its progress", async ({ open, model }) => {
  await model.loadScript([], { facts: { models: [] } });
  let pull: ServerResponse | undefined;
  const ollama = createServer((request, response) => {
    if (request.url === "/api/pull") {
      pull = response;
      response.write(
        `${JSON.stringify({ status: "pulling abc", digest: "abc", total: 200, completed: 50 })}\n`,
      );
    } else {
      const { method, headers } = request;
      const upstreamRequest = forward(`${model.url}${request.url}`, { method, headers });
      request
        .pipe(upstreamRequest)
        .on("response", (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 500)));
    }
  });
  await once(ollama.listen(0, "127.0.0.1").unref(), "listening");
  const settings = { "kairo.ollamaUrl": `http://127.0.0.1:${(ollama.address() as AddressInfo).port}` };
  const editor = await open({ settings, status: /model/ });
  await editor.openChat();

  const download = editor.getButton(/^Download /);
  const name = (await download.textContent())?.replace("Download ", "");
  await editor.takeScreenshot("no-model");
  await download.click();
  await expect(editor.chat.getByRole("progressbar")).toHaveAttribute("value", "0.25");
  await editor.takeScreenshot("pull");
  await model.loadScript([say("Ready.")], { facts: { models: [name] } });
  pull?.end('{"status":"success"}\n');
  await expect(editor.getButton(`Model: ${name}`)).toBeVisible();
  await expect(editor.chat.locator(".setup")).toHaveCount(0);

  await editor.send("Hello?");
  await expect(editor.chat.locator(".reply")).toHaveText("Ready.");
  ollama.close();
});

test("a provider, a key and a model are chosen, and the key reaches no file", async ({
  open,
  model,
  server,
}) => {
  const apiKey = "fake-key-for-the-test";
  const editor = await open();
  await model.loadScript([say("Hello.")], { facts: { apiKey, models: ["first", "second"] } });
  await editor.status.click();
  await editor.pick("Choose Provider");
  await editor.pick("OpenAI-compatible");
  await editor.submitInput("The server's address", `${model.url}/v1`);
  await editor.submitInput("secret storage", apiKey);
  await editor.pick("first");

  await editor.openChat();
  await editor.getButton("Model: first").click();
  await editor.pick("second");
  await expect(editor.getButton("Model: second")).toBeVisible();
  await editor.send("Hello?");
  await editor.waitForTurnEnd();
  expect(await model.getRequests()).toMatchObject([
    {
      path: "/v1/chat/completions",
      headers: { authorization: `Bearer ${apiKey}` },
      body: { model: "second" },
    },
  ]);
  const directories = [server.home, path.join(server.root, "user")];
  expect(() => execFileSync("grep", ["-r", apiKey, ...directories])).toThrow(
    expect.objectContaining({ status: 1 }),
  );
});

test("the walkthrough and the log open, and a missing binary is reported", async ({ open, server }) => {
  const editor = await open({
    settings: { "kairo.path": path.join(server.root, "nothing") },
    status: /not running/,
  });
  // VS Code registers walkthroughs some seconds after it starts, and until then shows its own.
  await expect(async () => {
    await editor.runCommand("Kairo: Get Started");
    await expect(editor.page.getByText("Kairo finds Ollama by itself")).toBeVisible({ timeout: 3000 });
  }).toPass();
  await editor.takeScreenshot("walkthrough");
  await editor.openChat();
  await editor.getButton("Show Log").click();
  await expect(editor.page.locator(".output-view .view-lines")).toContainText(/ENOENT/);
  await editor.takeScreenshot("not-running");

  server.setSettings({});
  await editor.waitForStatus(/ready/);
  await expect(editor.chat.locator(".setup")).toHaveCount(0);
});

test("a reloaded panel rejoins the task, and a crash leaves the thread intact", async ({
  open,
  model,
  server,
}) => {
  const launcher = path.join(server.root, "launcher");
  fs.writeFileSync(launcher, `#!/bin/sh\necho $$ > "$0.pid"\nexec "${server.kairo}" "$@"\n`, { mode: 0o755 });
  await model.loadScript([
    [...say("First half, "), "hold", ...say("second half.")],
    ["hold"],
    say("Back again."),
  ]);
  const editor = await open({ settings: { "kairo.path": launcher } });
  const replies = editor.chat.locator(".reply");
  await editor.openChat();
  await editor.send("Remember the walrus.");
  await expect(replies).toHaveText("First half,");

  await editor.input.fill("a draft");
  await editor.input.evaluate(() => document.body.classList.add("before-reload"));
  await editor.runCommand("Developer: Reload Webviews");
  await expect(editor.chat.locator("body:not(.before-reload) .reply")).toHaveText("First half,");
  await expect(editor.getButton("Stop")).toBeVisible();
  await expect(editor.input).toHaveValue("a draft");
  await model.releaseHold();
  await expect(replies).toHaveText("First half, second half.");
  await editor.waitForTurnEnd();

  await editor.send("Go on.");
  await model.waitForHolds();
  process.kill(Number(fs.readFileSync(`${launcher}.pid`, "utf8")), "SIGKILL");
  await expect(await editor.waitForTurnEnd(2)).toContainText("Interrupted");
  await editor.takeScreenshot("crashed");
  await editor.send("Still there?");
  await expect(replies).toHaveText(["First half, second half.", "Back again."]);
  expect(await model.getConversation()).toContain("walrus");

  await editor.waitForTurnEnd(3);
  await editor.page.reload();
  await expect(replies).toHaveText(["First half, second half.", "Back again."]);
});

test("in a multi-root workspace, a chat works in the folder that is picked", async ({ open, model }) => {
  const folders = [{ path: "front" }, { path: "back (é) #2" }];
  await model.loadScript([read("name.txt"), say("One."), read("name.txt"), say("See `name.txt`.")]);
  const editor = await open({
    workspace: "both.code-workspace",
    files: {
      "both.code-workspace": JSON.stringify({ folders }),
      "front/name.txt": "the front\n",
      "back (é) #2/name.txt": "the back\n",
    },
  });
  await editor.openChat();
  await editor.send("Which is this?");
  await editor.waitForTurnEnd();
  expect(await model.getLastMessage()).toContain("the front");

  await editor.getButton("Folder: front").click();
  await editor.pick("back");
  await expect(editor.getButton("Folder: back (é) #2")).toBeVisible();
  await editor.send("And this?");
  await editor.getButton("name.txt").click();
  expect(await model.getLastMessage()).toContain("the back");
  await expect.poll(() => editor.getText("name.txt")).toBe("the back\n");
});

test("an untrusted workspace is only read, and a project's configuration waits for trust", async ({
  open,
  model,
}) => {
  const write = call("write_file", { path: "new.txt", content: "made\n" });
  await model.loadScript([write, say("Refused."), write, say("Written.")]);
  const editor = await open({
    files: SHOP,
    settings: { "security.workspace.trust.enabled": true, "security.workspace.trust.startupPrompt": "never" },
    prepare: (directory) =>
      writeFiles(directory, {
        ".kairo/config.toml": 'check = "echo checked"\n',
        ".vscode/settings.json": '{"kairo.path": "/nowhere", "kairo.model": "from-the-project"}',
      }),
  });
  await editor.openChat();
  await editor.send("Make a file.");
  await editor.waitForTurnEnd();
  expect(() => editor.readFromDisk("new.txt")).toThrow();
  await editor.takeScreenshot("restricted");

  await editor.getButton("Manage Trust").click();
  await editor.page
    .locator(".workspace-trust-editor")
    .getByRole("button", { name: /^Trust/ })
    .first()
    .click();
  await expect(editor.getButton("Review…")).toBeVisible();
  await editor.runCommand("View: Close All Editors");
  await editor.getButton("Review…").click();
  await expect(editor.page.locator(".monaco-dialog-box")).toContainText("echo checked");
  await editor.confirm("Trust");
  await expect(editor.chat.locator(".setup")).toHaveCount(0);
  await editor.send("Try again.");
  await editor.waitForTurnEnd(2);
  expect(editor.readFromDisk("new.txt")).toBe("made\n");
  await expect(editor.chat.locator(".check")).toContainText("Check passed");
  await expect(editor.getButton("Model: scripted")).toBeVisible();
});
