//! The tools for commands.

mod python;
mod terminal;

use std::sync::Arc;

use super::{Tool, ToolOutput};
use crate::tool_context::{CommandOutput, CommandStatus};

pub(super) fn create_tools() -> Vec<Arc<dyn Tool>> {
    [terminal::create_terminal_tool()].into_iter().chain(python::create_python_tool()).collect()
}

impl From<CommandOutput> for ToolOutput {
    fn from(result: CommandOutput) -> Self {
        let (summary, advice) = match result.status {
            CommandStatus::Exited(code) => (format!("exit code {code}"), String::new()),
            CommandStatus::Stopped => ("stopped".to_owned(), String::new()),
            CommandStatus::TimedOut(timeout) => (
                format!("timed out after {} s", timeout.as_secs()),
                ". Give a larger timeout, or background: true for a server".to_owned(),
            ),
            CommandStatus::Background(job) => (
                format!("running as job {job}"),
                format!(". Run `job output {job}` to read more, and `job stop {job}` to end it"),
            ),
        };
        let status = format!("[{summary}{advice}]");
        let parts = [result.output.trim_end(), &status, result.note.as_deref().unwrap_or_default()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        Self {
            text,
            summary,
            images: Vec::new(),
            failed: !matches!(result.status, CommandStatus::Exited(0) | CommandStatus::Background(_)),
        }
    }
}
