import { edit, expect, read, run, say, sayCodeBlock, test } from "./support";
import { CART, RUN_TESTS, SHOP } from "./support/shop";

test("a request edits an unsaved buffer, sees the tests fail, and corrects it", async ({ open, model }) => {
  await model.loadScript([
    read("cart.py"),
    edit("cart.py", "sum(prices) - discount", "sum(prices) * discount / 100"),
    run(RUN_TESTS),
    edit("cart.py", "* discount / 100", "* (100 - discount) / 100"),
    run(RUN_TESTS),
    say("The discount is a **percentage** now."),
  ]);
  const editor = await open({ files: SHOP });
  await editor.openFile("cart.py");
  await editor.page.keyboard.type("# not saved\n");
  await expect(editor.getTab("cart.py")).toHaveClass(/dirty/);
  await editor.openChat();
  await editor.send("Make the failing test pass.");

  // The tests run first, and the user's own typing is not saved for them unasked.
  await expect(editor.getButton("Save")).toBeVisible();
  expect(editor.readFromDisk("cart.py")).toBe(CART);
  await editor.takeScreenshot("main-job-question");
  await editor.getButton("Save").click();

  await expect(await editor.waitForTurnEnd()).toContainText("Done, verified");
  expect(await model.getLastMessage(0)).toContain("AssertionError: 190 != 180");
  expect(await model.getLastMessage(1)).toContain("# not saved");
  expect(await model.getLastMessage(3)).toContain("AssertionError: 20.0 != 180");
  expect(await model.getLastMessage(5)).toContain("OK");
  expect(editor.readFromDisk("cart.py")).toBe(
    `# not saved\n${CART.replace("- discount", "* (100 - discount) / 100")}`,
  );
  await expect(editor.chat.locator(".markdown strong")).toHaveText("percentage");
  await expect(editor.chat.locator(".diff-card")).toHaveCount(2);
  await expect(editor.chat.locator(".tool.failed")).toContainText([RUN_TESTS, RUN_TESTS]);
  await editor.takeScreenshot("main-job");
});

test("Refactor with Kairo rewrites a selection, and one undo restores it", async ({ open, model }) => {
  const rewritten = 'def describe(prices):\n    return " ".join(map(str, prices))';
  await model.loadScript([sayCodeBlock(rewritten)]);
  const editor = await open({ files: SHOP });
  await editor.openFile("cart.py");
  await editor.selectLines(5, 9);
  await editor.runCodeAction("Refactor with Kairo");
  await editor.submitInput("Refactor with Kairo", "Use join");

  await expect(editor.page.locator(".monaco-diff-editor .line-insert").first()).toBeVisible();
  await editor.takeScreenshot("refactor-preview");
  expect(await model.getConversation()).toContain("Use join");
  await expect(editor.getTab("cart.py")).not.toHaveClass(/dirty/);
  await editor.page.getByRole("button", { name: /^Accept Proposal/ }).click();

  await expect.poll(() => editor.getText("cart.py")).toBe(`${CART.split("def describe")[0]}${rewritten}\n`);
  await editor.focusFile("cart.py");
  await editor.pressKeys("Control+z");
  await expect.poll(() => editor.getText("cart.py")).toBe(CART);
});

test("saving for a command runs no formatter, in any tab", async ({ open, model }) => {
  await model.loadScript([
    read("a.json"),
    read("b.json"),
    edit("a.json", "1", "[2,3]"),
    edit("b.json", "1", "[4,5]"),
    run("cat a.json b.json"),
    say("Done."),
  ]);
  const editor = await open({
    files: { "a.json": '{"a":1}  \n', "b.json": '{"b":1}  \n' },
    settings: { "editor.formatOnSave": true, "files.trimTrailingWhitespace": true },
  });
  await editor.openFile("a.json");
  await editor.openFile("b.json");
  await editor.openChat();
  await editor.send("Change both.");
  await editor.waitForTurnEnd();

  expect(await model.getLastMessage()).toContain('{"a":[2,3]}  \n{"b":[4,5]}');
  expect(editor.readFromDisk("b.json")).toBe('{"b":[4,5]}  \n');
  await expect(editor.page.locator(".tab.dirty")).toHaveCount(0);
  await expect(editor.getTab("b.json")).toHaveAttribute("aria-selected", "true");
  await expect(editor.input).toBeFocused();
});
