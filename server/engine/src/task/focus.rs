//! Chooses the code that each attempt at failing tests looks at, for a model without tools.

use std::sync::Arc;
use std::time::Duration;

use kairo_config::Protocol;
use kairo_models::model::Model;
use kairo_protocol::message::Message;

use super::{Attachments, Task};
use crate::project::search::{CodeLocation, Suspect, SuspectLine};
use crate::{Transcript, Turn, ablation, prompts};

/// A small model finds a fault among a few functions, and loses it among many.
const MAX_GROUP_BYTES: usize = 2_000;
const MAX_GROUP_SIZE: usize = 5;
const MAX_GROUPS: usize = 3;
/// Relative to the first suspect of a group, and of all.
const MIN_GROUP_WEIGHT_SHARE: f32 = 0.45;
const MIN_WEIGHT_SHARE: f32 = 0.1;
/// A small model copies a long function, fault included. Only a short one is worth rewriting again at once.
const MAX_SHORT_CODE_BYTES: usize = 450;
const SHORT_CODE_REWRITES: usize = 3;
const MAX_LINE_ATTEMPTS: usize = 9;
const LINES_PER_ATTEMPT: usize = 8;
/// Each corrected line costs a test run, so slow tests allow fewer of them.
const LINE_TEST_TIME: Duration = Duration::from_secs(600);

/// What an attempt after the first is asked for.
#[derive(Clone)]
pub(crate) enum Focus {
    /// A rewrite of one of these definitions, or of those that the task's message has.
    Rewrite(Option<Vec<CodeLocation>>),
    /// A correction of each line, and the definitions that the task's message lacks for that.
    Lines(Vec<SuspectLine>, Vec<CodeLocation>),
}

/// The attempts after the first: `rewrite_count` rewrites, with the corrections of single lines among them.
pub(crate) async fn plan_attempts(
    turn: &Turn,
    task: &Task,
    shown_text: &str,
    rewrite_count: usize,
    test_duration: Duration,
) -> Vec<Focus> {
    let suspects = turn.project().rank_suspects(task.failure_trace.clone()).await;
    let is_short = suspects.first().is_none_or(|first| first.count_code_bytes() <= MAX_SHORT_CODE_BYTES);
    let is_whole_file =
        suspects.first().is_none_or(|first| !shown_text.contains(&format!("{} (lines", first.location.path)));
    let line_attempt_count = match ablation::is_disabled("line_attempts") {
        true => 0,
        false => {
            MAX_LINE_ATTEMPTS.min((LINE_TEST_TIME.div_duration_f32(test_duration) as usize).div_ceil(LINES_PER_ATTEMPT))
        }
    };
    let mut lines = turn.project().rank_suspect_lines(suspects.clone(), task.failure_trace.clone()).await;
    let line_attempts = std::iter::from_fn(|| take_lines(&mut lines, &suspects, shown_text)).take(line_attempt_count);
    // After the last group, the original code has its turn again.
    let groups = group_suspects(suspects.clone(), shown_text).into_iter().map(Some).chain([None]);
    let mut plan: Vec<_> = groups.cycle().take(rewrite_count).map(Focus::Rewrite).collect();
    let index = if is_short && is_whole_file { SHORT_CODE_REWRITES.min(plan.len()) } else { 0 };
    plan.splice(index..index, line_attempts);
    plan
}

/// Takes the likeliest of `pending` whose definitions fit into one request.
fn take_lines(pending: &mut Vec<SuspectLine>, suspects: &[Suspect], shown_text: &str) -> Option<Focus> {
    let (mut lines, mut definitions, mut byte_count) = (Vec::new(), Vec::new(), 0);
    pending.retain(|line| {
        let is_missing = |suspect: &&Suspect| {
            suspect.location == line.definition
                && !definitions.contains(&line.definition)
                && !shown_text.contains(&suspect.source)
        };
        let added_bytes = suspects.iter().find(is_missing).map(|suspect| suspect.source.len());
        let fits = added_bytes.is_none_or(|count| definitions.is_empty() || byte_count + count <= MAX_GROUP_BYTES);
        let is_taken = fits && lines.len() < LINES_PER_ATTEMPT && !lines.contains(line);
        if is_taken {
            lines.push(line.clone());
            definitions.extend(added_bytes.map(|_| line.definition.clone()));
            byte_count += added_bytes.unwrap_or(0);
        }
        !is_taken
    });
    (!lines.is_empty()).then_some(Focus::Lines(lines, definitions))
}

