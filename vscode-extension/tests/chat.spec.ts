import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { call, type Editor, edit, expect, read, run, say, test, writeFiles } from "./support";
import { CART, SHOP } from "./support/shop";

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

test("a reply streams as Markdown, with collapsed thinking, file links and a meter", async ({
  open,
  model,
}) => {
  const code = "def tax(price):\n    return price * 0.2";
  await model.loadScript([
    [
      { think: "Weighing the options." },
      { say: "## Plan\n\n1. Read `cart.py:5`, not `gone.py`\n" },
      "hold",
      { say: `2. Add this:\n\n\`\`\`python\n${code}\n\`\`\`\n\n| a | b |\n|---|--:|\n| 1 | 2 |` },
      { usage: { input: 8000, output: 192 } },
    ],
  ]);
  const editor = await open({ files: SHOP, config: "[ollama]\ncontext_window = 32768\n" });
  const { chat, page } = editor;
  await editor.openChat();
  await editor.takeScreenshot("empty");
  await editor.send("What next?");

  await expect(chat.getByRole("heading", { name: "Plan" })).toBeVisible();
  await editor.waitForStatus(/working/);
  await expect(chat.locator(".route")).toContainText("Coder");
  await expect(chat.getByText("Weighing the options.")).toBeHidden();
  await editor.getButton("Thought").click();
  await expect(chat.getByText("Weighing the options.")).toBeVisible();
  await model.releaseHold();
  await editor.waitForTurnEnd();

  await expect(chat.locator("ol > li")).toHaveCount(2);
  await expect(chat.getByRole("cell", { name: "2" })).toHaveCSS("text-align", "right");
  await expect(chat.locator(".code-block .hljs-keyword")).toHaveText(["def", "return"]);
  await expect(chat.getByRole("img", { name: "Context: 8,192 of 32,768 tokens" })).toHaveText("25%");

  await editor.getButton("cart.py:5").click();
  await expect(page.locator(".statusbar")).toContainText("Ln 5, Col 1");
  await expect(editor.getButton("gone.py")).toHaveCount(0);
  await editor.getButton("Copy").click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(code);
  await editor.getButton("Insert at cursor").click();
  await expect.poll(() => editor.getText("cart.py")).toContain(`${code}def describe`);
});

test("a command's output is live, a message steers the run, and Stop ends it", async ({ open, model }) => {
  await model.loadScript([
    run("echo started; until [ -f go ]; do sleep 0.1; done"),
    [{ say: "Half a " }, "hold"],
  ]);
  const editor = await open({ files: SHOP });
  await editor.openChat();
  await editor.send("Run it.");
  await expect(editor.chat.locator(".tool.running .output")).toHaveText("started");

  await editor.send("Mind the tax.");
  await expect(editor.chat.locator(".queued")).toContainText("Mind the tax.");
  await editor.takeScreenshot("steering");
  writeFiles(editor.directory, { go: "" });
  await model.waitForHolds();
  expect(await model.getLastMessage()).toContain("Mind the tax.");
  await expect(editor.chat.locator(".queued")).toHaveCount(0);
  await expect(editor.chat.locator(".bubble")).toHaveText(["Run it.", "Mind the tax."]);

  await editor.getButton("Stop").click();
  await expect(await editor.waitForTurnEnd()).toContainText("Stopped");
  await model.waitForHolds(0);
});

test("a question is answered in the chat: deny, once or always", async ({ open, model }) => {
  const answers = ["Deny", "Allow Once", "Always", undefined];
  await model.loadScript(answers.flatMap(() => [run("cp -v notes.txt copy.txt"), say("Done.")]));
  const editor = await open({ files: { "notes.txt": "my notes\n" }, config: "sandbox.enabled = false" });
  await editor.openChat();

  for (const [index, answer] of answers.entries()) {
    await editor.send("Copy my notes.");
    if (answer) {
      await editor.waitForStatus(/waiting for your answer/);
      await expect(editor.chat.locator(".question")).toContainText("cp -v notes.txt copy.txt");
      await editor.takeScreenshot("question");
      await editor.getButton(answer).click();
    }
    await editor.waitForTurnEnd(index + 1);
    expect((await model.getLastMessage()).includes("-> 'copy.txt'"), answer).toBe(answer !== "Deny");
  }
  await expect(editor.chat.locator(".answered strong")).toHaveText(["No", "Yes", "Always"]);
});

