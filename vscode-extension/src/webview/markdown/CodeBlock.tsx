import { common, createLowlight } from "lowlight";
import type { ComponentChild, VNode } from "preact";
import { memo } from "preact/compat";
import { CopyButton, IconButton } from "../controls";
import { act } from "../host";

/** Code is highlighted in chunks of at least this many characters, so that a growing block re-renders one chunk. */
const MIN_CHUNK_LENGTH = 3000;
/** A longer chunk, such as minified code, is not highlighted. */
const MAX_HIGHLIGHTED_LENGTH = 4 * MIN_CHUNK_LENGTH;

const lowlight = createLowlight(common);

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

export function CodeBlock({ code, info }: { code: string; info: string }): VNode {
  const language = /^[\w+#-]*/.exec(info.trim())?.[0].toLowerCase() ?? "";
  const getTrimmedCode = (): string => code.replace(/\n$/, "");
  return (
    <div class="code-block" style={{ "--lines": getTrimmedCode().split("\n").length }}>
      <div class="code-head">
        <span class="muted ellipsis">{language}</span>
        <span class="actions">
          <IconButton
            icon="git-pull-request-go-to-changes"
            label="Apply"
            onClick={() => act("applyCode", code)}
          />
          <IconButton
            icon="insert"
            label="Insert at cursor"
            onClick={() => act("insertCode", getTrimmedCode())}
          />
          <CopyButton label="Copy" text={getTrimmedCode} />
        </span>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it. */}
      <pre tabIndex={0}>
        {splitIntoChunks(code).map((chunk, index) => (
          <CodeChunk key={index} code={chunk} language={language} />
        ))}
      </pre>
    </div>
  );
}

/** Splits at a nearby blank line if there is one, since a string or comment seldom spans it. */
function splitIntoChunks(code: string): string[] {
  const chunks: string[] = [];
  for (let start = 0; start < code.length; ) {
    const blank = code.indexOf("\n\n", start + MIN_CHUNK_LENGTH);
    const near = blank >= 0 && blank < start + 2 * MIN_CHUNK_LENGTH;
    const lineEnd = near ? blank + 1 : code.indexOf("\n", start + 2 * MIN_CHUNK_LENGTH);
    const end = lineEnd < 0 ? code.length : lineEnd + 1;
    chunks.push(code.slice(start, end));
    start = end;
  }
  return chunks;
}

const CodeChunk = memo(({ code, language }: { code: string; language: string }) => {
  const plain = code.length > MAX_HIGHLIGHTED_LENGTH || !lowlight.registered(language);
  return <code>{plain ? code : lowlight.highlight(language, code).children.map(renderNode)}</code>;
});

function renderNode(node: Node): ComponentChild {
  if (node.type !== "element") return "value" in node ? node.value : null;
  const classes = node.properties.className as string[] | undefined;
  return <span class={classes?.join(" ")}>{node.children.map(renderNode)}</span>;
}
