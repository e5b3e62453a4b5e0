// Everything that the extension has told the webview.

import { useLayoutEffect, useState } from "preact/hooks";
import type { SetupState, ToView } from "../bridge";
import type { Nudge, Selection } from "../generated/protocol";
import { applyEvents, type Chat, emptyChat, openPage } from "./chat";
import { act, onMessage } from "./host";

export interface ViewState {
  thread: string | undefined;
  chat: Chat;
  hasEarlier: boolean;
  setup: SetupState | undefined;
  nudges: Nudge[];
  selection: Selection | undefined;
  /** The latest request to focus the message box. */
  focus: { attach: Selection | undefined } | undefined;
}

const initial: ViewState = {
  thread: undefined,
  chat: emptyChat,
  hasEarlier: false,
  setup: undefined,
  nudges: [],
  selection: undefined,
  focus: undefined,
};

function reduce(state: ViewState, message: ToView): ViewState {
  switch (message.type) {
    case "page": {
      const { thread, events, hasEarlier, earlierCost } = message.page;
      return { ...state, thread, hasEarlier, chat: openPage(events, earlierCost) };
    }
    case "events":
      return { ...state, chat: applyEvents(message.events) };
    case "setup":
      return { ...state, setup: message.setup };
    case "nudges":
      return { ...state, nudges: message.nudges };
    case "selection":
      return { ...state, selection: message.selection };
    case "focus":
      return { ...state, focus: message };
    case "reply":
      return state;
  }
}

/** Redraws at most once a frame, however fast the model streams. */
export function useViewState(): ViewState {
  const [state, setState] = useState(initial);
  useLayoutEffect(() => {
    let latest = initial;
    let due = false;
    const stop = onMessage((message) => {
      latest = reduce(latest, message);
      if (due) return;
      due = true;
      requestAnimationFrame(() => {
        due = false;
        setState(latest);
      });
    });
    act("ready");
    return stop;
  }, []);
  return state;
}
