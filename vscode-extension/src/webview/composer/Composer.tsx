// The message box.

import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { SetupState } from "../../bridge";
import type { Image, InputCandidate, Mode, Prompt, Selection } from "../../generated/protocol";
import type { Chat } from "../chat";
import { Icon, IconButton } from "../controls";
import { act, call, useSaved } from "../host";
import type { ViewState } from "../state";
import { ImageChip, SelectionChip } from "./chips";
import { readImage } from "./images";
import { Suggestions, useSuggestions } from "./Suggestions";
import { Meter, Pickers } from "./Toolbar";

interface Props {
  chat: Chat;
  setup: SetupState;
  /** What is selected in the editor. It goes with the message unless its chip is removed. */
  selection: Selection | undefined;
  focus: ViewState["focus"];
  /** An earlier message that the user is rewriting. */
  edited: Prompt | undefined;
  mode: Mode;
  onMode(mode: Mode): void;
  onEditEnd(): void;
  onSent(text: string): void;
}

interface Attached {
  selections: Selection[];
  images: Image[];
}

const NOTHING: Attached = { selections: [], images: [] };

const same = (a: Selection, b: Selection): boolean =>
  a.path === b.path && a.startLine === b.startLine && a.endLine === b.endLine;

export function Composer(props: Props): VNode {
  const { chat, setup, selection, focus, edited, mode, onMode, onEditEnd, onSent } = props;
  const box = useRef<HTMLTextAreaElement>(null);
  const [text, setText] = useSaved("draft", "");
  const [cursor, setCursor] = useState(0);
  const [attached, setAttached] = useState(NOTHING);
  const [declined, setDeclined] = useState<Selection>();
  const [error, setError] = useState<string>();
  const suggesting = useSuggestions(text.slice(0, cursor));

  const running = chat.running !== null;
  const offered = selection && selection !== declined && !edited && !running;
  const isNew = offered && !attached.selections.some((other) => same(other, selection));
  const selections = isNew ? [...attached.selections, selection] : attached.selections;
  const { images } = attached;
  const ready = setup.sidecar === "running" && setup.folder !== undefined;
  const canSend = ready && (text.trim() !== "" || images.length > 0);

  useLayoutEffect(() => {
    const attach = focus?.attach;
    if (attach) {
      setAttached((before) => ({
        ...before,
        selections: [...before.selections.filter((other) => !same(other, attach)), attach],
      }));
    }
    if (focus || document.hasFocus()) box.current?.focus();
  }, [focus]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: only the start and end of an edit swap the draft.
  useLayoutEffect(() => {
    if (!edited) return undefined;
    setText(edited.text);
    setAttached(edited);
    box.current?.focus();
    return () => {
      setText(text);
      setAttached(attached);
    };
  }, [edited]);

  const send = (): void => {
    if (!canSend) return;
    const prompt = { text: text.trim(), mode, selections, images, replacesTurn: edited?.replacesTurn };
    setText("");
    setAttached(NOTHING);
    setDeclined(selection);
    setError(undefined);
    onEditEnd();
    call("submit", { type: "prompt", ...prompt }).then(
      () => onSent(prompt.text),
      () => {
        // The extension shows why. The message comes back, ahead of anything typed since.
        setText([text, box.current?.value].filter(Boolean).join("\n"));
        setAttached({ selections, images });
      },
    );
  };
  const pick = (candidate: InputCandidate): void => {
    const start = suggesting?.complete(candidate) ?? "";
    box.current?.setRangeText(start, 0, cursor, "end");
    setText(start + text.slice(cursor));
    setCursor(start.length);
  };
  const recall = (): void => {
    const row = chat.rows.findLast((row) => row.kind === "request" && row.op.type === "prompt");
    if (row?.kind === "request" && row.op.type === "prompt") setText(row.op.text);
  };
  const stop = (): void => {
    act("submit", { type: "cancel" });
    box.current?.focus();
  };

  const keyAction = ({ key, shiftKey, isComposing }: KeyboardEvent): (() => void) | undefined => {
    if (isComposing || shiftKey) return undefined;
    const candidate = suggesting?.candidates[suggesting.active];
    if (suggesting && candidate) {
      const typedInFull = suggesting.complete(candidate).trim() === text.trim();
      if (key === "ArrowDown" || key === "ArrowUp") return () => suggesting.move(key === "ArrowUp" ? -1 : 1);
      if (key === "Tab" || (key === "Enter" && !typedInFull)) return () => pick(candidate);
      if (key === "Escape") return suggesting.close;
    }
    if (key === "Enter") return send;
    if (key === "ArrowUp" && text === "") return recall;
    if (key === "Escape" && edited) return onEditEnd;
    return key === "Escape" && running ? stop : undefined;
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const action = keyAction(event);
    if (!action) return;
    event.preventDefault();
    action();
  };
  const onPaste = (event: ClipboardEvent): void => {
    // Office programs copy a picture of the text along with it.
    if (event.clipboardData?.getData("text/plain")) return;
    setError(undefined);
    for (const file of Array.from(event.clipboardData?.files ?? [])) {
      readImage(file).then(
        (image) => setAttached((before) => ({ ...before, images: [...before.images, image] })),
        (failure: Error) => setError(failure.message),
      );
    }
  };
  const removeSelection = (removed: Selection): void => {
    if (selection && same(selection, removed)) setDeclined(selection);
    setAttached({ images, selections: attached.selections.filter((other) => other !== removed) });
  };
  const removeImage = (removed: Image): void =>
    setAttached({ ...attached, images: images.filter((other) => other !== removed) });
  const trackCursor = (): void => setCursor(box.current?.selectionStart ?? 0);

  return (
    <div class="composer">
      {suggesting && <Suggestions {...suggesting} onPick={pick} />}
      {edited && (
        <div class="line muted banner">
          <Icon name="edit" />
          <span>Sending replaces this message and the chat after it.</span>
          <IconButton icon="close" label="Cancel editing" onClick={onEditEnd} />
        </div>
      )}
      {error && (
        <div class="line banner" role="alert">
          <Icon name="error" tone="error" />
          <span>{error}</span>
        </div>
      )}
      {selections.length + images.length > 0 && (
        <div class="chips">
          {selections.map((each, index) => (
            <SelectionChip key={index} selection={each} onRemove={() => removeSelection(each)} />
          ))}
          {images.map((image, index) => (
            <ImageChip key={index} image={image} onRemove={() => removeImage(image)} />
          ))}
        </div>
      )}
      <textarea
        ref={box}
        rows={1}
        value={text}
        aria-label="Message Kairo"
        aria-autocomplete="list"
        aria-controls={suggesting && "suggestions"}
        aria-activedescendant={suggesting && `suggestion-${suggesting.active}`}
        placeholder={running ? "Steer Kairo while it works" : "Ask Kairo, or give it a task"}
        onInput={({ currentTarget }) => {
          setText(currentTarget.value);
          trackCursor();
        }}
        onClick={trackCursor}
        onKeyUp={trackCursor}
        onBlur={suggesting?.close}
        {...{ onKeyDown, onPaste }}
      />
      <div class="toolbar">
        <Pickers setup={setup} mode={mode} onMode={onMode} />
        <span class="actions">
          <Meter context={chat.context} cost={chat.cost} />
          {running && <IconButton icon="stop-circle" label="Stop" onClick={stop} />}
          {(!running || canSend) && (
            <IconButton icon="send" label="Send" disabled={!canSend} onClick={send} />
          )}
        </span>
      </div>
    </div>
  );
}
