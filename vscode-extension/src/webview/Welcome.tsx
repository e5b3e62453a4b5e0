// The view for an empty chat.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { formatRelativeTime } from "../ago";
import type { ThreadSummary } from "../generated/protocol";
import { Icon } from "./controls";
import { act, call } from "./host";

export function Welcome({ thread }: { thread: string | undefined }): VNode {
  const [recent, setRecent] = useState<ThreadSummary[]>([]);
  useEffect(() => {
    if (thread !== undefined) call("recentThreads").then(setRecent, () => setRecent([]));
  }, [thread]);

  return (
    <div class="welcome">
      <div class="welcome-intro">
        <Icon name="robot" />
        <h1>Kairo</h1>
        <p>Describe a task. Kairo reads your project, edits it and runs the tests.</p>
        <p>
          <kbd>@</kbd> for files, <kbd>/</kbd> for commands
        </p>
      </div>
      {recent.length > 0 && (
        <nav class="recent" aria-label="Recent chats">
          <div class="recent-head">
            <h2>Recent</h2>
            <button type="button" class="link" onClick={() => act("run", "kairo.history")}>
              Show all
            </button>
          </div>
          {recent.map(({ id, title, updated }) => (
            <button type="button" class="list-row" key={id} onClick={() => act("openThread", id)}>
              <span class="ellipsis">{title}</span>
              <span class="muted">{formatRelativeTime(updated)}</span>
            </button>
          ))}
        </nav>
      )}
    </div>
  );
}
