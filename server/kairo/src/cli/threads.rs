//! `kairo threads`: lists, exports and deletes this project's threads.

use clap::{Args, Subcommand};
use kairo_protocol::export;

use super::{Common, Exit, UsageError};
use crate::terminal::text::sanitize_text;
use crate::terminal::threads::{build_not_found_error, find_thread, format_thread_table};
use crate::terminal::{print_stdout, report_note};

#[derive(Args)]
pub struct ThreadsOptions {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print JSON: an array of threads, or of a thread's events
    // Under the id `json`, clap would also set the task's flag of that name.
    #[arg(id = "threads_json", long = "json", global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List the threads, latest first (the default)
    List,
    /// Print a thread as Markdown
    Export {
        /// A thread's id, or a prefix of it [default: the latest thread]
        id: Option<String>,
    },
    /// Delete threads permanently
    Delete {
        /// Each thread's full id
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

pub(super) fn run_command(ThreadsOptions { action, json }: ThreadsOptions, common: &Common) -> anyhow::Result<Exit> {
    let engine = common.build_engine()?;
    match action.unwrap_or(Action::List) {
        Action::List if json => print_stdout(&(serde_json::to_string(&engine.list_threads()?)? + "\n"))?,
        Action::List => match engine.list_threads()?.as_slice() {
            [] => report_note("This project has no threads yet."),
            threads => print_stdout(&(format_thread_table(threads).join("\n") + "\n"))?,
        },
        Action::Export { id } => {
            let thread = match id {
                Some(id) => find_thread(&engine, &id)?,
                None => engine.find_last_thread()?.ok_or_else(|| UsageError::new("this project has no threads yet"))?,
            };
            let events = thread.load_history()?;
            print_stdout(&if json {
                serde_json::to_string(&events)? + "\n"
            } else {
                sanitize_text(&export::render_markdown(&events))
            })?;
        }
        Action::Delete { ids } => {
            for id in ids {
                if !engine.get_thread(&id)?.delete()? {
                    return Err(build_not_found_error(&id));
                }
                report_note(&format!("Deleted thread {id}."));
            }
        }
    }
    Ok(Exit::Done)
}
