// The API that an extension implements. Types only, so a module for the worker transport imports nothing.

import type {
  ExtensionRequests,
  Level,
  Meta,
  Stage,
  ToolDefinition,
  ToolResult,
} from "./generated/protocol.js";

export type Params<M extends keyof ExtensionRequests> = ExtensionRequests[M][0];
export type Result<M extends keyof ExtensionRequests> = ExtensionRequests[M][1];
type MaybePromise<T> = T | Promise<T>;

/** The context of one request from Kairo. */
export interface Context {
  meta: Meta;
  /** Aborted when the user cancels, the request times out, or Kairo disconnects. */
  signal: AbortSignal;
  /** Shown as a tool's live output; it also resets the tool's timeout. Excess calls are dropped. */
  progress(message: string): void;
  /** Shows the user a line. */
  notice(text: string, level?: Level): void;
}

/** Returning nothing changes nothing. */
export type Handler<S extends Stage> = (
  params: Params<S>,
  context: Context,
  // biome-ignore lint/suspicious/noConfusingVoidType: a handler with no return statement must fit.
) => MaybePromise<Result<S> | void>;

export interface Tool extends ToolDefinition {
  /** A thrown error is sent to the model as a failed result. */
  run(args: Params<"callTool">["arguments"], context: Context): MaybePromise<string | ToolResult>;
}

/** Kairo calls exactly the stages that have a handler. */
export type Extension = { name: string; version: string; tools?: Tool[] } & {
  [S in Stage]?: Handler<S>;
} & {
  /** Runs the tools that `injectTools` added. */
  callTool?(params: Params<"callTool">, context: Context): MaybePromise<string | ToolResult>;
};
