import { call, edit, expect, read, say, test } from "./support";

const LINES = Array.from({ length: 30 }, (_, index) => `item ${index + 1} costs little\n`).join("");
const raisePrices = (text: string, ...items: number[]): string =>
  items.reduce((all, item) => all.replace(`item ${item} costs little`, `item ${item} costs much`), text);
const write = (path: string, content: string) => call("write_file", { path, content });

test("a turn's changes open in the diff editor, and revert by hunk, by file or whole", async ({
  open,
  model,
}) => {
  await model.loadScript([
    [...read("a.txt"), ...read("b.txt")],
    [
      ...write("a.txt", raisePrices(LINES, 2, 15, 29)),
      ...edit("b.txt", "old", "new"),
      ...write("sub/c.txt", "made\n"),
    ],
    say("Changed three."),
  ]);
  const editor = await open({ files: { "a.txt": LINES, "b.txt": "the old text\n" } });
  const changes = editor.chat.getByRole("region", { name: "Changes of turn 1" });
  await editor.openChat();
  await editor.send("Change them.");
  await expect(changes).toContainText("3 files changed");
  await expect(editor.chat.locator(".diff-card").first().locator("mark").first()).toHaveText("little");

  await editor.getButton("Open all changes").click();
  await expect(editor.page.locator(".multiDiffEditor")).toContainText("b.txt");
  await editor.getButton("Open changes of a.txt").click();
  await expect(editor.getTab("a.txt (Kairo, turn 1)")).toBeVisible();
  await expect(editor.page.locator(".monaco-diff-editor .line-insert:visible").first()).toBeVisible();

  await editor.getButton("Keep b.txt").click();
  await expect(editor.getButton("Keep b.txt")).toHaveCount(0);
  await changes.getByRole("button", { name: /modified a.txt/ }).click();
  await editor.getButton("Keep hunk 3 of a.txt").click();
  await editor.takeScreenshot("review");
  await editor.getButton("Revert hunk 2 of a.txt").click();
  await expect(changes.locator(".hunk")).toHaveCount(2);
  await expect(changes.locator(".diff-line.added")).toHaveText([/item 2 costs much/, /item 29 costs much/]);
  await expect(changes.locator(".hunk-head")).toHaveText(["Hunk 1 of 2", "Hunk 2 of 2Kept"]);
  await expect(editor.chat.locator(".notice")).toHaveText("Restored a.txt");

  await editor.getButton("Revert sub/c.txt").click();
  await expect(changes).toContainText("2 files changed");
  expect(() => editor.readFromDisk("sub/c.txt")).toThrow();

  await editor.getButton("Revert").click();
  await expect(editor.chat.getByText("No changes remain from this turn")).toBeVisible();
  await editor.runCommand("File: Save All Files");
  await expect
    .poll(() => [editor.readFromDisk("a.txt"), editor.readFromDisk("b.txt")])
    .toEqual([LINES, "the old text\n"]);
  await editor.takeScreenshot("reverted");
});

test("the files are restored to before an earlier turn", async ({ open, model }) => {
  const createTurnSteps = (from: string, to: string) => [edit("a.txt", from, to), say("Done.")];
  await model.loadScript([
    read("a.txt"),
    ...createTurnSteps("zero", "one"),
    ...createTurnSteps("one", "two"),
    ...createTurnSteps("two", "three"),
  ]);
  const editor = await open({ files: { "a.txt": "zero\n" } });
  await editor.openChat();
  for (const count of [1, 2, 3]) {
    await editor.send("Count up.");
    await editor.waitForTurnEnd(count);
  }
  await editor.getButton("Keep").first().click();
  await expect(editor.chat.getByText("Kept")).toBeVisible();

  await editor.getButton("Restore files to before this message").nth(1).click();
  await editor.confirm("Restore");
  await expect(editor.chat.getByText("No changes remain from this turn")).toHaveCount(2);
  expect(editor.readFromDisk("a.txt")).toBe("one\n");
});

test("in review mode, only the picked hunks of an edit are written", async ({ open, model }) => {
  await model.loadScript([read("a.txt"), write("a.txt", raisePrices(LINES, 2, 29)), say("Done.")]);
  const editor = await open({ files: { "a.txt": LINES } });
  await editor.openChat();
  await editor.chat.getByRole("combobox", { name: "Mode" }).selectOption("Review");
  await editor.send("Raise two prices.");

  await editor.chat.getByRole("checkbox", { name: "Include hunk 1" }).uncheck();
  expect(editor.readFromDisk("a.txt")).toBe(LINES);
  await editor.takeScreenshot("review-question");
  await editor.getButton("Accept 1 of 2").click();
  await editor.waitForTurnEnd();
  expect(editor.readFromDisk("a.txt")).toBe(raisePrices(LINES, 29));
});
