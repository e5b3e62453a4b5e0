// The watcher's nudges. Beside a conversation they collapse into one line.

import type { VNode } from "preact";
import { formatRelativeTime } from "../ago";
import type { Mode, Nudge, NudgeSource } from "../generated/protocol";
import { count, Fold, Icon, IconButton } from "./controls";
import { act } from "./host";

const ICONS: Record<NudgeSource, string> = {
  scanner: "search",
  pullRequest: "git-pull-request",
  model: "lightbulb",
};

interface Props {
  nudges: Nudge[];
  open: boolean;
  /** The mode of a task that is started from a nudge. */
  mode: Mode;
}

export function NudgeList({ nudges, open, mode }: Props): VNode | null {
  if (nudges.length === 0) return null;
  const summary = (
    <>
      <Icon name="eye" />
      <span class="ellipsis">{count(nudges.length, "nudge")} from the watcher</span>
    </>
  );
  return (
    <section class="nudges" aria-label="Nudges">
      <Fold class="nudge-list" open={open} summary={summary}>
        <ul>
          {nudges.map((nudge) => (
            <Item key={nudge.id} {...nudge} mode={mode} />
          ))}
        </ul>
      </Fold>
    </section>
  );
}

function Item({ id, at, source, text, task, url, mode }: Nudge & { mode: Mode }): VNode {
  return (
    <li class="nudge" aria-label={text}>
      <Icon name={ICONS[source]} />
      <div>
        <p>{text}</p>
        <p class="nudge-foot">
          <span class="muted">{formatRelativeTime(at * 1000)}</span>
          {task && (
            <button type="button" class="link" title={task} onClick={() => act("handOver", id, mode)}>
              Fix with Kairo
            </button>
          )}
          {url && /^https?:\/\//i.test(url) && (
            <a href={url} title={url}>
              Open
            </a>
          )}
        </p>
      </div>
      <IconButton icon="close" label="Dismiss" onClick={() => act("dismiss", id)} />
    </li>
  );
}
