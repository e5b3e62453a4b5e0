//! Runs a task: the supervisor selects a worker and the worker runs the pipeline, until the supervisor returns
//! `FINISH`.

mod attempts;
mod parallel;
mod restart;
mod supervisor;

use std::sync::Arc;

use kairo_config::Protocol;
use kairo_protocol::message::{Message, Role};
use kairo_protocol::{Ending, EventKind, FINISH, Prompt, WorkerOutputs, split_first_word};

use crate::agent_run::AgentRun;
use crate::extensions::{ExtensionChain, TaskServices};
use crate::pipeline::{Pipeline, StepOutcome};
use crate::read_tracking::ReadTracker;
use crate::worker::{CODER, WORKER_COMMANDS};
use crate::{Transcript, Turn, TurnError, Worker, prompts};

/// The graph's state for one task.
struct GraphState<'a> {
    pipeline: &'a Pipeline,
    services: &'a TaskServices,
    messages: Transcript,
    worker_outputs: WorkerOutputs,
    /// The user's message after `enrich_input` and `retrieve_memory`.
    task: Arc<Message>,
    /// The files that `task` shows.
    task_reads: ReadTracker,
    named_worker: Option<&'a Worker>,
    /// The model that the user chose for this task. A worker's own model takes precedence.
    model: Option<String>,
    /// Set after a stall. It takes precedence over every other model.
    escalation_model: Option<String>,
    /// The user sent a message that no worker has seen.
    has_new_message: bool,
    /// The runs of the current attempt.
    runs: Vec<FinishedRun<'a>>,
    run_count: u32,
    temperature: Option<f64>,
    /// The supervisor's latest `FINISH`, which is reported only once no further attempt follows.
    finish_event: Option<EventKind>,
}

struct FinishedRun<'a> {
    worker: &'a Worker,
    chosen_by_model: bool,
    changed_files: bool,
    protocol: Protocol,
    outcome: StepOutcome,
}

pub(crate) async fn run_task(
    pipeline: &Pipeline,
    chain: &ExtensionChain,
    services: &TaskServices,
    prompt: Prompt,
) -> Result<Option<String>, TurnError> {
    let mut state = GraphState::new(pipeline, services, prompt).await?;
    let result = restart::run_attempts(&mut state, chain).await;
    state.finish_event.into_iter().for_each(|event| pipeline.turn().emit(event));
    result
}

pub(crate) async fn compact_thread(pipeline: &Pipeline) -> Result<Option<String>, TurnError> {
    let (turn, coder) = (pipeline.turn(), get_built_in_worker(pipeline.turn(), CODER));
    let mut messages = Transcript::load_for_thread(turn, &coder.instructions)?;
    let before = messages.messages().to_vec();
    if before.len() > 1 {
        let mut run = AgentRun::begin(turn, coder, (coder.model.as_deref(), CODER), &mut messages).await?;
        pipeline.compact_transcript(&mut run).await?;
    }
    Ok((messages.messages() == before).then(|| "the context is already as short as it can be".to_owned()))
}

fn get_built_in_worker<'a>(turn: &'a Turn, name: &str) -> &'a Worker {
    Worker::find(turn.project().workers(), name).expect("a built-in worker can be replaced but not removed")
}

impl<'a> GraphState<'a> {
    async fn new(pipeline: &'a Pipeline, services: &'a TaskServices, mut prompt: Prompt) -> Result<Self, TurnError> {
        let turn = pipeline.turn();
        expand_worker_command(&mut prompt);
        let named_worker = prompt.worker.as_ref().and_then(|name| Worker::find(turn.project().workers(), name).ok());
        if let Some(replaced) = prompt.replaces_turn {
            turn.project().store().rewind(turn.thread_id(), replaced.max(1))?;
            ReadTracker::for_thread(turn.clone()).invalidate_reads();
        }
        let mut messages = Transcript::load_for_thread(turn, &get_built_in_worker(turn, CODER).instructions)?;
        Ok(Self {
            model: prompt.model.clone(),
            task: pipeline.process_input(&mut messages, prompt).await?,
            task_reads: messages.reads().fork(),
            pipeline,
            messages,
            worker_outputs: WorkerOutputs::new(),
            named_worker,
            escalation_model: None,
            has_new_message: false,
            runs: Vec::new(),
            services,
            run_count: 0,
            temperature: None,
            finish_event: None,
        })
    }

