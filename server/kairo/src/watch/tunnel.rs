//! Lets GitHub reach the webhook through the user's own `ngrok` program.
//!
//! The tunnel forwards to a separate listener, so it exposes neither the API nor the dashboard.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use axum::http::StatusCode;
use kairo_config::Environment;
use kairo_exec::process::StdioProcess;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;

use super::webhook::{self, Webhook};
use crate::http::ApiError;
use crate::terminal;
use crate::terminal::text::sanitize_text;

const TOKEN_VARIABLE: &str = "NGROK_AUTHTOKEN";

/// Runs until ngrok exits; dropping the future terminates ngrok. Does nothing without `NGROK_AUTHTOKEN`.
pub async fn expose_webhook(environment: &Environment, webhook: &Webhook) {
    let Some(token) = environment.get_variable(TOKEN_VARIABLE) else { return };
    if let Err(error) = run_tunnel(&token, webhook, &environment.state_directory).await {
        terminal::report_warning(&format!("there is no tunnel: {error:#}").replace(&token, TOKEN_VARIABLE));
    }
}

async fn run_tunnel(token: &str, webhook: &Webhook, working_directory: &Path) -> anyhow::Result<()> {
    ensure!(webhook.secret.is_some(), "the webhook is off until GITHUB_WEBHOOK_SECRET is set");
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?.to_string();
    let arguments = ["http", &address, "--log", "stdout", "--log-format", "json"].map(str::to_owned);
    let env = [(TOKEN_VARIABLE.to_owned(), token.to_owned())].into();
    let (_ngrok, _input, log) = StdioProcess::spawn("ngrok", &arguments, &env, working_directory)
        .context("cannot start ngrok; install it, or unset NGROK_AUTHTOKEN")?;
    let mut log = BufReader::new(log).lines();
    let read_log = async {
        let mut last_error = "it gave no reason".to_owned();
        while let Some(line) = log.next_line().await? {
            let entry: Value = serde_json::from_str(&line).unwrap_or_default();
            if let Some(url) = entry["url"].as_str().filter(|_| entry["msg"] == "started tunnel") {
                terminal::print_stdout(&format!("Webhook: {}{}\n", sanitize_text(url), webhook::PATH))?;
            } else if let Some(error) = entry["err"].as_str().filter(|error| *error != "<nil>") {
                last_error = kairo_store::to_single_line(error);
            }
        }
        bail!("ngrok ended: {last_error}")
    };
    let router =
        webhook.build_router().fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route"));
    tokio::select! {
        result = axum::serve(listener, router).into_future() => Ok(result?),
        result = read_log => result,
    }
}
