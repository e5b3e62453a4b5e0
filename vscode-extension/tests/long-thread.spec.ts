import { expect, test } from "./support";
import { storeThread } from "./support/long-thread";

test("a long thread from the terminal opens at its end, and pages back to its start", async ({
  open,
  model,
  server,
}) => {
  const editor = await open();
  const getMessage = (text: string) => editor.chat.getByText(text, { exact: true });
  await storeThread(server, model, editor.directory, 55);
  await editor.openChat();
  await editor.getButton(/^Question 1\?/).click();
  await expect(getMessage("Answer 55.")).toBeInViewport();
  await expect(getMessage("Question 1?")).toHaveCount(0);

  const earlier = editor.getButton("Show earlier messages");
  const bubbles = editor.chat.locator(".bubble");
  const top = editor.chat.locator(".bubble, .markdown h3").first();
  while (await earlier.isVisible()) {
    const first = `${await top.textContent()}`;
    await earlier.click();
    await expect(async () =>
      expect((await earlier.isHidden()) || (await top.textContent()) !== first).toBe(true),
    ).toPass();
    await expect(getMessage(first)).toBeInViewport();
  }
  await expect(bubbles).toHaveText(Array.from({ length: 55 }, (_, index) => `Question ${index + 1}?`));

  await editor.getButton("Scroll to the end").click();
  await expect(getMessage("Answer 55.")).toBeInViewport();
});
