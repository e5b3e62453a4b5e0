//! The `kairo` binary: one module for each front end.
//!
//! Invariant: nothing here depends on a provider's wire format, and stdout has only a command's result or protocol.

mod acp;
mod app;
mod cli;
mod doctor;
mod exit;
mod first_run;
mod http;
mod logging;
mod lsp;
mod mcp;
mod mcp_tools;
mod options;
mod search;
mod signals;
mod terminal;
mod trust;
mod watch;

fn main() -> std::process::ExitCode {
    cli::run_cli().into()
}
