// Renders the watcher's data as elements. All text is inserted as text nodes, and never as markup.

/** @import { Draft, HourOfActivity, MemoryContents, Nudge, OpenFinding, Presence, PullRequest, PullRequests } from "./generated.js" */
/** @typedef {Node | string | false | null} Child */
/** @typedef {(label: string, route: string, done?: string) => HTMLElement} Action A button that posts to a route. */

const MAX_ROWS = 200;
const HOUR = 3600;
const KINDS = {
  todo: "to do",
  unused_file: "unused file",
  dangling_import: "dangling import",
  missing_env_key: "missing key",
};
const SOURCES = { scanner: "Scanner", pullRequest: "GitHub", model: "Model" };
const LEVELS = { low: "Present", medium: "Away", high: "Long away" };
const REVIEWS = {
  unreviewed: { label: "no review", tone: "" },
  commented: { label: "commented", tone: "" },
  approved: { label: "approved", tone: "good" },
  changes_requested: { label: "changes requested", tone: "bad" },
};

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== false && child !== null));
  return node;
}

/** @type {(text: string, tone?: string) => Node} */
const renderBadge = (text, tone = "") => createElement("span", `badge ${tone}`, text);
/** @type {(text: string) => Node} */
const renderNote = (text) => createElement("p", "quiet", text);
/** @type {(...children: Child[]) => Node} */
const renderSmallText = (...children) => createElement("small", "", ...children);
/** @type {(content: Child[], ...buttons: Child[]) => Node} */
const renderRow = (content, ...buttons) =>
  createElement("div", "row", createElement("div", "", ...content), ...buttons);
/** @type {(count: number, noun: string) => string} */
export const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(title: string, text: string, key?: string) => Node} */
function renderDetails(title, text, key = title) {
  const node = createElement(
    "details",
    "",
    createElement("summary", "", title),
    createElement("pre", "", text),
  );
  node.dataset.key = key;
  return node;
}

/** @type {(items: Child[][]) => Node} */
function renderList(items) {
  const node = createElement("ul", "list", ...items.map((children) => createElement("li", "", ...children)));
  // A scrollable list must be keyboard-focusable.
  node.tabIndex = 0;
  return node;
}

/** @type {(text: string, url: string | null) => Child} */
function renderLink(text, url) {
  if (!url || !/^https?:\/\//.test(url)) return text;
  return Object.assign(createElement("a", "", text), { href: url, target: "_blank", rel: "noreferrer" });
}

/** @type {(seconds: number) => string} */
function formatTime(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: isToday ? undefined : "medium" });
}

/** @type {(seconds: number) => string} */
function formatDuration(seconds) {
  const totalSeconds = Math.max(0, Math.floor(seconds));
  const parts = [
    Math.floor(totalSeconds / HOUR),
    Math.floor(totalSeconds / 60) % 60,
    totalSeconds % 60,
  ].slice(totalSeconds < HOUR ? 1 : 0);
  return parts.map((part, index) => String(part).padStart(index ? 2 : 1, "0")).join(":");
}

/** @type {(next: number | null, last: number | null) => Child[]} */
export function renderCountdown(next, last) {
  const remaining = next === null ? "On request" : formatDuration(next - Date.now() / 1000);
  return [remaining, renderSmallText(last === null ? "None yet" : `Last: ${formatTime(last)}`)];
}

/** @type {(presence: Presence) => Child[]} */
export function renderPresence({ level, idleSeconds }) {
  if (idleSeconds === null) return ["Unknown", renderSmallText(`Level ${level}`)];
  return [LEVELS[level], renderSmallText(`Level ${level}, idle ${formatDuration(idleSeconds)}`)];
}

/** @type {(hours: HourOfActivity[], thisHour: number) => Child[]} */
export function renderActivity(hours, thisHour) {
  const day = Array.from({ length: 24 }, (_, index) => {
    const start = (thisHour - 23 + index) * HOUR;
    return hours.find((hour) => hour.start === start) ?? { start, ticks: 0, nudges: 0 };
  });
  const maxCount = Math.max(1, ...day.flatMap((hour) => [hour.ticks, hour.nudges]));
  /** @type {(count: number, tone: string) => Node} */
  const renderBar = (count, tone) => {
    const node = createElement("span", tone);
    node.style.height = `${(count / maxCount) * 100}%`;
    return node;
  };
  const columns = day.map(({ start, ticks, nudges }) => {
    const title = `${formatTime(start)}: ${formatCount(ticks, "tick")}, ${formatCount(nudges, "nudge")}`;
    return Object.assign(createElement("div", "", renderBar(ticks, "ticks"), renderBar(nudges, "warn")), {
      title,
    });
  });
  /** @type {(key: "ticks" | "nudges") => number} */
  const sumCounts = (key) => day.reduce((sum, hour) => sum + hour[key], 0);
  const chart = Object.assign(createElement("div", "chart", ...columns), {
    role: "img",
    ariaLabel: "Ticks and nudges by the hour",
  });
  const ticks = createElement("span", "ticks", `■ ${formatCount(sumCounts("ticks"), "tick")} `);
  return [
    chart,
    renderSmallText(ticks, createElement("span", "warn", `■ ${formatCount(sumCounts("nudges"), "nudge")}`)),
  ];
}

