//! The watcher: it observes a project, remembers and nudges.
//!
//! Invariant: this crate does not depend on the engine, so it has no tools, and writes only in the state directory.

mod nudges;
pub mod scan;
mod snapshot;
mod state;
mod watcher;

pub use kairo_protocol::watch::{Finding, FindingKind};
pub use watcher::github::{GitHubAccess, GitHubError, is_signed};
pub use watcher::model_client::BackgroundRequestError;
pub use watcher::schedule::Role;
pub use watcher::{Host, Watcher, WatcherConfig};
