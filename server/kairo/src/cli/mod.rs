//! The command line. A new command is a variant of [`Command`] and an arm in [`dispatch_command`].

mod ext;
mod manual;
mod scan;
mod task;
mod threads;
mod undo;

use clap::{CommandFactory, Parser, Subcommand};
use kairo_protocol::Op;

use crate::exit::{Exit, UsageError};
use crate::options::Common;
use crate::terminal::TaskOptions;
use crate::{logging, terminal};

/// A coding agent that makes local models work, in any editor.
#[derive(Parser)]
#[command(name = "kairo", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// What to do, in quotes; `-` reads it from stdin. Without a task, Kairo opens a chat
    task: Vec<String>,
    #[command(flatten)]
    options: TaskOptions,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// List, export and delete this project's threads
    Threads(threads::ThreadsOptions),
    /// Check the server, the model, the sandbox and the config
    Doctor(crate::doctor::Options),
    /// Serve an editor as a language server, on stdio
    Lsp {
        /// Some editors add this flag themselves
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Serve Zed or another editor as an Agent Client Protocol agent, on stdio
    Acp {
        /// Run `kairo doctor` instead; an editor adds this flag for the agent's authentication
        #[arg(long, hide = true)]
        set_up: bool,
    },
    /// Serve Kairo's tools and agent to an MCP client, on stdio
    Mcp {
        #[command(subcommand)]
        command: Option<crate::mcp::login::Command>,
        #[command(flatten)]
        options: crate::mcp::Options,
    },
    /// Find TODOs, unused files, dangling imports and missing .env keys
    Scan(scan::Options),
    #[command(flatten)]
    Watcher(crate::watch::Command),
    /// Revert the last turn's changes to files
    Undo(undo::Options),
    /// Revert the last undo
    Redo(undo::RedoOptions),
    /// Find the code that a question, a name or a bug report is about
    Search(crate::search::Options),
    /// Show and accept this project's own configuration
    Trust(crate::trust::Options),
    /// Write an extension
    #[command(subcommand)]
    Ext(ext::Command),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the AppArmor profile that gives this binary its full sandbox on Ubuntu
    Apparmor,
    /// Print the man page
    Man,
}

pub fn run_cli() -> Exit {
    let arguments = Arguments::parse();
    logging::init_logging(arguments.common.verbose);
    run_in_runtime(dispatch_command(arguments)).unwrap_or_else(|error| {
        let exit = Exit::from_error(&error);
        if exit != Exit::BrokenPipe {
            terminal::report_error(&format!("{error:#}"));
        }
        exit
    })
}

async fn dispatch_command(Arguments { command, task, options, common }: Arguments) -> anyhow::Result<Exit> {
    let Some(command) = command else { return task::run_task(&task, &options, &common).await };
    if !task.is_empty() || options != TaskOptions::default() {
        return Err(UsageError::new("a command's options go after its name, and a task goes in quotes"));
    }
    match command {
        Command::Threads(options) => threads::run_command(options, &common),
        Command::Doctor(options) => crate::doctor::run_command(&options, &common).await,
        Command::Lsp { .. } => crate::lsp::run(common.get_project_directory(), common.build_overrides()).await,
        Command::Acp { set_up: true } => crate::doctor::run_command(&Default::default(), &common).await,
        Command::Acp { set_up: false } => crate::acp::run(&common).await,
        Command::Mcp { command: Some(command), .. } => crate::mcp::login::run_command(&command, &common).await,
        Command::Mcp { command: None, options } => crate::mcp::run(options, &common).await,
        Command::Scan(options) => scan::run_command(&options, &common),
        Command::Watcher(command) => crate::watch::run_command(command, &common).await,
        Command::Redo(options) => undo::run_op(Op::Redo, &options, false, &common).await,
        Command::Undo(options) => undo::run_command(&options, &common).await,
        Command::Search(options) => crate::search::run_command(&options, &common).await,
        Command::Trust(options) => crate::trust::run_command(&options, &common),
        Command::Ext(command) => ext::run_command(&command, &common),
        Command::Completions { shell } => print_completions(shell),
        Command::Apparmor => print_apparmor_profile(),
        Command::Man => print_bytes(&manual::render_man_page(Arguments::command())?),
    }
}

/// The front end runs on the main thread and turns run on the others, so a blocked terminal stalls no turn.
fn run_in_runtime(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(command);
    // A thread that is still reading stdin must not block the exit.
    runtime.shutdown_background();
    result
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), get_program_name(), &mut script);
    print_bytes(&script)
}

fn print_apparmor_profile() -> anyhow::Result<Exit> {
    let program = std::env::current_exe()?.canonicalize()?;
    // AppArmor reads these characters as a pattern.
    let escape =
        |character: char| if r#"\"*?[]{}^"#.contains(character) { format!("\\{character}") } else { character.into() };
    let pattern: String = program.to_string_lossy().chars().map(escape).collect();
    print_bytes(include_str!("apparmor.profile").replace("PROGRAM", &pattern).as_bytes())
}

fn print_bytes(text: &[u8]) -> anyhow::Result<Exit> {
    terminal::print_stdout(&String::from_utf8_lossy(text))?;
    Ok(Exit::Done)
}

/// Kairo is also installed as `codeagent`.
fn get_program_name() -> &'static str {
    let invoked_path = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    if invoked_path.file_stem().is_some_and(|name| name == "codeagent") { "codeagent" } else { "kairo" }
}
