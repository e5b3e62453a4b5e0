import axe from "axe-core";
import { createDecision, expect, type Project, test } from "./support";
import { createErrorResponse } from "./support/github";

/** Starts `kairo watch` on a project with data for every dashboard section, and returns its URL. */
async function watchPopulatedProject(project: Project, extra = ""): Promise<string> {
  project.write(
    "main.py",
    `import os\n\nRATE = 0.2  # TODO: read the rate from the settings${extra}\n# FIXME: refunds are counted twice\n`,
  );
  project.write(".env.example", "DATABASE_URL=\nPAYMENT_KEY=\n");
  project.write(".env", "DATABASE_URL=sqlite://\n");
  project.github.pulls = [
    {
      number: 12,
      title: `Round prices to cents${extra}`,
      reviews: [[`reviewer${extra}`, "CHANGES_REQUESTED", 0]],
      diff: `+total = round(total)${extra}\n`,
    },
    { number: 9, title: "Drop the old checkout", daysOld: 8, mergeable: false },
  ];
  await project.run(`/remember Prices are kept in cents${extra}`);
  await project.scriptReplies(
    createDecision("comment", "#12", `This rounds to whole units, not cents.${extra}`),
  );
  return (await project.serve("watch")).waitForOutput(/Dashboard: (\S+)\n/);
}

test("the link signs in, the page follows changes, and its buttons work", async ({ project, page }) => {
  await page.goto(await watchPopulatedProject(project));
  const getRegion = (name: string) => page.getByRole("region", { name });
  await expect(getRegion("Nudges")).toContainText("#9 (Drop the old checkout) is stale");
  expect(page.url()).toBe(`${project.url}/`);
  await expect(page.locator("#presence")).toContainText("Level low");
  const countdown = await page.locator("#next-dream").innerText();
  expect(countdown).toMatch(/\d:\d\d/);
  await expect(page.locator("#next-dream")).not.toHaveText(countdown, { useInnerText: true });

  project.write("new.go", "// HACK: written just now\n");
  const finding = getRegion("Findings").getByRole("listitem").filter({ hasText: "written just now" });
  await expect(finding).toBeVisible();
  await page.getByLabel("Filter findings").fill("new.go");
  await expect(getRegion("Findings").getByRole("listitem")).toHaveCount(1);
  await finding.getByRole("button", { name: "Dismiss" }).click();
  await expect(finding).toBeHidden();

  await page.getByRole("button", { name: "Post", exact: true }).click();
  await expect(page.getByRole("status")).toHaveText("Commented on #12.");
  await page.getByRole("button", { name: "Post approval" }).last().click();
  await expect.poll(() => project.github.comments.map(({ number }) => number)).toEqual([12, 9]);

  await project.scriptReplies(createDecision("nudge", "project", "Commit your work."), {
    topics: [{ topic: "refunds", summary: "Refunds", facts: ["Refunds are counted twice."] }],
  });
  await page.getByRole("button", { name: "Tick now" }).click();
  await expect(getRegion("Nudges")).toContainText("Commit your work.");
  await page.getByRole("button", { name: "Dream now" }).click();
  await getRegion("Memory").getByText("refunds", { exact: true }).click();
  await expect(getRegion("Memory").getByText("- Refunds are counted twice.")).toBeVisible();
  await expect(page.locator("#activity")).toContainText(/[1-9] ticks/);
});

test("without the link the page asks for the token, and it reports a lost connection", async ({
  project,
  page,
}) => {
  project.github.intercept = () => createErrorResponse(401, "Bad credentials");
  const kairo = await project.serve("watch");
  await page.goto(project.url);
  for (const token of ["wrong", `${project.env.KAIRO_TOKEN}`]) {
    await page.getByLabel("Token").fill(token);
    await page.getByLabel("Token").press("Enter");
    await expect(page.getByRole("status")).toContainText("not this server's");
  }
  await expect(page.locator("#pulls")).toHaveText(/^GitHub answered 401[^.]*$/);
  await kairo.stop();
  await expect(page.getByText("Not connected")).toBeVisible();
});

test("text from files, pull requests, the model and memory is not parsed as HTML", async ({
  project,
  page,
}) => {
  const markup = ` <img src="${project.github.url}/seen" onerror="document.title='ran'"><b>bold</b>`;
  const requested: string[] = [];
  page.on("request", (request) => requested.push(request.url()));
  await page.goto(await watchPopulatedProject(project, markup));
  for (const id of ["nudges", "findings", "pulls", "memory"])
    await expect(page.locator(`#${id}`)).toContainText("<img src=");
  await expect(page.locator("img, b")).toHaveCount(0);
  await expect(page).toHaveTitle("Kairo: shop");
  expect(requested.filter((url) => !url.startsWith(project.url))).toEqual([]);
});

test("both themes are readable, on a wide screen and a narrow one", async ({ project, page }, info) => {
  const errors: string[] = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  await page.emulateMedia({ colorScheme: "dark" });
  await page.goto(await watchPopulatedProject(project));
  await page.getByText("remembered", { exact: true }).click();
  await page.evaluate(axe.source);
  for (const [theme, background] of [
    ["dark", "rgb(16, 19, 23)"],
    ["light", "rgb(244, 245, 247)"],
  ]) {
    await expect(page.locator("body")).toHaveCSS("background-color", background);
    expect(await page.evaluate("axe.run().then((result) => result.violations)")).toEqual([]);
    await page.screenshot({ path: info.outputPath(`${theme}.png`), fullPage: true });
    await page.getByRole("button", { name: "Switch theme" }).click();
  }
  await page.setViewportSize({ width: 390, height: 800 });
  await page.screenshot({ path: info.outputPath("narrow.png"), fullPage: true });
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
  expect(errors).toEqual([]);
});
