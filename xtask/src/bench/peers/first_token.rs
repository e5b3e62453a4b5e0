//! The time from starting an agent to the first token from a real llama-server.
//!
//! The scripted model forwards each request and returns a fixed reply, so the small model's output is never executed.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use scripted_model::{computed, http_error, say};
use serde_json::json;

use super::agents::{ANSWER, Agent};
use super::trial::Trial;
use super::{SMALL_PROJECT_FILES, table, to_millis};
use crate::rigs::server_process::{ServerProcess, create_loopback_client, find_free_address};

/// The small model's own template drops tools.
const TEMPLATE: &str = include_str!("../../../../tests/support/tools.jinja");

pub fn compare_agents(program: &Path, weights: &Path, runs: usize, agents: &[&dyn Agent]) -> Result<()> {
    let (address, mut command) = (find_free_address()?, Command::new(program));
    command.arg("-m").arg(weights).args(["--jinja", "--chat-template", TEMPLATE, "--offline", "--no-webui"]);
    command.args(["--host", "127.0.0.1", "--port", &address.port().to_string(), "-c", "8192", "-t", "1", "-np", "1"]);
    let server = ServerProcess::start(&mut command, address, "/health")?;
    let url = &server.url;
    let trial = Trial::new(agents, &SMALL_PROJECT_FILES)?;
    let turn = |agent: &dyn Agent, flags: &[&str], use_cache: bool| -> Result<f64> {
        let (url, (time_sender, first_token)) = (format!("{url}/v1/chat/completions"), std::sync::mpsc::channel());
        let relay = computed(move |request| {
            let (messages, tools) = (&request.body["messages"], &request.body["tools"]);
            let body = json!({"messages": messages, "tools": tools, "max_tokens": 1, "cache_prompt": use_cache});
            let sent = create_loopback_client().post(&url).content_type("application/json").send(body.to_string());
            let _ = time_sender.send(Instant::now());
            sent.map_or_else(|error| http_error(400, error.to_string()), |_| say(ANSWER))
        });
        let result = trial.run_steps(agent, flags, vec![relay])?;
        Ok(to_millis(first_token.try_recv()? - result.run.started))
    };
    let turns = trial.run_rounds(runs, |agent| Ok([turn(agent, &[], false)?, turn(agent, &["--continue"], true)?]))?;
    table::print_header(agents);
    table::print_row("First token on llama-server, cold cache", "ms", None, &turns, |turns| turns[0]);
    table::print_row("The same on the next turn", "ms", None, &turns, |turns| turns[1]);
    Ok(())
}
