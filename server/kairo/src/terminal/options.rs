//! The flags of a task or chat.

use clap::Args;
use kairo_engine::{Engine, Thread};
use kairo_protocol::{Mode, Prompt};

use crate::exit::UsageError;

#[derive(Args, Clone, Default, PartialEq, Eq)]
pub struct TaskOptions {
    /// Resume this thread, or create it
    #[arg(long, value_name = "ID")]
    pub thread_id: Option<String>,
    /// Resume this project's latest thread
    #[arg(long = "continue", short = 'c', conflicts_with = "thread_id")]
    pub resume: bool,
    /// Start with this worker, such as explorer_agent
    #[arg(long, value_name = "NAME")]
    pub worker: Option<String>,
    /// Only read: change nothing and run nothing
    #[arg(long)]
    pub plan: bool,
    /// Ask before each edit
    #[arg(long, conflicts_with = "plan")]
    pub review: bool,
    /// Answer yes to questions, but never to trusting a project or leaving the sandbox
    #[arg(long, short)]
    pub yes: bool,
    /// Print events as JSON, one per line
    #[arg(long)]
    pub json: bool,
}

impl TaskOptions {
    pub fn open_thread(&self, engine: &Engine) -> anyhow::Result<Thread> {
        match &self.thread_id {
            Some(id) => Ok(engine.get_thread(id)?),
            None if self.resume => engine.find_last_thread()?.ok_or_else(|| {
                UsageError::new("this project has no thread to continue; leave out --continue to start one")
            }),
            None => Ok(engine.new_thread()),
        }
    }

    /// A prompt with no text yet.
    pub fn build_prompt(&self) -> Prompt {
        let mode = match (self.plan, self.review) {
            (true, _) => Mode::Plan,
            (_, true) => Mode::Review,
            _ => Mode::Agent,
        };
        Prompt { mode, worker: self.worker.clone(), ..Prompt::default() }
    }
}