    /// One attempt: runs workers until the supervisor returns `FINISH`.
    async fn run_workers(&mut self) -> Result<Option<String>, TurnError> {
        let turn = self.pipeline.turn();
        self.finish_event = None;
        loop {
            let decision = supervisor::select_next_worker(turn, self).await?;
            let event = EventKind::Routed {
                next_worker: decision.next_worker.map_or(FINISH, |worker| &worker.name).to_owned(),
                reasoning: decision.reasoning,
                by_model: decision.by_model,
            };
            let Some(worker) = decision.next_worker else {
                self.finish_event = Some(event);
                return self.get_task_result();
            };
            turn.emit(event);
            self.run_count += 1;
            turn.set_active_run(Some(self.run_count));
            self.run_worker(worker, decision.by_model).await?;
            turn.emit(EventKind::WorkerFinished {
                worker: worker.name.clone(),
                worker_outputs: self.worker_outputs.clone(),
            });
            turn.set_active_run(None);
            self.has_new_message = self.pipeline.process_steering(&mut self.messages).await?;
        }
    }

    /// The coder uses the thread's transcript. Any other worker uses a temporary one and adds a report to the thread's.
    async fn run_worker(&mut self, worker: &'a Worker, chosen_by_model: bool) -> Result<(), TurnError> {
        let feedback = match self.runs.last().map(|run| &run.outcome) {
            Some(StepOutcome::CheckFailed { feedback, .. }) => Some(feedback.as_str()),
            _ => None,
        };
        let mut own_transcript = (worker.name != CODER).then(|| {
            let mut transcript = Transcript::new_temporary(&worker.instructions, self.task_reads.fork());
            let text =
                [self.build_worker_prompt().as_str()].into_iter().chain(feedback).collect::<Vec<_>>().join("\n\n");
            transcript.push(Message { text, ..Message::clone(&self.task) });
            transcript
        });
        let transcript = own_transcript.as_mut().unwrap_or(&mut self.messages);
        if transcript.messages().last().is_some_and(|last| last.role == Role::Assistant) {
            transcript.push(Message::user(feedback.unwrap_or(prompts::HAND_TO_CODER)));
        }
        let model_name = self.escalation_model.as_deref().or(worker.model.as_deref()).or(self.model.as_deref());
        let mut run = AgentRun::begin(self.pipeline.turn(), worker, (model_name, &worker.name), transcript).await?;
        run.temperature = self.temperature;
        let protocol = worker.get_protocol(&*run.model);
        let (outcome, summary) = self.pipeline.run_worker(&mut run).await?;
        let (changed_files, output) = (run.has_made_changes(), run.build_output(summary).await?);
        if own_transcript.is_some() {
            let fields = [("worker", worker.name.as_str()), ("summary", &output.summary)];
            self.messages.push(Message::assistant(prompts::render_template(prompts::WORKER_REPORT, &fields)));
        }
        self.worker_outputs.entry(worker.name.clone()).or_default().merge(output);
        self.runs.push(FinishedRun { worker, chosen_by_model, changed_files, protocol, outcome });
        Ok(())
    }

    /// Returns the task text followed by the reports of earlier workers.
    fn build_worker_prompt(&self) -> String {
        let mut text = self.task.text.clone();
        for (worker, output) in &self.worker_outputs {
            let summary = format!("{}\n{}", output.summary, output.generated_code);
            text.push_str("\n\n");
            text.push_str(&prompts::render_template(
                prompts::WORKER_REPORT,
                &[("worker", worker), ("summary", summary.trim())],
            ));
        }
        text
    }

    /// Checks the last run that could write as well as the last run, so that a reviewer's success does not hide the
    /// coder's failure.
    fn get_task_result(&self) -> Result<Option<String>, TurnError> {
        let last_change = self.runs.iter().rfind(|run| !run.worker.read_only);
        for run in last_change.into_iter().chain(self.runs.last()) {
            match &run.outcome {
                StepOutcome::Stalled(reason) | StepOutcome::Incomplete(reason) => {
                    return Err(TurnError::new(Ending::Stalled, reason));
                }
                StepOutcome::CheckFailed { reason, .. } => {
                    return Err(TurnError::new(Ending::CheckFailed, reason));
                }
                StepOutcome::Continue | StepOutcome::Done => {}
            }
        }
        Ok(None)
    }
}

fn expand_worker_command(prompt: &mut Prompt) {
    let (first, rest) = split_first_word(&prompt.text);
    if let Some((_, worker, default_task)) =
        WORKER_COMMANDS.iter().find(|(name, ..)| first.strip_prefix('/') == Some(name))
    {
        prompt.text = if rest.is_empty() { default_task } else { rest }.to_owned();
        prompt.worker = Some((*worker).to_owned());
    }
}
