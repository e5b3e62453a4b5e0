//! Streams a running command's output to the user, with rate and size limits.

use std::time::Duration;

use kairo_exec::process::{Process, truncate_output};
use kairo_protocol::EventKind;
use tokio::time::{Instant, sleep};

use super::hidden_text::hide_lines;
use super::{CommandOutput, CommandStatus};
use crate::tool_context::ToolContext;

const EMIT_INTERVAL: Duration = Duration::from_millis(100);
const MAX_EVENT_BYTES: usize = 8000;
/// Every event is stored, so output is throttled after this many bytes.
const THROTTLE_THRESHOLD_BYTES: usize = 256 * 1024;
const THROTTLED_EMIT_INTERVAL: Duration = Duration::from_secs(2);
const THROTTLED_EVENT_BYTES: usize = 400;

impl ToolContext {
    /// Waits for the process to exit or the turn to be cancelled. Returns `None` after `timeout`.
    pub(super) async fn stream_until_exit(&self, process: &Process, timeout: Duration) -> Option<CommandStatus> {
        let mut start = Instant::now();
        let mut emitted_bytes = 0;
        while let Some(remaining) = timeout.checked_sub(start.elapsed()) {
            let (interval, max_event_bytes) = if emitted_bytes < THROTTLE_THRESHOLD_BYTES {
                (EMIT_INTERVAL, MAX_EVENT_BYTES)
            } else {
                (THROTTLED_EMIT_INTERVAL, THROTTLED_EVENT_BYTES)
            };
            tokio::select! {
                biased;
                () = self.turn.cancelled() => return Some(CommandStatus::Stopped),
                exit = process.wait() => return Some(CommandStatus::Exited(exit.code)),
                () = sleep(interval.min(remaining)) => emitted_bytes += self.emit_output(&process.take_live_output(false), max_event_bytes),
            }
            // The command is paused while the user decides about a connection.
            if self.turn.is_asking() {
                start = Instant::now().min(start + interval);
            }
        }
        None
    }

    /// Drains the pending output, emits it to the user, and returns it for the model.
    pub(super) fn collect_output(&self, process: &Process, status: CommandStatus, max_bytes: usize) -> CommandOutput {
        // The command may itself have written a secret file.
        self.turn.project().secrets().scan_top_directories();
        self.emit_output(&process.take_live_output(true), MAX_EVENT_BYTES);
        CommandOutput {
            status,
            output: self.mask_and_truncate(&process.take_output(), max_bytes),
            note: None,
            had_unsaved_changes: false,
            was_reverted: false,
        }
    }

    /// Masks before truncating, since a truncated secret would not be detected.
    fn mask_and_truncate(&self, output: &str, max_bytes: usize) -> String {
        let mut masked = self.turn.project().secrets().masker().mask(output).into_owned();
        if let Some(lines) = &self.hidden_lines {
            masked = hide_lines(&masked, lines);
        }
        truncate_output(&masked, max_bytes)
    }

    fn emit_output(&self, output: &str, max_event_bytes: usize) -> usize {
        let text = self.mask_and_truncate(output, max_event_bytes);
        let emitted_bytes = text.len();
        if emitted_bytes > 0 && self.shows_output {
            self.turn.emit(EventKind::ToolOutput { call: self.call_id.clone(), text });
        }
        emitted_bytes
    }
}
