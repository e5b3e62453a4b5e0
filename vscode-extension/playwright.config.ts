import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  // One editor fully loads a small machine.
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  forbidOnly: Boolean(process.env.CI),
  projects: [
    { name: "editor", testMatch: "*.spec.ts" },
    { name: "bench", testMatch: "*.bench.ts" },
  ],
  use: {
    launchOptions: {
      executablePath: process.env.KAIRO_RIG_CHROMIUM,
      args: ["--disable-gpu", "--disable-background-networking", "--disable-component-update"],
    },
  },
});
