// Links and file references. Only web addresses and the project's own files become links.

import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { act, call } from "../host";

/** `src/a.rs`, `a.rs:12`, `a.rs:12:5`, `a.rs:12-20` or `a.rs#L12`. */
const FILE_REFERENCE = /^((?:[A-Za-z]:)?[^:#*?"<>|=\n]{1,260})(?:(?::|#L)(\d+)(?:[:-]L?\d+)?)?$/;

export function Link({ target, children }: { target: string; children: ComponentChildren }): VNode {
  if (!/^https?:\/\//i.test(target)) return <FileLink reference={decodeTarget(target)}>{children}</FileLink>;
  return (
    <a href={target} title={target}>
      {children}
    </a>
  );
}

export function CodeSpan({ text }: { text: string }): VNode {
  const code = <code>{text}</code>;
  return /[./]\w/.test(text) ? <FileLink reference={text}>{code}</FileLink> : code;
}

/** Plain until the file is known to exist. */
function FileLink({ reference, children }: { reference: string; children: ComponentChildren }): VNode {
  const [, path, line] = FILE_REFERENCE.exec(reference) ?? [];
  const [found, setFound] = useState<string>();
  useEffect(() => {
    if (path === undefined) return;
    call("fileExists", path).then(
      (exists) => exists && setFound(path),
      () => {},
    );
  }, [path]);

  if (path === undefined || found !== path) return <span>{children}</span>;
  const open = (): void => act("openFile", path, Number(line ?? 0));
  return (
    <button type="button" class="link" title={`Open ${reference}`} onClick={open}>
      {children}
    </button>
  );
}

function decodeTarget(target: string): string {
  try {
    return decodeURI(target);
  } catch {
    return target;
  }
}
