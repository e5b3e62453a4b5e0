//! A model server on loopback that plays a script, in Ollama's own API and in OpenAI chat completions.
//!
//! Each generation request consumes the script's next [`Step`]. Metadata requests (`/api/show`, `/v1/models`
//! and so on) are answered from [`Facts`]. Every request is recorded as a [`Request`].
//!
//! It uses blocking sockets, because tests need to control chunk boundaries and when a connection closes.

mod control;
mod facts;
mod http;
mod mutants;
mod play;
mod request;
mod script;
mod server;
mod state;
mod wire;

pub use facts::Facts;
pub use http::Connection;
pub use mutants::{MUTANT_FILES, generate_call_mutants};
pub use request::Request;
pub use script::*;
pub use server::{ModelApi, ScriptedModel, WAIT_TIMEOUT, clear_user_variables};
