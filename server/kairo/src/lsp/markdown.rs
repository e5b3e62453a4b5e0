//! Renders a thread as Markdown. The text is append-only, so it can be streamed into a buffer.

use kairo_engine::assist::wrap_in_fence;
use kairo_protocol::transcript::Transcript;
use kairo_protocol::{Answer, Effect, Ending, Event, EventKind, ExecutionStatus, Op, Outcome, Question, QuestionKind};

const TITLE: &str = "# Kairo\n\nWrite under the last heading, then run the code action \"Send to Kairo\".";
const MAX_OUTPUT_LINES: usize = 20;

pub struct Markdown {
    pub text: String,
    /// Adds instructions for answering a question, for editors without a plugin.
    has_hints: bool,
    /// No text of the current reply has been rendered yet.
    is_at_reply_start: bool,
    transcript: Transcript,
}

impl Markdown {
    pub fn for_plugin() -> Self {
        let transcript = Transcript::for_streaming();
        Self { text: String::new(), has_hints: false, is_at_reply_start: false, transcript }
    }

    pub fn for_standard_client() -> Self {
        Self { text: TITLE.to_owned(), has_hints: true, ..Self::for_plugin() }
    }

    /// Renders `events` and returns the appended text.
    pub fn append_events(&mut self, events: &[Event]) -> String {
        let previous_len = self.text.len();
        events.iter().for_each(|event| self.append_event(event));
        self.text[previous_len..].to_owned()
    }

    pub fn append_event(&mut self, event: &Event) {
        self.transcript.apply_event(event);
        match &event.kind {
            EventKind::TurnStarted { op: Op::Prompt(prompt), .. } => self.append_message(&prompt.text),
            EventKind::Steered { text } => self.append_message(text),
            EventKind::Generating { .. } => self.is_at_reply_start = true,
            EventKind::TextDelta { text } if !self.is_at_reply_start => self.append_text(text),
            EventKind::TextDelta { text } if !text.trim().is_empty() => {
                self.append_block(text.trim_start());
                self.is_at_reply_start = false;
            }
            EventKind::ReplyDiscarded { reason } if !self.is_at_reply_start => match reason.as_str() {
                "" => self.append_block("*That was the model thinking.*"),
                reason => self.append_block(&format!("*Starting over: {reason}*")),
            },
            // Reads are concurrent and fast, so each is rendered as one line when it finishes.
            EventKind::ToolStarted { name, subject, effect, .. } if *effect != Effect::Read => {
                self.append_list_item(&format_call(name, subject))
            }
            EventKind::ToolFinished { call, failed, summary, output } => match self.transcript.find_call(call) {
                Some((_, call)) if call.effect == Effect::Read => {
                    self.append_list_item(&format!("{}: {summary}", format_call(&call.name, &call.subject)))
                }
                Some((_, call)) if call.effect == Effect::Execute => self.append_output(output),
                _ if *failed => self.append_list_item(summary),
                _ => {}
            },
            EventKind::FileChanged { diff, .. } => self.append_block(&wrap_in_fence("diff", &diff.unified)),
            EventKind::Asked { question, .. } => self.append_question(question),
            EventKind::Answered { answer, .. } => self.append_block(match answer {
                Answer::No => "> No.",
                Answer::Always => "> Always.",
                Answer::Yes | Answer::Hunks(_) => "> Yes.",
            }),
            EventKind::Notice { text, .. } => self.append_block(&format!("> {}", text.replace('\n', "\n> "))),
            EventKind::Checked { command, passed, .. } => {
                self.append_list_item(&format!("check `{command}`: {}", if *passed { "passed" } else { "failed" }));
            }
            EventKind::Finished { outcome } if outcome.message.is_some() || !outcome.files_modified.is_empty() => {
                self.append_block(&format!("*{}*", format_outcome(outcome)));
            }
            _ => {}
        }
    }

    fn append_message(&mut self, text: &str) {
        self.append_block(&format!("## You\n\n{}\n\n## Kairo", text.trim()));
    }

    fn append_question(&mut self, question: &Question) {
        self.append_block(&format!("> **{}**", question.text));
        question.detail.iter().for_each(|detail| self.append_block(&wrap_in_fence("", detail)));
        question.diff.iter().for_each(|diff| self.append_block(&wrap_in_fence("diff", &diff.unified)));
        if self.has_hints && question.kind != QuestionKind::SaveBuffers {
            self.append_block("> Answer with a code action.");
        }
    }

    fn append_output(&mut self, output: &str) {
        let lines: Vec<_> = output.lines().collect();
        self.append_block(&wrap_in_fence("", &lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..].join("\n")));
    }

    fn append_list_item(&mut self, line: &str) {
        let is_in_list =
            self.is_at_reply_start && self.text.lines().next_back().is_some_and(|last| last.starts_with("- "));
        if is_in_list { self.append_text(&format!("\n- {line}")) } else { self.append_block(&format!("- {line}")) }
    }

    fn append_block(&mut self, text: &str) {
        let newline_count = self.text.len() - self.text.trim_end_matches('\n').len();
        if !self.text.is_empty() {
            self.append_text(&"\n\n"[newline_count.min(2)..]);
        }
        self.append_text(text);
        self.is_at_reply_start = true;
    }

    /// Editors disagree on whether a carriage return ends a line.
    fn append_text(&mut self, text: &str) {
        self.text.extend(text.chars().filter(|c| !c.is_control() || matches!(c, '\n' | '\t')));
    }
}

fn format_call(name: &str, subject: &str) -> String {
    format!("{name} `{}`", subject.lines().next().unwrap_or_default())
}

/// Formats `outcome` as one line.
pub fn format_outcome(outcome: &Outcome) -> String {
    let mut parts = vec![outcome.message.clone().unwrap_or_else(|| "done".to_owned())];
    if !outcome.files_modified.is_empty() {
        parts.push(format!("changed {}", outcome.files_modified.join(", ")));
        match outcome.status {
            ExecutionStatus::Success => parts.push("the tests pass".to_owned()),
            ExecutionStatus::Failed if outcome.ending == Ending::Done => parts.push("the tests fail".to_owned()),
            _ => {}
        }
    }
    parts.join("; ")
}
