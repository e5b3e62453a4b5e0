//! The agent: projects, threads, turns and worker runs, the supervisor, the pipeline, and tools.
//!
//! Invariant: the engine names no LSP, MCP, ACP or HTTP type, and no provider. A front end turns requests into
//! `Op`s and `Event`s into replies, nothing more.

mod ablation;
mod agent_run;
pub mod assist;
mod context;
mod edits_protocol;
mod engine;
mod extensions;
mod graph;
mod id;
mod model_middleware;
pub mod pipeline;
mod project;
mod prompts;
mod read_tracking;
pub mod remote_extension;
mod reply_edits;

mod task;
mod task_context;
pub mod tool_context;
pub mod tools;
mod transcript;
mod turn;
mod turn_error;
mod undo;
mod verification;
mod worker;

pub use context::{SlashCommand, list_mention_targets, split_command_arguments};
pub use engine::{Engine, EngineBuilder, Events, Thread, ThreadError};
pub use extensions::{REFUSED_REASON, TRUNCATED_REASON};
pub use project::search::{SearchRequest, SearchResults};
pub use project::{Project, TurnChange};
pub use transcript::Transcript;
pub use turn::Turn;
pub use turn_error::TurnError;
pub use worker::Worker;