impl Focus {
    /// The new text goes at the end of the task's message, so that the server's cache holds for the rest.
    pub async fn apply(&self, turn: &Arc<Turn>, model: &dyn Model, transcript: &mut Transcript) {
        let (definitions, instruction) = match self {
            Self::Rewrite(None) => return,
            Self::Rewrite(Some(group)) => (group.clone(), prompts::EDITS_FIX.to_owned()),
            Self::Lines(_, definitions) => (definitions.clone(), prompts::EDITS_LINES_EXAMPLE.to_owned()),
        };
        let mut messages = transcript.messages().to_vec();
        let Some(message) = messages.last_mut().map(Arc::make_mut) else { return };
        let Some(start) = message.text.rfind(prompts::EDITS_FIX) else { return };
        let mut attachments = Attachments::new(turn, model, Protocol::Edits, transcript);
        attachments.add_definitions(&definitions).await;
        let heading = (!definitions.is_empty()).then(|| prompts::OTHER_SUSPECTS.to_owned());
        let blocks = [Vec::from_iter(heading), attachments.finish(), vec![instruction]].concat();
        message.text.replace_range(start..start + prompts::EDITS_FIX.len(), &blocks.join("\n\n"));
        // Without an example in its own voice, a small model explains, and spends three times the tokens.
        if let Self::Lines(lines, _) = self {
            let (reply, request) = (prompts::EDITS_LINES_EXAMPLE_REPLY, render_line_request(lines));
            messages.extend([Message::assistant(reply), Message::user(request)].map(Arc::new));
        }
        transcript.replace(messages);
    }
}

/// Takes the example out of a request for lines, so that the rest of the thread does not follow it.
pub(crate) fn remove_line_example(transcript: &mut Transcript) {
    let mut messages = transcript.messages().to_vec();
    let Some(index) = messages.iter().rposition(|message| message.text.contains(prompts::EDITS_LINES_EXAMPLE)) else {
        return;
    };
    let Some(request) = messages.drain(index + 1..(index + 3).min(messages.len())).nth(1) else { return };
    let message = Arc::make_mut(&mut messages[index]);
    message.text = message.text.replace(prompts::EDITS_LINES_EXAMPLE, &request.text);
    transcript.replace(messages);
}

pub(crate) fn render_line_request(lines: &[SuspectLine]) -> String {
    let rows: Vec<_> = lines.iter().zip(1..).map(|(line, number)| format!("{number}. {}", line.text)).collect();
    prompts::render_template(prompts::EDITS_LINES, &[("lines", &rows.join("\n"))])
}

/// Splits the suspects that `shown_text` lacks into one group for each attempt.
pub(crate) fn group_suspects(suspects: Vec<Suspect>, shown_text: &str) -> Vec<Vec<CodeLocation>> {
    let min_weight = suspects.first().map_or(0.0, |first| first.weight * MIN_WEIGHT_SHARE);
    let (mut groups, mut byte_count, mut group_weight) = (Vec::<Vec<_>>::new(), 0, 0.0);
    let is_candidate = |suspect: &Suspect| suspect.weight >= min_weight && !shown_text.contains(&suspect.source);
    for Suspect { location, source, weight } in suspects.into_iter().filter(is_candidate) {
        byte_count += source.len();
        let fits = byte_count <= MAX_GROUP_BYTES && weight >= group_weight * MIN_GROUP_WEIGHT_SHARE;
        match groups.last_mut().filter(|group| fits && group.len() < MAX_GROUP_SIZE) {
            Some(group) => group.push(location),
            None => {
                groups.push(vec![location]);
                (byte_count, group_weight) = (source.len(), weight);
            }
        }
    }
    groups.truncate(MAX_GROUPS);
    groups
}
