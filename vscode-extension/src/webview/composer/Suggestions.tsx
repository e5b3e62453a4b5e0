// Completion of @-mentions and slash commands. The sidecar decides what matches.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { CompleteInputResponse, InputCandidate, InputCandidateKind } from "../../generated/protocol";
import { Aside, Icon } from "../controls";
import { call } from "../host";

const ICONS: Record<InputCandidateKind, string> = {
  command: "symbol-event",
  file: "file",
  folder: "folder",
  symbol: "symbol-method",
  context: "mention",
};

export interface Suggesting {
  candidates: InputCandidate[];
  /** The text up to the cursor, with the typed prefix replaced by `candidate`. */
  complete(candidate: InputCandidate): string;
  active: number;
  move(offset: number): void;
  close(): void;
}

/** `typed` is the message up to the cursor. */
export function useSuggestions(typed: string): Suggesting | undefined {
  const [found, setFound] = useState<CompleteInputResponse & { typed: string }>();
  const [active, setActive] = useState(0);
  const isTriggered = /^\/\S*$|(^|\s)@\S*$/.test(typed.slice(-500));
  useEffect(() => {
    if (!isTriggered) return setFound(undefined);
    let current = true;
    call("completeInput", typed).then(
      (response) => {
        if (!current) return;
        setFound({ ...response, typed });
        setActive(0);
      },
      () => setFound(undefined),
    );
    return () => {
      current = false;
    };
  }, [typed, isTriggered]);

  if (!isTriggered || !found?.candidates.length) return undefined;
  const { candidates } = found;
  const prefix = found.typed.slice(0, found.typed.length - found.replaces.length);
  return {
    candidates,
    complete: ({ insert }) => prefix + insert,
    active,
    move: (offset) => setActive((active + offset + candidates.length) % candidates.length),
    close: () => setFound(undefined),
  };
}

export function Suggestions({
  candidates,
  active,
  onPick,
}: Suggesting & { onPick(candidate: InputCandidate): void }): VNode {
  useEffect(
    () => document.getElementById(`suggestion-${active}`)?.scrollIntoView({ block: "nearest" }),
    [active],
  );
  return (
    <div class="suggestions" id="suggestions" role="listbox" aria-label="Suggestions">
      {candidates.map((candidate, index) => (
        <div
          key={index}
          id={`suggestion-${index}`}
          class="list-row"
          role="option"
          tabIndex={-1}
          aria-selected={index === active}
          onMouseDown={(event) => {
            // The message box keeps the focus.
            event.preventDefault();
            onPick(candidate);
          }}
        >
          <Icon name={ICONS[candidate.kind]} />
          <span class="ellipsis">{candidate.label}</span>
          <Aside text={candidate.detail} />
        </div>
      ))}
    </div>
  );
}
