// Renders Markdown as elements, never as HTML, so that model output cannot inject markup.

import type { Token } from "markdown-it";
import { type ComponentChild, Fragment, h, type VNode } from "preact";
import { useMemo, useRef } from "preact/hooks";
import { Icon } from "../controls";
import { type Block, type Parsed, parseMarkdown } from "./blocks";
import { CodeBlock } from "./CodeBlock";
import { CodeSpan, Link } from "./links";

const renderCache = new WeakMap<Block, VNode>();

export function Markdown({ text }: { text: string }): VNode {
  const parsed = useRef<Parsed | undefined>(undefined);
  const blocks = useMemo(() => {
    parsed.current = parseMarkdown(text, parsed.current);
    return parsed.current.blocks.map(renderBlock);
  }, [text]);
  return <div class="markdown">{blocks}</div>;
}

/** Preact skips a node that is identical to the one it last rendered. */
function renderBlock(block: Block): VNode {
  const node = renderCache.get(block) ?? (
    <Fragment key={block.offset}>{renderTokens(block.tokens.values())}</Fragment>
  );
  renderCache.set(block, node);
  return node;
}

/** Renders tokens up to the one that closes the current element. */
function renderTokens(tokens: Iterator<Token>): ComponentChild[] {
  const nodes: ComponentChild[] = [];
  for (let next = tokens.next(); !next.done && next.value.nesting >= 0; next = tokens.next()) {
    nodes.push(
      next.value.nesting > 0 ? renderElement(next.value, renderTokens(tokens)) : renderLeaf(next.value),
    );
  }
  return nodes;
}

function renderElement(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children;
  switch (token.tag) {
    case "a":
      return <Link target={String(token.attrGet("href"))}>{children}</Link>;
    case "ol":
      return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
    case "table":
      return (
        <div class="table">
          <table>{children}</table>
        </div>
      );
    case "th":
    case "td":
      return h(token.tag, { style: token.attrGet("style") ?? undefined }, children);
    default:
      return h(token.tag, null, children);
  }
}

function renderLeaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return renderTokens((token.children ?? []).values());
    case "fence":
    case "code_block":
      return <CodeBlock code={token.content} info={token.info} />;
    case "code_inline":
      return <CodeSpan text={token.content} />;
    case "image":
      // Loading it would leak any data in the URL to its server.
      return (
        <span class="muted" title="Images in replies are not loaded">
          <Icon name="file-media" /> {token.content || "image"}
        </span>
      );
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return token.content;
  }
}
