//! The types that cross a process boundary: [`Op`]s in, numbered [`Event`]s out, `kairo/*` methods and extensions.
//!
//! Invariant: this crate does no I/O. Events are stored as JSON, so a new field needs a default, and none is renamed.

mod automatic_answer;
mod command;
mod event;
pub mod export;
pub mod extension;
pub mod limits;
pub mod message;
mod op;
mod outcome;
mod question;
pub mod sidecar;
pub mod transcript;
pub mod watch;

pub use automatic_answer::AutomaticAnswer;
pub use command::*;
pub use event::*;
pub use kairo_text::{ChangeKind, FileDiff};
pub use op::*;
pub use outcome::*;
pub use question::*;
