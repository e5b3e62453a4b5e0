//! Slash commands that map to an op, shared by all front ends.

use super::{Mode, Op, Prompt, Undo};

/// The commands that [`Op::from_message`] parses, with their descriptions. The engine handles all others.
pub const OP_COMMANDS: [(&str, &str); 4] = [
    ("/plan", "Work on a task without changing anything"),
    ("/undo", "Revert the last turn's changes"),
    ("/redo", "Revert the last undo"),
    ("/compact", "Shrink the model's context"),
];

impl Op {
    /// Parses [`OP_COMMANDS`]; other text stays a prompt. A thread applies this to every prompt that it is given.
    pub fn from_message(prompt: Prompt) -> Self {
        match split_first_word(&prompt.text) {
            ("/undo", "") => Self::Undo(Undo::default()),
            ("/redo", "") => Self::Redo,
            ("/compact", "") => Self::Compact,
            ("/plan", task) => Self::Prompt(Prompt { text: task.to_owned(), mode: Mode::Plan, ..prompt }),
            _ => Self::Prompt(prompt),
        }
    }
}

/// A message's first word and the rest, both trimmed.
pub fn split_first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    text.split_once(char::is_whitespace).map_or((text, ""), |(first, rest)| (first, rest.trim_start()))
}
