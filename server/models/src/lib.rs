//! The [`model::Model`] trait, the tool-call parser, the token estimator, and the providers behind [`Catalog`].
//!
//! Invariant: this crate does not depend on threads or run tools, and sends a request only to a provider that the
//! settings or the model name select. An API key alone does not select a provider.

mod catalog;
mod json;
mod mock;
pub mod model;
mod model_info;
mod ollama;
mod probe;
mod profile;
mod remote;
mod server;
#[cfg(test)]
mod tests;
pub mod token_estimator;
pub mod tool_call_parser;
mod vendor;
mod wire;

pub use catalog::Catalog;