test("the check's result is shown, and plan mode changes nothing", async ({ open, model }) => {
  const fix = edit("cart.py", "- discount", "* (100 - discount) / 100");
  await model.loadScript([
    ...[read("cart.py"), fix, say("I may only read.")],
    ...[edit("cart.py", 'text = ""', "text = str()"), say("Tidied."), fix, say("Fixed.")],
  ]);
  const editor = await open({ files: SHOP, config: 'check = "python3 -m unittest"' });
  await editor.openChat();
  const mode = editor.chat.getByRole("combobox", { name: "Mode" });
  await mode.selectOption("Plan");
  await editor.send("Fix the test.");
  await editor.waitForTurnEnd();
  expect(editor.readFromDisk("cart.py")).toBe(CART);

  await mode.selectOption("Agent");
  await editor.send("Go ahead.");
  await expect(await editor.waitForTurnEnd(2)).toContainText("Done, verified");
  await expect(editor.chat.locator(".check")).toContainText([
    /Check failed.*AssertionError/s,
    /Check passed/,
  ]);
});

test("a turn is retried, edited and resent, and found again in the history", async ({ open, model }) => {
  const failure = [{ status: 400 }, { raw: '{"error":"out of ideas"}' }];
  await model.loadScript([failure, say("Apples."), say("About zebras."), say("Pears.")]);
  const editor = await open();
  const { chat } = editor;
  await editor.openChat();
  await editor.send("Name a fruit.");
  await expect(chat.locator(".reason")).toContainText("out of ideas");
  await editor.takeScreenshot("failure");

  await editor.getButton("Retry").click();
  await expect(chat.locator(".reply")).toHaveText(["Apples."]);
  await editor.waitForTurnEnd();
  await editor.input.fill("half a thought");
  await editor.getButton("Edit and resend").click();
  await expect(editor.input).toHaveValue("Name a fruit.");
  await editor.send("Name an animal.");
  await expect(chat.locator(".reply")).toHaveText(["About zebras."]);
  await expect(chat.locator(".bubble")).toHaveText(["Name an animal."]);
  await expect(editor.input).toHaveValue("half a thought");
  expect(await model.getConversation()).not.toContain("fruit");

  await editor.page.getByRole("button", { name: "New Chat" }).click();
  await expect(chat.getByRole("navigation", { name: "Recent chats" })).toContainText("Name a");
  await editor.send("Another one.");
  await editor.waitForTurnEnd();
  await editor.page.getByRole("button", { name: "Chat History" }).click();
  await expect(editor.getQuickPickRow("Another one.")).toBeVisible();
  await editor.quickInput.fill("zebras");
  await expect(editor.getQuickPickRow("Another one.")).toBeHidden();
  await editor.pick("Name a");
  await expect(chat.locator(".reply")).toHaveText(["About zebras."]);
});

test("a background chat keeps running, and notifies the user", async ({ open, model }) => {
  await model.loadScript([
    ["hold", ...read("../elsewhere.txt")],
    ["hold", ...say("Done without it.")],
  ]);
  const editor = await open();
  const switchToNewChat = async (): Promise<void> => {
    await model.waitForHolds();
    await editor.page.getByRole("button", { name: "New Chat" }).click();
    await editor.waitForStatus(/working in another chat/);
    await model.releaseHold();
  };
  const clickShow = (text: string) =>
    editor.toasts.filter({ hasText: text }).getByRole("button", { name: "Show" }).click();
  await editor.openChat();
  await editor.send("Read my notes.");
  await expect(editor.getButton("Stop")).toBeVisible();

  await switchToNewChat();
  await clickShow("waiting for your answer in another chat");
  await editor.getButton("Deny").click();
  await switchToNewChat();
  await editor.waitForStatus(/ready/);
  await clickShow("finished in another chat");
  await expect(editor.chat.locator(".reply")).toHaveText("Done without it.");
});

