// Basic components that the cards share.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { act } from "./host";

/** A codicon, as decoration: the text or label beside it carries the meaning. */
export function Icon({ name, tone = "" }: { name: string; tone?: string }): VNode {
  const spin = name === "loading" ? "codicon-modifier-spin" : "";
  return <span class={`codicon codicon-${name} ${spin} ${tone}`} aria-hidden="true" />;
}

interface IconButtonProps {
  icon: string;
  label: string;
  disabled?: boolean;
  onClick(): void;
}

export function IconButton({ icon, label, disabled, onClick }: IconButtonProps): VNode {
  return (
    <button type="button" class="icon-button" title={label} aria-label={label} {...{ disabled, onClick }}>
      <Icon name={icon} />
    </button>
  );
}

interface ButtonProps {
  primary?: boolean;
  title?: string;
  disabled?: boolean;
  onClick(): void;
  children: ComponentChildren;
}

export function Button({ primary, ...rest }: ButtonProps): VNode {
  return <button type="button" class={primary ? "button primary" : "button"} {...rest} />;
}

export function CopyButton({ text, label }: { text: () => string; label: string }): VNode {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    const timer = copied ? setTimeout(() => setCopied(false), 1500) : undefined;
    return () => clearTimeout(timer);
  }, [copied]);
  const copy = (): void => {
    act("copy", text());
    setCopied(true);
  };
  return <IconButton icon={copied ? "check" : "copy"} label={label} onClick={copy} />;
}

interface FoldProps {
  /** Whether it is expanded until the user toggles it. */
  open?: boolean;
  summary: ComponentChildren;
  /** Controls shown beside the summary. */
  actions?: ComponentChildren;
  class: string;
  children: ComponentChildren;
}

/** A collapsible section. Collapsed children are not rendered. */
export function Fold({ open = false, summary, actions, class: name, children }: FoldProps): VNode {
  const [chosen, setChosen] = useState<boolean>();
  const expanded = chosen ?? open;
  return (
    <div class={`fold ${name}`}>
      <div class="fold-head">
        <button
          type="button"
          class="fold-toggle"
          aria-expanded={expanded}
          onClick={() => setChosen(!expanded)}
        >
          {summary}
          <Icon name={expanded ? "chevron-down" : "chevron-right"} tone="twistie" />
        </button>
        {actions && <span class="actions">{actions}</span>}
      </div>
      {expanded && children}
    </div>
  );
}

/** Plain text that may be long. With `tail` it stays scrolled to its end, where a command's latest output is. */
export function Output({ text, label, tail }: { text: string; label: string; tail: boolean }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
    <section class={tail ? "output tail" : "output"} tabIndex={0} aria-label={label}>
      <pre>{text.trimEnd()}</pre>
    </section>
  );
}

/** A detail at the end of a line. It is hidden if only a few characters would fit. */
export function Aside({ text }: { text: string }): VNode {
  return (
    <span class="aside" title={text}>
      <span class="ellipsis">{text}</span>
    </span>
  );
}

/** One of Kairo's own messages, in which backticks mark a command or a name. */
export function Sentence({ text }: { text: string }): VNode {
  const parts = text.split(/`([^`]+)`/);
  return (
    <span>{parts.map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part))}</span>
  );
}

/** Escapes control and bidi characters, which could hide or reorder the text under review. */
export function unhidden(text: string): string {
  const escapeCharacter = (character: string): string =>
    `[U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}]`;
  return text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b]/gu, escapeCharacter);
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}
