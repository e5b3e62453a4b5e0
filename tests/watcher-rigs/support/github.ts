// A mock GitHub API. Its responses are based on the examples in GitHub's OpenAPI description, and every request and
// response is validated against that description.

import { createHash } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import Ajv from "ajv";

const description = require("@octokit/openapi/generated/api.github.com.json");
const { examples, parameters } = description.components;
const ajv = new Ajv({ strict: false, validateFormats: false, allErrors: true });
// OpenAPI 3.0 lets `nullable` stand without a `type`, and JSON Schema does not.
const schemas = JSON.parse(JSON.stringify(description.components.schemas), (_, value) =>
  value?.nullable === true && !value.type
    ? { anyOf: [{ type: "null" }, { ...value, nullable: undefined }] }
    : value,
);
ajv.addSchema({ components: { schemas } }, "github");

const PULLS_ROUTE = "/repos/{owner}/{repo}/pulls";
const PULL_ROUTE = `${PULLS_ROUTE}/{pull_number}`;
const REVIEWS_ROUTE = `${PULL_ROUTE}/reviews`;
const COMMENTS_ROUTE = "/repos/{owner}/{repo}/issues/{issue_number}/comments";
export const TOKEN = "made-up-github-token-123";

export interface Pull {
  number: number;
  title?: string;
  author?: string | null;
  draft?: boolean;
  head?: string;
  daysOld?: number;
  mergeable?: boolean | null;
  /** Null for one that is too large. */
  diff?: string | null;
  reviews?: [reviewer: string, state: string, daysAgo: number][];
}

export interface MockResponse {
  status: number;
  body?: unknown;
  headers?: Record<string, string>;
}

export class GitHub {
  url = "";
  pulls: Pull[] = [];
  comments: { number: number; body: string }[] = [];
  requests: { path: string; status: number }[] = [];
  /** Violations of the OpenAPI description. A test fails unless this stays empty. */
  faults: string[] = [];
  /** Overrides the response, to simulate an outage or a rate limit. */
  intercept?: (request: IncomingMessage) => MockResponse | undefined;
  private readonly started = Date.now();
  private readonly server = createServer((request, response) => void this.serve(request, response));

  async start(): Promise<void> {
    await new Promise<void>((resolve) => this.server.listen(0, "127.0.0.1", resolve));
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const requestBody = await text(request);
    const { status, body, headers } = this.intercept?.(request) ?? this.buildResponse(request, requestBody);
    const bytes = typeof body === "string" ? body : JSON.stringify(body);
    const etag = `W/"${createHash("sha1").update(`${bytes}`).digest("hex")}"`;
    const isNotModified = status === 200 && request.headers["if-none-match"] === etag;
    this.requests.push({ path: `${request.url}`, status: isNotModified ? 304 : status });
    response
      .writeHead(isNotModified ? 304 : status, { etag, ...headers })
      .end(isNotModified ? undefined : bytes);
  }

  private buildResponse(request: IncomingMessage, requestBody: string): MockResponse {
    if (request.headers.authorization !== `Bearer ${TOKEN}`)
      return createErrorResponse(401, "Bad credentials");
    if (!request.headers["user-agent"]) this.faults.push("GitHub refuses a request with no User-Agent");
    const url = new URL(`${request.url}`, this.url);
    const path = url.pathname.replace("/repos/octo/app/", "/repos/{owner}/{repo}/");
    const route = [PULLS_ROUTE, PULL_ROUTE, REVIEWS_ROUTE, COMMENTS_ROUTE].find(
      (candidate) => candidate.replace(/\{\w+_number\}/, "0") === path.replace(/\d+/, "0"),
    );
    const operation = route && description.paths[route][`${request.method}`.toLowerCase()];
    if (!route || !operation) {
      this.faults.push(`no such operation: ${request.method} ${url}`);
      return createErrorResponse(404, "Not Found");
    }
    const known = operation.parameters.map((candidate) =>
      candidate.$ref ? parameters[candidate.$ref.split("/").at(-1)] : candidate,
    );
    for (const [name, value] of url.searchParams) {
      const schema =
        known.find((candidate) => candidate.name === name && candidate.in === "query")?.schema ?? false;
      this.validateSchema(`?${name}`, schema, /^\d+$/.test(value) ? Number(value) : value);
    }
    if (operation.requestBody)
      this.validateSchema(
        route,
        operation.requestBody.content["application/json"].schema,
        JSON.parse(requestBody),
      );

    const answer = this.runOperation(route, url, `${request.headers.accept}`.includes("diff"), requestBody);
    const schema = operation.responses[answer.status]?.content?.["application/json"].schema;
    if (!operation.responses[answer.status]) this.faults.push(`${route} does not answer ${answer.status}`);
    if (schema && typeof answer.body !== "string") this.validateSchema(route, schema, answer.body);
    return answer;
  }

