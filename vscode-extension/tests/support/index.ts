// One code-server with the packaged extension serves all tests. Each test has a window and a project of its own.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { type BrowserContext, test as base, expect, type Page } from "@playwright/test";
import { Editor, writeFiles } from "./editor";
import { Model } from "./model";
import { getDependencyPath, startServer } from "./processes";

export * from "./model";
export { type Editor, expect, writeFiles };

const SETTINGS = {
  // With auto-save, no test would see an unsaved buffer.
  "files.autoSave": "off",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "extensions.ignoreRecommendations": true,
  "git.openRepositoryInParentFolders": "never",
  "remote.autoForwardPorts": false,
  "security.workspace.trust.enabled": false,
  "telemetry.telemetryLevel": "off",
  "workbench.colorTheme": "Default Dark Modern",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
  "workbench.tips.enabled": false,
  "workbench.welcomePage.walkthroughs.openOnInstall": false,
};

export class CodeServer {
  url = "";
  readonly home: string;
  readonly env: NodeJS.ProcessEnv;

  constructor(
    readonly root: string,
    model: Model,
  ) {
    this.home = path.join(root, "kairo");
    const withoutKairo = `${process.env.PATH}`
      .split(path.delimiter)
      .filter((directory) => !fs.existsSync(path.join(directory, "kairo")));
    // Nothing else is inherited, so no key or address of the developer's reaches Kairo.
    this.env = {
      PATH: [path.dirname(getDependencyPath("KAIRO_RIG_CODE_SERVER")), ...withoutKairo].join(path.delimiter),
      HOME: os.homedir(),
      XDG_CONFIG_HOME: path.join(root, "config"),
      XDG_DATA_HOME: path.join(root, "data"),
      EXTENSIONS_GALLERY: "{}",
      KAIRO_HOME: this.home,
      OLLAMA_BASE_URL: model.url,
      OPENAI_BASE_URL: `${model.url}/v1`,
    };
  }

  /** The binary that came out of the .vsix. */
  get kairo(): string {
    const extensions = path.join(this.root, "extensions");
    const installed = fs.readdirSync(extensions).find((name) => name.startsWith("kairo."));
    return path.join(extensions, `${installed}`, "bin/kairo");
  }

  /** Kairo's own settings have machine scope, which a remote editor stores separately. */
  setSettings(settings: object): void {
    const all = Object.entries({ ...SETTINGS, ...settings });
    const serializeScope = (machine: boolean): string =>
      JSON.stringify(Object.fromEntries(all.filter(([name]) => name.startsWith("kairo.") === machine)));
    writeFiles(path.join(this.root, "user"), {
      "User/settings.json": serializeScope(false),
      "Machine/settings.json": serializeScope(true),
    });
  }
}

interface OpenOptions {
  files?: Record<string, string>;
  settings?: object;
  /** The user's config.toml. */
  config?: string;
  /** One of `files`, to open as a workspace file instead of the directory. */
  workspace?: string;
  /** Runs after the files are written, before the window opens. */
  prepare?(directory: string): void;
  /** The expected status bar label once the window is ready; null skips the wait. */
  status?: RegExp | null;
}

interface WorkerFixtures {
  /** Tests with another name get a fresh editor installation, in a browser of its own. */
  installation: string;
  model: Model;
  server: CodeServer;
  profile: BrowserContext;
}

export const test = base.extend<
  { open(options?: OpenOptions): Promise<Editor>; freshScript: undefined },
  WorkerFixtures
>({
  installation: ["shared", { scope: "worker", option: true }],

  model: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const server = await startServer(getDependencyPath("KAIRO_SCRIPTED_MODEL"), []);
      await use(new Model(server.url));
      await server.stop();
    },
    { scope: "worker" },
  ],

  server: [
    async ({ model, installation }, use) => {
      const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), `kairo-vscode-${installation}-`)));
      const server = new CodeServer(root, model);
      const { env } = server;
      const program = getDependencyPath("KAIRO_RIG_CODE_SERVER");
      const directoryFlags = [
        "--user-data-dir",
        path.join(root, "user"),
        "--extensions-dir",
        path.join(root, "extensions"),
      ];
      const vsix = getDependencyPath("KAIRO_VSIX");
      execFileSync(program, [...directoryFlags, "--install-extension", vsix], { env, stdio: "pipe" });
      const flags =
        "--auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-proxy";
      const running = await startServer(program, [...directoryFlags, ...flags.split(" ")], { env });
      server.url = running.url;
      await use(server);
      await running.stop();
      fs.rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
    { scope: "worker", timeout: 240_000 },
  ],

  // Sharing the browser's caches makes each window open several times faster.
  profile: [
    async ({ browser }, use) => {
      const permissions = ["clipboard-read", "clipboard-write"];
      const profile = await browser.newContext({ viewport: { width: 1280, height: 800 }, permissions });
      profile.setDefaultTimeout(90_000);
      await use(profile);
      await profile.close();
    },
    { scope: "worker" },
  ],

  freshScript: [
    async ({ model }, use) => {
      await model.loadScript([]);
      await use(undefined);
      expect((await model.getState()).faults).toEqual([]);
    },
    { auto: true },
  ],

  async open({ server, profile }, use, info) {
    const page = await profile.newPage();
    page.on("dialog", (dialog) => dialog.accept());
    await use(
      async ({ files = {}, settings = {}, config = "", workspace, prepare, status = /ready/ } = {}) => {
        const directory = path.join(fs.mkdtempSync(path.join(server.root, "test-")), "shop");
        fs.mkdirSync(directory);
        writeFiles(directory, files);
        writeFiles(server.home, { "config.toml": config });
        server.setSettings(settings);
        prepare?.(directory);
        if (workspace)
          await openWorkspace(page, `${server.url}/?workspace=${path.join(directory, workspace)}`);
        else await page.goto(`${server.url}/?folder=${directory}`);
        const editor = new Editor(page, directory);
        if (status) await expect(editor.status).toHaveAttribute("aria-label", status, { timeout: 120_000 });
        return editor;
      },
    );
    if (info.status !== info.expectedStatus) await page.screenshot({ path: info.outputPath("failure.png") });
    await closePage(page);
  },
});

/** code-server often misses the folders of a workspace file that it has not read before, and opens an empty window. */
async function openWorkspace(page: Page, url: string): Promise<void> {
  await expect(async () => {
    await page.goto(url);
    await expect(page.locator(".statusbar")).toBeVisible();
    await expect(page.locator(".explorer-folders-view")).toBeVisible({ timeout: 10_000 });
  }).toPass();
}

/** A page that is merely closed leaves its extension host waiting for it to reconnect. */
async function closePage(page: Page): Promise<void> {
  await page.goto("about:blank");
  await page.close();
}
