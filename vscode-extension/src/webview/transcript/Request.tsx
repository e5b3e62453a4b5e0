// The row that starts a turn.

import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import type { Op, Prompt } from "../../generated/protocol";
import { isRevert } from "../chat";
import { ImageChip, SelectionChip } from "../composer/chips";
import { Icon, IconButton } from "../controls";
import { act } from "../host";
import { TurnContext } from "./turn-context";

export function Request({ op, turn }: { op: Op; turn: number }): VNode | null {
  if (op.type === "prompt") return <Message prompt={op} turn={turn} />;
  if (!isRevert(op) && op.type !== "compact") return null;
  return (
    <div class="line muted">
      <Icon name={isRevert(op) ? "discard" : "fold"} />
      {isRevert(op) ? "Reverting changes" : "Compacting the conversation"}
    </div>
  );
}

function Message({ prompt, turn }: { prompt: Prompt; turn: number }): VNode {
  const { running, onEdit } = useContext(TurnContext);
  const { text, selections, images } = prompt;
  return (
    <article class="request" aria-label="Your message">
      <div class="request-line">
        <span class="actions on-hover">
          <IconButton
            icon="history"
            label="Restore files to before this message"
            disabled={running}
            onClick={() => act("restoreBefore", turn)}
          />
          <IconButton
            icon="edit"
            label="Edit and resend"
            disabled={running}
            onClick={() => onEdit({ ...prompt, replacesTurn: turn })}
          />
        </span>
        {text && <div class="bubble">{text}</div>}
      </div>
      {selections.length + images.length > 0 && (
        <div class="chips">
          {selections.map((selection, index) => (
            <SelectionChip key={index} selection={selection} />
          ))}
          {images.map((image, index) => (
            <ImageChip key={index} image={image} />
          ))}
        </div>
      )}
    </article>
  );
}
