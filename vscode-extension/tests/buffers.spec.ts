// The user continues working in a file while Kairo edits it.

import { edit, expect, read, run, say, test } from "./support";

test("an edit preserves typing, emoji and CRLF, and an undone edit is not reapplied", async ({
  open,
  model,
}) => {
  await model.loadScript([
    read("é #1.txt"),
    ["hold", ...edit("é #1.txt", "; b", "; c")],
    say("Renamed."),
    read("é #1.txt"),
    edit("é #1.txt", "last", "final"),
    run("cat *.txt"),
    say("Done."),
  ]);
  const editor = await open({ files: { "é #1.txt": '\ufefflet s="😀μ"; b\r\nlast\r\n' } });
  const getText = () => editor.getText("é #1.txt");
  await editor.openFile("é #1.txt");
  await editor.openChat();
  await editor.send("Rename b.");
  await model.waitForHolds();
  await editor.focusFile("é #1.txt");
  await editor.page.keyboard.type("// typed\n");
  await expect.poll(getText).toContain("// typed\nlet");
  await model.releaseHold();
  await editor.waitForTurnEnd();
  await expect.poll(getText).toBe('// typed\nlet s="😀μ"; c\nlast\n');

  await editor.focusFile("é #1.txt");
  await editor.pressKeys("Control+z");
  await expect.poll(getText).toBe('// typed\nlet s="😀μ"; b\nlast\n');
  await editor.send("Rename last.");
  await editor.getButton("Save").click();
  await editor.waitForTurnEnd(2);
  expect(editor.readFromDisk("é #1.txt")).toBe('\ufeff// typed\r\nlet s="😀μ"; b\r\nfinal\r\n');
});

test("a formatter that runs between two edits loses neither, and a declined save is reported", async ({
  open,
  model,
}) => {
  await model.loadScript([
    read("a.json"),
    edit("a.json", '"a":1', '"a":10'),
    ["hold", ...read("a.json")],
    edit("a.json", '"b": 2', '"b": 20'),
    ["hold", ...run("cat a.json")],
    say("Done."),
  ]);
  const editor = await open({
    files: { "a.json": '{"a":1,"b":2,}\n' },
    settings: { "editor.formatOnSave": true },
  });
  await editor.openFile("a.json");
  // The language server that formats is up once it has found the last comma.
  await expect(editor.page.locator(".squiggly-error, .squiggly-warning").first()).toBeVisible();
  await editor.openChat();
  await editor.send("Multiply both by ten.");
  await model.waitForHolds();
  await editor.focusFile("a.json");
  await editor.pressKeys("Control+s");
  await expect.poll(() => editor.readFromDisk("a.json")).toContain('"a": 10,\n');
  await model.releaseHold();

  await expect.poll(() => editor.getText("a.json")).toContain('"b": 20');
  await model.waitForHolds();
  await editor.pressKeys("Control+End", "Enter");
  await expect.poll(() => editor.getText("a.json")).toMatch(/}\n$/);
  await model.releaseHold();
  await editor.getButton("Don't Save").click();
  await editor.waitForTurnEnd();
  expect(await editor.getText("a.json")).toMatch(/"a": 10,\s+"b": 20/);
  expect(editor.readFromDisk("a.json")).not.toContain("20");
  expect(await model.getLastMessage()).toMatch(/unsaved|not saved/i);
});
