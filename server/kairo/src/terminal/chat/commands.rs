//! The slash commands that the chat handles itself. Any other goes to the engine as a message.

use std::ops::ControlFlow;

use kairo_engine::Thread;
use kairo_protocol::{EventKind, Mode, Op, Prompt, split_first_word};

use super::Chat;
use crate::exit::UsageError;
use crate::terminal::text::{sanitize_text, style_for_stderr, truncate_to_line};
use crate::terminal::threads::{find_thread, format_thread_table};
use crate::terminal::{diff, print_progress, report_note, screen};

/// Each command and its description.
pub const COMMANDS: &[(&str, &str)] = &[
    ("/model", "List the models, or switch: /model NAME"),
    ("/plan", "Turn read-only planning on or off; /plan TASK plans one task"),
    ("/undo", "Revert the last turn's file changes"),
    ("/diff", "Show the last turn's file changes"),
    ("/compact", "Shrink the model's context"),
    ("/new", "Start a new thread"),
    ("/threads", "List the threads, or switch: /threads ID"),
    ("/help", "List commands and keys"),
    ("/exit", "Leave"),
];
const KEYS: &[(&str, &str)] = &[
    ("Enter", "Send; during a turn, steer it"),
    ("Ctrl-J", "New line; so does Alt-Enter, or \\ before Enter"),
    ("Tab", "Complete a /command or an @path"),
    ("↑ ↓ Ctrl-R", "Earlier messages"),
    ("Ctrl-C", "Stop the turn, or clear the line"),
    ("Ctrl-D", "Leave"),
];
const MAX_LISTED_THREADS: usize = 20;

impl Chat {
    pub(super) async fn handle_input(&mut self, text: &str) -> anyhow::Result<ControlFlow<()>> {
        let (first, rest) = split_first_word(text);
        match (first, rest) {
            ("", _) => {}
            ("/exit" | "/quit", "") => return Ok(ControlFlow::Break(())),
            ("/help", _) => self.print_help().await,
            ("/model", name) => self.list_or_switch_model(name).await?,
            ("/plan", "") => self.toggle_plan(),
            ("/diff", "") => self.print_last_diff().await?,
            ("/new", "") => {
                self.switch_thread(self.thread.engine().new_thread());
                report_note("This is a new thread.");
            }
            ("/threads", id) => self.list_or_switch_thread(id)?,
            ("/exit" | "/undo" | "/diff" | "/compact" | "/new", _) if !rest.is_empty() => {
                return Err(UsageError::new(format!("{first} takes no arguments")));
            }
            _ => self.run_turn(Op::Prompt(Prompt { text: text.to_owned(), ..self.next_prompt.clone() })).await?,
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn print_help(&self) {
        let row = |name: &str, description: &str| {
            let name = style_for_stderr(format!("{:<11}", sanitize_text(name))).cyan();
            let line = format!("  {name} {}", truncate_to_line(description, 200));
            print_progress(&console::truncate_str(&line, screen::get_width(), "…"));
        };
        for command in self.thread.engine().list_slash_commands().await {
            let label = format!("/{}", command.name);
            if COMMANDS.iter().all(|(name, _)| *name != label) {
                row(&label, &command.description);
            }
        }
        COMMANDS.iter().for_each(|(name, description)| row(name, description));
        print_progress("");
        KEYS.iter().for_each(|(key, description)| row(key, description));
    }

    async fn list_or_switch_model(&mut self, name: &str) -> anyhow::Result<()> {
        let engine = self.thread.engine();
        let choose = async {
            if !name.is_empty() {
                let model = engine.resolve_model(Some(name), "").await?;
                report_note(&format!("Next messages go to {}.", model.name()));
                self.next_prompt.model = Some(name.to_owned());
                return Ok(());
            }
            let current = engine.resolve_model(self.next_prompt.model.as_deref(), "coder_agent").await.ok();
            for name in engine.list_model_names().await? {
                let is_current = current.as_ref().is_some_and(|model| model.name() == name);
                print_progress(&format!("{} {}", if is_current { "*" } else { " " }, sanitize_text(&name)));
            }
            report_note("/model NAME switches.");
            Ok(())
        };
        // The server may be slow to answer.
        tokio::select! {
            result = choose => result,
            signal = self.runner.signals.next() => {
                self.runner.stopped_by = Some(signal);
                Ok(())
            }
        }
    }

    fn toggle_plan(&mut self) {
        let planning = self.next_prompt.mode != Mode::Plan;
        self.next_prompt.mode = if planning { Mode::Plan } else { self.working_mode };
        report_note(if planning { "Plan mode: Kairo only reads." } else { "Plan mode is off." });
    }

    /// Shows the changes that `/undo` would revert.
    async fn print_last_diff(&self) -> anyhow::Result<()> {
        for event in self.thread.load_history()?.iter().rev() {
            let EventKind::TurnStarted { turn, .. } = event.kind else { continue };
            let changes = self.thread.changes(turn).await?;
            for change in &changes {
                print_progress(&diff::format_title(&change.diff));
                diff::print_diff(&change.diff, usize::MAX);
            }
            if !changes.is_empty() {
                return Ok(());
            }
        }
        report_note("This thread has no file changes to show.");
        Ok(())
    }

    fn list_or_switch_thread(&mut self, id: &str) -> anyhow::Result<()> {
        let engine = self.thread.engine().clone();
        if !id.is_empty() {
            self.switch_thread(find_thread(&engine, id)?);
            return if self.runner.accepts_steering { self.replay_history() } else { Ok(()) };
        }
        let mut threads = engine.list_threads()?;
        threads.truncate(MAX_LISTED_THREADS);
        for line in format_thread_table(&threads) {
            print_progress(&console::truncate_str(&line, screen::get_width(), "…"));
        }
        report_note(if threads.is_empty() {
            "No threads yet."
        } else {
            "/threads ID switches; a prefix of the id is enough."
        });
        Ok(())
    }

    fn switch_thread(&mut self, thread: Thread) {
        self.thread = thread;
        self.runner.context.1 = None;
    }
}