/** @type {(nudges: Nudge[], action: Action) => Child[]} */
export function renderNudges(all, action) {
  if (all.length === 0) return [renderNote("Nothing to say.")];
  const rows = all.map(({ id, at, source, text, url }) => [
    renderRow(
      [text, renderSmallText(renderLink(SOURCES[source], url), `, ${formatTime(at)}`)],
      action("Dismiss", `dismiss/${id}`),
    ),
  ]);
  return [renderList(rows)];
}

/** @type {(findings: OpenFinding[], filter: string, action: Action) => Child[]} */
export function renderFindings(all, filter, action) {
  const terms = filter.toLowerCase().split(/\s+/);
  const matching = all.filter(({ kind, path, message }) => {
    const text = `${kind} ${KINDS[kind]} ${path} ${message}`.toLowerCase();
    return terms.every((term) => text.includes(term));
  });
  // Sort `todo` findings last.
  const sorted = matching.toSorted((a, b) => Number(a.kind === "todo") - Number(b.kind === "todo"));
  const rows = sorted.slice(0, MAX_ROWS).map(({ id, kind, path, line, message }) => {
    const location = createElement("code", "quiet", line === null ? path : `${path}:${line}`);
    const content = [
      renderBadge(KINDS[kind], kind === "todo" ? "" : "warn"),
      location,
      createElement("p", "", message),
    ];
    return [renderRow(content, action("Dismiss", `dismiss/${id}`))];
  });
  const total = formatCount(all.length, "open finding");
  return [
    rows.length > 0 && renderList(rows),
    renderSmallText(rows.length < all.length ? `${rows.length} of ${total}` : total),
  ];
}

/** @type {(github: PullRequests, drafts: Draft[], action: Action) => Child[]} */
export function renderPulls({ off, error, pulls: all }, drafts, action) {
  if (off) return [renderNote(`GitHub is off: ${off}.`)];
  const failure =
    error !== null &&
    createElement("p", "bad", all?.length ? `${error}. This list may be out of date.` : error);
  if (!all?.length)
    return [failure || renderNote(all ? "No open pull requests." : "GitHub has not been asked yet.")];
  return [failure, renderList(all.map((pull) => renderPull(pull, drafts, action)))];
}

/** @type {(pull: PullRequest, drafts: Draft[], action: Action) => Child[]} */
function renderPull({ number, title, author, url, reviews, reviewState, ...facts }, drafts, action) {
  const badges = [
    renderBadge(REVIEWS[reviewState].label, REVIEWS[reviewState].tone),
    facts.draft && renderBadge("draft"),
    facts.stale && renderBadge(`stale: ${formatCount(facts.daysWithoutReview, "day")}`, "warn"),
    facts.conflicts === true && renderBadge("conflicts", "bad"),
  ];
  const people = [
    `by ${author}`,
    ...reviews.map(({ reviewer, state }) => `${reviewer}: ${REVIEWS[state].label}`),
  ];
  const content = [
    renderLink(`#${number} ${title}`, url),
    renderSmallText(people.join(" · ")),
    createElement("p", "", ...badges),
  ];
  const comments = drafts
    .filter((draft) => draft.pull === number)
    .map(({ id, body, held, head }) => {
      const state =
        head !== facts.head
          ? "Draft, for an earlier commit"
          : held
            ? "Draft, posted once you are away"
            : "Draft";
      const post = action("Post", `drafts/${id}/post`, `Commented on #${number}.`);
      return createElement(
        "div",
        "draft",
        renderRow([renderSmallText(state), body], post, action("Discard", `dismiss/${id}`)),
      );
    });
  const approve = action("Post approval", `approve/${number}`, `Posted your approval on #${number}.`);
  return [
    renderRow(content, approve),
    facts.diff ? renderDetails("Diff", facts.diff, `${number}`) : null,
    ...comments,
  ];
}

/** @type {(memory: MemoryContents) => Child[]} */
export function renderMemory({ folder, index, topics, pending }) {
  const log = pending.slice(-MAX_ROWS).map(({ day, text }) => `${day} ${text}`);
  const pages = [
    index !== "" && renderDetails("Index", index),
    ...topics.map(({ name, text }) => renderDetails(name, text)),
    log.length > 0 &&
      renderDetails(`${formatCount(pending.length, "log line")} for the next dream`, log.join("\n"), "/log"),
  ].filter(Boolean);
  return [
    pages.length > 0 ? renderList(pages.map((page) => [page])) : renderNote("Nothing yet."),
    renderSmallText(`Edit it in ${folder}`),
  ];
}
