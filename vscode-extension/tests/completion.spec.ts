import { expect, say, test } from "./support";
import { SHOP } from "./support/shop";

const facts = { capabilities: ["completion", "tools", "insert"] };

test("inline completion starts with a model, follows typing, and is cancelled by it", async ({
  open,
  model,
}) => {
  await model.loadScript([], { facts });
  const editor = await open({ files: SHOP, settings: { "editor.autoClosingBrackets": "never" } });
  const { keyboard } = editor.page;
  const ghost = editor.page.locator(".ghost-text-decoration, .ghost-text-decoration-preview");
  const getSuggestion = async (): Promise<string> => (await ghost.allTextContents()).join("");
  await editor.openFile("cart.py");
  await keyboard.type("import math\n");

  await editor.runCommand("Kairo: Choose Completion Model");
  await editor.pick("scripted");
  await editor.waitForStatus(/completing with scripted/);
  expect(await model.getRequests()).toEqual([]);

  await model.loadScript([], { facts, otherwise: say("ATE=0.2") });
  await editor.focusFile("cart.py");
  await editor.pressKeys("ArrowDown");
  await keyboard.press("Enter");
  await editor.pressKeys("ArrowUp");
  await keyboard.type("R");
  await expect.poll(getSuggestion).toBe("ATE=0.2");
  const { prompt, suffix } = (await model.getRequests()).at(-1)?.body ?? {};
  expect(prompt).toMatch(/import math\nR$/);
  expect(suffix).toContain("def total");

  // With no step left, a request would fail the test.
  await model.loadScript([], { facts });
  await keyboard.type("AT");
  await expect.poll(getSuggestion).toBe("E=0.2");
  expect(await model.getRequests()).toEqual([]);
  await model.loadScript([], { facts, otherwise: ["hold"] });
  await editor.pressKeys("Tab");
  await expect.poll(() => editor.getText("cart.py")).toContain("import math\nRATE=0.2\n");

  // Each keystroke cancels the previous request.
  for (const key of "57") {
    await keyboard.type(key);
    await expect.poll(async () => (await model.getRequests()).at(-1)?.body.prompt?.at(-1)).toBe(key);
    await model.waitForHolds(1);
  }
});

test("a file of secrets reaches no model, and completion keeps the chat's context size", async ({
  open,
  model,
}) => {
  await model.loadScript([], { facts, otherwise: say("X") });
  const editor = await open({
    files: { ...SHOP, ".env": "KEY=fake-marker-123\n" },
    settings: { "kairo.completionModel": "scripted" },
  });
  await editor.openFile(".env");
  await editor.pressKeys("Control+End");
  await editor.page.keyboard.type("OTHER=");
  await editor.runCommand("Trigger Inline Suggestion");
  await editor.pressKeys("Control+a", "Control+Alt+k");
  await expect(editor.chat.locator(".chip")).toContainText(".env");
  await editor.send("What is set here?");
  await editor.waitForTurnEnd();

  await editor.openFile("test_cart.py");
  await editor.pressKeys("Control+End");
  await editor.page.keyboard.type("y");
  await expect(editor.page.locator(".ghost-text-decoration").first()).toBeVisible();
  const requests = await model.getRequests();
  expect(JSON.stringify(requests)).not.toContain("fake-marker-123");
  // Ollama reloads a model whose context size changes.
  expect(new Set(requests.map(({ path }) => path))).toEqual(new Set(["/api/chat", "/api/generate"]));
  expect([...new Set(requests.map(({ body }) => body.options?.num_ctx))]).toEqual([expect.any(Number)]);
});
