//! The reducer from a thread's events to the items that a front end displays.

use serde::Serialize;
use ts_rs::TS;

use crate::{Answer, Effect, Event, EventKind, FINISH, FileDiff, Level, Op, Outcome, Question, Usage};

/// Only the last bytes of a command's output are retained.
const MAX_PRINTED_BYTES: usize = 32_000;

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "TranscriptItem")]
pub struct Item {
    /// The `seq` of the event that created the item.
    pub seq: u32,
    pub turn: u32,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Content {
    Request { op: Op },
    Steer { text: String },
    Route { worker: String, reasoning: String },
    Text { text: String },
    Thinking { text: String },
    Tool(ToolCall),
    Question { id: String, question: Question, answer: Option<Resolution> },
    Diff { diff: FileDiff },
    Changes,
    Notice { level: Level, text: String },
    Check { command: String, passed: bool, output: String },
    Ending { outcome: Outcome, op: Option<Op> },
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[ts(rename = "TranscriptToolCall")]
pub struct ToolCall {
    pub call: String,
    pub name: String,
    pub subject: String,
    pub effect: Effect,
    pub state: CallState,
    pub summary: String,
    /// The end of a command's streamed output.
    pub printed: String,
    /// The result that was sent to the model.
    pub result: String,
    /// The call's `start_line` argument.
    pub line: Option<u32>,
    pub diffs: Vec<FileDiff>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum CallState {
    Running,
    Done,
    Failed,
    /// The turn ended before the call finished.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum Resolution {
    /// The turn ended before the question was answered.
    Expired,
    #[serde(untagged)]
    Answered(Answer),
}

/// The state of a thread apart from its items.
#[derive(Clone, Debug, Default, PartialEq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "TranscriptStatus")]
pub struct Status {
    /// The `seq` of the last applied event.
    pub seq: u32,
    pub turn: u32,
    /// The op of the running turn, without its images.
    pub running: Option<Op>,
    /// The `seq` at which the model's current reply began.
    pub reply_start: u32,
    pub context: Option<ContextUsage>,
    /// In US dollars, summed over the applied events.
    pub cost: f64,
}

/// The last reply's token usage and context window size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, TS)]
pub struct ContextUsage {
    pub usage: Usage,
    pub window: Option<u32>,
}

/// Brings a copy of a transcript up to date: `items` replaces its items from index `start` on.
#[derive(Debug, Serialize, TS)]
#[ts(rename = "TranscriptPatch")]
pub struct Patch<'a> {
    pub start: usize,
    pub items: &'a [Item],
    pub status: &'a Status,
}

#[derive(Debug, Default)]
pub struct Transcript {
    items: Vec<Item>,
    status: Status,
    /// The number of leading items that are unchanged since the last patch.
    unchanged_count: usize,
    retains_only_last_turn: bool,
}

impl Transcript {
    /// Drops the items of earlier turns, for a front end that has already streamed them.
    pub fn for_streaming() -> Self {
        Self { retains_only_last_turn: true, ..Self::default() }
    }

    /// Folds each turn separately, including turns that a later prompt replaced. Thinking and notices are omitted, so
    /// that they do not split a reply.
    pub fn fold_turns(events: &[Event]) -> impl Iterator<Item = Item> {
        events.chunk_by(|_, next| !matches!(next.kind, EventKind::TurnStarted { .. })).flat_map(|events| {
            let mut transcript = Self::default();
            for event in events {
                if !matches!(event.kind, EventKind::ThinkingDelta { .. } | EventKind::Notice { .. }) {
                    transcript.apply_event(event);
                }
            }
            transcript.items
        })
    }

    /// Returns the changes since the last call.
    pub fn take_patch(&mut self) -> Patch<'_> {
        let start = std::mem::replace(&mut self.unchanged_count, self.items.len());
        Patch { start, items: &self.items[start..], status: &self.status }
    }

    /// Returns the calls in `state`, the most recent first, each with the `seq` of its `ToolStarted`.
    pub fn list_calls(&self, state: CallState) -> impl Iterator<Item = (u32, &ToolCall)> {
        self.iterate_calls().filter(move |(_, call)| call.state == state)
    }

    /// Returns the most recent call with this `id`, since a model may reuse an id, and the `seq` of its `ToolStarted`.
    pub fn find_call(&self, id: &str) -> Option<(u32, &ToolCall)> {
        self.iterate_calls().find(|(_, call)| call.call == id)
    }

    pub fn find_running_call(&self, id: &str) -> Option<&ToolCall> {
        self.find_call(id).map(|(_, call)| call).filter(|call| call.state == CallState::Running)
    }

    fn iterate_calls(&self) -> impl Iterator<Item = (u32, &ToolCall)> {
        self.items.iter().rev().filter_map(|item| match &item.content {
            Content::Tool(call) => Some((item.seq, call)),
            _ => None,
        })
    }

    /// Skips an event that was already applied, since stored and live events overlap when a thread is opened.
    pub fn apply_event(&mut self, event: &Event) {
        if event.seq <= self.status.seq {
            return;
        }
        self.status.seq = event.seq;
        match event.kind.clone() {
            EventKind::TurnStarted { turn, op, .. } => self.start_turn(turn, op),
            EventKind::Steered { text } => self.push_item(Content::Steer { text }),
            EventKind::Routed { next_worker: worker, reasoning, .. } if worker != FINISH => {
                self.push_item(Content::Route { worker, reasoning })
            }
            EventKind::Routed { .. } | EventKind::WorkerFinished { .. } => {}
            EventKind::Generating { .. } => self.status.reply_start = event.seq,
            EventKind::TextDelta { text } => self.append_delta(text, false),
            EventKind::ThinkingDelta { text } => self.append_delta(text, true),
            EventKind::ReplyDiscarded { reason } => self.discard_reply(reason),
            EventKind::Usage { usage, window } => {
                self.status.context = Some(ContextUsage { usage, window });
                self.status.cost += usage.cost.unwrap_or(0.0);
            }
            EventKind::ToolStarted { call, name, subject, effect, arguments } => {
                let line = arguments["start_line"].as_u64().and_then(|line| u32::try_from(line).ok());
                let (state, (summary, printed, result, diffs)) = (CallState::Running, Default::default());
                let call = ToolCall { call, name, subject, effect, state, summary, printed, result, line, diffs };
                self.push_item(Content::Tool(call));
            }
            EventKind::ToolOutput { call, text } => {
                if let Some(ToolCall { printed, .. }) = self.find_call_mut(&call) {
                    printed.push_str(&text);
                    printed.drain(..printed.ceil_char_boundary(printed.len().saturating_sub(MAX_PRINTED_BYTES)));
                }
            }
            EventKind::ToolFinished { call, failed, summary, output } => {
                if let Some(call) = self.find_call_mut(&call) {
                    call.state = if failed { CallState::Failed } else { CallState::Done };
                    (call.summary, call.result) = (summary, output);
                }
            }
            EventKind::FileChanged { call, diff } => match call.and_then(|id| self.find_call_mut(&id)) {
                Some(call) => call.diffs.push(diff),
                None => self.push_item(Content::Diff { diff }),
            },
            EventKind::Asked { id, question } => self.push_item(Content::Question { id, question, answer: None }),
            EventKind::Answered { id, answer } => self.record_answer(&id, answer),
            EventKind::Notice { level, text } => self.push_item(Content::Notice { level, text }),
            EventKind::Checked { command, passed, output } => {
                // The result replaces the item of the running check.
                self.items.pop_if(|item| {
                    matches!(&item.content, Content::Tool(call) if call.name == "check" && call.diffs.is_empty())
                });
                self.push_item(Content::Check { command, passed, output });
            }
            EventKind::Finished { outcome } => self.finish_turn(outcome),
        }
    }

    fn mark_changed(&mut self, index: usize) {
        self.unchanged_count = self.unchanged_count.min(index);
    }

    fn push_item(&mut self, content: Content) {
        self.mark_changed(self.items.len());
        self.items.push(Item { seq: self.status.seq, turn: self.status.turn, content });
    }

    fn find_call_mut(&mut self, id: &str) -> Option<&mut ToolCall> {
        self.items.iter_mut().enumerate().rev().find_map(|(index, item)| match &mut item.content {
            Content::Tool(call) if call.call == id => {
                self.unchanged_count = self.unchanged_count.min(index);
                Some(call)
            }
            _ => None,
        })
    }

    /// Splits off the items from the first one that satisfies `predicate`.
    fn split_off_items(&mut self, predicate: impl Fn(&Item) -> bool) -> std::vec::IntoIter<Item> {
        let start = self.items.iter().position(predicate).unwrap_or(self.items.len());
        self.mark_changed(start);
        self.items.split_off(start).into_iter()
    }

    fn start_turn(&mut self, turn: u32, op: Op) {
        if self.retains_only_last_turn {
            self.items.clear();
        }
        let mut running = op.clone();
        if let Op::Prompt(prompt) = &mut running {
            // Every patch includes the status.
            prompt.images.clear();
            if let Some(replaced_turn) = prompt.replaces_turn {
                self.replace_turns(replaced_turn);
            }
        }
        (self.status.turn, self.status.running) = (turn, Some(running));
        self.push_item(Content::Request { op });
    }

    /// The edits of a replaced turn remain on disk, so a `Changes` item keeps them open to review.
    fn replace_turns(&mut self, first_turn: u32) {
        let edited = self.split_off_items(|item| item.turn >= first_turn).filter(|item| match &item.content {
            Content::Ending { outcome, op: Some(Op::Prompt(_)) } => !outcome.files_modified.is_empty(),
            content => *content == Content::Changes,
        });
        self.items.extend(edited.map(|item| Item { content: Content::Changes, ..item }));
    }

    fn append_delta(&mut self, delta: String, is_thinking: bool) {
        let last = self.items.last_mut().filter(|item| item.seq > self.status.reply_start);
        match (last.map(|item| &mut item.content), is_thinking) {
            (Some(Content::Text { text }), false) | (Some(Content::Thinking { text }), true) => {
                text.push_str(&delta);
                self.mark_changed(self.items.len() - 1);
            }
            _ if delta.trim().is_empty() => {}
            (_, true) => self.push_item(Content::Thinking { text: delta }),
            (_, false) => self.push_item(Content::Text { text: delta }),
        }
    }

    fn discard_reply(&mut self, reason: String) {
        let reply_start = self.status.reply_start;
        let recent_items = self.split_off_items(|item| item.seq > reply_start);
        let is_reply = |item: &Item| matches!(item.content, Content::Text { .. } | Content::Thinking { .. });
        self.items.extend(recent_items.filter(|item| !is_reply(item)));
        if !reason.is_empty() {
            self.push_item(Content::Notice { level: Level::Info, text: reason });
        }
    }

    fn record_answer(&mut self, question_id: &str, given_answer: Answer) {
        let found = self.items.iter_mut().enumerate().rev().find_map(|(index, item)| match &mut item.content {
            Content::Question { id, answer, .. } if id == question_id => Some((index, answer)),
            _ => None,
        });
        let Some((index, answer)) = found else { return };
        *answer = Some(Resolution::Answered(given_answer));
        self.mark_changed(index);
        // The question moves above the call that waited for it, since that call's output comes later.
        if index + 1 == self.items.len()
            && let [.., Item { content: Content::Tool(call), .. }, _] = &self.items[..]
            && call.state == CallState::Running
        {
            self.items.swap(index - 1, index);
            self.mark_changed(index - 1);
        }
    }

    fn finish_turn(&mut self, outcome: Outcome) {
        for (index, item) in self.items.iter_mut().enumerate() {
            match &mut item.content {
                Content::Tool(call) if call.state == CallState::Running => call.state = CallState::Stopped,
                Content::Question { answer: answer @ None, .. } => *answer = Some(Resolution::Expired),
                _ => continue,
            }
            self.unchanged_count = self.unchanged_count.min(index);
        }
        // Unlike `status.running`, the request has the images that a retry needs.
        let request = self.items.iter().rev().find_map(|item| match &item.content {
            Content::Request { op } => Some(op),
            _ => None,
        });
        let op = self.status.running.take().and(request).cloned();
        self.push_item(Content::Ending { outcome, op });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the items of a copy that is updated only through patches, after checking it at each event.
    fn fold_events(events: &[Value]) -> Value {
        let (mut transcript, mut copy) = (Transcript::default(), Vec::new());
        for (seq, mut event) in (1..).zip(events.iter().cloned()) {
            event["seq"] = json!(seq);
            let event = serde_json::from_value(event).unwrap();
            transcript.apply_event(&event);
            transcript.apply_event(&event);
            let patch = transcript.take_patch();
            copy.splice(patch.start.., patch.items.iter().cloned());
            assert_eq!(copy, transcript.items);
        }
        json!(copy)
    }

    fn list_field(items: &Value, name: &str) -> Value {
        items.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
    }

    fn build_start_event(turn: u32, replaces_turn: Option<u32>) -> Value {
        let op = json!({"type": "prompt", "text": "Go", "replacesTurn": replaces_turn});
        json!({"type": "turnStarted", "threadId": "t", "turn": turn, "op": op})
    }

    fn build_finish_event(files: &[&str]) -> Value {
        json!({"type": "finished", "outcome": {"ending": "done", "status": "unverified", "filesModified": files}})
    }

    #[test]
    fn deltas_are_joined_and_a_discard_removes_only_the_current_reply() {
        let generating = json!({"type": "generating", "model": "m"});
        let delta = |text: &str| json!({"type": "textDelta", "text": text});
        let discarded = json!({"type": "replyDiscarded", "reason": "cut"});
        let items =
            fold_events(&[generating.clone(), delta("a"), delta(" b"), generating, delta("x"), discarded, delta("c")]);
        assert_eq!(list_field(&items, "kind"), json!(["text", "notice", "text"]));
        assert_eq!(list_field(&items, "text"), json!(["a b", "cut", "c"]));
    }

    #[test]
    fn calls_and_questions_are_paired_with_results_or_closed_by_the_ending() {
        let started = json!({
            "type": "toolStarted", "call": "c", "name": "run", "subject": "", "effect": "execute", "arguments": null,
        });
        let asked = |id: &str| json!({"type": "asked", "id": id, "question": {"kind": "command", "text": "Run?"}});
        let items = fold_events(&[
            started.clone(),
            asked("first"),
            json!({"type": "answered", "id": "first", "answer": "yes"}),
            json!({"type": "toolOutput", "call": "c", "text": "é".repeat(MAX_PRINTED_BYTES) + "."}),
            json!({"type": "toolFinished", "call": "c", "failed": true, "summary": "", "output": ""}),
            started,
            asked("second"),
            build_finish_event(&[]),
        ]);
        assert_eq!(list_field(&items, "answer"), json!(["yes", null, null, "expired", null]));
        assert_eq!(list_field(&items, "state"), json!([null, "failed", "stopped", null, null]));
        assert_eq!(items[1]["printed"], "é".repeat(MAX_PRINTED_BYTES / 2 - 1) + ".");
    }

    #[test]
    fn replaced_turn_leaves_only_its_changes() {
        let items = fold_events(&[
            build_start_event(1, None),
            build_finish_event(&["a.py"]),
            build_start_event(2, Some(1)),
            build_finish_event(&[]),
            build_start_event(3, Some(1)),
        ]);
        assert_eq!(list_field(&items, "kind"), json!(["changes", "request"]));
        assert_eq!(list_field(&items, "turn"), json!([1, 3]));
    }
}
