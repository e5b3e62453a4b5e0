// A window of real VS Code, driven as a user would.

import * as fs from "node:fs";
import * as path from "node:path";
import { expect, type FrameLocator, type Locator, type Page } from "@playwright/test";

export function writeFiles(directory: string, files: Record<string, string>): void {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(directory, name)), { recursive: true });
    fs.writeFileSync(path.join(directory, name), text);
  }
}

export class Editor {
  readonly chat: FrameLocator;
  readonly input: Locator;
  readonly status: Locator;
  readonly quickInput: Locator;
  readonly toasts: Locator;

  constructor(
    readonly page: Page,
    readonly directory: string,
  ) {
    this.chat = page
      .frameLocator('iframe.webview.ready[src*="purpose=webviewView"]')
      .frameLocator("#active-frame");
    this.input = this.chat.getByRole("textbox", { name: "Message Kairo" });
    this.status = page.locator('.statusbar-item[id="kairo.kairo.status"] a');
    this.quickInput = page.locator(".quick-input-box input");
    this.toasts = page.locator(".notification-toast");
  }

  readFromDisk(name: string): string {
    return fs.readFileSync(path.join(this.directory, name), "utf8");
  }

  async waitForStatus(text: RegExp): Promise<void> {
    await expect(this.status).toHaveAttribute("aria-label", text);
  }

  async runCommand(title: string): Promise<void> {
    // The palette closes if an editor takes the focus, as one does a moment after a diff closes.
    await expect(async () => {
      await this.page.keyboard.press("F1");
      await this.quickInput.fill(`>${title}`, { timeout: 10_000 });
      await expect(this.getQuickPickRow(title)).toBeVisible({ timeout: 10_000 });
    }).toPass();
    await this.pick(title);
  }

  getQuickPickRow(text: string): Locator {
    return this.page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first();
  }

  async pick(text: string): Promise<void> {
    await this.getQuickPickRow(text).click();
  }

  /** Answers the input box that shows this text. */
  async submitInput(prompt: string, value: string): Promise<void> {
    await expect(this.page.locator(".quick-input-widget")).toContainText(prompt);
    await this.quickInput.fill(value);
    await this.quickInput.press("Enter");
  }

  async confirm(button: string): Promise<void> {
    await this.page.locator(".monaco-dialog-box").getByRole("button", { name: button, exact: true }).click();
  }

  async showView(name: string): Promise<void> {
    await this.page.locator(`.activitybar li:has(> a[aria-label^="${name}"])`).click();
  }

  /** Opens a file that is in the workspace root, and focuses its editor. */
  async openFile(name: string): Promise<void> {
    const explorer = this.page.locator(".explorer-folders-view");
    if (!(await explorer.isVisible())) await this.showView("Explorer");
    await explorer.getByText(name, { exact: true }).dblclick();
    await this.focusFile(name);
  }

  async focusFile(name: string): Promise<void> {
    await this.getTab(name).click();
    await this.getCodeEditor(name).locator(".view-line").first().click();
    await this.pressKeys("Control+Home");
  }

  getTab(name: string): Locator {
    return this.page
      .locator(".tabs-container .tab")
      .filter({ has: this.page.getByText(name, { exact: true }) });
  }

  getCodeEditor(name: string): Locator {
    return this.page.locator(`.editor-instance > .monaco-editor[data-uri$="/${encodeURIComponent(name)}"]`);
  }

  /** The lines in view, in order. */
  async getText(name: string): Promise<string> {
    const lines = await this.getCodeEditor(name)
      .locator(".view-lines > .view-line")
      .evaluateAll((all) =>
        all.map((line) => ({ top: (line as HTMLElement).offsetTop, text: line.textContent })),
      );
    const ordered = lines.sort((a, b) => a.top - b.top).map((line) => line.text);
    return ordered.join("\n").replaceAll("\u00a0", " ");
  }

  async pressKeys(...keys: string[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Selects whole lines of the focused editor, counted from 1. */
  async selectLines(first: number, last: number): Promise<void> {
    await this.pressKeys("Control+Home", ...Array(first - 1).fill("ArrowDown"));
    await this.pressKeys(...Array(last - first + 1).fill("Shift+ArrowDown"));
  }

  async runCodeAction(title: string): Promise<void> {
    const rows = this.page.locator(".action-widget .monaco-list-row");
    await expect(async () => {
      if (await rows.first().isVisible()) await this.pressKeys("Escape");
      await this.pressKeys("Control+.");
      await expect(rows.filter({ hasText: title })).toBeVisible({ timeout: 10_000 });
    }).toPass();
    // An overlay blocks clicks.
    const focused = rows.and(this.page.locator(".focused"));
    while (!(await focused.textContent())?.includes(title)) await this.pressKeys("ArrowDown");
    await this.pressKeys("Enter");
  }

  async openChat(): Promise<void> {
    if (!(await this.input.isVisible())) await this.showView("Kairo");
    await expect(this.input).toBeVisible();
  }

  getButton(name: string | RegExp): Locator {
    return this.chat.getByRole("button", { name, exact: true });
  }

  async send(text: string): Promise<void> {
    await this.input.fill(text);
    await expect(this.getButton("Send")).toBeEnabled();
    await this.input.press("Enter");
  }

  /** Waits until the chat shows `turnCount` finished turns, and returns the last one's status element. */
  async waitForTurnEnd(turnCount = 1): Promise<Locator> {
    await expect(this.chat.locator(".verdict")).toHaveCount(turnCount);
    await expect(this.getButton("Stop")).toBeHidden();
    return this.chat.locator(".verdict").last();
  }

  async setSideBarWidth(width: number): Promise<void> {
    const box = await this.page.locator(".part.sidebar").boundingBox();
    if (!box) throw new Error("the side bar is hidden");
    await this.page.mouse.move(box.x + box.width, 400);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + width, 400, { steps: 2 });
    await this.page.mouse.up();
  }

  /** Saves a screenshot for manual review, in the directory that `KAIRO_SCREENSHOTS` names. */
  async takeScreenshot(name: string): Promise<void> {
    const directory = process.env.KAIRO_SCREENSHOTS;
    if (directory) await this.page.screenshot({ path: path.join(directory, `${name}.png`) });
  }
}
