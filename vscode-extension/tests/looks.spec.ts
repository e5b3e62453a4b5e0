import axe from "axe-core";
import { call, type Editor, edit, expect, read, run, say, test, writeFiles } from "./support";
import { RUN_TESTS, SHOP } from "./support/shop";

const THEMES = {
  dark: "Dark Modern",
  light: "Light Modern",
  "high-contrast": "Dark High Contrast",
  "high-contrast-light": "Light High Contrast",
};

const TASK = [
  [{ think: "The test wants a percentage." }, ...read("cart.py"), ...run(RUN_TESTS)],
  [
    ...say("The discount is taken as an amount, but the test means a percentage."),
    ...edit("cart.py", "- discount", "* (100 - discount) / 100"),
  ],
  run(RUN_TESTS),
  [
    ...say(
      "`total` in `cart.py:2` now takes a **percentage**:\n\n```python\ntotal([50, 150], discount=10)  # 180.0\n```",
    ),
    { usage: { input: 2900, output: 120 } },
  ],
];

async function findViolations(editor: Editor): Promise<unknown[]> {
  const frame = await (await editor.input.elementHandle())?.ownerFrame();
  await frame?.evaluate(axe.source);
  const found = await frame?.evaluate(async () => {
    // The page is transparent, and axe cannot see the side bar behind it.
    document.body.style.background = "var(--vscode-sideBar-background)";
    const checker = (window as unknown as { axe: typeof axe }).axe;
    const { violations } = await checker.run("main", {
      runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
    });
    return violations.flatMap(({ id, nodes }) =>
      nodes.map((node) => `${id}: ${node.html} ${node.any[0]?.message}`),
    );
  });
  return found ?? ["the chat has no frame"];
}

test("the chat is accessible and fits, in each theme, narrow and wide", async ({ open, model }) => {
  await model.loadScript([...TASK, call("read_file", { path: "../elsewhere/notes.txt" })]);
  const editor = await open({ files: SHOP });
  await editor.page.setViewportSize({ width: 1120, height: 890 });
  await editor.openFile("cart.py");
  await editor.openChat();
  await editor.setSideBarWidth(440);
  await editor.send("Make the failing test pass.");
  await editor.waitForTurnEnd();
  await editor.getButton("Open changes of cart.py").click();
  await expect(editor.page.locator(".monaco-diff-editor .line-insert:visible").first()).toBeVisible();
  await editor.page.mouse.move(900, 600);
  await editor.takeScreenshot("task");
  writeFiles(editor.directory, { "tax.py": "# TODO: round half up, as the tax office does\n" });
  await editor.getButton(/from the watcher/).click();
  await editor.send("Now compare it with my notes.");
  await expect(editor.getButton("Deny")).toBeInViewport();

  for (const [kind, theme] of Object.entries(THEMES)) {
    await editor.runCommand("Preferences: Color Theme");
    await expect(editor.quickInput).toHaveAttribute("placeholder", /Select Color Theme/);
    await editor.quickInput.fill(theme);
    await editor.pick(theme);
    await expect(editor.chat.locator("body")).toHaveAttribute("data-vscode-theme-kind", `vscode-${kind}`);
    for (const width of [230, 760]) {
      await editor.setSideBarWidth(width);
      await expect.poll(() => editor.input.evaluate(() => window.innerWidth)).toBeCloseTo(width, -1.5);
      await expect(editor.getButton("Deny")).toBeInViewport();
      await editor.takeScreenshot(`${kind}-${width}`);
      for (const selector of [".scroller", ".toolbar", ".changes", ".nudges ul"]) {
        expect(
          await editor.chat.locator(selector).evaluate((box) => box.scrollWidth - box.clientWidth),
          selector,
        ).toBe(0);
      }
    }
    expect.soft(await findViolations(editor), kind).toEqual([]);
  }
  await editor.getButton("Stop").click();
  await editor.waitForTurnEnd(2);
});

test("a task is sent, allowed and reviewed without the mouse", async ({ open, model }) => {
  await model.loadScript([read("cart.py"), edit("cart.py", "- discount", "- 20"), say("Done.")]);
  const editor = await open({ files: SHOP });
  const { keyboard } = editor.page;
  const tabTo = async (name: string, key: string): Promise<void> => {
    await expect(editor.getButton(name)).toBeVisible();
    await expect(async () => {
      await keyboard.press(key);
      await expect(editor.getButton(name)).toBeFocused({ timeout: 1 });
    }).toPass({ intervals: [0] });
  };

  await editor.pressKeys("Control+Alt+k");
  await expect(editor.input).toBeFocused();
  await keyboard.type("First line");
  await editor.pressKeys("Shift+Enter");
  await keyboard.type("second line");
  await editor.pressKeys("Tab", "r", "Shift+Tab");
  await expect(editor.chat.getByRole("combobox", { name: "Mode" })).toHaveValue("review");
  await expect(editor.getButton("Send")).toBeEnabled();
  await editor.pressKeys("Enter");

  await expect(editor.chat.getByRole("status")).toContainText("Kairo asks");
  await tabTo("Accept", "Shift+Tab");
  await editor.pressKeys("Enter");
  await expect(editor.input).toBeFocused();
  await editor.waitForTurnEnd();
  await tabTo("Keep", "Shift+Tab");
  await editor.pressKeys("Space");
  await expect(editor.chat.getByText("Kept")).toBeVisible();

  await editor.pressKeys("Control+Alt+k");
  await expect(editor.input).toBeFocused();
  await editor.pressKeys("ArrowUp");
  await expect(editor.input).toHaveValue("First line\nsecond line");
});
