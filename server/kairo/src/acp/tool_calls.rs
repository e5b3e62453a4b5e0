//! Reports a turn's tool calls to the editor: their kind, locations, output and diffs.

use std::collections::BTreeSet;

use agent_client_protocol::v1::schema::{
    Diff, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation, ToolCallStatus as Status,
    ToolCallUpdate, ToolCallUpdateFields as Fields, ToolKind,
};
use kairo_engine::assist::wrap_in_fence;
use kairo_protocol::transcript::{self, CallState, Transcript};
use kairo_protocol::{Answer, ChangeKind, Effect, Event, EventKind, FileDiff};
use kairo_text::diff_view::{self, LineKind};
use serde_json::Value;

use super::client::Client;
use crate::terminal::text::truncate_to_line;

/// An update replaces all of a call's content, so a running command shows only its latest output.
const LIVE_OUTPUT_BYTES: usize = 8 << 10;
const TITLE_CHARACTERS: usize = 200;

pub struct ToolCalls<'a> {
    client: &'a Client,
    transcript: Transcript,
    /// The `seq` of each call whose latest output has not been sent.
    calls_with_new_output: BTreeSet<u32>,
    /// The call that displays the pending question, and whether it is a placeholder created for the question.
    question_call: Option<(ToolCallId, bool)>,
}

/// Derives the id from `seq`, which is unique in the thread; a model may reuse call ids across replies.
fn make_call_id(seq: u32) -> ToolCallId {
    format!("call-{seq}").into()
}

impl<'a> ToolCalls<'a> {
    pub fn new(client: &'a Client) -> Self {
        let transcript = Transcript::for_streaming();
        Self { client, transcript, calls_with_new_output: BTreeSet::new(), question_call: None }
    }

    pub fn handle_event(&mut self, event: &Event) {
        self.transcript.apply_event(event);
        match &event.kind {
            EventKind::ToolStarted { name, subject, effect, arguments, .. } => {
                self.start_call(event.seq, name, subject, *effect, arguments)
            }
            EventKind::ToolOutput { call, .. } => {
                self.calls_with_new_output.extend(self.transcript.find_call(call).map(|(seq, _)| seq))
            }
            EventKind::ToolFinished { call, .. } => self.finish_call(call),
            // A running call reports its changes when it finishes.
            EventKind::FileChanged { call, diff }
                if call.as_ref().and_then(|id| self.transcript.find_running_call(id)).is_none() =>
            {
                self.report_file_change(event.seq, diff)
            }
            EventKind::Answered { answer, .. } => self.finish_question(*answer != Answer::No),
            EventKind::Finished { .. } => {
                self.finish_question(false);
                for (seq, _) in self.transcript.list_calls(CallState::Stopped) {
                    send_call_update(self.client, &make_call_id(seq), Fields::new().status(Status::Failed));
                }
            }
            _ => {}
        }
    }

    fn start_call(&self, seq: u32, name: &str, subject: &str, effect: Effect, arguments: &Value) {
        let (kind, title) = describe_call(name, subject, effect);
        let path = arguments["path"].as_str().filter(|_| name.ends_with("_file"));
        let line = arguments["start_line"].as_u64().and_then(|line| u32::try_from(line).ok());
        let location = path.map(|path| ToolCallLocation::new(self.client.to_client_path(path)).line(line));
        let tool_call = ToolCall::new(make_call_id(seq), &title)
            .name(name)
            .kind(kind)
            .status(Status::InProgress)
            .locations(location.into_iter().collect())
            .raw_input(Some(arguments.clone()).filter(|arguments| !arguments.is_null()));
        self.client.send_update(SessionUpdate::ToolCall(tool_call));
    }

    /// Sends the output of each running call that has new output.
    pub fn flush_output(&mut self) {
        if self.question_call.is_some() {
            return;
        }
        for (seq, transcript::ToolCall { printed, .. }) in self.transcript.list_calls(CallState::Running) {
            if self.calls_with_new_output.remove(&seq) {
                let tail = &printed[printed.ceil_char_boundary(printed.len().saturating_sub(LIVE_OUTPUT_BYTES))..];
                send_call_update(self.client, &make_call_id(seq), Fields::new().content(vec![to_code_block(tail)]));
            }
        }
    }

    fn locate_change(&self, diff: &FileDiff) -> ToolCallLocation {
        let hunks = diff_view::parse_hunks(&diff.unified);
        let first = hunks.iter().flat_map(|hunk| &hunk.lines).find(|line| line.kind != LineKind::Context);
        ToolCallLocation::new(self.client.to_client_path(&diff.path)).line(first.map(|line| line.number))
    }

