//! A tool's only access to files and commands. Permissions are enforced here for all front ends.

mod capture;
mod commands;
mod entries;
mod files;
mod permissions;
mod review;
mod save;

use std::collections::HashSet;
use std::sync::Arc;

use kairo_protocol::{Effect, Mode};

pub use self::commands::{CommandOutput, CommandSpec, CommandStatus};
pub use self::files::{AppliedChange, AuthorizedPath, WriteResult};
use crate::read_tracking::ReadTracker;
use crate::worker::TERMINAL_TOOL;
use crate::{Turn, Worker};

/// The context of one tool call.
#[derive(Clone)]
pub struct ToolContext {
    turn: Arc<Turn>,
    call_id: String,
    read_only: bool,
    /// Set if the caller is a model.
    reads: Option<ReadTracker>,
    shows_output: bool,
    /// Removed from the output of the command that this context runs.
    hidden_lines: Option<Arc<HashSet<String>>>,
}

impl ToolContext {
    pub(crate) fn for_worker(turn: Arc<Turn>, call: &str, worker: &Worker, reads: &ReadTracker) -> Self {
        let read_only = worker.read_only || turn.mode() == Mode::Plan;
        Self {
            turn,
            call_id: call.to_owned(),
            read_only,
            reads: Some(reads.clone()),
            shows_output: true,
            hidden_lines: None,
        }
    }

    /// For a caller other than a worker's model: a client that calls a tool directly, or a built-in feature.
    pub fn for_program(turn: Arc<Turn>, call: &str) -> Self {
        Self {
            read_only: turn.mode() == Mode::Plan,
            turn,
            call_id: call.to_owned(),
            reads: None,
            shows_output: true,
            hidden_lines: None,
        }
    }

    /// A command's output is then not streamed to the front ends.
    pub(crate) fn without_output(self) -> Self {
        Self { shows_output: false, ..self }
    }

    pub fn turn(&self) -> &Arc<Turn> {
        &self.turn
    }

    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// A read-only context still runs commands, since the sandbox then keeps the project unchanged.
    pub(crate) fn permits_tool(&self, name: &str, effect: Effect) -> bool {
        !self.read_only || effect == Effect::Read || name == TERMINAL_TOOL
    }

    /// Whether the caller is a worker's model, whose file reads the thread tracks.
    pub fn is_for_model(&self) -> bool {
        self.reads.is_some()
    }

    pub(crate) fn reads(&self) -> Option<&ReadTracker> {
        self.reads.as_ref()
    }
}
