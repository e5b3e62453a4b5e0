//! Runs turns at the terminal: events to the view, and keys and signals to the thread.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use kairo_engine::Thread;
use kairo_protocol::{Answer, AutomaticAnswer, Event, EventKind, Op, Outcome, Prompt, Question};
use tokio::time::{MissedTickBehavior, interval_at};

use super::keyboard::{Key, Keyboard};
use super::options::TaskOptions;
use super::question::PendingQuestion;
use super::text::style_for_stderr;
use super::view::View;
use super::{print_progress, question, report_error, report_note, screen, view};
use crate::exit::Exit;
use crate::signals::{Signal, Signals};

const FRAME_INTERVAL: Duration = Duration::from_millis(40);
/// A question ignores keys until typing has paused this long, so that a `y` in a draft does not answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(700);

pub struct Runner {
    pub(super) signals: Signals,
    json: bool,
    assume_yes: bool,
    pub(super) verbose: bool,
    /// In the chat, what the user types during a turn steers it.
    pub(super) accepts_steering: bool,
    /// Typed and not yet sent.
    pub(super) draft: String,
    /// The last signal that cancelled a turn.
    pub(super) stopped_by: Option<Signal>,
    /// The model that last replied, and the percentage of its window that was used.
    pub(super) context: (Option<String>, Option<u32>),
}

/// One turn's state.
struct Session<'a> {
    runner: &'a mut Runner,
    thread: &'a Thread,
    view: View,
    keyboard: Option<Keyboard>,
    pending_question: Option<PendingQuestion>,
    last_typed: Option<Instant>,
    /// The prompt of the turn, whose mode and model a steering message keeps.
    prompt: Option<Prompt>,
    /// Sent, and not yet read by the model.
    queued: Vec<String>,
}

impl Runner {
    pub fn new(options: &TaskOptions, verbose: bool) -> io::Result<Self> {
        Ok(Self {
            signals: Signals::listen()?,
            json: options.json,
            assume_yes: options.yes,
            verbose,
            accepts_steering: false,
            draft: String::new(),
            stopped_by: None,
            context: (None, None),
        })
    }

    /// Runs a command's single turn, and returns its exit status.
    pub async fn run_once(mut self, thread: &Thread, op: Op) -> anyhow::Result<Exit> {
        let outcome = self.run_turn(thread, op, Some(thread.id())).await?;
        Ok(self.stopped_by.map_or(outcome.ending.into(), Exit::from))
    }

    pub(super) async fn run_turn(
        &mut self,
        thread: &Thread,
        op: Op,
        thread_id: Option<&str>,
    ) -> anyhow::Result<Outcome> {
        self.stopped_by = None;

        let events = thread.start(op)?;
        let keyboard = self.accepts_steering.then(Keyboard::enter_raw_mode).transpose()?;
        let view = View::new(self.verbose);
        let mut session = Session {
            runner: self,
            thread,
            view,
            keyboard,
            pending_question: None,
            last_typed: None,
            prompt: None,
            queued: Vec::new(),
        };
        let result = session.process_events(events).await;
        screen::set_live_lines(&[]);
        let is_task = session.prompt.is_some();
        drop(session);
        let outcome = result?;
        match &outcome.message {
            Some(message) if !is_task && Exit::from(outcome.ending) == Exit::Done => report_note(message),
            _ => view::print_outcome(&outcome, thread_id.filter(|_| is_task)),
        }
        Ok(outcome)
    }
}

