//! A conversation: ops in, numbered events out. It runs one turn at a time, in one process at a time.

mod events;
mod lifecycle;

use std::sync::Arc;
use std::time::Duration;

use kairo_protocol::{Ending, Event, Level, Op, Outcome, Prompt};
use kairo_store::StoreError;
use kairo_workspace::{FileHistory, run_blocking};
use parking_lot::Mutex;
use tokio::sync::broadcast;

pub use self::events::Events;
use crate::{Engine, Turn, TurnChange};

const MAX_ID_BYTES: usize = 200;
/// A reader that falls further behind catches up from the store.
const EVENT_CHANNEL_CAPACITY: usize = 256;
/// The polling interval for a thread lock that another process holds.
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Thread(pub(crate) Arc<ThreadState>);

pub(crate) struct ThreadState {
    engine: Engine,
    id: String,
    live: broadcast::Sender<Arc<Event>>,
    running: Mutex<Option<Arc<Turn>>>,
    /// Starts waiting turns in FIFO order.
    queue: tokio::sync::Mutex<()>,
}

impl ThreadState {
    pub(crate) fn new(engine: Engine, id: &str) -> Self {
        Self {
            engine,
            id: id.to_owned(),
            live: broadcast::Sender::new(EVENT_CHANNEL_CAPACITY),
            running: Mutex::default(),
            queue: Default::default(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ThreadError {
    #[error("thread {0} is busy with another task; wait for it, or use another thread")]
    Busy(String),
    #[error("{0}")]
    BadRequest(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Thread {
    pub(crate) fn check_id(id: &str) -> Result<(), ThreadError> {
        if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
            let rule = format!("a thread id is 1 to {MAX_ID_BYTES} bytes of text on one line");
            return Err(ThreadError::BadRequest(rule));
        }
        Ok(())
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Whether a turn is running in this process.
    pub fn is_running(&self) -> bool {
        self.0.running.lock().is_some()
    }

    /// Accepts any op, for a front end that subscribes with [`Self::subscribe_after`].
    pub fn submit(&self, op: Op) -> Result<(), ThreadError> {
        let (mut running, (op, is_unattended)) = (self.0.running.lock(), parse_op(op));
        match (op, running.as_ref()) {
            (Op::Cancel, turn) => turn.into_iter().for_each(|turn| turn.cancel()),
            (Op::Answer { question, answer }, turn) => {
                if !turn.is_some_and(|turn| turn.submit_answer(&question, answer)) {
                    return Err(ThreadError::BadRequest(format!("no question {question} is waiting for an answer")));
                }
            }
            (Op::Prompt(prompt), Some(turn)) if turn.can_be_steered_by(&prompt) => {
                lifecycle::check_prompt(self.engine(), &prompt)?;
                turn.steer(prompt);
            }
            (op, _) => drop(self.begin_turn((op, is_unattended), &mut running)?),
        }
        Ok(())
    }

    /// Starts a turn and returns its events, which end with `Finished`. Dropping them does not stop the turn.
    pub fn start(&self, op: Op) -> Result<Events, ThreadError> {
        self.begin_turn(parse_op(op), &mut self.0.running.lock())
    }

    /// As [`Self::start`], but waits for a busy thread. A bad prompt is refused at once.
    pub fn start_when_idle(
        &self,
        prompt: Prompt,
    ) -> Result<impl Future<Output = Result<Events, ThreadError>> + use<>, ThreadError> {
        lifecycle::check_prompt(self.engine(), &prompt)?;
        let thread = self.clone();
        Ok(async move {
            let _queue_guard = thread.0.queue.lock().await;
            loop {
                thread.wait_until_idle().await;
                match thread.start(Op::Prompt(prompt.clone())) {
                    Err(ThreadError::Busy(_)) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                    started => return started,
                }
            }
        })
    }

    /// Whether it has had a turn.
    pub fn exists(&self) -> Result<bool, ThreadError> {
        Ok(self.is_running() || self.engine().store().get_summary(self.id())?.is_some())
    }

    fn begin_turn(
        &self,
        (op, is_unattended): (Op, bool),
        running: &mut Option<Arc<Turn>>,
    ) -> Result<Events, ThreadError> {
        if running.is_some() {
            return Err(self.create_busy_error());
        }
        let live = self.0.live.subscribe();
        let (turn, seq_before) = lifecycle::begin_turn(self, &op, is_unattended)?;
        *running = Some(turn.clone());
        let thread = self.clone();
        tokio::spawn(async move { thread.end_turn(&turn, lifecycle::run_turn(thread.engine(), &turn, op).await) });
        Ok(Events::for_turn(self.clone(), live, seq_before))
    }

    fn end_turn(&self, turn: &Turn, outcome: Outcome) {
        // Hold the lock until the end, so that the thread is idle when a subscriber receives `Finished`.
        let mut running = self.0.running.lock();
        let mut unread = turn.take_steering().into_iter();
        let next = if outcome.ending == Ending::Done { unread.next() } else { None };
        for prompt in unread {
            turn.notify(Level::Warning, format!("This message did not reach the model: {}", prompt.text));
        }
        turn.finish(outcome);
        *running = None;
        if let Some(Err(error)) = next.map(|prompt| self.begin_turn(parse_op(Op::Prompt(prompt)), &mut running)) {
            tracing::warn!("a message sent as the turn ended could not start the next: {error}");
        }
    }

    pub fn cancel(&self) {
        self.0.running.lock().iter().for_each(|turn| turn.cancel());
    }

    /// Waits until no turn is running in this process.
    pub async fn wait_until_idle(&self) {
        let mut live = self.0.live.subscribe();
        while self.is_running() {
            let _ = live.recv().await;
        }
    }

    /// Returns an unbounded stream of the events after `seq`, stored ones first.
    pub fn subscribe_after(&self, seq: u32) -> Events {
        Events::for_thread(self.clone(), self.0.live.subscribe(), seq)
    }

    /// Returns the stored events, with consecutive deltas merged. To continue, subscribe after the last `seq`.
    pub fn load_history(&self) -> Result<Vec<Event>, ThreadError> {
        let running = self.0.running.lock();
        match running.as_ref() {
            Some(turn) => turn.save()?,
            None => lifecycle::close_interrupted_turn(self)?,
        }
        drop(running);
        Ok(self.engine().store().load_history(self.id())?)
    }

    /// Returns whether the thread existed.
    pub fn delete(&self) -> Result<bool, ThreadError> {
        let store = self.engine().store();
        let writer = store.lock(self.id())?.ok_or_else(|| self.create_busy_error())?;
        if let Some(changes) = self.engine().workspace().change_log().open_existing_store()? {
            changes.delete_thread(self.id())?;
        }
        Ok(store.delete(self.id(), writer)?)
    }

    pub(crate) fn create_busy_error(&self) -> ThreadError {
        ThreadError::Busy(self.id().to_owned())
    }

    /// The files that `turn` changed, less what has been undone. `Undo::hunks` counts the hunks of these diffs.
    pub async fn changes(&self, turn: u32) -> anyhow::Result<Vec<TurnChange>> {
        let thread = self.clone();
        run_blocking(move || {
            let Some(store) = thread.engine().workspace().change_log().open_existing_store()? else {
                return Ok(Vec::new());
            };
            let mut changes = store.list_changes(thread.id(), turn)?;
            changes.retain(|change| change.turn == turn && change.cause.is_undoable());
            let histories = FileHistory::from_changes(changes).into_iter().filter(FileHistory::is_listed);
            Ok(histories.map(|history| thread.engine().build_turn_change(&history)).collect::<Result<_, _>>()?)
        })
        .await
    }

    fn load_events_after(&self, seq: u32) -> Result<Vec<Event>, StoreError> {
        let running = self.0.running.lock().clone();
        running.map_or(Ok(()), |turn| turn.save())?;
        self.engine().store().load_events_after(self.id(), seq)
    }
}

/// Parses a prompt's slash command. Also returns whether nobody can answer the turn's questions.
fn parse_op(op: Op) -> (Op, bool) {
    let Op::Prompt(prompt) = op else { return (op, false) };
    let is_unattended = prompt.unattended;
    (Op::from_message(prompt), is_unattended)
}
