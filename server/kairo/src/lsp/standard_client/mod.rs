//! The agent for an editor without a plugin. Input is commands and code actions; output is messages, progress and a
//! Markdown buffer.

mod chat;
mod conversation;
mod questions;

use std::sync::Arc;

use anyhow::Context as _;
use kairo_protocol::sidecar::command;
use kairo_protocol::{Answer, Op, Prompt, Undo};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tower_lsp_server::ls_types::{CodeAction, CodeActionKind};

pub use self::chat::is_chat;
use self::conversation::Conversation;
use super::Session;
use super::code_action::make_action;
use super::folders::WorkspaceFolder;

/// The threads that this editor has used, the most recent last.
#[derive(Default)]
pub struct Conversations(Mutex<Vec<Arc<Conversation>>>);

pub enum ThreadSelector {
    /// The thread that receives new tasks.
    Current,
    New,
    /// The project's most recent thread, from any front end.
    LastStored,
}

impl Conversations {
    fn find_latest(&self, predicate: impl Fn(&Conversation) -> bool) -> Option<Arc<Conversation>> {
        self.0.lock().iter().rev().find(|conversation| predicate(conversation)).cloned()
    }

    /// With an id, only that question is answered, so that a stale menu cannot approve a later one.
    pub fn answer_question(&self, answer: Answer, id: Option<&str>) -> anyhow::Result<()> {
        let pending = self.0.lock().iter().rev().find_map(|conversation| {
            let (question, _) =
                conversation.pending_question().filter(|(pending, _)| id.is_none_or(|id| id == pending))?;
            Some((conversation.clone(), question))
        });
        let (conversation, question) = pending.context("no question is waiting for an answer")?;
        conversation.submit_op(Op::Answer { question, answer })
    }

    pub fn close_all(&self) {
        self.0.lock().drain(..).for_each(|conversation| conversation.chat.remove_file_unless_draft());
    }
}

/// Makes `thread` the current thread.
fn activate_conversation(
    session: &Arc<Session>,
    folder: Arc<WorkspaceFolder>,
    thread: &str,
) -> anyhow::Result<Arc<Conversation>> {
    let mut conversations = session.conversations.0.lock();
    let index =
        conversations.iter().position(|existing| existing.thread == thread && Arc::ptr_eq(&existing.folder, &folder));
    let conversation =
        index.map_or_else(|| Conversation::start(session, folder, thread), |index| Ok(conversations.remove(index)))?;
    conversations.push(conversation.clone());
    Ok(conversation)
}

fn select_conversation(
    session: &Arc<Session>,
    uri: Option<&str>,
    selector: ThreadSelector,
) -> anyhow::Result<Arc<Conversation>> {
    let folder = find_workspace_folder(session, uri);
    let engine = folder.get_engine()?;
    let current = session.conversations.find_latest(|existing| Arc::ptr_eq(&existing.folder, &folder));
    let thread = match (selector, current) {
        (ThreadSelector::Current, Some(current)) => return Ok(current),
        (ThreadSelector::Current | ThreadSelector::New, _) => engine.new_thread(),
        (ThreadSelector::LastStored, _) => engine.find_last_thread()?.context("this project has no thread yet")?,
    };
    activate_conversation(session, folder, thread.id())
}

/// A chat file is in the state directory, but belongs to its project's workspace folder.
fn find_workspace_folder(session: &Session, uri: Option<&str>) -> Arc<WorkspaceFolder> {
    let chat_thread = uri.and_then(|uri| chat::find_chat_thread(session, uri));
    chat_thread.map_or_else(|| session.folders.find_for_uri(uri), |(folder, _)| folder)
}

pub fn submit_prompt(session: &Arc<Session>, uri: Option<&str>, prompt: Prompt, show_chat: bool) -> anyhow::Result<()> {
    let conversation = select_conversation(session, uri, ThreadSelector::Current)?;
    conversation.submit_op(Op::Prompt(prompt))?;
    if show_chat {
        conversation.chat.show_if_closed(session)?;
    }
    Ok(())
}

pub fn open_chat(session: &Arc<Session>, selector: ThreadSelector) -> anyhow::Result<()> {
    select_conversation(session, session.documents.active_uri().as_deref(), selector)?.chat.show_document(session)
}

/// Submits the draft at the end of a chat.
pub fn submit_draft(session: &Arc<Session>, uri: Option<String>) -> anyhow::Result<()> {
    let active = || session.documents.active_uri().filter(|uri| is_chat(uri));
    let current = || Some(session.conversations.find_latest(|_| true)?.chat.uri.clone());
    let uri = uri.or_else(active).or_else(current).context("open a chat first, with kairo.chat")?;
    let (folder, thread) = chat::find_chat_thread(session, &uri).context("that is not a chat of this project")?;
    let conversation = activate_conversation(session, folder, &thread)?;
    conversation.chat.send_draft(session, |text| conversation.submit_op(Op::Prompt(Prompt::new(text))))
}

pub fn undo_last_turn(session: &Arc<Session>) -> anyhow::Result<()> {
    let folder = find_workspace_folder(session, session.documents.active_uri().as_deref());
    let thread = folder.get_engine()?.find_last_changing_thread(false)?.context("there is nothing to undo")?;
    activate_conversation(session, folder, thread.id())?.submit_op(Op::Undo(Undo::default()))
}

/// Returns the actions that are available at any cursor position.
pub fn list_conversation_actions(session: &Session, uri: &str) -> Vec<CodeAction> {
    if session.peer.features().has_plugin {
        return Vec::new();
    }
    let pending = session.conversations.0.lock().iter().rev().find_map(|conversation| conversation.pending_question());
    let mut actions = pending.map(|(id, question)| questions::list_answer_actions(&id, &question)).unwrap_or_default();
    if is_chat(uri) {
        actions.push(make_action(CodeActionKind::QUICKFIX, "Send to Kairo", command::SEND, json!(uri)));
    }
    if session.jobs.has_running() {
        actions.push(make_action(CodeActionKind::EMPTY, "Stop Kairo", command::CANCEL, Value::Null));
    }
    actions
}
