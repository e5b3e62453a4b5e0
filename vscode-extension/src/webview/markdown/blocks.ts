// Splits Markdown into top-level blocks, so that a growing reply is parsed and rendered only at its end.

import markdownIt, { type Token } from "markdown-it";

export interface Block {
  /** Where the block starts in the text. */
  offset: number;
  tokens: Token[];
}

export interface Parsed {
  text: string;
  blocks: readonly Block[];
}

/** More text can still change the last block, and join it to the one before, as the next item of a list does. */
const OPEN_BLOCK_COUNT = 2;

const parser = markdownIt({ html: false, linkify: true });
// Otherwise `main.rs` and `setup.py` would be parsed as host names.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

export function parseMarkdown(source: string, previous?: Parsed): Parsed {
  const text = source.replace(/\r\n?/g, "\n");
  const known = previous && text.startsWith(previous.text) ? previous.blocks : [];
  const closed = known.slice(0, -OPEN_BLOCK_COUNT);
  const start = closed.length > 0 ? (known[closed.length]?.offset ?? 0) : 0;
  return { text, blocks: [...closed, ...splitBlocks(text.slice(start), start)] };
}

function splitBlocks(text: string, start: number): Block[] {
  const lineStarts = [0, ...Array.from(text.matchAll(/\n/g), (match) => match.index + 1)];
  const blocks: Block[] = [];
  for (const token of parser.parse(text, {})) {
    if (token.level === 0 && token.map) {
      blocks.push({ offset: start + (lineStarts[token.map[0]] ?? 0), tokens: [] });
    }
    blocks.at(-1)?.tokens.push(token);
  }
  return blocks;
}
