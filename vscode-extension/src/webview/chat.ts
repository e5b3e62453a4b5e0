// A copy of the transcript that the Rust reducer builds. Rows before a patch keep their identity, which is what lets
// the view skip them.

import type { Event, TranscriptItem, TranscriptPatch, TranscriptStatus } from "../generated/protocol";
import { TranscriptReducer } from "./wasm";

export type Row = TranscriptItem;
export type ToolRow = Extract<Row, { kind: "tool" }>;
export type QuestionRow = Extract<Row, { kind: "question" }>;

export interface Chat extends TranscriptStatus {
  rows: readonly Row[];
}

export const emptyChat: Chat = {
  rows: [],
  seq: 0,
  turn: 0,
  running: null,
  replyStart: 0,
  context: null,
  cost: 0,
};

let reducer = TranscriptReducer.create();
let items: Row[] = [];
let earlierCost = 0;

/** Starts a new transcript. `costBeforePage` is the cost of the events before `events`, in US dollars. */
export function openPage(events: readonly Event[], costBeforePage: number): Chat {
  reducer.free();
  reducer = TranscriptReducer.create();
  earlierCost = costBeforePage;
  return applyEvents(events);
}

export function applyEvents(events: readonly Event[]): Chat {
  for (const event of events) reducer.apply_event(JSON.stringify(event));
  const { start, items: changedItems, status } = JSON.parse(reducer.take_patch()) as TranscriptPatch;
  items = items.slice(0, start).concat(changedItems);
  // The ending of an undo makes its request redundant.
  const isFinishedUndo = (row: Row): boolean =>
    row.kind === "request" && isRevert(row.op) && !(status.running && row.turn === status.turn);
  return { ...status, cost: earlierCost + status.cost, rows: items.filter((row) => !isFinishedUndo(row)) };
}

/** Whether `op` is an undo or a redo. */
export function isRevert(op: { type: string } | null | undefined): boolean {
  return op?.type === "undo" || op?.type === "redo";
}
