//! `kairo mcp login` and `kairo mcp logout`, for a remote server that uses OAuth.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Context as _;
use clap::Subcommand;
use kairo_clients::mcp::{FILE_NAME, TokenFile, Transport};

use crate::exit::{Exit, UsageError};
use crate::options::Common;
use crate::terminal;

const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Subcommand)]
pub enum Command {
    /// Log in to a remote MCP server through the browser
    Login {
        /// The server's id in kairo-mcp.config.json
        server: String,
    },
    /// Delete the stored tokens of a remote MCP server
    Logout {
        /// The server's id in kairo-mcp.config.json
        server: String,
    },
}

pub async fn run_command(command: &Command, common: &Common) -> anyhow::Result<Exit> {
    let (Command::Login { server: id } | Command::Logout { server: id }) = command;
    let app = common.load_app()?;
    let config = app.mcp_servers.iter().find(|config| config.id == *id);
    let Some((config, Transport::Http { url, .. })) = config.map(|config| (config, &config.transport)) else {
        return Err(UsageError::new(format!("there is no remote MCP server {id:?}; add it with a url to {FILE_NAME}")));
    };
    let tokens = TokenFile::new(&app.environment.state_directory, url);
    let result = match command {
        Command::Login { .. } => {
            let login = tokio::time::timeout(LOGIN_TIMEOUT, tokens.log_in(&config.oauth_client, show_login_page)).await;
            login.context("the browser did not return").flatten().with_context(|| format!("cannot log in to {id}"))?;
            "Logged in to"
        }
        Command::Logout { .. } if tokens.log_out()? => "Logged out of",
        Command::Logout { .. } => "There was no login to",
    };
    terminal::print_stdout(&format!("{result} {id}.\n"))?;
    Ok(Exit::Done)
}

fn show_login_page(url: &str) {
    // If stdout is closed, the browser may still open.
    let _ = terminal::print_stdout(&format!("Open this page to log in:\n{url}\n"));
    if std::io::stdout().is_terminal() || std::env::var_os("BROWSER").is_some() {
        // A text browser blocks until it exits, and the callback must be served meanwhile.
        let url = url.to_owned();
        std::thread::spawn(move || webbrowser::open(&url));
    }
}
