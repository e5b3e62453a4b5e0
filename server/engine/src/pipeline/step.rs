//! The data passed to the stages: an [`Input`] for each user message, and a [`Step`] for each model request.

use std::path::PathBuf;
use std::sync::Arc;

use kairo_config::Protocol;
use kairo_models::model::{Model, Reply, Request, SamplingOptions};
use kairo_protocol::Prompt;
use kairo_protocol::message::{Message, PinnedContent};
use serde_json::Value;

use super::Pipeline;
use crate::agent_run::AgentRun;
use crate::tools::Tool;
use crate::{Transcript, Worker};

pub struct Input<'a> {
    pub prompt: Prompt,
    /// Text blocks appended to the user's text in the same message.
    pub context: Vec<String>,
    /// Like `context`, for instructions that compaction must preserve. A block's first line is its title, and a later
    /// block with the same title supersedes it.
    pub rules: Vec<String>,
    /// The conversation before this message.
    pub transcript: &'a Transcript,
    pub(crate) pipeline: &'a Pipeline,
    /// The canonical paths that the message attaches.
    pub(crate) attached_paths: Vec<PathBuf>,
}

impl<'a> Input<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, prompt: Prompt, transcript: &'a Transcript) -> Self {
        Self { prompt, context: Vec::new(), rules: Vec::new(), transcript, pipeline, attached_paths: Vec::new() }
    }

    /// Whether the transcript already contains `text`.
    pub fn is_already_sent(&self, text: &str) -> bool {
        self.transcript.messages().iter().any(|message| message.text.contains(text))
    }

    pub(super) fn into_message(self) -> Message {
        let rules = self.rules.iter().cloned().map(PinnedContent::Rules);
        let keep = rules.chain([PinnedContent::Request(self.prompt.text.clone())]).collect();
        let mut message = Message { images: self.prompt.images, keep, ..Message::user(self.prompt.text) };
        for block in self.context.iter().chain(&self.rules) {
            message.text.extend(["\n\n", block]);
        }
        message
    }
}

pub struct Step<'a> {
    pub(crate) pipeline: &'a Pipeline,
    pub worker: &'a Worker,
    pub transcript: &'a mut Transcript,
    pub model: Arc<dyn Model>,
    pub tools: Vec<Arc<dyn Tool>>,
    pub options: SamplingOptions,
    /// Set when the reply is a typed answer for Kairo, such as the supervisor's, rather than work on the task.
    pub schema: Option<Value>,
    /// Why the stages before generation are running again; empty the first time.
    pub retry_reasons: Vec<RetryReason>,
    /// Empty until generation.
    pub reply: Reply,
    /// One for each of the reply's tool calls, once they have run.
    pub results: Vec<Arc<Message>>,
    pub outcome: StepOutcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryReason {
    /// The request must not exceed `byte_budget` bytes.
    TooLong {
        byte_budget: usize,
    },
    ToolsUnsupported,
    /// The server could not parse its model's call.
    MalformedCall,
}

/// What a worker does after a step. The reasons are for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepOutcome {
    Continue,
    Done,
    /// `feedback` is for the next worker.
    CheckFailed {
        reason: String,
        feedback: String,
    },
    Stalled(String),
    /// The worker ended without the change that the task asks for.
    Incomplete(String),
}

impl<'a> Step<'a> {
    pub(super) fn new(pipeline: &'a Pipeline, run: &'a mut AgentRun<'_>) -> Self {
        Self {
            pipeline,
            worker: run.worker,
            model: run.model.clone(),
            options: SamplingOptions { temperature: run.temperature, ..SamplingOptions::default() },
            transcript: run.transcript,
            tools: Vec::new(),
            schema: None,
            retry_reasons: Vec::new(),
            reply: Reply::default(),
            results: Vec::new(),
            outcome: StepOutcome::Continue,
        }
    }

    pub fn get_protocol(&self) -> Protocol {
        self.worker.get_protocol(&*self.model)
    }

    pub fn build_request(&self) -> Request {
        Request {
            messages: self.transcript.messages().to_vec(),
            tools: self.tools.iter().map(|tool| tool.spec().clone()).collect(),
            schema: self.schema.clone(),
            fill: None,
            options: self.options.clone(),
        }
    }
}
