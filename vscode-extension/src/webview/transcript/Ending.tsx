// How a turn ended, and what it changed.

import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Ending as EndingKind, ExecutionStatus, Op, Outcome } from "../../generated/protocol";
import { isRevert } from "../chat";
import { Icon, IconButton, Sentence } from "../controls";
import { act } from "../host";
import { Changes } from "./Changes";
import { TurnContext } from "./turn-context";

interface Verdict {
  icon: string;
  tone: string;
  label: string;
}

const failure = (label: string): Verdict => ({ icon: "error", tone: "error", label });

const ENDINGS: Record<Exclude<EndingKind, "done">, Verdict> = {
  cancelled: { icon: "circle-slash", tone: "", label: "Stopped" },
  interrupted: { icon: "warning", tone: "warning", label: "Interrupted" },
  budget: { icon: "warning", tone: "warning", label: "Out of steps" },
  stalled: { icon: "warning", tone: "warning", label: "The model stalled" },
  checkFailed: failure("The check still fails"),
  modelError: failure("The model failed"),
  badRequest: failure("That cannot be done"),
  error: failure("Something went wrong"),
};

const DONE: Record<ExecutionStatus, Verdict> = {
  success: { icon: "pass", tone: "good", label: "Done, verified" },
  failed: { icon: "warning", tone: "warning", label: "Done, but the tests fail" },
  unverified: { icon: "check", tone: "", label: "Done, not verified" },
};

export function describeOutcome({ ending, status, filesModified }: Outcome): Verdict {
  if (ending !== "done") return ENDINGS[ending];
  const nothingToVerify = status === "unverified" && filesModified.length === 0;
  return nothingToVerify ? { ...DONE.unverified, label: "Done" } : DONE[status];
}

export function Ending({
  outcome,
  op,
  turn,
}: {
  outcome: Outcome;
  op: Op | null;
  turn: number;
}): VNode | null {
  const { running, lastPrompt } = useContext(TurnContext);
  const isTask = op?.type === "prompt";
  const message = outcome.ending === "cancelled" ? null : outcome.message;
  if (!isTask && outcome.ending === "done") {
    return message ? (
      <div class="line muted notice">
        <Icon name={isRevert(op) ? "discard" : "check"} />
        <Sentence text={message.charAt(0).toUpperCase() + message.slice(1)} />
      </div>
    ) : null;
  }

  const { icon, tone, label } = describeOutcome(isTask ? outcome : { ...outcome, filesModified: [] });
  return (
    <div class="ending stack">
      {isTask && outcome.filesModified.length > 0 && <Changes turn={turn} />}
      <div class="line muted verdict">
        <Icon name={icon} tone={tone} />
        <span>{label}</span>
        {isTask && turn === lastPrompt && !running && (
          <IconButton
            icon="refresh"
            label="Retry"
            onClick={() => act("submit", { ...op, replacesTurn: turn })}
          />
        )}
      </div>
      {message && (
        <p class={`reason ${tone}`}>
          <Sentence text={message} />
        </p>
      )}
    </div>
  );
}
