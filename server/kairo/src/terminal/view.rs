//! Renders a thread's events in the terminal.

use std::io;
use std::time::{Duration, Instant};

use kairo_protocol::transcript::{CallState, Transcript};
use kairo_protocol::{Ending, Event, EventKind, ExecutionStatus, FINISH, Level, Outcome};

use super::answer::ReplyWriter;
use super::text::{format_count, sanitize_text, style_for_stderr, truncate_to_line};
use super::tools::{ToolCallView, format_status_mark};
use super::{answer, print_progress, report_error, report_note, report_warning, screen};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Without a terminal, the first heartbeat line is printed after this delay; the interval then increases.
const FIRST_HEARTBEAT_DELAY: Duration = Duration::from_secs(3);
const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_secs(60);

pub struct View {
    verbose: bool,
    answer: Box<dyn ReplyWriter>,
    transcript: Transcript,
    tools: ToolCallView,
    worker: String,
    /// The worker's header line, deferred until its first tool call, so that a text-only answer has no header.
    worker_line: Option<String>,
    model: String,
    activity: &'static str,
    thinking: String,
    /// The last reply was discarded, and no text has come since.
    retrying: bool,
    /// When the current request or tool call started.
    step_started_at: Instant,
    next_heartbeat: Duration,
}

impl View {
    pub fn new(verbose: bool) -> Self {
        Self {
            verbose,
            answer: answer::create_stdout_writer(),
            transcript: Transcript::for_streaming(),
            tools: ToolCallView::new(verbose),
            worker: String::new(),
            worker_line: None,
            model: "the model".to_owned(),
            activity: "waiting",
            thinking: String::new(),
            retrying: false,
            step_started_at: Instant::now(),
            next_heartbeat: FIRST_HEARTBEAT_DELAY,
        }
    }

    pub fn show_event(&mut self, event: &Event) -> io::Result<()> {
        self.transcript.apply_event(event);
        match &event.kind {
            EventKind::Routed { next_worker, reasoning, by_model } => {
                self.show_routing(next_worker, reasoning, *by_model)
            }
            EventKind::Generating { model } => {
                // After a discard, skip `start_next_step`: text already written to a pipe is compared with the retry.
                if !std::mem::take(&mut self.retrying) {
                    self.start_next_step()?;
                }
                self.model = truncate_to_line(model, 60);
            }
            EventKind::ThinkingDelta { text } => {
                self.activity = "thinking";
                self.thinking.push_str(text);
            }
            EventKind::TextDelta { text } => {
                self.activity = "writing";
                self.retrying = false;
                self.end_thinking();
                self.answer.push(text)?;
            }
            EventKind::ReplyDiscarded { reason } => self.discard_reply(reason),
            EventKind::Usage { usage, .. } if self.verbose => {
                report_note(&format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens));
            }
            EventKind::ToolStarted { call, name, subject, effect, .. } => {
                self.start_next_step()?;
                self.worker_line.take().inspect(|line| report_note(line));
                self.tools.start_call(call, name, subject, *effect);
            }
            EventKind::ToolOutput { call, text } => self.tools.append_output(call, text),
            EventKind::ToolFinished { call, .. } => {
                self.transcript.find_call(call).into_iter().for_each(|(_, call)| self.tools.finish_call(call))
            }
            EventKind::FileChanged { call, diff } => {
                let call = call.as_deref().and_then(|id| self.transcript.find_running_call(id));
                self.tools.show_file_change(call, diff)
            }
            EventKind::Asked { question, .. } => {
                self.start_next_step()?;
                self.tools.reviewed_diff = question.diff.clone();
            }
            EventKind::Checked { command, passed, output } => {
                self.start_next_step()?;
                self.tools.show_check_result(command, *passed, output);
            }
            EventKind::Steered { text } => self.start_next_step().map(|()| print_message(text))?,
            EventKind::Notice { level: Level::Info, text } => report_note(text),
            EventKind::Notice { level: Level::Warning, text } => report_warning(text),
            EventKind::Finished { outcome } if outcome.ending == Ending::ModelError => self.answer.abort_reply()?,
            EventKind::WorkerFinished { .. } | EventKind::Finished { .. } => self.start_next_step()?,
            _ => {}
        }
        Ok(())
    }

    /// Records that a question was answered without showing its diff, so the diff is printed when it is applied.
    pub fn clear_reviewed_diff(&mut self) {
        self.tools.reviewed_diff = None;
    }

    fn show_routing(&mut self, worker: &str, reasoning: &str, by_model: bool) {
        let is_first_worker = self.worker.is_empty();
        let name = truncate_to_line(worker, 60);
        if self.verbose || (worker != FINISH && (by_model || !is_first_worker)) {
            report_note(&format!("▸ {name}: {}", truncate_to_line(reasoning, 200)));
            self.worker_line = None;
        } else {
            self.worker_line = Some(format!("▸ {name}"));
        }
        self.worker = name;
    }

    fn start_next_step(&mut self) -> io::Result<()> {
        self.end_thinking();
        self.activity = "waiting";
        self.step_started_at = Instant::now();
        self.next_heartbeat = FIRST_HEARTBEAT_DELAY;
        self.answer.finish_reply()
    }

    fn end_thinking(&mut self) {
        let thinking = std::mem::take(&mut self.thinking);
        if self.verbose && !thinking.trim().is_empty() {
            report_note(thinking.trim());
        }
    }

    /// An empty `reason` means that the discarded text was thinking.
    fn discard_reply(&mut self, reason: &str) {
        self.answer.discard_reply();
        self.retrying = true;
        self.activity = "waiting";
        if !reason.is_empty() {
            self.thinking.clear();
            report_warning(reason);
        }
    }

    fn format_status(&self) -> String {
        let running_call = self.transcript.list_calls(CallState::Running).next();
        let label = running_call.map(|(_, call)| format!("{} {}", call.name, truncate_to_line(&call.subject, 50)));
        let activity = label.unwrap_or_else(|| match self.activity {
            "waiting" => format!("waiting for {}", self.model),
            activity => format!("{} is {activity}", self.model),
        });
        let elapsed = format!("{} s", self.step_started_at.elapsed().as_secs());
        let parts = [self.worker.clone(), truncate_to_line(&activity, 50), elapsed];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }

    /// Returns the lines for work in progress, ending with the status line.
    pub fn render_live_lines(&mut self) -> io::Result<Vec<String>> {
        let mut lines = self.answer.render_live_lines()?;
        lines.extend(self.tools.render_live_lines());
        if let Some(thought) = self.thinking.trim_end().lines().next_back() {
            let thought = take_last_characters(thought, screen::get_width().saturating_sub(2));
            lines.push(style_for_stderr(format!("  {thought}")).dim().to_string());
        }
        let frame = SPINNER[(self.step_started_at.elapsed().as_millis() / 100) as usize % SPINNER.len()];
        lines.push(format!("{} {}", style_for_stderr(frame).cyan(), style_for_stderr(self.format_status()).dim()));
        Ok(lines)
    }

    /// Replaces the status line when the terminal cannot redraw lines.
    pub fn print_heartbeat(&mut self) -> io::Result<()> {
        if self.step_started_at.elapsed() >= self.next_heartbeat {
            self.next_heartbeat += self.next_heartbeat.min(MAX_HEARTBEAT_INTERVAL);
            report_note(&format!("… {}", self.format_status()));
        }
        self.answer.render_live_lines().map(drop)
    }
}