  private runOperation(route: string, url: URL, acceptsDiff: boolean, requestBody: string): MockResponse {
    if (route === PULLS_ROUTE) {
      return paginate(url, this.pulls, (pull) =>
        this.buildPullBody(pull, examples["pull-request-simple-items"].value[0]),
      );
    }
    const pull = this.pulls.find(({ number }) => number === Number(/\/(\d+)/.exec(url.pathname)?.[1]));
    if (!pull) return createErrorResponse(404, "Not Found");
    if (route === COMMENTS_ROUTE) {
      this.comments.push({ number: pull.number, body: JSON.parse(requestBody).body });
      return { status: 201, body: examples["issue-comment"].value };
    }
    if (route === REVIEWS_ROUTE) {
      return paginate(url, pull.reviews ?? [], ([reviewer, state, daysAgo]) => {
        const example = examples["pull-request-review-items"].value[0];
        const submitted_at = state === "PENDING" ? undefined : this.formatDaysAgo(daysAgo);
        return { ...example, user: { ...example.user, login: reviewer }, state, submitted_at };
      });
    }
    if (acceptsDiff) {
      if (pull.diff === null)
        return createErrorResponse(406, "Sorry, the diff exceeded the maximum number of lines");
      return {
        status: 200,
        body: pull.diff ?? "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x = 1\n+x = 2\n",
      };
    }
    const mergeable = pull.mergeable === undefined ? true : pull.mergeable;
    return { status: 200, body: { ...this.buildPullBody(pull, examples["pull-request"].value), mergeable } };
  }

  private buildPullBody(pull: Pull, example: { user: object; head: object }): object {
    const lastReview = pull.reviews?.at(-1)?.[2];
    return {
      ...example,
      number: pull.number,
      // In the examples, these lack fields that the schema requires.
      labels: [],
      requested_teams: [],
      title: pull.title ?? `Change ${pull.number}`,
      html_url: `${this.url}/octo/app/pull/${pull.number}`,
      user: pull.author === null ? null : { ...example.user, login: pull.author ?? "author" },
      draft: pull.draft ?? false,
      head: { ...example.head, sha: pull.head ?? "a".repeat(40) },
      created_at: this.formatDaysAgo(pull.daysOld ?? 0),
      updated_at: this.formatDaysAgo(lastReview ?? pull.daysOld ?? 0),
    };
  }

  private formatDaysAgo(days: number): string {
    return new Date(this.started - days * 86_400_000).toISOString().replace(/\.\d+/, "");
  }

  private validateSchema(label: string, schema: unknown, value: unknown): void {
    const key = JSON.stringify(schema).replaceAll('"#/components', '"github#/components');
    if (!ajv.getSchema(hashText(key))) ajv.addSchema(JSON.parse(key), hashText(key));
    if (!ajv.validate(hashText(key), value)) this.faults.push(`${label}: ${ajv.errorsText()}`);
  }
}

const hashText = (text: string) => createHash("md5").update(text).digest("hex");

export function createErrorResponse(
  status: number,
  message: string,
  headers?: Record<string, string>,
): MockResponse {
  return { status, body: { message }, headers };
}

function paginate<T>(url: URL, all: T[], describe: (item: T) => object): MockResponse {
  const size = Math.min(100, Number(url.searchParams.get("per_page") ?? 30));
  const number = Number(url.searchParams.get("page") ?? 1);
  const formatLink = (to: number, relation: string) => {
    url.searchParams.set("page", `${to}`);
    return `<${url}>; rel="${relation}"`;
  };
  const links = [
    number > 1 && formatLink(number - 1, "prev"),
    number * size < all.length && formatLink(number + 1, "next"),
  ];
  const body = all.slice((number - 1) * size, number * size).map(describe);
  return { status: 200, body, headers: { link: links.filter(Boolean).join(", ") } };
}
