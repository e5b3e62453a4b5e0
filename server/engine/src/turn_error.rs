//! The error type that ends a turn. Errors that the model can handle are tool results instead.

use kairo_models::model::{ModelError, ModelErrorKind};
use kairo_protocol::Ending;
use kairo_store::StoreError;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct TurnError {
    pub ending: Ending,
    /// One line with the cause and, where there is one, the fix.
    pub message: String,
}

impl TurnError {
    pub fn new(ending: Ending, message: impl Into<String>) -> Self {
        Self { ending, message: message.into() }
    }

    pub fn cancelled() -> Self {
        Self::new(Ending::Cancelled, "stopped at your request")
    }
}

impl From<ModelError> for TurnError {
    fn from(error: ModelError) -> Self {
        let ending = if error.kind == ModelErrorKind::Settings { Ending::BadRequest } else { Ending::ModelError };
        Self::new(ending, error.message)
    }
}

impl From<StoreError> for TurnError {
    fn from(error: StoreError) -> Self {
        Self::new(Ending::Error, error.to_string())
    }
}

impl From<anyhow::Error> for TurnError {
    fn from(error: anyhow::Error) -> Self {
        Self::new(Ending::Error, format!("{error:#}"))
    }
}
