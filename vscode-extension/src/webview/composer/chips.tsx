// Chips for a message's attachments.

import type { VNode } from "preact";
import type { Image, Selection } from "../../generated/protocol";
import { baseName, Icon, IconButton } from "../controls";
import { act } from "../host";

export function SelectionChip({
  selection,
  onRemove,
}: {
  selection: Selection;
  onRemove?: () => void;
}): VNode {
  const { path, startLine, endLine } = selection;
  const label = `${baseName(path)}:${startLine}${endLine > startLine ? `-${endLine}` : ""}`;
  return (
    <span class="chip">
      <button type="button" title={`Open ${path}`} onClick={() => act("openFile", path, startLine)}>
        <Icon name="selection" />
        <span class="ellipsis">{label}</span>
      </button>
      {onRemove && <IconButton icon="close" label={`Remove ${label}`} onClick={onRemove} />}
    </span>
  );
}

export function ImageChip({ image, onRemove }: { image: Image; onRemove?: () => void }): VNode {
  return (
    <span class="chip image">
      <img src={`data:${image.mediaType};base64,${image.base64}`} alt="Pasted attachment" />
      {onRemove && <IconButton icon="close" label="Remove image" onClick={onRemove} />}
    </span>
  );
}
