//! The exit statuses that scripts rely on.

use std::io;
use std::process::ExitCode;

use kairo_config::ConfigError;
use kairo_engine::ThreadError;
use kairo_protocol::Ending;

use crate::signals::Signal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Verified or not.
    Done = 0,
    NotDone = 1,
    /// Wrong usage or configuration.
    Usage = 2,
    HungUp = 129,
    Interrupted = 130,
    /// The reader of stdout has closed the pipe.
    BrokenPipe = 141,
    Terminated = 143,
}

/// An error that ends a command with [`Exit::Usage`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

impl UsageError {
    #[expect(clippy::new_ret_no_self, reason = "commands return `anyhow` errors")]
    pub fn new(message: impl Into<String>) -> anyhow::Error {
        Self(message.into()).into()
    }
}

impl Exit {
    pub fn from_error(error: &anyhow::Error) -> Self {
        if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) {
            return Self::BrokenPipe;
        }
        let bad_request = matches!(error.downcast_ref(), Some(ThreadError::BadRequest(_)));
        if bad_request || error.is::<UsageError>() || error.is::<ConfigError>() {
            return Self::Usage;
        }
        Self::NotDone
    }
}

impl From<Ending> for Exit {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::Cancelled | Ending::Interrupted => Self::Interrupted,
            Ending::BadRequest => Self::Usage,
            _ => Self::NotDone,
        }
    }
}

impl From<Signal> for Exit {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Interrupt => Self::Interrupted,
            Signal::Terminate => Self::Terminated,
            Signal::HangUp => Self::HungUp,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
