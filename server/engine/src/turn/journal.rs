//! Numbers a turn's events, and saves them with its messages and notes in batches.

use std::sync::{Arc, Weak};
use std::time::Duration;

use kairo_protocol::{Event, EventKind};
use kairo_store::{Lock, Record, StoreError};
use parking_lot::Mutex;
use tokio::sync::broadcast::Sender;

use crate::Project;

/// The maximum delay before a record is saved.
const MAX_SAVE_DELAY: Duration = Duration::from_millis(200);

pub(crate) struct Journal {
    pub(super) project: Project,
    pub(super) thread_id: String,
    live: Sender<Arc<Event>>,
    this: Weak<Self>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` once the turn has finished, after which nothing is written.
    writer: Option<Lock>,
    /// An isolated attempt's events, which are neither sent nor saved.
    withheld: Option<Vec<Arc<Event>>>,
    seq: u32,
    active_run: Option<u32>,
    unsaved: Vec<Record>,
    is_save_scheduled: bool,
}

impl Journal {
    pub(crate) fn new(
        project: Project,
        thread_id: &str,
        live: Sender<Arc<Event>>,
        writer: Lock,
        seq: u32,
    ) -> Arc<Self> {
        let state = Mutex::new(State { writer: Some(writer), seq, ..State::default() });
        Arc::new_cyclic(|this| Self { project, thread_id: thread_id.to_owned(), live, this: this.clone(), state })
    }

    /// A journal for an isolated attempt on `project`, which only keeps the events.
    pub(super) fn fork(&self, project: Project) -> Arc<Self> {
        let (thread_id, live) = (self.thread_id.clone(), self.live.clone());
        let state = Mutex::new(State { withheld: Some(Vec::new()), ..State::default() });
        Arc::new_cyclic(|this| Self { project, thread_id, live, this: this.clone(), state })
    }

    pub(crate) fn take_withheld_events(&self) -> Vec<Arc<Event>> {
        self.state.lock().withheld.take().unwrap_or_default()
    }

    pub(super) fn set_active_run(&self, number: Option<u32>) {
        self.state.lock().active_run = number;
    }

    pub(super) fn emit(&self, kind: EventKind) {
        let mut state = self.state.lock();
        let run = state.active_run;
        if let Some(withheld) = &mut state.withheld {
            withheld.push(Arc::new(Event { seq: 0, run, kind }));
        } else if state.writer.is_some() {
            // Having no subscriber is fine, since the store has the event.
            let _ = self.live.send(state.append_event(kind));
            self.schedule_save(&mut state);
        }
    }

    pub(crate) fn record(&self, record: Record) {
        let mut state = self.state.lock();
        if state.writer.is_some() {
            state.unsaved.push(record);
            self.schedule_save(&mut state);
        }
    }

    pub(super) fn save(&self) -> Result<(), StoreError> {
        self.flush_records(&mut self.state.lock())
    }

    /// Sends the last event only once it is saved and the thread is free, since a front end may exit on it.
    pub(super) fn close(&self, kind: EventKind) {
        let mut state = self.state.lock();
        let event = state.append_event(kind);
        if let Err(error) = self.flush_records(&mut state) {
            tracing::error!("the end of the turn was not saved: {error}");
        }
        state.writer = None;
        state.unsaved.clear();
        let _ = self.live.send(event);
    }

    fn flush_records(&self, state: &mut State) -> Result<(), StoreError> {
        if !state.unsaved.is_empty() {
            self.project.store().append(&self.thread_id, &state.unsaved)?;
            state.unsaved.clear();
        }
        Ok(())
    }

    fn schedule_save(&self, state: &mut State) {
        // Without a runtime, as on a plain thread, the next step saves it.
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        if std::mem::replace(&mut state.is_save_scheduled, true) {
            return;
        }
        let journal = self.this.clone();
        runtime.spawn(async move {
            tokio::time::sleep(MAX_SAVE_DELAY).await;
            let Some(journal) = journal.upgrade() else { return };
            let mut state = journal.state.lock();
            state.is_save_scheduled = false;
            // On failure the records stay queued, and the error ends the turn when the step is saved.
            let _ = journal.flush_records(&mut state);
        });
    }
}

impl State {
    fn append_event(&mut self, kind: EventKind) -> Arc<Event> {
        self.seq += 1;
        let event = Arc::new(Event { seq: self.seq, run: self.active_run, kind });
        self.unsaved.push(Record::Event(event.clone()));
        event
    }
}