/// Returns the last `count` characters of `line`, sanitized.
pub fn take_last_characters(line: &str, count: usize) -> String {
    let start = line.char_indices().rev().take(count).last().map_or(0, |(index, _)| index);
    sanitize_text(&line[start..])
}

/// Prints a user message.
pub fn print_message(text: &str) {
    print_progress(&format!("{} {}", style_for_stderr(">").green().bold(), sanitize_text(text).replace('\n', "\n  ")));
}

/// Prints the outcome of a turn. Pass `thread_id` if the user needs it to resume the thread.
pub fn print_outcome(outcome: &Outcome, thread_id: Option<&str>) {
    let message = outcome.message.as_deref().unwrap_or_default();
    let mut details = Vec::new();
    if !outcome.files_modified.is_empty() {
        details.push(format!("{} changed", format_count(outcome.files_modified.len(), "file")));
    }
    let has_no_details = details.is_empty() && outcome.status == ExecutionStatus::Unverified;
    let summary = match (outcome.ending, outcome.status) {
        (Ending::Done, ExecutionStatus::Success) => format!("{} Done: success", format_status_mark(true)),
        (Ending::Done, ExecutionStatus::Failed) => format!("{} Done, but the tests failed", format_status_mark(false)),
        (Ending::Done, ExecutionStatus::Unverified) => format!("{} Done, unverified", style_for_stderr("•").yellow()),
        (Ending::Cancelled, _) => format!("{} Stopped", style_for_stderr("■").yellow()),
        _ => format!("{} Not done: failed", format_status_mark(false)),
    };
    match outcome.ending {
        Ending::Cancelled => {}
        Ending::Done => {
            outcome.message.iter().for_each(|message| report_note(message));
            if has_no_details && thread_id.is_none() {
                return;
            }
        }
        _ if has_no_details => return report_error(message),
        _ => report_error(message),
    }
    details.extend(thread_id.map(|id| format!("thread {}", sanitize_text(id))));
    let details: String = details.iter().flat_map(|detail| [" · ", detail]).collect();
    print_progress(&format!("{summary}{}", style_for_stderr(details).dim()));
}
