import * as fs from "node:fs";
import { expect, type Project, test } from "./support";

const SECRET = "made-up-secret-123";
const events: { name: string; examples: object[] }[] = require("@octokit/webhooks-examples");

async function deliverWebhook(
  url: string,
  event: string,
  body: string,
  secret = SECRET,
  type = "application/json",
) {
  const { sign } = await import("@octokit/webhooks-methods");
  const headers = { "Content-Type": type, "X-GitHub-Event": event };
  const signature: Record<string, string> = secret ? { "X-Hub-Signature-256": await sign(secret, body) } : {};
  const response = await fetch(`${url}/webhook/github`, {
    method: "POST",
    body,
    headers: { ...headers, ...signature },
  });
  return response.status;
}

const getLastTick = async (project: Project) => (await project.getStatus()).lastTick;

test("every published example is accepted, and together they cause one model request", async ({
  project,
}) => {
  project.env.GITHUB_WEBHOOK_SECRET = SECRET;
  project.github.pulls = [{ number: 3, daysOld: 6 }];
  await project.serve("serve");
  const deliveries = events.flatMap(({ name, examples }) =>
    examples.map((example) => [name, JSON.stringify(example)]),
  );
  expect(deliveries.length).toBeGreaterThan(200);
  for (const [name, body] of deliveries)
    expect(await deliverWebhook(project.url, name, body), name).toBe(200);
  await expect.poll(project.getPrompts.bind(project)).toContain("#3");

  project.github.pulls.push({ number: 4, daysOld: 6 });
  const form = `payload=${encodeURIComponent(deliveries[0][1])}`;
  expect(
    await deliverWebhook(project.url, "pull_request", form, SECRET, "application/x-www-form-urlencoded"),
  ).toBe(200);
  await expect.poll(async () => (await project.getStatus()).nudges.length).toBe(2);
  expect(JSON.parse(await project.getPrompts())).toHaveLength(1);
});

test("a delivery that is not signed with the secret starts nothing", async ({ project }) => {
  await project.serve("serve");
  expect(await deliverWebhook(project.url, "push", "{}")).toBe(403);
  project.env.GITHUB_WEBHOOK_SECRET = SECRET;
  await project.serve("serve");
  expect(await deliverWebhook(project.url, "push", "{}", "")).toBe(401);
  expect(await deliverWebhook(project.url, "push", "{}", "another")).toBe(401);
  expect(await deliverWebhook(project.url, "push", "{")).toBe(400);
  expect(await deliverWebhook(project.url, "push", " ".repeat((8 << 20) + 1))).toBe(413);
  expect(await deliverWebhook(project.url, "ping", "{}")).toBe(200);
  expect(await getLastTick(project)).toBeNull();
  expect(await deliverWebhook(project.url, "push", "{}")).toBe(200);
  await expect.poll(() => getLastTick(project)).not.toBeNull();
});

test("the tunnel exposes only the webhook, and exits with Kairo", async ({ project }) => {
  // ngrok's service cannot be reached from a test, so a script reports the listener that it was given as its URL.
  const script = `echo "$$ $NGROK_AUTHTOKEN" > ../ngrok.txt
    printf '{"msg":"started tunnel","url":"http://%s"}\\n' "$2"; exec sleep 600`;
  project.write("../bin/ngrok", `#!/bin/sh\n${script}\n`, 0o755);
  Object.assign(project.env, { PATH: `${project.root}/bin:${project.env.PATH}`, NGROK_AUTHTOKEN: "made-up" });
  const kairoWithoutSecret = await project.serve("watch");
  await kairoWithoutSecret.waitForOutput(/no tunnel: .*GITHUB_WEBHOOK_SECRET/);
  await kairoWithoutSecret.stop();

  project.env.GITHUB_WEBHOOK_SECRET = SECRET;
  const kairo = await project.serve("watch");
  const tunnel = await kairo.waitForOutput(/Webhook: (\S+)\/webhook\/github/);
  expect([
    await deliverWebhook(tunnel, "push", "{}"),
    await deliverWebhook(tunnel, "push", "{}", "another"),
  ]).toEqual([200, 401]);
  for (const path of ["/", "/api/status", "/api/threads"]) {
    const headers = { Authorization: `Bearer ${project.env.KAIRO_TOKEN}` };
    expect((await fetch(`${tunnel}${path}`, { headers })).status).toBe(404);
  }
  const [id, token] = fs.readFileSync(`${project.root}/ngrok.txt`, "utf8").split(/\s/);
  expect(token).toBe("made-up");
  await kairo.stop();
  await expect(() => expect(() => process.kill(Number(id), 0)).toThrow()).toPass({ timeout: 30_000 });
});
