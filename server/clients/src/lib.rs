//! Connections to MCP servers and remote extensions.
//!
//! Invariant: this crate does not depend on models, turns or front ends.

pub mod extension;
mod http_client;
pub mod mcp;
