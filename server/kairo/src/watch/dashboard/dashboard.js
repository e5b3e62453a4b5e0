// Signs in, subscribes to the watcher's status, and sends the user's actions.

import * as views from "./views.js";

/** @import { DreamReport, MemoryContents, Overview, TickReport } from "./generated.js" */

const RECONNECT_DELAY_MS = 2000;
const OUTCOME_TIMEOUT_MS = 8000;

/** @type {Overview | undefined} */
let overview;
/** @type {Map<string, string>} The JSON last rendered in each section, by element id. */
const renderedData = new Map();
let outcomeTimer = 0;

class UnauthorizedError extends Error {}

/** @type {(id: string) => HTMLElement} */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @type {(id: string) => HTMLInputElement} */
const getInput = (id) => /** @type {HTMLInputElement} */ (getElement(id));

/** @type {(route: string, method?: string) => Promise<Response>} */
async function sendRequest(route, method = "GET") {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`/api/${route}`, { method, headers });
  if (response.status === 401) throw new UnauthorizedError("That token is not this server's.");
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @type {(text: string) => void} */
function showMessage(text) {
  getElement("outcome").textContent = text;
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => getElement("outcome").replaceChildren(), OUTCOME_TIMEOUT_MS);
}

/** @type {(error: unknown) => void} */
const showError = (error) => showMessage(error instanceof Error ? error.message : String(error));

/** @type {(button: HTMLElement, work: () => Promise<string>) => void} */
function addClickHandler(button, handler) {
  button.addEventListener("click", async () => {
    button.toggleAttribute("disabled", true);
    await handler().then(showMessage, showError);
    button.toggleAttribute("disabled", false);
  });
}

/** @type {views.Action} */
function createActionButton(label, route, done = "") {
  const button = views.createElement("button", "", label);
  addClickHandler(button, () => sendRequest(route, "POST").then(() => done));
  return button;
}

/**
 * Renders section `id` only when `data` changed, and preserves expanded details and the scroll position.
 * @type {(id: string, data: unknown, view: () => views.Child[]) => void}
 */
function renderSection(id, data, view) {
  const key = JSON.stringify(data);
  if (renderedData.get(id) === key) return;
  renderedData.set(id, key);
  const scrollTop = getElement(id).querySelector(".list")?.scrollTop ?? 0;
  const getDetailsElements = () => [...getElement(id).querySelectorAll("details")];
  const expandedKeys = getDetailsElements().flatMap((details) => (details.open ? [details.dataset.key] : []));
  getElement(id).replaceChildren(...views.createElement("div", "", ...view()).childNodes);
  for (const details of getDetailsElements()) details.open = expandedKeys.includes(details.dataset.key);
  getElement(id).querySelector(".list")?.scrollTo(0, scrollTop);
}

function renderClocks() {
  if (!overview) return;
  const { nextTick, lastTick, nextDream, lastDream, activity } = overview;
  const hour = Math.floor(Date.now() / 3_600_000);
  renderSection("next-tick", Date.now(), () => views.renderCountdown(nextTick, lastTick));
  renderSection("next-dream", Date.now(), () => views.renderCountdown(nextDream, lastDream));
  renderSection("activity", [activity, hour], () => views.renderActivity(activity, hour));
}

function renderBoard() {
  if (!overview) return;
  const { project, presence, problems, nudges, findings, github, drafts } = overview;
  const filter = getInput("filter").value;
  document.title = `Kairo: ${project.split(/[\\/]/).at(-1)}`;
  renderSection("project", project, () => [project]);
  renderSection("presence", presence, () => views.renderPresence(presence));
  renderSection("problems", problems, () =>
    problems.map((problem) => views.createElement("li", "", problem)),
  );
  renderSection("nudges", nudges, () => views.renderNudges(nudges, createActionButton));
  renderSection("findings", [findings, filter], () =>
    views.renderFindings(findings, filter, createActionButton),
  );
  renderSection("pulls", [github.off, github.error, github.pulls, drafts], () =>
    views.renderPulls(github, drafts, createActionButton),
  );
  renderClocks();
}

async function renderMemory() {
  /** @type {MemoryContents} */
  const memory = await (await sendRequest("memory")).json();
  renderSection("memory", memory, () => views.renderMemory(memory));
}

/** @type {(isSignedIn: boolean) => void} */
function setBoardVisible(isSignedIn) {
  getElement("sign-in").hidden = isSignedIn;
  for (const id of ["board", "tick", "dream"]) getElement(id).hidden = !isSignedIn;
  getElement("connection").hidden = true;
}

/** `EventSource` cannot send the token, so the stream is parsed manually. */
async function readStatuses() {
  const reader = (await sendRequest("status/events")).body?.pipeThrough(new TextDecoderStream()).getReader();
  let buffered = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const messages = (buffered + chunk.value).split("\n\n");
    buffered = messages.pop() ?? "";
    const latest = messages.at(-1);
    if (!latest) continue;
    overview = JSON.parse(latest.slice("data:".length));
    setBoardVisible(true);
    renderBoard();
    renderMemory().catch(showError);
  }
}

async function subscribeToStatus() {
  if (!sessionStorage.getItem("token")) return setBoardVisible(false);
  const failure = await readStatuses().catch((error) => error);
  if (failure instanceof UnauthorizedError) {
    sessionStorage.removeItem("token");
    showError(failure);
    return setBoardVisible(false);
  }
  getElement("connection").hidden = false;
  setTimeout(subscribeToStatus, RECONNECT_DELAY_MS);
}

/** Removes the token from the URL, and so from the history and from copied links. */
function consumeUrlToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  sessionStorage.setItem("token", token);
  history.replaceState(null, "", "/");
  return true;
}

addClickHandler(getElement("tick"), async () => {
  /** @type {TickReport} */
  const report = await (await sendRequest("tick", "POST")).json();
  return `${views.formatCount(report.nudges.length, "new nudge")}. Model: ${report.model}.`;
});
addClickHandler(getElement("dream"), async () => {
  /** @type {DreamReport} */
  const { days, topics } = await (await sendRequest("dream", "POST")).json();
  await renderMemory();
  if (days.length === 0) return "Nothing to fold.";
  return `Folded ${views.formatCount(days.length, "day")} into ${views.formatCount(topics.length, "topic")}.`;
});
getElement("theme").addEventListener("click", () => {
  const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const nextTheme = (document.documentElement.dataset.theme ?? systemTheme) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = nextTheme;
  localStorage.setItem("theme", nextTheme);
});
getElement("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", getInput("token").value.trim());
  void subscribeToStatus();
});
getElement("filter").addEventListener("input", renderBoard);
addEventListener("hashchange", () => consumeUrlToken() && location.reload());

const theme = localStorage.getItem("theme");
if (theme) document.documentElement.dataset.theme = theme;
consumeUrlToken();
setInterval(renderClocks, 1000);
void subscribeToStatus();