    fn report_file_change(&self, seq: u32, diff: &FileDiff) {
        let (kind, verb) = match diff.kind {
            ChangeKind::Deleted => (ToolKind::Delete, "Delete"),
            ChangeKind::Created => (ToolKind::Edit, "Create"),
            ChangeKind::Modified => (ToolKind::Edit, "Edit"),
        };
        let tool_call =
            ToolCall::new(make_call_id(seq), format!("{verb} {}", diff.path)).kind(kind).status(Status::Completed);
        self.client.send_update(SessionUpdate::ToolCall(
            tool_call.content(to_diff_contents(self.client, diff)).locations(vec![self.locate_change(diff)]),
        ));
    }

    fn finish_call(&self, id: &str) {
        let Some((seq, call)) = self.transcript.find_call(id) else { return };
        let succeeded = call.state == CallState::Done;
        let mut content: Vec<_> = call.diffs.iter().flat_map(|diff| to_diff_contents(self.client, diff)).collect();
        // A successful edit's output duplicates its diff.
        if !succeeded || content.is_empty() {
            content.push(to_code_block(&call.result));
        }
        let locations: Vec<_> = call.diffs.iter().map(|diff| self.locate_change(diff)).collect();
        let fields = Fields::new().status(to_status(succeeded)).content(content);
        let fields = fields.locations(Some(locations).filter(|locations| !locations.is_empty()));
        send_call_update(self.client, &make_call_id(seq), fields);
    }

    /// Returns the call in which to display a question: the only running call, or else a new placeholder.
    pub fn begin_question(&mut self, seq: u32, text: &str) -> ToolCallId {
        let question_call = match self.transcript.list_calls(CallState::Running).collect::<Vec<_>>()[..] {
            [(call_seq, _)] => (make_call_id(call_seq), false),
            _ => {
                self.client.send_update(SessionUpdate::ToolCall(ToolCall::new(make_call_id(seq), text)));
                (make_call_id(seq), true)
            }
        };
        self.question_call.insert(question_call).0.clone()
    }

    fn finish_question(&mut self, allowed: bool) {
        let Some((id, is_placeholder)) = self.question_call.take() else { return };
        if is_placeholder {
            return send_call_update(self.client, &id, Fields::new().status(to_status(allowed)));
        }
        let mut running_calls = self.transcript.list_calls(CallState::Running);
        if let Some((_, call)) = running_calls.find(|(seq, _)| make_call_id(*seq) == id) {
            let (_, title) = describe_call(&call.name, &call.subject, call.effect);
            send_call_update(self.client, &id, Fields::new().title(title).status(Status::InProgress));
        }
    }
}

/// Returns a call's kind and title.
fn describe_call(name: &str, subject: &str, effect: Effect) -> (ToolKind, String) {
    let (kind, verb) = match (name, effect) {
        ("read_file", _) => (ToolKind::Read, "Read"),
        ("list_directory", _) => (ToolKind::Read, "List"),
        ("search_code", _) => (ToolKind::Search, "Search"),
        ("edit_file", _) => (ToolKind::Edit, "Edit"),
        ("write_file", _) => (ToolKind::Edit, "Write"),
        ("run_terminal_command", _) if !subject.is_empty() => (ToolKind::Execute, ""),
        (_, Effect::Execute) => (ToolKind::Execute, name),
        _ => (ToolKind::Other, name),
    };
    (kind, truncate_to_line(format!("{verb} {subject}").trim(), TITLE_CHARACTERS))
}

fn send_call_update(client: &Client, id: &ToolCallId, fields: Fields) {
    client.send_update(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id.clone(), fields)));
}

fn to_status(succeeded: bool) -> Status {
    if succeeded { Status::Completed } else { Status::Failed }
}

/// Wraps `text` in a code fence, since editors render content as Markdown.
pub fn to_code_block(text: &str) -> ToolCallContent {
    wrap_in_fence("", text).into()
}

/// One diff for each hunk, with its lines of context.
pub fn to_diff_contents(client: &Client, diff: &FileDiff) -> Vec<ToolCallContent> {
    let mut sides: Vec<[String; 2]> = Vec::new();
    let mut lines = diff.unified.split_inclusive('\n').peekable();
    while let Some(mut line) = lines.next() {
        if lines.next_if(|next| next.starts_with('\\')).is_some() {
            line = line.strip_suffix('\n').unwrap_or(line);
        }
        match (line.split_at_checked(1), sides.last_mut()) {
            (Some(("@", _)), _) => sides.push(Default::default()),
            (Some(("-", text)), Some([old, _])) => old.push_str(text),
            (Some(("+", text)), Some([_, new])) => new.push_str(text),
            (Some((" ", text)), Some(both)) => both.iter_mut().for_each(|side| side.push_str(text)),
            _ => {}
        }
    }
    // An empty file has no hunk.
    sides.resize_with(sides.len().max(1), Default::default);
    let to_content = |[old, new]: [String; 2]| {
        let old = (diff.kind != ChangeKind::Created).then_some(old);
        Diff::new(client.to_client_path(&diff.path), new).old_text(old).into()
    };
    sides.into_iter().map(to_content).collect()
}
