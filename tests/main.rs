//! The integration test binary. Each module tests one area of the real `kairo`; only the model is scripted.

pub mod support;

mod agent;
#[cfg(target_os = "linux")]
mod changes;
mod cli;
mod config;
mod context;
#[cfg(unix)]
mod editors;
mod edits;
mod extensions;
mod harness;
mod http;
mod layers;
mod lsp;
#[cfg(target_os = "linux")]
mod mcp;
mod providers;
mod real_servers;
#[cfg(unix)]
mod safety;
mod scan;
mod search;
mod terminal;
mod watch;
