//! Applies the code in a reply as edits, and runs the `edits` protocol for models that get no tools.
//!
//! Each change becomes a call of `edit_file` or `write_file`, so it passes the same matcher, guards, review and undo.

mod early_stop;
mod lines;
mod parser;
mod plan;
mod rewrite;

use std::sync::Arc;

use async_trait::async_trait;
use kairo_config::Protocol;
use kairo_index::language::Language;
use kairo_index::syntax::find_new_errors;
use kairo_models::model::ChunkStream;
use kairo_protocol::message::Message;
use kairo_protocol::{Effect, Level, Mode};
use kairo_store::Cause;
use kairo_workspace::FileHistory;
use parking_lot::Mutex;
use serde_json::json;

use self::plan::{PlanRefusal, PlannedFile, plan_changes};
use self::rewrite::build_edit_arguments;
use crate::pipeline::{Extension, Step, StepOutcome};
use crate::project::search::{self, SuspectLine};

use crate::task::{Attachments, Intent, TaskState, extract_paths, list_shown_files, resolve_paths};
use crate::tool_context::ToolContext;
use crate::verification::Baseline;
use crate::{Turn, TurnError, ablation, prompts, task};

const READ_COMMAND: &str = "READ ";
const MAX_READ_ROUNDS: u32 = 4;

pub(crate) struct ReplyEdits {
    task: Arc<TaskState>,
    baseline: Arc<Baseline>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    read_round_count: u32,
    /// The turn's changes came from replies, so a later reply's code is an edit too, and not a summary.
    has_applied_edits: bool,
}

#[async_trait]
impl Extension for ReplyEdits {
    fn begin_attempt(&self) {
        *self.state.lock() = State::default();
    }

    fn stream_transform(&self, turn: &Arc<Turn>, step: &Step<'_>, stream: ChunkStream) -> ChunkStream {
        if let Some(lines) = lines::get_requested_lines(self.task.get(), step) {
            return early_stop::end_when(stream, move |text| lines::is_list_complete(text, lines.len()));
        }
        // Only a task about one source file is sure to have no further block.
        let (task, shown_files) = (self.task.get(), list_shown_files(turn));
        let is_only_target =
            |path: &&String| shown_files.len() == 1 && extract_paths(&task.text).all(|named| path.ends_with(named));
        let Some(language) =
            shown_files.first().filter(is_only_target).and_then(|path| Language::from_path(path.as_ref()))
        else {
            return stream;
        };
        let is_change = step.get_protocol() == Protocol::Edits && step.schema.is_none() && task.is_known_change();
        if is_change && !ablation::is_disabled("early_stop") {
            early_stop::end_after_code(stream, language)
        } else {
            stream
        }
    }

    async fn refine_turn(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        if step.outcome != StepOutcome::Done {
            return Ok(());
        }
        if let Some(lines) = lines::get_requested_lines(self.task.get(), step)
            && self.try_corrections(turn, step, &lines).await?
        {
            return Ok(());
        }
        let has_edits = !parser::parse_reply(&step.reply.message.text, "").is_empty()
            || step.reply.message.text.matches("```").count() > 2;
        if step.get_protocol() == Protocol::Edits && self.attach_requested_files(turn, step, has_edits).await {
            return Ok(());
        }
        // A model that has used its tools, or was refused them, quotes code only to report.
        let has_applied_edits = self.state.lock().has_applied_edits;
        let is_summary = step.get_protocol() == Protocol::Tools
            && !has_applied_edits
            && (turn.has_denials() || !turn.list_task_changes().is_empty());
        let is_writable =
            !step.worker.read_only && turn.mode() != Mode::Plan && step.worker.may_use("edit_file", Effect::Write);
        if !has_edits || is_summary || !is_writable {
            return Ok(());
        }
        if self.task.get_intent(turn, step).await? == Intent::Answer {
            if step.get_protocol() == Protocol::Edits {
                turn.notify(
                    Level::Info,
                    "That was a question, so no file changed. Give an instruction to have it applied.",
                );
            }
            return Ok(());
        }
        match plan_changes(turn, step, &self.task).await? {
            Ok(files) if !files.is_empty() => self.apply_changes(turn, step, &files).await?,
            Ok(_) => {}
            Err(refusal) => self.refuse_reply(turn, step, refusal).await,
        }
        Ok(())
    }
}

impl ReplyEdits {
    pub fn new(task: Arc<TaskState>, baseline: Arc<Baseline>) -> Self {
        Self { task, baseline, state: Mutex::default() }
    }

