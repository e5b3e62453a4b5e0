//! An ACP session: a thread, a dedicated engine, and the selected mode and model.

use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::RequestCancellation;
use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ConfigOptionUpdate, ContentBlock,
    CurrentModeUpdate, SessionConfigOption, SessionConfigOptionValue, SessionUpdate, StopReason,
    UnstructuredCommandInput,
};
use futures::future::{Fuse, FutureExt};
use kairo_engine::{Events, Thread, ThreadError};
use kairo_protocol::{Ending, Event, EventKind, Level, OP_COMMANDS, Op, Outcome, Prompt};
use parking_lot::Mutex;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_util::sync::CancellationToken;

use super::client::Client;
use super::editor::ClientFiles;
use super::options::SessionOptions;
use super::updates::Updates;
use super::{Result, make_internal_error, make_invalid_params_error, message, options, permission};

/// How often a running command's output is sent.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(150);

pub struct Session {
    pub thread: Thread,
    pub client: Arc<Client>,
    files: Arc<ClientFiles>,
    options: Mutex<SessionOptions>,
    /// Settings warnings, deferred until the first prompt, since an editor may display nothing before it.
    warnings: Mutex<Vec<String>>,
    /// Cancels every prompt received so far, running or queued.
    cancellation: Mutex<CancellationToken>,
    /// Serializes prompts in arrival order.
    queue: tokio::sync::Mutex<()>,
}

impl Session {
    pub fn new(thread: Thread, client: Arc<Client>, files: Arc<ClientFiles>, warnings: Vec<String>) -> Self {
        client.session_id.get_or_init(|| thread.id().to_owned().into());
        let (choices, cancel, queue) = Default::default();
        Self { thread, client, files, options: choices, warnings: Mutex::new(warnings), cancellation: cancel, queue }
    }

    pub fn with_options<T>(&self, read: impl FnOnce(&SessionOptions) -> T) -> T {
        read(&self.options.lock())
    }

    /// Restores the mode of the last prompt in `history`, so that a read-only thread does not silently become writable.
    pub fn restore_history(&self, history: &[Event], replay: bool) {
        let last_mode = history.iter().rev().find_map(|event| match &event.kind {
            EventKind::TurnStarted { op: Op::Prompt(prompt), .. } => Some(prompt.mode),
            _ => None,
        });
        self.options.lock().mode = last_mode.unwrap_or_default();
        if replay {
            Updates::new(&self.client).replay_history(history);
        }
    }