impl Session<'_> {
    async fn process_events(&mut self, mut events: kairo_engine::Events) -> anyhow::Result<Outcome> {
        let mut frames = interval_at((Instant::now() + FRAME_INTERVAL).into(), FRAME_INTERVAL);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                signal = self.runner.signals.next() => {
                    self.runner.stopped_by = Some(signal);
                    self.thread.cancel();
                }
                _ = frames.tick() => {
                    self.read_keys();
                    self.draw_frame()?;
                }
                event = events.next() => {
                    let event = event.ok_or_else(|| anyhow::anyhow!("the turn ended without an outcome"))?;
                    self.handle_event(&event)?;
                    let EventKind::Finished { outcome } = &event.kind else { continue };
                    // A message sent as the turn ended starts the next one.
                    if self.queued.is_empty() || Exit::from(outcome.ending) != Exit::Done {
                        self.runner.draft.insert_str(0, &self.queued.join("\n"));
                        return Ok(outcome.clone());
                    }
                    view::print_outcome(outcome, None);
                    view::print_message(&self.queued.remove(0));
                    self.queued.clear();
                    self.view = View::new(self.runner.verbose);
                    events = self.thread.subscribe_after(event.seq);
                }
            }
        }
    }

    fn handle_event(&mut self, event: &Event) -> anyhow::Result<()> {
        if self.runner.json {
            screen::print_lines(io::stdout(), &serde_json::to_string(event)?)?;
        } else {
            self.view.show_event(event)?;
        }
        match &event.kind {
            EventKind::TurnStarted { op: Op::Prompt(prompt), .. } => self.prompt = Some(prompt.clone()),
            EventKind::Asked { id, question } => self.ask_question(id, question),
            EventKind::Answered { .. } => self.clear_question(),
            EventKind::Steered { .. } if !self.queued.is_empty() => drop(self.queued.remove(0)),
            EventKind::Generating { model } => self.runner.context.0 = Some(model.clone()),
            EventKind::Usage { usage, window } => {
                let used = usage.input_tokens.saturating_add(usage.output_tokens).saturating_mul(100);
                self.runner.context.1 = window.and_then(|window| used.checked_div(window));
            }
            _ => {}
        }
        Ok(())
    }

    fn ask_question(&mut self, id: &str, question: &Question) {
        let is_interactive = io::stdin().is_terminal() && io::stderr().is_terminal();
        if let Some(answer) = AutomaticAnswer::decide(question.kind, self.runner.assume_yes, is_interactive) {
            question::print_question(question);
            question::print_automatic_answer(answer);
            self.view.clear_reviewed_diff();
            return self.submit_answer(id, answer.into());
        }
        if self.keyboard.is_none() {
            match Keyboard::enter_raw_mode() {
                Ok(keyboard) => self.keyboard = Some(keyboard),
                Err(error) => {
                    report_error(&format!("cannot read the keyboard, so the answer is no: {error}"));
                    return self.submit_answer(id, Answer::No);
                }
            }
        }
        // Keys that were pressed before the question appeared are not its answer.
        self.read_keys();
        let pending = PendingQuestion::show_question(id, question);
        if !screen::is_live() {
            print_progress(&pending.format_choices());
        }
        self.pending_question = Some(pending);
    }

    fn submit_answer(&mut self, id: &str, answer: Answer) {
        // This fails if the turn was cancelled in the meantime.
        let _ = self.thread.submit(Op::Answer { question: id.to_owned(), answer });
        self.clear_question();
    }

    fn clear_question(&mut self) {
        self.pending_question = None;
        self.keyboard.take_if(|_| !self.runner.accepts_steering);
    }

    fn read_keys(&mut self) {
        match self.keyboard.as_ref().map(Keyboard::poll_keys) {
            Some(Ok(keys)) => keys.into_iter().for_each(|key| self.handle_key(key)),
            Some(Err(_)) => self.thread.cancel(),
            None => {}
        }
    }

    fn handle_key(&mut self, key: Key) {
        let is_typing = self.last_typed.is_some_and(|instant| instant.elapsed() < TYPING_PAUSE);
        match (key, &mut self.pending_question) {
            (Key::Stop, _) => self.thread.cancel(),
            (Key::Character(character), Some(pending)) if !is_typing => {
                if let Some(answer) = pending.handle_key(character) {
                    let id = pending.id.clone();
                    self.submit_answer(&id, answer);
                }
            }
            (key, _) if self.runner.accepts_steering => self.edit_draft(key),
            _ => {}
        }
    }

    fn edit_draft(&mut self, key: Key) {
        let draft = &mut self.runner.draft;
        self.last_typed = Some(Instant::now());
        match key {
            Key::Character(character) => draft.push(character),
            Key::Paste(text) => draft.push_str(&text),
            Key::Backspace => drop(draft.pop()),
            Key::ClearLine => draft.clear(),
            // A slash command stays in the draft until the turn ends.
            Key::Enter if !draft.trim().is_empty() && !draft.starts_with('/') => {
                self.last_typed = None;
                let Some(Prompt { mode, model, .. }) = self.prompt.clone() else { return };
                let message = Op::Prompt(Prompt { mode, model, ..Prompt::new(&*draft) });
                if self.thread.is_running() && self.thread.submit(message).is_ok() {
                    self.queued.push(std::mem::take(draft));
                }
            }
            Key::Enter | Key::Stop => {}
        }
    }

    fn draw_frame(&mut self) -> io::Result<()> {
        if self.runner.json || !screen::is_live() {
            match &self.pending_question {
                Some(pending) => screen::set_live_lines(&[pending.format_choices()]),
                None if !self.runner.json => self.view.print_heartbeat()?,
                None => {}
            }
            return Ok(());
        }
        let mut lines = match &self.pending_question {
            Some(pending) => vec![pending.format_choices()],
            None => self.view.render_live_lines()?,
        };
        let available_width = screen::get_width().saturating_sub(2);
        for text in &self.queued {
            let text = super::text::truncate_to_line(text, available_width);
            lines.push(style_for_stderr(format!("queued: {text}")).dim().to_string());
        }
        if !self.runner.draft.is_empty() {
            let draft = view::take_last_characters(&self.runner.draft, available_width).replace('\n', "⏎");
            lines.push(format!("{} {draft}", style_for_stderr(">").green().bold()));
        }
        screen::set_live_lines(&lines);
        Ok(())
    }
}
