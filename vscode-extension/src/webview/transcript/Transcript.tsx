// The scrolling list of rows. Only its end is drawn until the user asks for more.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Prompt } from "../../generated/protocol";
import { type Chat, isRevert } from "../chat";
import { Button, Icon, IconButton } from "../controls";
import { act } from "../host";
import { RowView } from "./RowView";
import { TurnContext, type TurnState } from "./turn-context";

/** A message that was sent mid-run and has not reached the model yet. */
export interface Queued {
  thread: string | undefined;
  text: string;
  turn: number;
  after: number;
}

const WINDOW = 50;
/** Past this many rows, the earlier ones are dropped from memory between turns. */
const KEPT_ROWS = 1000;
const NEAR_END = 24;

interface Props {
  thread: string;
  chat: Chat;
  hasEarlier: boolean;
  queued: Queued[];
  onEdit(prompt: Prompt): void;
}

export function Transcript({ thread, chat, hasEarlier, queued, onEdit }: Props): VNode {
  const { rows } = chat;
  const running = chat.running !== null;
  // While the user reads further up, the window starts `extra` rows before this one and does not slide.
  const [anchor, setAnchor] = useState<{ seq: number; extra: number }>();
  const start = Math.max(
    0,
    anchor ? rows.findIndex((row) => row.seq >= anchor.seq) - anchor.extra : rows.length - WINDOW,
  );
  const firstSeq = rows[start]?.seq ?? 0;

  const scroller = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const lastTop = useRef(0);
  const stayAtEnd = (): void => {
    const box = scroller.current;
    if (!box || !following.current) return;
    box.scrollTop = box.scrollHeight;
    // Rows that shrink move it up too, which must not be taken for the user's scrolling.
    lastTop.current = box.scrollTop;
  };
  const follow = (): void => {
    following.current = true;
    setAnchor(undefined);
    stayAtEnd();
  };
  const leaveEnd = (extra: number): void => {
    following.current = false;
    setAnchor({ seq: firstSeq, extra });
  };
  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }): void => {
    const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END;
    if (atEnd && !following.current) follow();
    if (!atEnd && following.current && box.scrollTop < lastTop.current) leaveEnd(0);
    lastTop.current = box.scrollTop;
  };
  const showEarlier = (): void => {
    // At the very top, the browser would not keep the rows in view where they are.
    if (scroller.current?.scrollTop === 0) scroller.current.scrollTop = 1;
    leaveEnd(WINDOW);
    if (start < WINDOW && hasEarlier) act("page", "earlier");
  };

  // biome-ignore lint/correctness/useExhaustiveDependencies: it uses only refs.
  useLayoutEffect(() => {
    const box = scroller.current;
    const observer = new ResizeObserver(stayAtEnd);
    for (const element of [box, box?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it is the start or end of a turn that matters.
  useEffect(() => {
    if (chat.running?.type === "prompt") follow();
    if (!running && following.current && rows.length > KEPT_ROWS) act("page", "latest");
  }, [running, chat.turn]);

  const lastUndo = rows.findLast((row) => row.kind === "ending" && isRevert(row.op))?.seq ?? 0;
  const lastPrompt = rows.findLast((row) => row.kind === "request" && row.op.type === "prompt")?.turn ?? 0;
  const context = useMemo<TurnState>(
    () => ({ thread, running, lastUndo, lastPrompt, onEdit }),
    [thread, running, lastUndo, lastPrompt, onEdit],
  );
  const last = rows.at(-1);
  return (
    <div class="transcript">
      <div class={anchor ? "scroller" : "scroller following"} ref={scroller} onScroll={onScroll}>
        <div class="rows" role="log" aria-live="off" aria-label="Conversation" aria-busy={running}>
          {(start > 0 || hasEarlier) && (
            <div class="earlier">
              <Button onClick={showEarlier}>Show earlier messages</Button>
            </div>
          )}
          <TurnContext.Provider value={context}>
            {rows.slice(start).map((row) => (
              <RowView key={row.seq} row={row} live={running && row === last} />
            ))}
          </TurnContext.Provider>
          {queued.map(({ text }, index) => (
            <div class="request queued" key={index}>
              <div class="bubble">{text}</div>
              <span class="muted">Kairo reads this at its next step</span>
            </div>
          ))}
          {running && <Working chat={chat} />}
        </div>
      </div>
      {anchor && (
        <div class="jump">
          <IconButton icon="arrow-down" label="Scroll to the end" onClick={follow} />
        </div>
      )}
    </div>
  );
}

/** A sign of life, with the length of a silence, since a local model can read for minutes before it speaks. */
function Working({ chat }: { chat: Chat }): VNode {
  const [seconds, setSeconds] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: any event ends a silence.
  useEffect(() => {
    setSeconds(0);
    const timer = setInterval(() => setSeconds((before) => before + 1), 1000);
    return () => clearInterval(timer);
  }, [chat.seq]);

  const asking = chat.rows.some((row) => row.kind === "question" && row.answer === null);
  const label = chat.seq === chat.replyStart ? "Waiting for the model" : "Working";
  return (
    <div class="line muted working">
      <Icon name={asking ? "question" : "loading"} />
      {asking ? "Waiting for your answer" : `${label}…${seconds >= 3 ? ` ${seconds}s` : ""}`}
    </div>
  );
}