    /// Sends the lists that are slow to load: the slash commands and the server's models.
    pub async fn send_commands_and_models(&self) {
        let engine = self.thread.engine();
        let command = |name: &str, description: &str, hint: Option<&str>| {
            let input = hint.map(|hint| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint)));
            AvailableCommand::new(name, description).input(input)
        };
        let from_op = |(name, description): (&str, &str)| {
            command(name.trim_start_matches('/'), description, (name == "/plan").then_some("task"))
        };
        let mut commands = Vec::from(OP_COMMANDS.map(from_op));
        for slash_command in engine.list_slash_commands().await {
            // An editor sends no arguments to a command that has no hint.
            if commands.iter().all(|existing| existing.name != slash_command.name) {
                let hint = slash_command.hint.as_deref().or(Some("details"));
                commands.push(command(&slash_command.name, &slash_command.description, hint));
            }
        }
        self.client.send_update(SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands)));
        // An unreachable server is reported when a prompt uses it.
        if let Ok(models) = engine.list_model_names().await {
            self.options.lock().models = models;
            self.send_options();
        }
    }

    fn send_options(&self) {
        let options = self.options.lock();
        let update = ConfigOptionUpdate::new(options.to_config_options());
        self.client.send_update(SessionUpdate::ConfigOptionUpdate(update));
    }

    pub fn set_mode(&self, id: &str) -> Result<()> {
        self.options.lock().set_mode(id)?;
        self.send_options();
        Ok(())
    }

    pub async fn set_option(&self, id: &str, value: &SessionConfigOptionValue) -> Result<Vec<SessionConfigOption>> {
        let SessionConfigOptionValue::ValueId { value } = value else {
            return Err(make_invalid_params_error("an option's value is the id of one of its choices"));
        };
        match (id, &*value.0) {
            (options::MODE, mode) => {
                self.options.lock().set_mode(mode)?;
                self.client.send_update(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.to_owned())));
            }
            (options::MODEL, options::DEFAULT_MODEL) => self.options.lock().model = None,
            (options::MODEL, name) => {
                if !self.with_options(|choices| choices.models.iter().any(|model| model == name)) {
                    self.thread.engine().resolve_model(Some(name), "").await.map_err(make_invalid_params_error)?;
                }
                self.options.lock().model = Some(name.to_owned());
            }
            _ => return Err(make_invalid_params_error(format!("there is no option {id}; use mode or model"))),
        }
        Ok(self.with_options(SessionOptions::to_config_options))
    }

    pub fn cancel(&self) {
        std::mem::take(&mut *self.cancellation.lock()).cancel();
    }

    pub async fn close(&self) {
        self.cancel();
        self.thread.engine().shut_down().await;
    }

    pub async fn run_prompt(&self, blocks: Vec<ContentBlock>, cancellation: RequestCancellation) -> Result<StopReason> {
        let cancel = self.cancellation.lock().clone();
        let stop = async move { cancel.run_until_cancelled(cancellation.cancelled()).await.unwrap_or(()) };
        let mut stop = std::pin::pin!(stop.fuse());
        let (mode, model) = self.with_options(|choices| (choices.mode, choices.model.clone()));
        let op = Op::Prompt(Prompt { mode, model, ..message::build_prompt(self.thread.engine(), blocks)? });
        let ready = async {
            let queue_guard = self.queue.lock().await;
            self.files.refresh_unsaved().await;
            queue_guard
        };
        let _queue_guard = tokio::select! {
            biased;
            () = &mut stop => return Ok(StopReason::Cancelled),
            queue_guard = ready => queue_guard,
        };
        let events = self.thread.start(op).map_err(|error| match error {
            ThreadError::BadRequest(_) => make_invalid_params_error(error),
            _ => make_internal_error(error),
        })?;
        let mut updates = Updates::new(&self.client);
        for warning in std::mem::take(&mut *self.warnings.lock()) {
            updates.send_notice(Level::Warning, &warning);
        }
        let Outcome { ending, message, .. } = self.process_events(events, &mut updates, stop).await?;
        let has_reason = |reason: &str| message.as_ref().is_some_and(|message| message.contains(reason));
        let reason = match ending {
            Ending::Cancelled => return Ok(StopReason::Cancelled),
            Ending::Budget => StopReason::MaxTurnRequests,
            Ending::Stalled if has_reason(kairo_engine::REFUSED_REASON) => StopReason::Refusal,
            Ending::Stalled if has_reason(kairo_engine::TRUNCATED_REASON) => StopReason::MaxTokens,
            Ending::Done | Ending::Stalled | Ending::CheckFailed => StopReason::EndTurn,
            Ending::BadRequest => return Err(make_invalid_params_error(message.unwrap_or_default())),
            _ => return Err(make_internal_error(message.unwrap_or_default())),
        };
        if let Some(message) = message {
            updates.send_block_quote(&if ending == Ending::Done { message } else { format!("Not done: {message}") });
        }
        Ok(reason)
    }

    /// `stop` must be fused.
    async fn process_events(
        &self,
        mut events: Events,
        updates: &mut Updates<'_>,
        mut stop: impl Future<Output = ()> + Unpin,
    ) -> Result<Outcome> {
        let mut permission_request = Box::pin(Fuse::terminated());
        let mut was_stopped = false;
        let mut ticks = interval_at(Instant::now() + OUTPUT_INTERVAL, OUTPUT_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let event = tokio::select! {
                biased;
                () = &mut stop => {
                    was_stopped = true;
                    self.thread.cancel();
                    continue;
                }
                op = &mut permission_request => {
                    // Fails if the turn was cancelled in the meantime.
                    let _ = self.thread.submit(op);
                    continue;
                }
                _ = ticks.tick() => {
                    updates.calls.flush_output();
                    continue;
                }
                event = events.next() => event.ok_or_else(|| make_internal_error("the turn ended without an outcome"))?,
            };
            updates.handle_event(&event);
            match &event.kind {
                EventKind::Asked { id, question } => {
                    let call = updates.calls.begin_question(event.seq, &question.text);
                    let answer = permission::request_permission(&self.client, call, question.clone());
                    let id = id.clone();
                    let op =
                        answer.map(|answer| answer.map_or(Op::Cancel, |answer| Op::Answer { question: id, answer }));
                    permission_request.set(op.fuse());
                }
                // Dropping the request cancels it.
                EventKind::Answered { .. } => permission_request.set(Fuse::terminated()),
                // After a cancellation, the protocol allows no other stop reason.
                EventKind::Finished { outcome } if was_stopped => {
                    return Ok(Outcome { ending: Ending::Cancelled, ..outcome.clone() });
                }
                EventKind::Finished { outcome } => return Ok(outcome.clone()),
                _ => {}
            }
        }
    }
}
