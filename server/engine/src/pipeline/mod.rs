//! The ten stages. The first two run once for each user message, and the rest at each step.

mod calls;
mod extension;
mod generation;
mod step;

use std::sync::Arc;

use kairo_models::token_estimator::estimate_request_bytes;
use kairo_protocol::message::Message;
use kairo_protocol::{EventKind, Prompt};
use serde_json::Value;

pub use self::extension::{Call, Extension, Next, Shortcuts, SlashCommand};
pub use self::step::{Input, RetryReason, Step, StepOutcome};
use crate::agent_run::AgentRun;
use crate::tools::Tool;
use crate::{Transcript, Turn, TurnError};

/// Runs one stage of every extension, in order.
macro_rules! stage {
    ($pipeline:expr, $hook:ident, $subject:expr) => {
        for extension in &$pipeline.extensions {
            extension.$hook(&$pipeline.turn, $subject).await?;
        }
    };
}

/// One turn's tools and extensions.
pub(crate) struct Pipeline {
    turn: Arc<Turn>,
    tools: Vec<Arc<dyn Tool>>,
    extensions: Vec<Arc<dyn Extension>>,
}

impl Pipeline {
    pub fn new(turn: Arc<Turn>, tools: Vec<Arc<dyn Tool>>, extensions: Vec<Arc<dyn Extension>>) -> Self {
        Self { turn, tools, extensions }
    }

    pub fn turn(&self) -> &Arc<Turn> {
        &self.turn
    }

    pub fn tools(&self) -> &[Arc<dyn Tool>] {
        &self.tools
    }

    /// Adds a user's message to the transcript, as it will be sent.
    pub async fn process_input(&self, transcript: &mut Transcript, prompt: Prompt) -> Result<Arc<Message>, TurnError> {
        let mut input = Input::new(self, prompt, transcript);
        stage!(self, enrich_input, &mut input);
        stage!(self, retrieve_memory, &mut input);
        let message = Arc::new(input.into_message());
        transcript.push(message.clone());
        Ok(message)
    }

    /// Adds the messages that the user has sent mid-run. Returns whether there were any.
    pub async fn process_steering(&self, transcript: &mut Transcript) -> Result<bool, TurnError> {
        let prompts = self.turn.take_steering();
        let is_steered = !prompts.is_empty();
        for prompt in prompts {
            self.turn.emit(EventKind::Steered { text: prompt.text.clone() });
            self.process_input(transcript, prompt).await?;
        }
        Ok(is_steered)
    }

    async fn run_step(&self, step: &mut Step<'_>) -> Result<(), TurnError> {
        self.turn.consume_step()?;
        let model = step.model.clone();
        loop {
            stage!(self, prune_context, step);
            // On a retry, `prune_context` needs the failed request; the later stages start from the initial state.
            (step.tools, step.model) = (Vec::new(), model.clone());
            stage!(self, inject_tools, step);
            stage!(self, config_model, step);
            // Generation, through `stream_transform`. A prompt that does not fit goes back to `prune_context`.
            if generation::generate_reply(&self.turn, step).await? {
                break;
            }
        }
        self.execute_tools(step).await?;
        if step.schema.is_none() {
            self.turn.log_job_changes().await;
            stage!(self, refine_turn, step);
        }
        stage!(self, persist_context, step);
        Ok(self.turn.save()?)
    }

    /// Runs steps until the worker ends. Returns the outcome and the last non-empty reply text.
    pub async fn run_worker(&self, run: &mut AgentRun<'_>) -> Result<(StepOutcome, String), TurnError> {
        let mut summary = String::new();
        while run.remaining_steps > 0 {
            run.remaining_steps -= 1;
            let mut step = Step::new(self, run);
            self.run_step(&mut step).await?;
            let Step { reply, outcome, .. } = step;
            if !reply.message.text.trim().is_empty() {
                summary = reply.message.text.trim().to_owned();
            }
            // A read-only worker could not act on a new instruction, so that waits for the coder.
            let is_steered = !run.worker.read_only && self.process_steering(run.transcript).await?;
            if outcome != StepOutcome::Continue && !is_steered {
                return Ok((outcome, summary));
            }
        }
        Ok((StepOutcome::Stalled(format!("{} used all of its steps", run.worker.name)), summary))
    }

    /// Requests a reply to the transcript's last message, constrained by `schema`. Reuses the run's prompt prefix.
    pub async fn request_structured_reply(&self, run: &mut AgentRun<'_>, schema: Value) -> Result<String, TurnError> {
        let mut step = Step { schema: Some(schema), ..Step::new(self, run) };
        self.run_step(&mut step).await?;
        Ok(step.reply.message.text)
    }

    /// Prunes the transcript as if it had exceeded the context window.
    pub async fn compact_transcript(&self, run: &mut AgentRun<'_>) -> Result<(), TurnError> {
        let step = &mut Step::new(self, run);
        // As in any step, an extension sees the messages before a request for their summary does.
        stage!(self, prune_context, step);
        stage!(self, inject_tools, step);
        stage!(self, config_model, step);
        let estimator = self.turn.project().get_estimator(&*step.model);
        let byte_budget = estimator.get_prompt_byte_budget(&*step.model).unwrap_or(usize::MAX);
        step.retry_reasons
            .push(RetryReason::TooLong { byte_budget: estimate_request_bytes(&step.build_request()).min(byte_budget) });
        stage!(self, prune_context, step);
        Ok(())
    }

    pub fn begin_attempt(&self) {
        self.extensions.iter().for_each(|extension| extension.begin_attempt());
    }

    /// Returns the extensions' remarks on the outcome.
    pub fn finish_turn(&self) -> Vec<String> {
        self.extensions.iter().flat_map(|extension| extension.finish_turn(&self.turn)).collect()
    }
}
