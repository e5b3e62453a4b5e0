//! A running turn: the API for extensions and tools.

mod changes;
mod journal;
mod questions;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use kairo_exec::sandbox::RequiredPermission;
use kairo_protocol::{Ending, EventKind, ExecutionStatus, Level, Mode, Op, Outcome, Prompt};
use kairo_store::{Record, StoreError};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::changes::join_names;
pub(crate) use self::journal::Journal;
use crate::{Project, TurnError};

pub struct Turn {
    number: u32,
    mode: Mode,
    is_unattended: bool,
    /// Messages sent mid-run; absent in a turn that has no model to read them.
    steering: Option<Mutex<Vec<Prompt>>>,
    journal: Arc<Journal>,
    cancel: CancellationToken,
    questions: questions::Questions,
    is_steered: AtomicBool,
    /// Shared with the turn's isolated attempts.
    steps: Arc<AtomicU32>,
    commands: Mutex<Vec<CommandRun>>,
    status: Mutex<ExecutionStatus>,
    notes: Mutex<HashMap<String, Value>>,
    pub(crate) permissions: TurnPermissions,
}

#[derive(Clone, Debug)]
pub(crate) struct CommandRun {
    pub command: String,
    /// Absent for a command that was stopped, or still runs in the background.
    pub exit_code: Option<i32>,
}

/// Permission decisions that hold for one turn.
#[derive(Default)]
pub(crate) struct TurnPermissions {
    pub private_paths: OnceLock<Vec<PathBuf>>,
    /// Whether the user lets Kairo save each file.
    pub save_decisions: Mutex<HashMap<PathBuf, bool>>,
    /// Denied by the user, and not requested again.
    pub denied: Mutex<Vec<RequiredPermission>>,
    /// The answer for each host. It is locked during a question, so that parallel connections ask once.
    pub hosts: Arc<tokio::sync::Mutex<HashMap<String, bool>>>,
}

impl Turn {
    pub(crate) fn begin(journal: Arc<Journal>, number: u32, op: &Op, is_unattended: bool) -> Arc<Self> {
        let prompt = if let Op::Prompt(prompt) = op { Some(prompt) } else { None };
        journal.emit(EventKind::TurnStarted { thread_id: journal.thread_id.clone(), turn: number, op: op.clone() });
        let mode = prompt.map_or(Mode::Agent, |prompt| prompt.mode);
        Arc::new(Self { is_unattended, steering: prompt.map(|_| Mutex::default()), ..Self::new(journal, number, mode) })
    }

    fn new(journal: Arc<Journal>, number: u32, mode: Mode) -> Self {
        Self {
            number,
            mode,
            is_unattended: true,
            steering: None,
            journal,
            cancel: CancellationToken::new(),
            questions: questions::Questions::default(),
            is_steered: AtomicBool::new(false),
            steps: Arc::default(),
            commands: Mutex::default(),
            status: Mutex::default(),
            notes: Mutex::default(),
            permissions: TurnPermissions::default(),
        }
    }

    /// This turn on an isolated copy of the project. Nobody sees its events or answers its questions.
    pub(crate) async fn fork(&self) -> anyhow::Result<Arc<Self>> {
        let journal = self.journal.fork(self.project().create_isolated_copy(self.thread_id()).await?);
        Ok(Arc::new(Self {
            cancel: self.cancel.child_token(),
            steps: self.steps.clone(),
            notes: self.notes.lock().clone().into(),
            ..Self::new(journal, self.number, self.mode)
        }))
    }

    pub(crate) fn is_isolated(&self) -> bool {
        self.project().workspace().overlay().is_some()
    }

    pub(crate) fn finish(&self, outcome: Outcome) {
        self.journal.close(EventKind::Finished { outcome });
        // A background job's question can no longer be answered.
        self.cancel.cancel();
    }

    /// Events from now on belong to the run with this number.
    pub(crate) fn set_active_run(&self, number: Option<u32>) {
        self.journal.set_active_run(number);
    }

    pub fn project(&self) -> &Project {
        &self.journal.project
    }

    pub fn thread_id(&self) -> &str {
        &self.journal.thread_id
    }

    /// Counts from 1 within the thread.
    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn emit(&self, kind: EventKind) {
        self.journal.emit(kind);
    }

    pub fn notify(&self, level: Level, text: impl Into<String>) {
        self.emit(EventKind::Notice { level, text: text.into() });
    }

    /// Flushes all pending records to the store.
    pub fn save(&self) -> Result<(), StoreError> {
        self.journal.save()
    }

    pub(crate) fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    pub(crate) fn cancel(&self) {
        self.cancel.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// Resolves on cancellation. Work that ignores it is dropped after `CANCEL_GRACE`.
    pub async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    pub async fn run_until_cancelled<T>(&self, future: impl Future<Output = T>) -> Result<T, TurnError> {
        tokio::select! {
            biased;
            () = self.cancelled() => Err(TurnError::cancelled()),
            result = future => Ok(result),
        }
    }

    /// Counts one model request against `agent.max_steps`.
    pub(crate) fn consume_step(&self) -> Result<(), TurnError> {
        let budget = self.project().settings().agent.max_steps;
        if self.steps.fetch_add(1, Ordering::Relaxed) < budget {
            return Ok(());
        }
        let message = format!("not done after {budget} steps; ask Kairo to continue, or raise max_steps");
        Err(TurnError::new(Ending::Budget, message))
    }

    pub(crate) fn record_command(&self, command: &str, exit_code: Option<i32>) {
        self.commands.lock().push(CommandRun { command: command.to_owned(), exit_code });
    }

    pub(crate) fn list_commands(&self) -> Vec<CommandRun> {
        self.commands.lock().clone()
    }

    /// The verification status since the last edit.
    pub fn status(&self) -> ExecutionStatus {
        *self.status.lock()
    }

    pub fn set_status(&self, status: ExecutionStatus) {
        *self.status.lock() = status;
    }

    /// Loads the value stored under `name` in the thread. It persists across turns and processes.
    pub fn load_thread_value<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let cached = self.notes.lock().get(name).cloned();
        let value = cached.or_else(|| {
            let stored = self.project().store().load_thread_value(self.thread_id(), name);
            let value = stored.inspect_err(|error| tracing::warn!("cannot read note {name}: {error}")).ok()?;
            Some(self.notes.lock().entry(name.to_owned()).or_insert(value.unwrap_or_default()).clone())
        })?;
        serde_json::from_value(value).ok()
    }

    pub fn store_thread_value(&self, name: &str, value: &impl Serialize) {
        let value = serde_json::to_value(value).unwrap_or_default();
        if self.notes.lock().insert(name.to_owned(), value.clone()).as_ref() != Some(&value) {
            self.journal.record(Record::Note { name: name.to_owned(), value });
        }
    }

    /// A change of mode or a rewind cannot take effect in the middle of a turn.
    pub(crate) fn can_be_steered_by(&self, prompt: &Prompt) -> bool {
        self.steering.is_some() && prompt.mode == self.mode && prompt.replaces_turn.is_none()
    }

    pub(crate) fn steer(&self, prompt: Prompt) {
        self.is_steered.store(true, Ordering::Relaxed);
        self.steering.iter().for_each(|queue| queue.lock().push(prompt.clone()));
    }

    pub(crate) fn is_steered(&self) -> bool {
        self.is_steered.load(Ordering::Relaxed)
    }

    pub(crate) fn take_steering(&self) -> Vec<Prompt> {
        self.steering.as_ref().map(|queue| std::mem::take(&mut *queue.lock())).unwrap_or_default()
    }
}
