//! Asks the user a question and waits for the `Op::Answer`.

use std::sync::atomic::{AtomicBool, Ordering};

use kairo_protocol::{Answer, AutomaticAnswer, EventKind, Question};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Turn;
use crate::id::generate_short_id;

#[derive(Default)]
pub(super) struct Questions {
    /// Serializes questions from concurrent tool calls.
    prompt_lock: tokio::sync::Mutex<()>,
    pending: Mutex<Option<(String, oneshot::Sender<Answer>)>>,
    has_denials: AtomicBool,
}

impl Turn {
    /// Returns `Answer::No` on cancellation.
    pub async fn ask_user(&self, question: Question) -> Answer {
        self.ask_user_until(question, std::future::pending()).await
    }

    /// Like [`Self::ask_user`], but also returns when `implicit_answer` resolves, such as when the user saves a file.
    pub async fn ask_user_until(&self, question: Question, implicit_answer: impl Future<Output = Answer>) -> Answer {
        let _guard = self.questions.prompt_lock.lock().await;
        if self.is_cancelled() {
            return Answer::No;
        }
        let id = generate_short_id();
        let (sender, receiver) = oneshot::channel();
        *self.questions.pending.lock() = Some((id.clone(), sender));
        let automatic = AutomaticAnswer::decide(question.kind, false, !self.is_unattended);
        self.emit(EventKind::Asked { id: id.clone(), question });
        let answer = tokio::select! {
            Some(answer) = async { automatic } => answer.into(),
            answer = self.run_until_cancelled(receiver) => answer.ok().and_then(Result::ok).unwrap_or(Answer::No),
            answer = implicit_answer => answer,
        };
        self.questions.has_denials.fetch_or(answer == Answer::No, Ordering::Relaxed);
        self.emit(EventKind::Answered { id, answer: answer.clone() });
        answer
    }

    pub(crate) fn is_asking(&self) -> bool {
        self.questions.prompt_lock.try_lock().is_err()
    }

    /// For a question about what Kairo itself runs, whose denial says nothing about the model's work.
    pub(crate) async fn ignore_denials<T>(&self, work: impl Future<Output = T>) -> T {
        let (had_denials, result) = (self.has_denials(), work.await);
        self.questions.has_denials.store(had_denials, Ordering::Relaxed);
        result
    }

    /// Whether any question of this turn was answered with no.
    pub(crate) fn has_denials(&self) -> bool {
        self.questions.has_denials.load(Ordering::Relaxed)
    }

    /// Refuses an action that would reach outside an isolated attempt, which then counts as denied.
    pub(crate) fn ensure_not_isolated(&self, action: &str) -> anyhow::Result<()> {
        self.questions.has_denials.fetch_or(self.is_isolated(), Ordering::Relaxed);
        anyhow::ensure!(!self.is_isolated(), "{action} is not available now. Go on without it.");
        Ok(())
    }

    /// Returns whether question `id` was pending.
    pub(crate) fn submit_answer(&self, id: &str, answer: Answer) -> bool {
        let waiting = self.questions.pending.lock().take_if(|(waiting, _)| waiting == id);
        waiting.is_some_and(|(_, sender)| sender.send(answer).is_ok())
    }
}
