//! The interactive chat: a loop that reads a message and runs its turn.

mod commands;
mod input;

use std::io::{self, IsTerminal};

use kairo_engine::Thread;
use kairo_protocol::{EventKind, Mode, Op, Prompt};

use self::input::{Input, Line};
use super::text::{format_count, sanitize_text, style_for_stderr, truncate_to_line};
use super::view::View;
use super::{Runner, TaskOptions, keyboard, print_progress, report_error, report_note, screen, view};
use crate::exit::Exit;
use crate::signals::Signal;

/// The number of turns that are replayed when a thread is resumed.
const REPLAYED_TURNS: usize = 3;

struct Chat {
    runner: Runner,
    thread: Thread,
    /// The mode, model and worker of the next message.
    next_prompt: Prompt,
    /// The mode that `/plan` returns to.
    working_mode: Mode,
    /// The exit status of the first unsuccessful turn, for a script that pipes messages in.
    exit: Exit,
}

pub async fn run_chat(thread: Thread, options: &TaskOptions, verbose: bool) -> anyhow::Result<Exit> {
    let is_interactive = io::stdin().is_terminal();
    let uses_editor = is_interactive && io::stdout().is_terminal() && screen::is_live() && !options.json;
    let mut input = if uses_editor { Input::with_editor(thread.engine()) } else { Input::default() };
    let mut chat = Chat {
        runner: Runner::new(options, verbose)?,
        thread,
        next_prompt: options.build_prompt(),
        working_mode: if options.review { Mode::Review } else { Mode::Agent },
        exit: Exit::Done,
    };
    chat.runner.accepts_steering = uses_editor;
    if uses_editor {
        chat.print_banner()?;
    }
    loop {
        let read_future = input.read_message(std::mem::take(&mut chat.runner.draft), chat.format_status());
        let line = tokio::select! {
            line = read_future => line?,
            signal = chat.runner.signals.next() => {
                keyboard::restore_terminal();
                return Ok(signal.into());
            }
        };
        let text = match line {
            Line::Text(text) => text,
            Line::Interrupted => continue,
            Line::EndOfInput => break,
        };
        match chat.handle_input(text.trim_end()).await {
            Ok(flow) if flow.is_break() => break,
            Ok(_) => {}
            // Stdout or the terminal is closed.
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => {
                report_error(&format!("{error:#}"));
                chat.record_exit(Exit::from_error(&error));
            }
        }
        match chat.runner.stopped_by.take() {
            Some(signal) if signal != Signal::Interrupt || !is_interactive => return Ok(signal.into()),
            _ if uses_editor => print_progress(""),
            _ => {}
        }
    }
    if is_interactive && chat.thread.engine().list_threads()?.iter().any(|summary| summary.id == chat.thread.id()) {
        report_note(&format!("To go on later: kairo --thread-id {}", chat.thread.id()));
    }
    Ok(if is_interactive { Exit::Done } else { chat.exit })
}

impl Chat {
    fn print_banner(&self) -> anyhow::Result<()> {
        let directory = sanitize_text(&self.thread.engine().workspace().root().display().to_string());
        let location = style_for_stderr(format!("in {directory}")).dim();
        print_progress(&format!("{} {location}", style_for_stderr("Kairo").bold()));
        report_note("/help lists commands · @ attaches a file · Ctrl-J adds a line · Ctrl-D leaves");
        print_progress("");
        self.replay_history()
    }

    /// Renders the thread's last `REPLAYED_TURNS` turns again.
    fn replay_history(&self) -> anyhow::Result<()> {
        let history = self.thread.load_history()?;
        let turns: Vec<_> = history.chunk_by(|_, next| !matches!(next.kind, EventKind::TurnStarted { .. })).collect();
        let omitted_count = turns.len().saturating_sub(REPLAYED_TURNS);
        if omitted_count > 0 {
            report_note(&format!("… {}; `kairo threads export` has all", format_count(omitted_count, "earlier turn")));
        }
        for turn in &turns[omitted_count..] {
            let mut view = View::new(self.runner.verbose);
            for event in turn.iter().filter(|event| !matches!(event.kind, EventKind::Asked { .. })) {
                view.show_event(event)?;
                match &event.kind {
                    EventKind::TurnStarted { op: Op::Prompt(prompt), .. } => view::print_message(&prompt.text),
                    EventKind::Finished { outcome } => view::print_outcome(outcome, None),
                    _ => {}
                }
            }
            print_progress("");
        }
        Ok(())
    }

    /// Formats the right prompt.
    fn format_status(&self) -> String {
        let mode = match self.next_prompt.mode {
            Mode::Agent => None,
            Mode::Plan => Some("plan".to_owned()),
            Mode::Review => Some("review edits".to_owned()),
        };
        let context = self.runner.context.1.map(|percent| format!("context {percent}%"));
        let model =
            self.next_prompt.model.as_ref().or(self.runner.context.0.as_ref()).map(|name| truncate_to_line(name, 40));
        [mode, model, context].into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    async fn run_turn(&mut self, op: Op) -> anyhow::Result<()> {
        let outcome = self.runner.run_turn(&self.thread, op, None).await?;
        self.record_exit(outcome.ending.into());
        Ok(())
    }

    fn record_exit(&mut self, exit: Exit) {
        if self.exit == Exit::Done {
            self.exit = exit;
        }
    }
}
