import type { VNode } from "preact";
import { useCallback, useState } from "preact/hooks";
import type { Mode, Prompt } from "../generated/protocol";
import type { Chat } from "./chat";
import { Composer } from "./composer/Composer";
import { useSaved } from "./host";
import { NudgeList } from "./NudgeList";
import { SetupCards } from "./SetupCards";
import { useViewState } from "./state";
import { describeOutcome } from "./transcript/Ending";
import { type Queued, Transcript } from "./transcript/Transcript";
import { Welcome } from "./Welcome";

export function App(): VNode | null {
  const { thread, chat, hasEarlier, setup, nudges, selection, focus } = useViewState();
  const [edited, setEdited] = useState<{ thread: string | undefined; prompt: Prompt }>();
  const [queued, setQueued] = useState<Queued[]>([]);
  const [mode, setMode] = useSaved<Mode>("mode", "agent");
  const edit = useCallback((prompt: Prompt) => setEdited({ thread, prompt }), [thread]);
  if (!setup) return null;

  const unread = queued.filter((message) => message.thread === thread && isUnread(message, chat));
  const onSent = (text: string): void => {
    if (chat.running) setQueued([...unread, { thread, text, turn: chat.turn, after: chat.seq }]);
  };
  return (
    <main class="app" aria-label="Kairo chat">
      {thread !== undefined && chat.rows.length > 0 ? (
        <Transcript key={thread} {...{ thread, chat, hasEarlier }} queued={unread} onEdit={edit} />
      ) : (
        <Welcome thread={thread} />
      )}
      <NudgeList key={`nudges/${thread}`} nudges={nudges} mode={mode} open={chat.rows.length === 0} />
      <SetupCards setup={setup} />
      <Composer
        {...{ chat, setup, selection, focus, mode, onSent }}
        onMode={setMode}
        edited={edited?.thread === thread ? edited?.prompt : undefined}
        onEditEnd={() => setEdited(undefined)}
      />
      <div class="visually-hidden" role="status">
        {announcement(chat)}
      </div>
    </main>
  );
}

function isUnread(message: Queued, chat: Chat): boolean {
  const reached = chat.rows.some(
    (row) => row.kind === "steer" && row.seq > message.after && row.text.includes(message.text),
  );
  return chat.running !== null && chat.turn === message.turn && !reached;
}

/** Screen readers hear what needs the user, rather than every streamed word. */
function announcement(chat: Chat): string {
  const last = chat.rows.at(-1);
  if (last?.kind === "question" && last.answer === null) return `Kairo asks: ${last.question.text}`;
  if (last?.kind === "ending") return `Kairo has finished. ${describeOutcome(last.outcome).label}`;
  return chat.running ? "Kairo is working" : "";
}
