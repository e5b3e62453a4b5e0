//! MCP client and server tests that need no packages. The adjacent `*.test.js` files use the official implementations.

mod client;
mod offerings;
pub mod server;
