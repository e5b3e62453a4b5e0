//! Puts the code and the test failure that a message is about into its first request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use kairo_config::Protocol;
use kairo_protocol::Mode;
use kairo_text::truncate_middle;

use crate::pipeline::{Extension, Input, Step, StepOutcome};
use crate::project::search::{self, CodeLocation};
use crate::task::{
    Attachments, Intent, Task, TaskState, classify_by_examples, extract_paths, group_suspects, list_shown_files,
    mentions_tests, resolve_paths,
};
use crate::verification::{Baseline, InitialTests};
use crate::worker::CODER;
use crate::{Turn, TurnError, Worker, ablation, prompts};

const MAX_RESTATED_BYTES: usize = 400;

pub(crate) struct TaskContext {
    task: Arc<TaskState>,
    baseline: Arc<Baseline>,
    uses_stored_index: AtomicBool,
}

impl TaskContext {
    pub fn new(task: Arc<TaskState>, baseline: Arc<Baseline>) -> Self {
        Self { task, baseline, uses_stored_index: AtomicBool::new(false) }
    }
}

#[async_trait]
impl Extension for TaskContext {
    async fn retrieve_memory(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        let (project, text) = (turn.project(), input.prompt.text.clone());
        let worker = Worker::find(project.workers(), input.prompt.worker.as_deref().unwrap_or(CODER)).ok();
        let model_name = worker.and_then(|worker| worker.model.as_deref()).or(input.prompt.model.as_deref());
        // The first step reports a model that cannot be reached, once the message is saved.
        let model = turn
            .run_until_cancelled(project.resolve_model(model_name, worker.map_or(CODER, |worker| &worker.name)))
            .await?;
        let Some((worker, model)) = worker.zip(model.ok()) else { return Ok(()) };
        let protocol = worker.get_protocol(&*model);

        let search = search::search_for_task(project, &text, protocol == Protocol::Edits).await;
        self.uses_stored_index.fetch_or(search.is_stored, Ordering::Relaxed);
        let selections = input.prompt.selections.iter().map(|selection| selection.path.as_str());
        let named_files = resolve_paths(turn, selections.chain(extract_paths(&text)), search.snapshot()).await;
        let is_writable = !worker.read_only && turn.mode() != Mode::Plan;
        let may_reproduce = project.settings().agent.reproduce;
        let intent = match protocol {
            _ if !is_writable => Some(Intent::Answer),
            Protocol::Edits => Some(classify_by_examples(turn, &model, input.transcript, &text).await?),
            Protocol::Tools if may_reproduce => {
                Some(classify_by_examples(turn, &model, input.transcript, &text).await?)
            }
            Protocol::Tools => None,
        };
        let mut task = Task { text, intent, named_files, ..Task::default() };
        let has_changes = !turn.list_task_changes().is_empty();
        task.is_about_failure = has_changes && self.task.get().is_about_failure;

        let confident_hits: Vec<_> =
            search.hits.iter().filter(|hit| hit.is_confident).map(|hit| hit.location.clone()).collect();
        let (mut reached_code, mut test_report) = (Vec::new(), None);
        if is_writable
            && !has_changes
            && (intent == Some(Intent::Fix) || mentions_tests(&task.text))
            && !ablation::is_disabled("test_context")
        {
            let hit_files: Vec<_> = confident_hits.iter().map(|location| location.path.clone()).collect();
            let files = if task.named_files.is_empty() { &hit_files } else { &task.named_files };
            match self.baseline.run_initial_tests(turn, task.named_files.first().map(String::as_str)).await? {
                InitialTests::Failed(failure) if intent != Some(Intent::Change) && failure.concerns(&task, files) => {
                    task.is_about_failure = intent == Some(Intent::Fix);
                    (reached_code, test_report) = (failure.reached_code, Some(failure.description));
                    task.failure_trace = failure.trace;
                }
                InitialTests::Passed { command } if mentions_tests(&task.text) => {
                    test_report = Some(prompts::render_template(prompts::TESTS_PASS, &[("command", &command)]));
                }
                _ => {}
            }
        }

        let mut attachments = Attachments::new(turn, &*model, protocol, input.transcript);
        // A mention has attached its file already.
        let is_attached = |path: &str| input.context.iter().any(|block| block.starts_with(&format!("{path}:\n")));
        for path in &task.named_files {
            let mut lines = CodeLocation::filter_lines(&reached_code, path);
            if lines.is_empty() {
                lines = search.find_lines_in(path, &task.text);
            }
            attachments.add_file(path, &lines, is_attached(path)).await;
        }
        let is_guided = !attachments.is_empty() || task.failure_trace.is_empty();
        let suspects = if is_guided { Vec::new() } else { project.rank_suspects(task.failure_trace.clone()).await };
        let first_suspect = suspects.first().map(|suspect| suspect.location.clone());
        match group_suspects(suspects, "").first().filter(|group| !attachments.are_small_files(group)) {
            Some(group) => attachments.add_definitions(group).await,
            None => {
                let first_suspect =
                    first_suspect.filter(|suspect| reached_code.iter().all(|known| known.path != suspect.path));
                attachments.add_locations(&[Vec::from_iter(first_suspect), reached_code].concat()).await
            }
        }
        if attachments.is_empty() {
            let hit_count = confident_hits.len().min(1 + usize::from(protocol == Protocol::Edits));
            attachments.add_locations(&confident_hits[..hit_count]).await;
        }
        // A model without tools cannot explore, so it gets the best guesses and a list to ask from.
        let is_unguided = protocol == Protocol::Edits && attachments.is_empty() && list_shown_files(turn).is_empty();
        if is_unguided {
            attachments.add_locations(&search.hits.iter().map(|hit| hit.location.clone()).collect::<Vec<_>>()).await;
        }
        let blocks = attachments.finish();
        input.context.extend(blocks);
        match protocol {
            Protocol::Edits => input.context.extend(is_unguided.then(|| search.list_files()).flatten()),
            Protocol::Tools => {
                let shown_files = list_shown_files(turn);
                let locations = search.format_code_locations(|path, line| {
                    shown_files.iter().any(|shown| shown == path)
                        || input.context.iter().any(|attached| attached.contains(path))
                        || input.is_already_sent(line)
                });
                input.context.extend(locations);
            }
        }
        if may_reproduce
            && intent == Some(Intent::Fix)
            && !task.is_about_failure
            && !has_changes
            && let Some(path) = list_shown_files(turn).first()
        {
            let message = [std::slice::from_ref(&task.text), &input.context].concat().join("\n\n");
            let report = self.baseline.record_reproduction(turn, &model, input.transcript, (&message, path)).await?;
            test_report = report.or(test_report);
        }
        input.context.extend(test_report);

        if protocol == Protocol::Edits && intent != Some(Intent::Answer) {
            // A small model follows what it read last.
            let request = truncate_middle(task.text.trim(), MAX_RESTATED_BYTES);
            input.context.push(match task.is_about_failure {
                true => prompts::EDITS_FIX.to_owned(),
                false => prompts::render_template(
                    prompts::EDITS_TASK,
                    &[("request", &request), ("format", prompts::EDITS_CHANGE)],
                ),
            });
        }
        self.task.set(task);
        Ok(())
    }

    async fn persist_context(&self, turn: &Arc<Turn>, step: &Step<'_>) -> Result<(), TurnError> {
        if step.outcome == StepOutcome::Done && self.uses_stored_index.load(Ordering::Relaxed) {
            // The next task's search then includes the latest changes.
            turn.project().refresh_index_after(search::REFRESH_DELAY);
        }
        Ok(())
    }
}
