// The extension's side of the protocol, for any transport.

import type { Context, Extension, Params, Result } from "./extension.js";
import type { Meta, Report, Stage } from "./generated/protocol.js";
import schema from "./generated/schema.json" with { type: "json" };
import { findSchemaError, getMethodSchemas, META_SCHEMA } from "./validate.js";

const PROTOCOL_VERSION = 1;
const STAGES = schema.$defs.Stage.enum as Stage[];
/** The maximum message size that Kairo accepts. */
export const MAX_MESSAGE_BYTES = 16 << 20;
/** Progress beyond this rate is dropped, since Kairo would treat it as flooding. */
const MAX_PROGRESS_PER_SECOND = 100;
const ERROR_CODES = { parse: -32700, request: -32600, method: -32601, params: -32602, internal: -32603 };

/** Takes one message, as JSON text on one line. */
export type Send = (message: string) => void;
type Id = string | number;
type IncomingMessage = { id?: Id; method?: unknown; params?: { id?: Id; meta?: Meta } } | null;

class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

export class ExtensionServer {
  readonly #extension: Extension;
  readonly #running = new Map<Id | undefined, AbortController>();

  constructor(extension: Extension) {
    // In plain JavaScript, nothing else would catch a misspelt stage.
    const known = ["name", "version", "tools", "callTool", ...STAGES];
    const unknown = Object.keys(extension).find((key) => !known.includes(key));
    if (unknown) throw new Error(`an extension has no "${unknown}"; it may have ${known.join(", ")}`);
    this.#extension = extension;
  }

  /** Handles one message, and resolves once any response is sent. `disconnected` aborts the handler. */
  async receive(text: string, send: Send, disconnected?: AbortSignal): Promise<void> {
    const write = (body: object): void => send(JSON.stringify({ jsonrpc: "2.0", ...body }));
    let message: IncomingMessage;
    try {
      message = JSON.parse(text);
    } catch {
      return write({ id: null, error: { code: ERROR_CODES.parse, message: "the message is not JSON" } });
    }
    if (typeof message?.method !== "string") {
      return write({ id: null, error: { code: ERROR_CODES.request, message: "the message has no method" } });
    }
    const { id, method, params } = message;
    if (id === undefined) {
      if (method === "cancel") this.#running.get(params?.id)?.abort();
      return;
    }
    const controller = new AbortController();
    this.#running.set(id, controller);
    const abort = (): void => controller.abort();
    disconnected?.addEventListener("abort", abort);
    const report = (body: Report): void => void (this.#running.has(id) && write(body));
    try {
      const context = createContext(String(id), params?.meta as Meta, controller.signal, report);
      write({ id, result: await this.#handleRequest(method, params, context) });
    } catch (error) {
      const code = error instanceof RpcError ? error.code : ERROR_CODES.internal;
      write({ id, error: { code, message: error instanceof Error ? error.message : String(error) } });
    } finally {
      this.#running.delete(id);
      disconnected?.removeEventListener("abort", abort);
    }
  }

  async #handleRequest(method: string, params: unknown, context: Context): Promise<unknown> {
    const schemas = getMethodSchemas(method);
    if (!schemas) throw new RpcError(ERROR_CODES.method, `there is no method ${method}`);
    const metaError =
      method === "initialize" ? undefined : findSchemaError(context.meta, META_SCHEMA, "params.meta");
    const paramsError = findSchemaError(params, schemas.params, "params") ?? metaError;
    if (paramsError) throw new RpcError(ERROR_CODES.params, paramsError);

    // Validate the serialized form, which has no `undefined` or function values.
    const result: unknown = JSON.parse(JSON.stringify((await this.#dispatch(method, params, context)) ?? {}));
    const resultError = findSchemaError(result, schemas.result, "result");
    if (resultError) throw new Error(resultError);
    return result;
  }

  #dispatch(method: string, params: unknown, context: Context): unknown {
    if (method === "initialize") return this.#initialize(params as Params<"initialize">);
    if (method === "callTool") return this.#callTool(params as Params<"callTool">, context);
    return this.#extension[method as Stage]?.(params as never, context);
  }

  #initialize({ protocolVersions }: Params<"initialize">): Result<"initialize"> {
    if (!protocolVersions.includes(PROTOCOL_VERSION)) {
      throw new RpcError(ERROR_CODES.params, `it speaks only protocol version ${PROTOCOL_VERSION}`);
    }
    const { name, version, tools } = this.#extension;
    const stages = STAGES.filter((stage) => this.#extension[stage]);
    return { protocolVersion: PROTOCOL_VERSION, name, version, stages, tools };
  }

  async #callTool(params: Params<"callTool">, context: Context): Promise<Result<"callTool">> {
    const tool = this.#extension.tools?.find(({ name }) => name === params.name);
    if (!tool && !this.#extension.callTool)
      throw new RpcError(ERROR_CODES.params, `there is no tool ${params.name}`);
    const result = await (tool
      ? tool.run(params.arguments, context)
      : this.#extension.callTool?.(params, context));
    return typeof result === "string" ? { text: result } : (result ?? { text: "Done." });
  }
}

function createContext(id: string, meta: Meta, signal: AbortSignal, report: (body: Report) => void): Context {
  let [windowStart, count] = [0, 0];
  return {
    meta,
    signal,
    progress(message) {
      if (Date.now() - windowStart >= 1000) [windowStart, count] = [Date.now(), 0];
      if (++count <= MAX_PROGRESS_PER_SECOND)
        report({ method: "progress", params: { id, message: String(message) } });
    },
    notice: (text, level = "info") => report({ method: "notice", params: { id, level, text: String(text) } }),
  };
}
