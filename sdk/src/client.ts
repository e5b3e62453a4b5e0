// Runs Kairo for an application: `kairo serve` as a child process, with the application's tools as an extension.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { type HttpService, serveHttp } from "./http.js";
import type {
  Answer,
  EventKind,
  Extension,
  Image,
  Mode,
  Outcome,
  Question,
  Tool,
  WorkerOutput,
} from "./index.js";
import { readLines } from "./lines.js";

export interface KairoOptions {
  /** The project directory; by default, the current one. */
  dir?: string;
  /** By default, `kairo` on the PATH. */
  binary?: string;
  /** More environment variables, such as `KAIRO_MODEL`. */
  env?: NodeJS.ProcessEnv;
  /** They run in this process, without approval. In plan mode, only those whose effect is `read` do. */
  tools?: Tool[];
  /** Handlers for the pipeline's stages. If one fails, the turn stops. */
  stages?: Omit<Extension, "name" | "version" | "tools">;
}

export interface RunOptions {
  /** Creates or resumes this thread. */
  threadId?: string;
  mode?: Mode;
  worker?: string;
  model?: string;
  images?: Image[];
  /** Cancels the task, which then ends as `cancelled`. */
  signal?: AbortSignal;
  /** Without it, every question is answered no. */
  onQuestion?(question: Question): Answer | Promise<Answer>;
  onEvent?(event: TaskEvent): void;
}

export interface RunResult {
  threadId: string;
  outcome: Outcome;
  /** The last worker's final reply. */
  text: string;
  workerOutputs: WorkerOutputs;
}

type WorkerOutputs = Record<string, WorkerOutput>;
type WithEventTag<E> = E extends { type: infer T } ? { event: T } & Omit<E, "type"> : never;

/** The stream of `POST /api/orchestrate/`, which docs/http.md describes. */
export type TaskEvent =
  | { event: "started"; thread_id: string }
  | { event: "node_update"; node: string; next_worker: string | null; worker_outputs: WorkerOutputs }
  | { event: "completed"; thread_id: string; outcome: Outcome }
  | { event: "error"; thread_id: string; error: string; outcome: Outcome | null }
  | WithEventTag<Exclude<EventKind, { type: "routed" | "workerFinished" | "finished" }>>;

export class Kairo {
  private constructor(
    private readonly child: ChildProcess,
    private readonly service: HttpService | undefined,
    private readonly url: string,
    private readonly token: string,
  ) {}

  /** Resolves once Kairo is listening. Call `close` when done. */
  static async start({ dir, binary = "kairo", env, tools, stages }: KairoOptions = {}): Promise<Kairo> {
    const [token, serviceToken] = [randomUUID(), randomUUID()];
    const extension = { name: "application", version: "1", tools, ...stages };
    const service = tools || stages ? await serveHttp(extension, { token: serviceToken }) : undefined;
    const application = service && { url: service.url, token: serviceToken, required: true, ask: false };
    const child = spawn(binary, ["serve", "--port", "0", "--dir", dir ?? "."], {
      env: { ...process.env, ...env, KAIRO_TOKEN: token, KAIRO_EXTENSIONS: JSON.stringify({ application }) },
      stdio: ["ignore", "pipe", "pipe"],
    });
    let stderrTail = "";
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      stderrTail = (stderrTail + chunk).slice(-2000);
    });
    const kill = (): void => void child.kill();
    process.on("exit", kill);
    try {
      const url = await new Promise<string>((resolve, reject) => {
        let stdoutText = "";
        child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
          stdoutText += chunk;
          const url = / at (http:\S+)\r?\n/.exec(stdoutText)?.[1];
          if (url) resolve(url);
        });
        child.on("error", reject).on("close", () => {
          process.off("exit", kill);
          reject(new Error(`Kairo did not start: ${stderrTail.trim()}`));
        });
      });
      return new Kairo(child, service, url, token);
    } catch (error) {
      await service?.close();
      throw error;
    }
  }

  /** Runs a task to its end. A task that is not done resolves too; `outcome.ending` says why. */
  async run(message: string, options: RunOptions = {}): Promise<RunResult> {
    const { threadId = randomUUID(), signal, onQuestion, onEvent, ...task } = options;
    signal?.throwIfAborted();
    const thread = `/api/threads/${encodeURIComponent(threadId)}`;
    // `/cancel` and `/answer` fail only if the turn has ended, which the stream reports.
    const postToThread = (route: string, body: object): Promise<unknown> =>
      this.post(thread + route, body).then(text, () => {});
    const cancel = (): void => void postToThread("/cancel", {});
    const body = { message, thread_id: threadId, interactive: Boolean(onQuestion), ...task };
    const result = { threadId, text: "", workerOutputs: {} };
    let running = false;
    try {
      const stream = await this.post("/api/orchestrate/", body);
      for await (const line of readLines(stream)) {
        if (!line.startsWith("data:")) continue;
        const event: TaskEvent = JSON.parse(line.slice("data:".length));
        if (event.event === "turnStarted") {
          // Before `turnStarted`, a cancel would stop the task ahead of this one in the queue.
          running = true;
          if (signal?.aborted) cancel();
          signal?.addEventListener("abort", cancel);
        }
        running &&= event.event !== "completed" && event.event !== "error";
        onEvent?.(event);
        if (event.event === "asked" && onQuestion) {
          // Not awaited, so that a cancel can end the task while its question is open.
          const answered = (async () =>
            postToThread("/answer", { question: event.id, answer: await onQuestion(event.question) }))();
          answered.catch((error: Error) => stream.destroy(error));
        } else if (event.event === "node_update") {
          result.workerOutputs = event.worker_outputs;
          result.text = event.worker_outputs[event.node]?.summary ?? result.text;
        } else if (event.event === "completed" || event.event === "error") {
          if (event.outcome) return { ...result, outcome: event.outcome };
          if (event.event === "error") throw new Error(event.error);
        }
      }
      throw new Error("Kairo went away before the task ended");
    } finally {
      signal?.removeEventListener("abort", cancel);
      // A task outlives its request, and must not continue without a client.
      if (running) await postToThread("/cancel", {});
    }
  }

  /** Cancels running tasks, and waits for Kairo to save them and exit. */
  async close(): Promise<void> {
    if (this.child.kill()) await once(this.child, "close");
    await this.service?.close();
  }

  private async post(path: string, body: object): Promise<IncomingMessage> {
    const headers = { authorization: `Bearer ${this.token}`, "content-type": "application/json" };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.url + path, { method: "POST", headers, agent: false }, resolve)
        .on("error", reject)
        .end(JSON.stringify(body));
    });
    if ((response.statusCode ?? 0) < 300) return response;
    throw new Error(JSON.parse(await text(response)).error);
  }
}
