// `cargo xtask bench vscode`: chat performance with a thread of 2,000 messages. It prints figures and sets no thresholds.

import { setTimeout as sleep } from "node:timers/promises";
import { type Editor, expect, say, test } from "./support";
import { generateMarkdown, storeThread } from "./support/long-thread";

const TURN_COUNT = 1000;
const OPEN_COUNT = 7;
/** 200 characters every 20 ms is some 2,500 tokens a second, faster than any model streams. */
const CHUNKS = generateMarkdown(50_000).match(/.{1,200}/gs) ?? [];
const CHUNK_DELAY_MS = 20;

/** Milliseconds from the click on a recent chat to the frame that shows its last reply. */
async function timeOpening(editor: Editor): Promise<number> {
  await editor.page.getByRole("button", { name: "New Chat" }).click();
  return editor.getButton(/^Question 1\?/).evaluate(async (row: HTMLElement) => {
    const start = performance.now();
    row.click();
    while (!document.querySelector(".reply")) await new Promise(requestAnimationFrame);
    await new Promise((resolve) => setTimeout(resolve));
    return performance.now() - start;
  });
}

/** Returns a clock of the CPU time of the window's main thread, which other processes barely affect. */
async function createThreadClock({ page }: Editor): Promise<() => Promise<number>> {
  const browser = await page.context().newCDPSession(page);
  await browser.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await browser.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "ThreadTime")?.value ?? Number.NaN);
  };
}

function formatRow(name: string, times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const figures = [0, sorted.length >> 1, sorted.length - 1].map(
    (index) => `${sorted[index]?.toFixed(0)} ms`,
  );
  return `| ${name} | ${figures.join(" | ")} | ${sorted.length} |`;
}

test("a thread of 2,000 messages", async ({ open, model, server }) => {
  test.setTimeout(0);
  const editor = await open();
  await storeThread(server, model, editor.directory, TURN_COUNT);
  await editor.openChat();
  const openings: number[] = [];
  const clock = await createThreadClock(editor);
  const started = await clock();
  for (let run = 0; run < OPEN_COUNT; run++) openings.push(await timeOpening(editor));
  const perOpening = ((await clock()) - started) / OPEN_COUNT;

  const reply = [...CHUNKS.flatMap((chunk) => ["hold", ...say(chunk)]), ...say("The end.")];
  await model.loadScript([], { otherwise: reply, facts: { window: 1_000_000 } });
  await editor.send("Once more?");
  await model.waitForHolds();
  const frames = await editor.input.evaluateHandle(() => {
    const gaps: number[] = [];
    let last = performance.now();
    const tick = (): void => {
      gaps.push(performance.now() - last);
      last = performance.now();
      requestAnimationFrame(tick);
    };
    requestAnimationFrame(tick);
    return gaps;
  });
  const streaming = await clock();
  const typing = editor.page.keyboard.type("The user types all the while.", { delay: 150 });
  for (const _ of CHUNKS) await Promise.all([model.releaseHold(), sleep(CHUNK_DELAY_MS)]);
  await typing;
  const gaps = await frames.jsonValue();
  const perFrame = ((await clock()) - streaming) / gaps.length;
  await expect(editor.chat.getByText("The end.")).toBeInViewport();
  await expect(editor.input).toHaveValue("The user types all the while.");

  const lines = [
    "| | Best | Median | Worst | Samples |",
    "|---|---|---|---|---|",
    formatRow("Open the thread", openings),
    formatRow("Frame, while a 50 KB reply streams and the user types", gaps),
    "",
    `Frames over 50 ms: ${gaps.filter((gap) => gap > 50).length}`,
    `The window's processor time: ${perOpening.toFixed(0)} ms to leave and open the thread, ${perFrame.toFixed(1)} ms a frame`,
  ];
  console.log(lines.join("\n"));
});