test("mentions and slash commands complete from the keyboard", async ({ open, model }) => {
  await model.loadScript([say("Seen.")]);
  const editor = await open({ files: SHOP });
  const options = editor.chat.getByRole("listbox", { name: "Suggestions" }).getByRole("option");
  await editor.openChat();
  await editor.input.pressSequentially("/");
  await expect(options.filter({ hasText: "explore" }).first()).toBeVisible();
  await editor.takeScreenshot("slash");
  await editor.input.press("Escape");
  await expect(options).toHaveCount(0);

  await editor.input.fill("Look at @test_ca");
  await expect(options.first()).toContainText("test_cart.py");
  await editor.input.press("Enter");
  await expect(editor.input).toHaveValue(/^Look at @test_cart.py ?$/);
  await editor.input.pressSequentially(" now");
  await editor.input.press("Enter");
  await editor.waitForTurnEnd();
  expect(await model.getConversation()).toContain("test_discount_is_a_percentage");
});

function paste(editor: Editor, type: string): Promise<void> {
  return editor.input.evaluate(
    (box, [base64, type]) => {
      const clipboardData = new DataTransfer();
      const bytes = Uint8Array.from(atob(`${base64}`), (character) => character.charCodeAt(0));
      clipboardData.items.add(new File([bytes], "pasted", { type }));
      box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    },
    [PIXEL, type],
  );
}

test("the selection and a pasted image are sent with the message", async ({ open, model }) => {
  await model.loadScript([say("Seen.")], { facts: { capabilities: ["completion", "tools", "vision"] } });
  const editor = await open({ files: SHOP });
  await editor.openFile("cart.py");
  await editor.selectLines(1, 2);
  await editor.pressKeys("Control+Alt+k");
  await expect(editor.input).toBeFocused();
  await editor.focusFile("cart.py");
  await editor.selectLines(6, 7);
  await expect(editor.chat.locator(".chip")).toHaveText(["cart.py:1-2", "cart.py:6-7"]);
  await editor.getButton("Remove cart.py:6-7").click();

  await paste(editor, "application/pdf");
  await expect(editor.chat.getByRole("alert")).toContainText("not a PNG");
  await paste(editor, "image/png");
  await expect(editor.chat.getByRole("img", { name: "Pasted attachment" })).toBeVisible();
  await editor.takeScreenshot("chips");
  await editor.send("What is this?");
  await editor.waitForTurnEnd();

  expect(await model.getConversation()).toContain("sum(prices) - discount");
  expect(await model.getConversation()).not.toContain("for price in prices");
  expect((await model.getRequests())[0]?.body.messages?.at(-1)?.images).toEqual([PIXEL]);
});

test("model and tool output is rendered as text, never as HTML", async ({ open, model }) => {
  const requestedUrls: unknown[] = [];
  const listener = createServer((request, response) => response.end(`${requestedUrls.push(request.url)}`));
  await once(listener.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  const markup = `<img src="${url}/tag" onerror="document.title='ran'"><script>document.title='ran'</script>`;
  const reply = [
    `![inline](${url}/inline) ![reference][r] ${markup}`,
    "[run](command:workbench.action.files.newUntitledFile) [script](javascript:alert(1)) [app](vscode://x/y)",
    `[web](${url}/page)`,
    `[r]: ${url}/reference`,
  ].join("\n\n");
  await model.loadScript([
    call("write_file", { path: "page.html", content: `${markup}\n<!-- \u202e -->` }),
    run("cat page.html"),
    say(reply),
  ]);
  const editor = await open();
  const { chat } = editor;
  await editor.openChat();
  await editor.send(markup);
  await editor.waitForTurnEnd();

  await chat.getByRole("button", { name: /cat page.html/ }).click();
  for (const selector of [".bubble", ".diff-card", ".output", ".markdown"]) {
    await expect(chat.locator(selector)).toContainText("<script>document.title='ran'</script>");
  }
  await expect(chat.locator(".diff-card")).toContainText("<!-- [U+202E] -->");
  await expect(chat.locator("main :is(img, script)")).toHaveCount(0);
  await expect(chat.getByRole("link")).toHaveText([`${url}/tag`, "web"]);

  // The content security policy blocks the request even if markup is injected.
  const blocked = await editor.input.evaluate(
    (_, url) =>
      new Promise((resolve) => {
        document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        new Image().src = `${url}/forced`;
      }),
    url,
  );
  expect(blocked).toBe("img-src");
  expect(requestedUrls).toEqual([]);
  listener.close();
});
