//! The messages sent to a model. They are append-only, so that a server can reuse its cached prefix.

use std::sync::Arc;

use kairo_protocol::message::{Message, Role, ToolCall};
use kairo_store::Record;

use crate::read_tracking::ReadTracker;
use crate::turn::Journal;
use crate::{Turn, TurnError, prompts};

pub struct Transcript {
    reads: ReadTracker,
    messages: Vec<Arc<Message>>,
    /// `None` for a worker's temporary transcript, which is not persisted.
    persistence: Option<Persistence>,
}

struct Persistence {
    journal: Arc<Journal>,
    epoch: u32,
    turn: u32,
}

impl Transcript {
    /// The thread's own transcript. `system` is used only if the thread is new.
    pub(crate) fn load_for_thread(turn: &Arc<Turn>, system: &str) -> Result<Self, TurnError> {
        let context = turn.project().store().load_context(turn.thread_id())?;
        let saved = Persistence { journal: turn.journal().clone(), epoch: context.epoch, turn: turn.number() };
        let mut messages = context.messages;
        if messages.is_empty() {
            messages.push(Arc::new(Message::system(system)));
            // Turn 0 is never removed by a rewind.
            saved.journal.record(Record::Message { epoch: saved.epoch, turn: 0, message: messages[0].clone() });
        }
        let mut transcript = Self { reads: ReadTracker::for_thread(turn.clone()), messages, persistence: Some(saved) };
        transcript.repair_tool_call_pairs(system);
        Ok(transcript)
    }

    pub(crate) fn new_temporary(system: &str, reads: ReadTracker) -> Self {
        Self { reads, messages: vec![Arc::new(Message::system(system))], persistence: None }
    }

    /// A copy for `turn`, an isolated one, whose journal saves nothing.
    pub(crate) fn fork(&self, turn: &Arc<Turn>) -> Self {
        let reads = ReadTracker::for_thread(turn.clone());
        reads.restore(&self.reads);
        let persistence = Persistence { journal: turn.journal().clone(), epoch: 0, turn: turn.number() };
        Self { reads, messages: self.messages.clone(), persistence: Some(persistence) }
    }

    /// The system message comes first.
    pub fn messages(&self) -> &[Arc<Message>] {
        &self.messages
    }

    /// Whether this is the thread's own transcript, rather than a worker's.
    pub fn is_thread(&self) -> bool {
        self.persistence.is_some()
    }

    pub(crate) fn reads(&self) -> &ReadTracker {
        &self.reads
    }

    pub fn push(&mut self, message: impl Into<Arc<Message>>) {
        let message = message.into();
        if let Some(Persistence { journal, epoch, turn }) = &self.persistence {
            journal.record(Record::Message { epoch: *epoch, turn: *turn, message: message.clone() });
        }
        self.messages.push(message);
    }

    /// Replaces all messages. The store retains the old ones, but the server's prompt cache is invalidated.
    pub fn replace(&mut self, messages: Vec<Arc<Message>>) {
        self.messages.clear();
        if let Some(saved) = &mut self.persistence {
            saved.epoch += 1;
        }
        pair_calls_with_results(messages).into_iter().for_each(|message| self.push(message));
    }

    /// A killed process, a cancellation or a corrupt record can leave a call without its result, which providers
    /// reject.
    fn repair_tool_call_pairs(&mut self, system: &str) {
        let mut repaired = pair_calls_with_results(self.messages.clone());
        if repaired.first().is_none_or(|first| first.role != Role::System) {
            repaired.insert(0, Arc::new(Message::system(system)));
        }
        let original_count = self.messages.len();
        if repaired.len() >= original_count
            && repaired.iter().zip(&self.messages).all(|(new, old)| Arc::ptr_eq(new, old))
        {
            repaired.drain(original_count..).for_each(|message| self.push(message));
        } else {
            self.replace(repaired);
        }
    }
}

/// Templates without tools support only system, user and assistant roles, and some require the last two to alternate.
pub(crate) fn join_plain_turns(messages: &[Arc<Message>], render: impl Fn(&Message) -> String) -> Vec<Arc<Message>> {
    let mut turns: Vec<Message> = Vec::new();
    for message in messages {
        let (role, text) = (if message.role == Role::Tool { Role::User } else { message.role }, render(message));
        match turns.last_mut().filter(|last| last.role == role) {
            Some(last) => {
                last.text.extend(["\n\n", &text]);
                last.images.extend(message.images.iter().cloned());
            }
            None if text.is_empty() && message.images.is_empty() => {}
            None => turns.push(Message { role, text, images: message.images.clone(), ..Message::default() }),
        }
    }
    turns.into_iter().map(Arc::new).collect()
}

/// Gives each call exactly one result, and drops results that have no call.
fn pair_calls_with_results(messages: Vec<Arc<Message>>) -> Vec<Arc<Message>> {
    let create_interrupted_result = |call: ToolCall| Arc::new(Message::tool_result(&call, prompts::INTERRUPTED, true));
    let mut repaired = Vec::with_capacity(messages.len());
    let mut pending_calls: Vec<ToolCall> = Vec::new();
    for message in messages {
        if let Some(answered) = &message.answers {
            let Some(index) = pending_calls.iter().position(|call| call.id == answered.id) else { continue };
            pending_calls.remove(index);
        } else {
            let unanswered_calls = std::mem::replace(&mut pending_calls, message.tool_calls.clone());
            repaired.extend(unanswered_calls.into_iter().map(create_interrupted_result));
        }
        repaired.push(message);
    }
    repaired.extend(pending_calls.into_iter().map(create_interrupted_result));
    repaired
}
