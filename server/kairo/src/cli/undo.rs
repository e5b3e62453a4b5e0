//! `kairo undo`: reverts the project's last turn that changed files, or a thread's turns from `--before-turn` on.
//! `kairo redo` reverts the last undo.

use clap::Args;
use kairo_protocol::{Op, Undo};

use super::{Common, Exit, TaskOptions};
use crate::terminal::threads::find_thread;
use crate::terminal::{self, Runner};

#[derive(Args)]
pub(super) struct RedoOptions {
    /// Work in this thread [default: the one with the latest such change]
    #[arg(long, value_name = "ID")]
    thread_id: Option<String>,
}

#[derive(Args)]
pub(super) struct Options {
    #[command(flatten)]
    thread: RedoOptions,
    /// Also undo changes that have been committed, or that may be your own
    #[arg(long, short)]
    yes: bool,
    /// Undo this turn, counted from 1, and every later one
    #[arg(long, value_name = "TURN", value_parser = clap::value_parser!(u32).range(1..))]
    before_turn: Option<u32>,
}

pub(super) async fn run_command(options: &Options, common: &Common) -> anyhow::Result<Exit> {
    let undo = Op::Undo(Undo { before_turn: options.before_turn, ..Undo::default() });
    run_op(undo, &options.thread, options.yes, common).await
}

pub(super) async fn run_op(op: Op, options: &RedoOptions, yes: bool, common: &Common) -> anyhow::Result<Exit> {
    let (engine, is_redo) = (common.build_engine()?, op == Op::Redo);
    let thread = match &options.thread_id {
        Some(id) => Some(find_thread(&engine, id)?),
        None => engine.find_last_changing_thread(is_redo)?,
    };
    let Some(thread) = thread else {
        terminal::report_note(if is_redo { "there is nothing to redo" } else { "there is nothing to undo" });
        return Ok(Exit::Done);
    };
    Runner::new(&TaskOptions { yes, ..TaskOptions::default() }, common.verbose)?.run_once(&thread, op).await
}
