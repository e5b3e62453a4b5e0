import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Answer, QuestionKind } from "../../generated/protocol";
import type { QuestionRow } from "../chat";
import { Button, count, Icon, Sentence, unhidden } from "../controls";
import { DiffCard } from "../diff/DiffCard";
import { useHunks } from "../diff/hunks";
import { act } from "../host";

const LABELS: Partial<Record<QuestionKind, [yes: string, no: string]>> = {
  reviewEdit: ["Accept", "Reject"],
  saveBuffers: ["Save", "Don't Save"],
  trustProject: ["Trust", "Don't Trust"],
};

export function QuestionCard(row: QuestionRow): VNode {
  if (row.answer === null) return <Open {...row} />;
  const allowed = row.answer !== "no" && row.answer !== "expired";
  return (
    <div class="line muted answered" title={row.question.detail ?? row.question.text}>
      <Icon name={allowed ? "check" : "circle-slash"} />
      <span class="ellipsis">
        <Wording text={row.question.text} />
      </span>
      <strong>{describe(row.answer)}</strong>
    </div>
  );
}

/** A command may hold backticks of its own, and then none is dropped. */
function Wording({ text }: { text: string }): VNode {
  const shown = unhidden(text);
  return shown.split("`").length === 3 ? <Sentence text={shown} /> : <span>{shown}</span>;
}

function describe(answer: Answer | "expired"): string {
  if (typeof answer === "object") return count(answer.hunks.length, "hunk");
  return { yes: "Yes", always: "Always", no: "No", expired: "Not answered" }[answer];
}

function Open({ id, question }: QuestionRow): VNode {
  const { kind, text, detail, diff, always } = question;
  const [yes, no] = LABELS[kind] ?? ["Allow Once", "Deny"];
  const [dropped, setDropped] = useState<number[]>([]);
  const hunks = useHunks(diff?.unified ?? "");
  const picked = hunks.map((_, index) => index).filter((index) => !dropped.includes(index));

  const answer = (given: Answer): void => {
    act("submit", { type: "answer", question: id, answer: given });
    // The button is about to go, and the focus would go with it.
    document.querySelector("textarea")?.focus();
  };
  const pick = (index: number): VNode => (
    <label class="pick">
      <input
        type="checkbox"
        aria-label={`Include hunk ${index + 1}`}
        checked={picked.includes(index)}
        onChange={({ currentTarget }) =>
          setDropped(currentTarget.checked ? dropped.filter((other) => other !== index) : [...dropped, index])
        }
      />
      Include
    </label>
  );
  const partial = dropped.length > 0;
  return (
    <section class="card question" aria-label={`Question: ${text}`}>
      <div class="card-title">
        <Icon name="question" tone="info" />
        <Wording text={text} />
      </div>
      {detail && <pre class="detail">{unhidden(detail)}</pre>}
      {diff && (
        <DiffCard
          diff={diff}
          open
          hunkAction={kind === "reviewEdit" && hunks.length > 1 ? pick : undefined}
        />
      )}
      <div class="buttons">
        <Button
          primary
          disabled={partial && picked.length === 0}
          onClick={() => answer(partial ? { hunks: picked } : "yes")}
        >
          {partial ? `${yes} ${picked.length} of ${hunks.length}` : yes}
        </Button>
        {always && !partial && <Button onClick={() => answer("always")}>Always</Button>}
        <Button onClick={() => answer("no")}>{no}</Button>
      </div>
      {always && !partial && (
        <p class="muted">
          “Always” remembers: <Wording text={always} />
        </p>
      )}
    </section>
  );
}
