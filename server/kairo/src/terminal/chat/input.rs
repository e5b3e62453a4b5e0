//! Reads the user's next message: with a line editor at a terminal, and otherwise a line at a time.

use std::borrow::Cow;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;

use kairo_engine::Engine;
use kairo_protocol::sidecar::{InputCandidate, InputCandidateKind};
use parking_lot::Mutex;
use reedline::{
    Color, Completer, CompletionResult, EditCommand, Emacs, FileBackedHistory, Highlighter, KeyCode, KeyModifiers,
    MenuBuilder, PromptEditMode, PromptHistorySearch, Reedline, ReedlineEvent, ReedlineMenu, Signal, Span, StyledText,
    Suggestion, ValidationResult, Validator,
};

use super::commands::COMMANDS;
use crate::terminal::report_note;
use crate::terminal::text::truncate_to_line;

const HISTORY_LENGTH: usize = 1000;
const MENU: &str = "completions";

/// Holds the line editor, if there is one.
#[derive(Default)]
pub struct Input(Option<Arc<Mutex<Reedline>>>);

pub enum Line {
    Text(String),
    /// Ctrl-C.
    Interrupted,
    EndOfInput,
}

impl Input {
    pub fn with_editor(engine: &Engine) -> Self {
        let mut keys = reedline::default_emacs_keybindings();
        let open_menu = ReedlineEvent::UntilFound(vec![ReedlineEvent::Menu(MENU.into()), ReedlineEvent::MenuNext]);
        keys.add_binding(KeyModifiers::NONE, KeyCode::Tab, open_menu);
        keys.add_binding(KeyModifiers::SHIFT, KeyCode::BackTab, ReedlineEvent::MenuPrevious);
        let new_line = ReedlineEvent::Edit(vec![EditCommand::InsertNewline]);
        keys.add_binding(KeyModifiers::CONTROL, KeyCode::Char('j'), new_line);
        let menu = reedline::ColumnarMenu::default()
            .with_name(MENU)
            .with_marker("> ")
            .with_text_style(Color::Default.normal())
            .with_match_text_style(Color::Default.bold())
            .with_selected_text_style(Color::Cyan.reverse())
            .with_selected_match_text_style(Color::Cyan.bold().reverse())
            .with_description_text_style(Color::Default.dimmed());
        let history = FileBackedHistory::with_file(HISTORY_LENGTH, engine.project_state().join("chat-history"));
        let history = history.inspect_err(|error| tracing::warn!("the chat history cannot be saved: {error}"));
        let editor = Reedline::create()
            .with_edit_mode(Box::new(Emacs::new(keys)))
            .with_history(Box::new(history.unwrap_or_default()))
            .with_completer(Box::new(Completions(engine.clone())))
            .with_menu(ReedlineMenu::EngineCompleter(Box::new(menu)))
            .with_quick_completions(true)
            .with_highlighter(Box::new(Syntax))
            .with_validator(Box::new(Syntax))
            .with_transient_prompt(Box::new(Prompt::default()))
            .with_ansi_colors(console::colors_enabled_stderr())
            .use_bracketed_paste(true);
        Self(Some(Arc::new(Mutex::new(editor))))
    }

    /// Prefills the editor with `draft`, and shows `status` as the right prompt.
    pub async fn read_message(&mut self, draft: String, status: String) -> io::Result<Line> {
        let editor = self.0.clone();
        let read = move || match editor {
            Some(editor) => read_with_editor(&mut editor.lock(), draft, &Prompt { status }),
            None => read_stdin_line(),
        };
        tokio::task::spawn_blocking(read).await?
    }
}

fn read_with_editor(editor: &mut Reedline, draft: String, prompt: &Prompt) -> io::Result<Line> {
    editor.run_edit_commands(&[EditCommand::InsertString(draft)]);
    let signal = editor.read_line(prompt)?;
    if let Err(error) = editor.sync_history() {
        tracing::warn!("the chat history cannot be saved: {error}");
    }
    Ok(match signal {
        Signal::Success(text) => Line::Text(text.replace("\\\n", "\n")),
        Signal::CtrlD => Line::EndOfInput,
        Signal::CtrlC(typed) if typed.is_empty() => {
            report_note("Ctrl-D or /exit leaves.");
            Line::Interrupted
        }
        _ => Line::Interrupted,
    })
}

fn read_stdin_line() -> io::Result<Line> {
    if io::stdin().is_terminal() {
        io::stderr().write_all(b"> ")?;
    }
    let mut line = Vec::new();
    if io::stdin().lock().read_until(b'\n', &mut line)? == 0 {
        return Ok(Line::EndOfInput);
    }
    Ok(Line::Text(encoding_rs::UTF_8.decode(&line).0.into_owned()))
}

#[derive(Default)]
struct Prompt {
    status: String,
}

impl reedline::Prompt for Prompt {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        self.status.as_str().into()
    }

    fn render_prompt_indicator(&self, _: PromptEditMode) -> Cow<'_, str> {
        "> ".into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        format!("(search: {}) ", search.term).into()
    }

    fn get_indicator_color(&self) -> Color {
        Color::Green
    }

    fn get_prompt_right_color(&self) -> Color {
        Color::DarkGray
    }
}

struct Syntax;

impl Highlighter for Syntax {
    fn highlight(&self, line: &str, _cursor: usize) -> StyledText {
        let mut styled = StyledText::new();
        for (index, word) in line.split_inclusive(char::is_whitespace).enumerate() {
            let special = word.starts_with('@') || (index == 0 && word.starts_with('/'));
            styled.push((if special { Color::Cyan } else { Color::Default }.normal(), word.to_owned()));
        }
        styled
    }
}

impl Validator for Syntax {
    fn validate(&self, line: &str) -> ValidationResult {
        if line.ends_with('\\') { ValidationResult::Incomplete } else { ValidationResult::Complete }
    }
}

struct Completions(Engine);

impl Completer for Completions {
    fn complete(&mut self, line: &str, cursor: usize) -> CompletionResult {
        let typed = &line[..line.floor_char_boundary(cursor)];
        // The line editor runs on a blocking thread.
        let mut completions = tokio::runtime::Handle::current().block_on(self.0.complete_input(typed));
        if typed.starts_with('/') {
            completions.candidates.retain(|other| COMMANDS.iter().all(|(name, _)| *name != other.label));
            let built_in = COMMANDS.iter().filter(|(name, _)| name.starts_with(typed));
            completions.candidates.extend(built_in.map(|(name, description)| InputCandidate {
                kind: InputCandidateKind::Command,
                label: (*name).to_owned(),
                detail: (*description).to_owned(),
                insert: format!("{name} "),
            }));
            // A fuzzy match would prevent Tab from completing a unique prefix.
            if completions.candidates.iter().any(|command| command.label.starts_with(typed)) {
                completions.candidates.retain(|command| command.label.starts_with(typed));
            }
        }
        let span = Span::new(typed.len() - completions.replaces.len(), typed.len());
        let suggestions = completions.candidates.into_iter().map(|candidate| Suggestion {
            display_override: Some(truncate_to_line(&candidate.label, 100)),
            description: Some(truncate_to_line(&candidate.detail, 100)).filter(|detail| !detail.is_empty()),
            value: candidate.insert,
            span,
            ..Suggestion::default()
        });
        CompletionResult::fresh(suggestions.collect::<Vec<_>>())
    }
}
