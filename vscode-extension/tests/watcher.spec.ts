import { edit, expect, read, say, test, writeFiles } from "./support";

test("a nudge is dismissed or handed to the agent, and so is a finding in the editor", async ({
  open,
  model,
}) => {
  const markup = "<b>bold</b> [run](command:x)";
  const editor = await open({ files: { "main.py": `x = 1  # TODO: name it\ny = 2  # FIXME: ${markup}\n` } });
  const nudges = editor.chat.getByRole("region", { name: "Nudges" }).getByRole("listitem");
  const nudge = (text: string) => nudges.filter({ hasText: text });
  await editor.waitForStatus(/Nudges: 2/);
  await editor.status.click();
  await expect(nudge(markup)).toBeVisible();
  await editor.takeScreenshot("nudges");
  expect(await model.getRequests()).toEqual([]);

  await nudge(markup).getByRole("button", { name: "Dismiss" }).click();
  await expect(nudges).toHaveCount(1);
  await model.loadScript([
    read("main.py"),
    edit("main.py", "x = 1  # TODO: name it", "count = 1"),
    say("Named."),
  ]);
  await nudge("name it").getByRole("button", { name: "Fix with Kairo" }).click();
  await editor.waitForTurnEnd();
  expect(await model.getLastMessage(0)).toMatch(/main.py:1.*name it/);
  expect(editor.readFromDisk("main.py")).toContain("count = 1\n");
  await expect(editor.chat.getByRole("region", { name: "Nudges" })).toBeHidden();

  writeFiles(editor.directory, { "main.py": "# HACK: first\n# HACK: second\n" });
  await editor.waitForStatus(/Nudges: 2/);
  await editor.openFile("main.py");
  await editor.runCodeAction("Dismiss");
  await editor.waitForStatus(/Nudges: 1/);
  await model.loadScript([say("On it.")]);
  await editor.pressKeys("ArrowDown");
  await editor.runCodeAction("Fix with Kairo");
  await expect(editor.chat.locator(".reply")).toHaveText("On it.");
  expect(await model.getLastMessage()).toContain("second");
});
