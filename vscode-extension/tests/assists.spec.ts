import { execFileSync } from "node:child_process";
import { type Editor, edit, expect, read, say, sayCodeBlock, test, writeFiles } from "./support";
import { CART, SHOP } from "./support/shop";

const TOTAL = "def total(prices, discount=0):\n";

async function waitForPreview(editor: Editor, name: string): Promise<void> {
  await expect(editor.getTab(`${name} (Kairo's proposal)`)).toBeVisible();
  await expect(editor.page.locator(".statusbar")).toContainText("Accept (Ctrl+Enter)");
}

test("a rewrite is rejected, cancelled or accepted from the keyboard", async ({ open, model }) => {
  await model.loadScript([
    sayCodeBlock(`${TOTAL}    return 0`),
    ["hold"],
    sayCodeBlock(`${TOTAL}    """The sum."""\n    return sum(prices) - discount`),
  ]);
  const editor = await open({ files: SHOP });
  await editor.openFile("cart.py");
  await editor.selectLines(1, 2);
  await editor.pressKeys("Control+Alt+r");
  await editor.submitInput("Refactor with Kairo", "");
  await waitForPreview(editor, "cart.py");
  await editor.pressKeys("Control+Backspace");
  await expect(editor.getTab("cart.py (Kairo's proposal)")).toBeHidden();
  await expect.poll(() => editor.getText("cart.py")).toBe(CART);

  await editor.runCommand("Kairo: Document");
  await model.waitForHolds();
  await editor.toasts.filter({ hasText: "documenting" }).getByRole("button", { name: "Cancel" }).click();
  await model.waitForHolds(0);

  await editor.runCommand("Kairo: Document");
  await waitForPreview(editor, "cart.py");
  await editor.pressKeys("Control+Enter");
  await expect
    .poll(() => editor.getText("cart.py"))
    .toBe(CART.replace(TOTAL, `${TOTAL}    """The sum."""\n`));
});

test("Fix with Kairo fixes a diagnostic, and a new one is reported to the agent", async ({ open, model }) => {
  await model.loadScript([sayCodeBlock('  "a": 1,', "json")]);
  const editor = await open({ files: { "a.json": '{\n  "a" 1,\n  "b": 2\n}\n' } });
  await editor.openFile("a.json");
  await expect(editor.page.locator(".squiggly-error").first()).toBeVisible();
  await editor.pressKeys("F8", "Escape");
  await editor.runCodeAction("Fix with Kairo");
  await waitForPreview(editor, "a.json");
  expect(await model.getConversation()).toContain("Colon expected");
  await editor.pressKeys("Control+Enter");
  await expect.poll(() => editor.getText("a.json")).toContain('"a": 1,');
  await expect(editor.page.locator(".squiggly-error")).toHaveCount(0);

  await model.loadScript([read("a.json"), edit("a.json", "1,", "1"), ["hold", ...say("Done.")]], {
    otherwise: say("I see."),
  });
  await editor.openChat();
  await editor.send("Drop the comma.");
  await expect(editor.page.locator(".squiggly-error").first()).toBeVisible();
  await model.releaseHold();
  await editor.waitForTurnEnd();
  expect(await model.getConversation()).toContain("Expected comma");
});

test("Explain and Write Tests answer in the chat, and Apply merges a block into the file", async ({
  open,
  model,
}) => {
  const changed = `${TOTAL}    return max(0, sum(prices) - discount)`;
  await model.loadScript([[...say("It can go below zero. Try:\n\n"), ...sayCodeBlock(changed)]]);
  const editor = await open({ files: SHOP });
  await editor.openFile("cart.py");
  await editor.selectLines(1, 2);
  await editor.runCodeAction("Explain");
  await editor.waitForTurnEnd();
  await expect(editor.chat.locator(".request .chip")).toHaveText("cart.py:1-2");
  expect(await model.getConversation()).toContain("sum(prices) - discount");

  const merged = CART.replace("sum(prices) - discount", "max(0, $&)");
  await model.loadScript([sayCodeBlock(merged.trimEnd())]);
  await editor.getButton("Apply").click();
  await waitForPreview(editor, "cart.py");
  await editor.pressKeys("Control+Enter");
  await expect.poll(() => editor.getText("cart.py")).toBe(merged);

  await model.loadScript([say("There are tests already.")]);
  await editor.selectLines(5, 9);
  await editor.runCommand("Kairo: Write Tests");
  await expect(editor.chat.locator(".reply").last()).toHaveText("There are tests already.");
  expect(await model.getConversation()).toContain("for price in prices");
});

test("a commit message is written from the staged diff", async ({ open, model }) => {
  await model.loadScript([say("Add the cart")]);
  const editor = await open({
    files: SHOP,
    prepare(directory) {
      execFileSync("git", ["init", "--quiet"], { cwd: directory });
      execFileSync("git", ["add", "cart.py"], { cwd: directory });
      writeFiles(directory, { "cart.py": `${CART}# not staged\n` });
    },
  });
  await editor.showView("Source Control");
  await expect(editor.page.getByRole("treeitem", { name: /Staged Changes/ })).toBeVisible();
  await editor.runCommand("Kairo: Write Commit Message");
  await expect(editor.page.locator(".scm-editor .view-lines")).toHaveText(/^Add\sthe\scart$/);
  expect(await model.getConversation()).toContain("+def total");
  expect(await model.getConversation()).not.toContain("not staged");
});
