//! Shows tool calls: a line for each, with its diff or the start and end of its output.

use std::collections::VecDeque;

use kairo_protocol::transcript::{CallState, ToolCall};
use kairo_protocol::{Effect, FileDiff};

use super::text::{format_count, sanitize_text, style_for_stderr, truncate_to_line};
use super::{diff, print_progress, report_note, screen};

const HEAD_LINE_COUNT: usize = 4;
const TAIL_LINE_COUNT: usize = 8;
const MAX_DIFF_LINES: usize = 60;
const LINE_WIDTH: usize = 200;

#[derive(Default)]
pub struct ToolCallView {
    verbose: bool,
    /// The output of each running call, with its id.
    outputs: Vec<(String, Excerpt)>,
    /// The user has just seen this diff in a question.
    pub reviewed_diff: Option<FileDiff>,
}

impl ToolCallView {
    pub fn new(verbose: bool) -> Self {
        Self { verbose, ..Self::default() }
    }

    /// A command's label is printed before its output; any other call's when it finishes.
    pub fn start_call(&mut self, id: &str, name: &str, subject: &str, effect: Effect) {
        if effect == Effect::Execute {
            print_progress(&format!("{} {}", style_for_stderr("›").cyan(), format_label(name, subject)));
        }
        self.outputs.push((id.to_owned(), Excerpt { prints_all: self.verbose, ..Excerpt::default() }));
    }

    pub fn append_output(&mut self, id: &str, text: &str) {
        if let Some((_, output)) = self.outputs.iter_mut().find(|(call, _)| call == id) {
            output.push(text);
        }
    }

    /// If the label of `running_call` is not printed yet, the diff is printed when the call finishes.
    pub fn show_file_change(&mut self, running_call: Option<&ToolCall>, change: &FileDiff) {
        if running_call.is_none_or(|call| call.effect == Effect::Execute) {
            print_progress(&format!("  {}", diff::format_title(change)));
            self.print_diff(change);
        }
    }

    pub fn finish_call(&mut self, call: &ToolCall) {
        let Some(index) = self.outputs.iter().position(|(id, _)| *id == call.call) else { return };
        let (_, mut output) = self.outputs.remove(index);
        let succeeded = call.state == CallState::Done;
        let summary = style_for_stderr(truncate_to_line(&call.summary, LINE_WIDTH));
        let summary = if succeeded { summary.dim() } else { summary.red() };
        let mark = format_status_mark(succeeded);
        let is_command = call.effect == Effect::Execute;
        if is_command {
            output.flush_output();
            print_progress(&format!("  {mark} {summary}"));
        } else {
            print_progress(&format!("{mark} {}  {summary}", format_label(&call.name, &call.subject).trim_end()));
            call.diffs.iter().for_each(|change| self.print_diff(change));
        }
        if self.verbose && (is_command || call.diffs.is_empty()) && output.line_count == 0 {
            output.push(&call.result);
            output.flush_output();
        }
    }

    pub fn show_check_result(&self, command: &str, passed: bool, output: &str) {
        let status = style_for_stderr(if passed { "check passed" } else { "check failed" }).bold();
        print_progress(&format!("{} {status} {}", format_status_mark(passed), truncate_to_line(command, LINE_WIDTH)));
        if !passed || self.verbose {
            let mut excerpt = Excerpt { prints_all: self.verbose, ..Excerpt::default() };
            excerpt.push(output);
            excerpt.flush_output();
        }
    }

    fn print_diff(&mut self, change: &FileDiff) {
        if self.reviewed_diff.take().as_ref() != Some(change) {
            diff::print_diff(change, if self.verbose { usize::MAX } else { MAX_DIFF_LINES });
        }
    }

    pub fn render_live_lines(&self) -> Vec<String> {
        let buffered =
            self.outputs.iter().flat_map(|(_, output)| output.tail_lines.iter().chain([&output.partial_line]));
        buffered.filter(|line| !line.is_empty()).map(|line| format_output_line(line)).collect()
    }
}

fn format_label(name: &str, subject: &str) -> String {
    format!("{} {}", style_for_stderr(truncate_to_line(name, 60)).bold(), truncate_to_line(subject, LINE_WIDTH))
}

pub fn format_status_mark(succeeded: bool) -> String {
    if succeeded { style_for_stderr("✓").green() } else { style_for_stderr("✗").red() }.to_string()
}

/// Prints the first `HEAD_LINE_COUNT` lines of output as they arrive, and the last `TAIL_LINE_COUNT` at the end.
#[derive(Default)]
struct Excerpt {
    prints_all: bool,
    line_count: usize,
    tail_lines: VecDeque<String>,
    /// The current unterminated line.
    partial_line: String,
}

impl Excerpt {
    fn push(&mut self, text: &str) {
        for fragment in text.split_inclusive('\n') {
            if self.prints_all || self.partial_line.len() < LINE_WIDTH * 4 {
                self.partial_line.push_str(fragment.trim_end_matches('\n'));
            }
            if fragment.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial_line);
        self.line_count += 1;
        if self.prints_all {
            print_progress(&format!("  {} {}", style_for_stderr("│").dim(), sanitize_text(&line)));
        } else if self.line_count <= HEAD_LINE_COUNT {
            print_progress(&format_output_line(&line));
        } else {
            self.tail_lines.push_back(line);
            self.tail_lines.drain(..self.tail_lines.len().saturating_sub(TAIL_LINE_COUNT));
        }
    }

    fn flush_output(&mut self) {
        if !self.partial_line.is_empty() {
            self.end_line();
        }
        let omitted_count = self.line_count.saturating_sub(HEAD_LINE_COUNT + TAIL_LINE_COUNT);
        if omitted_count > 0 && !self.prints_all {
            report_note(&format!("  │ … {}", format_count(omitted_count, "more line")));
        }
        self.tail_lines.drain(..).for_each(|line| print_progress(&format_output_line(&line)));
    }
}

fn format_output_line(line: &str) -> String {
    let width = if screen::is_live() { screen::get_width() } else { LINE_WIDTH };
    style_for_stderr(console::truncate_str(&format!("  │ {}", sanitize_text(line)), width, "…")).dim().to_string()
}
