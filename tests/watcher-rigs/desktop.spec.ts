// A real X server reports the idle time, and a real notification daemon receives the notifications.

import { execFileSync } from "node:child_process";
import * as path from "node:path";
import { createDecision, expect, type Project, test } from "./support";

async function startDesktop(project: Project) {
  const display = await project
    .start("KAIRO_RIG_XVFB", "-displayfd", "1", "-noreset")
    .waitForOutput(/^(\d+)$/m);
  project.env.DISPLAY = `:${display}`;
  // With no service directories, this bus starts no program by itself.
  const policy =
    '<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>';
  project.write("../bus.conf", `<busconfig><listen>unix:dir=${project.root}</listen>${policy}</busconfig>`);
  const bus = project.start("KAIRO_RIG_DBUS_DAEMON", "--config-file=../bus.conf", "--print-address");
  Object.assign(project.env, {
    DBUS_SESSION_BUS_ADDRESS: await bus.waitForOutput(/(unix:\S+)\n/),
    DEMO_MODE: "true",
  });
  project.start("KAIRO_RIG_DUNST");
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, args, { env: project.env, stdio: "pipe" }).toString();
  const dunstctl = path.join(path.dirname(`${process.env.KAIRO_RIG_DUNST}`), "dunstctl");
  await expect(() => run(dunstctl, "count")).toPass();
  return {
    pressKey: () => run(`${process.env.KAIRO_RIG_XDOTOOL}`, "key", "shift"),
    listNotifications(): { summary: { data: string }; body: { data: string } }[] {
      run(dunstctl, "close-all");
      return JSON.parse(run(dunstctl, "history")).data[0];
    },
  };
}

const waitUntilAway = (project: Project) =>
  expect.poll(async () => (await project.getStatus()).presence.level).toBe("high");

test("a user who is present gets a terminal line, and one who is away a notification", async ({
  project,
}) => {
  const desktop = await startDesktop(project);
  const kairo = await project.serve("watch");
  await waitUntilAway(project);
  expect((await project.getStatus()).presence.idleSeconds).toBeGreaterThanOrEqual(10);
  project.write("a.go", "// TODO: keep <b>this</b> & that\n");
  await expect.poll(desktop.listNotifications).toMatchObject([
    {
      summary: { data: "Kairo: shop" },
      body: { data: expect.stringContaining("keep &lt;b&gt;this&lt;/b&gt; &amp; that") },
    },
  ]);

  desktop.pressKey();
  expect((await project.getStatus()).presence.level).toBe("low");
  project.write("b.go", "// TODO: quietly\n");
  await project.callApi("POST", "tick");
  await kairo.waitForOutput(/b\.go:1: .*quietly/);
  expect(desktop.listNotifications()).toHaveLength(1);
});

test("auto_comment holds a comment while the user is present, and posts one a day", async ({ project }) => {
  const desktop = await startDesktop(project);
  const { github } = project;
  project.write("../kairo/config.toml", "auto_comment = true\n");
  github.pulls = [{ number: 7, title: "Rounding" }, { number: 8 }];
  await project.run("/remember Rounding is a private matter");
  await project.serve("serve");
  const runCommentTick = async (about: string, message: string) => {
    project.write("a.txt", message);
    await project.scriptReplies(createDecision("comment", about, message));
    return (await project.callApi("POST", "tick")).body;
  };
  for (const about of ["#7", "#8"]) {
    desktop.pressKey();
    await runCommentTick(about, `Check ${about}.`);
  }
  expect(await project.getPrompts()).not.toContain("private matter");
  expect([github.comments, (await project.getStatus()).drafts.length]).toEqual([[], 2]);

  github.pulls[1].head = "b".repeat(40);
  await waitUntilAway(project);
  expect((await runCommentTick("#7", "Once more.")).commented).toEqual([7]);
  await runCommentTick("#7", "And again.");
  expect(github.comments).toEqual([{ number: 7, body: expect.stringContaining("Check #7.") }]);
  expect((await project.getStatus()).drafts).toMatchObject([{ pull: 8 }]);
});
