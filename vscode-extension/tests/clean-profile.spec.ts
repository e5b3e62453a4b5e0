// `cargo xtask vscode --check FILE` runs this file alone, on any package.

import { edit, expect, read, run, say, test } from "./support";
import { CART, RUN_TESTS, SHOP } from "./support/shop";

test.use({ installation: "clean" });

test("the package runs a task in a clean profile, with no kairo on PATH", async ({ open, model }) => {
  await model.loadScript([
    [...run("command -v kairo || echo none on the path"), ...read("cart.py")],
    edit("cart.py", "- discount", "* (100 - discount) / 100"),
    run(RUN_TESTS),
    say("It passes."),
  ]);
  const editor = await open({ files: SHOP });
  await editor.openChat();
  await editor.send("Make the failing test pass.");

  await expect(await editor.waitForTurnEnd()).toContainText("Done, verified");
  expect(editor.readFromDisk("cart.py")).toBe(CART.replace("- discount", "* (100 - discount) / 100"));
  expect(await model.getConversation()).toMatch(/^none on the path$/m);
  // Only the packaged WebAssembly can have marked these words.
  await expect(editor.chat.locator(".diff-card mark").first()).toBeVisible();
});
