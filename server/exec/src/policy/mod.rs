//! Classifies commands and paths for permission decisions. `ToolContext` prompts the user.

mod destructive_commands;
mod line;
mod paths;
mod rules;

pub use self::destructive_commands::{find_destructive_effect, find_python_destructive_effect};
pub use self::line::ShellCommandLine;
pub use self::paths::*;

#[cfg(test)]
mod tests;
