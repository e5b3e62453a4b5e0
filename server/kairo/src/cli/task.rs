//! `kairo "TASK"`: reads the task's text, and runs it to completion. With no task, starts the chat.

use std::time::Duration;

use clap::CommandFactory;
use kairo_engine::Engine;
use kairo_protocol::{Op, Prompt};

use super::{Arguments, Common, Exit, TaskOptions, UsageError, get_program_name};
use crate::signals::{Signal, Signals};
use crate::terminal::Runner;
use crate::{first_run, terminal};

/// How long the main thread has to print the turn's outcome after a signal.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn run_task(arguments: &[String], options: &TaskOptions, common: &Common) -> anyhow::Result<Exit> {
    reject_mistyped_command(arguments)?;
    let text = match arguments {
        [] => None,
        [dash] if dash == "-" => {
            let bytes = terminal::read_stdin("task", "save it in a file and name that")?;
            Some(encoding_rs::UTF_8.decode(&bytes).0.trim_end().to_owned())
        }
        [text] => Some(text.clone()),
        _ => return Err(UsageError::new("put the whole task in quotes, as in: kairo \"fix the failing test\"")),
    };
    let engine = common.build_engine()?;
    let thread = options.open_thread(&engine)?;
    if !options.json {
        first_run::offer_missing_model(engine.catalog()).await?;
    }
    tokio::spawn(force_exit_on_signal(Signals::listen()?, engine.clone(), text.is_none()));
    let result = match text {
        Some(text) => {
            let op = Op::Prompt(Prompt { text, ..options.build_prompt() });
            Runner::new(options, common.verbose)?.run_once(&thread, op).await
        }
        None => terminal::chat::run_chat(thread, options, common.verbose).await,
    };
    engine.shut_down().await;
    result
}

/// Exits on a signal even while the main thread is blocked writing to a full pipe.
async fn force_exit_on_signal(mut signals: Signals, engine: Engine, ignores_interrupt: bool) {
    let mut signal = signals.next().await;
    while ignores_interrupt && signal == Signal::Interrupt {
        signal = signals.next().await;
    }
    engine.shut_down().await;
    tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    std::process::exit(Exit::from(signal) as i32);
}

fn reject_mistyped_command(arguments: &[String]) -> anyhow::Result<()> {
    let Some(name) = arguments.first().filter(|name| !name.contains(char::is_whitespace)) else { return Ok(()) };
    if std::env::args_os().any(|argument| argument == "--") {
        return Ok(());
    }
    let commands = Arguments::command();
    let names = commands.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let Some(command) = kairo_config::find_closest_match(name, names) else { return Ok(()) };
    let program = get_program_name();
    Err(UsageError::new(format!(
        "`{name}` is not a command; did you mean `{program} {command}`? To run it as a task: {program} -- {name}"
    )))
}