    /// Keeps the first corrected line that passes the tests. Returns false if the reply is code of the usual kind.
    async fn try_corrections(
        &self,
        turn: &Arc<Turn>,
        step: &mut Step<'_>,
        lines: &[SuspectLine],
    ) -> Result<bool, TurnError> {
        task::remove_line_example(step.transcript);
        let reply = step.reply.message.text.clone();
        let Some(corrections) = lines::find_corrections(&reply, lines) else { return Ok(false) };
        for (line, correction) in corrections {
            let path = &line.definition.path;
            let before = ToolContext::for_program(turn.clone(), "").read_project_file(path).await;
            let before = before.unwrap_or_default().replace("\r\n", "\n");
            let parses = |after: &String| {
                Language::from_path(path.as_ref())
                    .is_none_or(|language| find_new_errors(language, &before, after).is_empty())
            };
            let Some(after) = lines::replace_line(&before, line, correction).filter(parses) else { continue };
            let (old_text, new_text) = build_edit_arguments(&before, &after);
            let (reads, arguments) =
                (step.transcript.reads().fork(), json!({"path": path, "old_text": old_text, "new_text": new_text}));
            let output = step.pipeline.call_tool_for_worker(step, "edit_file", arguments).await?;
            if !output.failed && self.baseline.may_pass(turn, path).await? {
                return Ok(true);
            }
            turn.revert_changes(turn.list_task_changes()).await?;
            step.transcript.reads().restore(&reads);
            if turn.is_steered() || turn.has_denials() {
                break;
            }
        }
        step.outcome = StepOutcome::Incomplete("no corrected line passed the tests".to_owned());
        Ok(true)
    }

    /// If one file is refused, the others are reverted, unless the user is choosing among them in review mode.
    async fn apply_changes(
        &self,
        turn: &Arc<Turn>,
        step: &mut Step<'_>,
        files: &[PlannedFile],
    ) -> Result<(), TurnError> {
        let last_change_id = turn.get_last_change_id();
        for PlannedFile { path, before, after, .. } in files {
            let (name, arguments) = match before.as_deref().map(|before| build_edit_arguments(before, after)) {
                Some((old_text, new_text)) => {
                    ("edit_file", json!({"path": path, "old_text": old_text, "new_text": new_text}))
                }
                None => ("write_file", json!({"path": path, "content": after})),
            };
            let output = step.pipeline.call_tool_for_worker(step, name, arguments).await?;
            if output.failed {
                if turn.mode() != Mode::Review {
                    let mut edits = turn.list_changes_after(last_change_id);
                    edits.retain(|change| change.cause == Cause::Tool);
                    turn.revert_changes(FileHistory::from_changes(edits)).await?;
                    step.transcript.reads().invalidate_reads();
                }
                self.refuse_reply(turn, step, PlanRefusal { reason: output.text, path: Some(path.clone()) }).await;
                return Ok(());
            }
            self.state.lock().has_applied_edits = true;
            task::record_shown_files(turn, std::slice::from_ref(path));
        }
        Ok(())
    }

    async fn refuse_reply(&self, turn: &Arc<Turn>, step: &mut Step<'_>, PlanRefusal { reason, path }: PlanRefusal) {
        let summary = reason.lines().next().unwrap_or_default().trim_end_matches('.');
        let needs_more_code = path.as_ref().is_some_and(|path| !list_shown_files(turn).contains(path));
        if !needs_more_code && self.task.prefers_fresh_attempt(step) {
            step.outcome = StepOutcome::Incomplete(summary.to_owned());
            return;
        }
        let mut attachments = Attachments::new(turn, &*step.model, Protocol::Edits, step.transcript);
        if let Some(path) = &path {
            let search = search::search_for_task(turn.project(), "", false).await;
            attachments.add_file(path, &search.find_lines_in(path, &step.reply.message.text), false).await;
        }
        let parts = [vec![reason.clone()], attachments.finish(), vec![prompts::EDITS_CHANGE.to_owned()]].concat();
        self.task.request_retry(turn, step, &parts.join("\n\n"), summary);
    }

    /// Answers `READ path` lines. A reply without code that only names a file, where a change is due, asks for it too.
    async fn attach_requested_files(&self, turn: &Arc<Turn>, step: &mut Step<'_>, has_edits: bool) -> bool {
        let (reply, task) = (&step.reply.message.text, self.task.get());
        let read_lines: Vec<_> = reply
            .lines()
            .map(|line| line.trim_matches(['`', '*', ' ']))
            .filter(|line| line.starts_with(READ_COMMAND))
            .collect();
        let request = if read_lines.is_empty() && !has_edits && task.is_known_change() {
            reply.clone()
        } else {
            read_lines.join("\n")
        };
        if request.is_empty() || self.state.lock().read_round_count >= MAX_READ_ROUNDS {
            return false;
        }
        let search = search::search_for_task(turn.project(), &task.text, true).await;
        let mut attachments = Attachments::new(turn, &*step.model, Protocol::Edits, step.transcript);
        for path in resolve_paths(turn, extract_paths(&request), search.snapshot()).await {
            attachments.add_file(&path, &search.find_lines_in(&path, &format!("{request} {}", task.text)), false).await;
        }
        let is_missing = attachments.is_empty();
        let mut blocks = attachments.finish();
        if is_missing && !read_lines.is_empty() && !has_edits {
            turn.notify(Level::Info, "The model asked for a file that the project does not have.");
            blocks.extend([prompts::EDITS_NO_SUCH_FILE.to_owned()].into_iter().chain(search.list_files()));
        }
        if blocks.is_empty() {
            return false;
        }
        blocks.extend(task.is_known_change().then(|| prompts::EDITS_CHANGE.to_owned()));
        self.state.lock().read_round_count += 1;
        step.transcript.push(Message::user(blocks.join("\n\n")));
        step.outcome = StepOutcome::Continue;
        true
    }
}
