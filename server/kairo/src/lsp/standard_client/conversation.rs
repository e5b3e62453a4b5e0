//! Subscribes to one thread, and converts its events into progress, questions, messages and chat text.

use std::sync::Arc;

use kairo_protocol::{Ending, EventKind, Level, Op, Outcome, Question};
use parking_lot::Mutex;
use tower_lsp_server::ls_types::MessageType;

use super::chat::Chat;
use super::questions;
use crate::lsp::Session;
use crate::lsp::folders::{EventSubscription, WorkspaceFolder};
use crate::lsp::jobs::Job;
use crate::lsp::markdown::format_outcome;

pub(super) struct Conversation {
    pub folder: Arc<WorkspaceFolder>,
    pub thread: String,
    pub chat: Arc<Chat>,
    pending_question: Mutex<Option<(String, Question)>>,
}

struct RunningTurn {
    job: Job,
    is_task: bool,
    is_cancelling: bool,
}

impl Conversation {
    pub fn start(session: &Arc<Session>, folder: Arc<WorkspaceFolder>, thread: &str) -> anyhow::Result<Arc<Self>> {
        let engine = folder.get_engine()?;
        let history = engine.get_thread(thread)?.load_history()?;
        let chat = Chat::new(&engine, thread);
        history.iter().for_each(|event| chat.append_event(event));
        let subscription = folder.subscribe_to_thread(thread, history.last().map_or(0, |event| event.seq));
        let conversation =
            Arc::new(Self { folder, thread: thread.to_owned(), chat, pending_question: Mutex::default() });
        tokio::spawn(conversation.clone().process_events(session.clone(), subscription));
        Ok(conversation)
    }

    pub fn submit_op(&self, op: Op) -> anyhow::Result<()> {
        self.folder.submit_op(&self.thread, op)
    }

    /// Returns the pending question and its id.
    pub fn pending_question(&self) -> Option<(String, Question)> {
        self.pending_question.lock().clone()
    }

    async fn process_events(self: Arc<Self>, session: Arc<Session>, mut subscription: EventSubscription) {
        let mut running: Option<RunningTurn> = None;
        loop {
            let stopped = async {
                let turn = running.as_mut().filter(|turn| !turn.is_cancelling)?;
                turn.job.wait_for_cancellation().await;
                turn.is_cancelling = true;
                self.submit_op(Op::Cancel).ok()
            };
            let event = tokio::select! {
                event = subscription.next() => event,
                Some(()) = stopped => continue,
            };
            let Some(event) = event else { return };
            self.chat.append_event(&event);
            if let Err(error) = self.handle_event(&session, &event.kind, &mut running).await {
                session.peer.show_error(error).await;
            }
        }
    }

    async fn handle_event(
        &self,
        session: &Arc<Session>,
        event: &EventKind,
        running: &mut Option<RunningTurn>,
    ) -> anyhow::Result<()> {
        let report = |message: &str| running.iter().for_each(|turn| turn.job.report_progress(message));
        match event {
            EventKind::TurnStarted { op, .. } => {
                let job = session.jobs.start_job(&session.peer, "starting");
                *running = Some(RunningTurn { job, is_task: matches!(op, Op::Prompt(_)), is_cancelling: false });
            }
            EventKind::Generating { model } => report(&format!("asking {model}")),
            EventKind::ToolStarted { name, subject, .. } => report(&format!("{name} {subject}")),
            EventKind::Asked { id, question } => {
                report(&questions::format_status_line(question));
                *self.pending_question.lock() = Some((id.clone(), question.clone()));
                tokio::spawn(questions::show_question(session.clone(), id.clone(), question.clone()));
                if questions::requires_chat_view(question) {
                    return self.show_chat_unless_typing(session);
                }
            }
            EventKind::Answered { .. } => *self.pending_question.lock() = None,
            EventKind::Notice { level: Level::Warning, text } => {
                session.peer.show_message(MessageType::WARNING, text).await
            }
            EventKind::Finished { outcome } => return self.finish_turn(session, outcome, running.take()).await,
            _ => {}
        }
        Ok(())
    }

    async fn finish_turn(
        &self,
        session: &Arc<Session>,
        outcome: &Outcome,
        turn: Option<RunningTurn>,
    ) -> anyhow::Result<()> {
        *self.pending_question.lock() = None;
        let Some(RunningTurn { job, is_task, .. }) = turn else { return Ok(()) };
        job.end_progress().await;
        // If no file changed, the reply is the only result, so show the chat.
        if is_task && outcome.ending == Ending::Done && outcome.files_modified.is_empty() {
            let message = format!("{}; the answer is in the chat", format_outcome(outcome));
            session.peer.show_message(MessageType::INFO, message).await;
            return self.show_chat_unless_typing(session);
        }
        let is_normal_ending = matches!(outcome.ending, Ending::Done | Ending::Cancelled);
        let level = if is_normal_ending { MessageType::INFO } else { MessageType::ERROR };
        session.peer.show_message(level, format_outcome(outcome)).await;
        Ok(())
    }

    /// Opening the chat takes the keyboard focus, so it is skipped while the user is typing.
    fn show_chat_unless_typing(&self, session: &Arc<Session>) -> anyhow::Result<()> {
        if session.documents.is_user_typing() { Ok(()) } else { self.chat.show_if_closed(session) }
    }
}
