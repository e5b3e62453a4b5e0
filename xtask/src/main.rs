//! Kairo's development tasks, run as `cargo xtask NAME`.

#![allow(clippy::print_stdout, reason = "xtask's stdout carries no protocol")]

mod bench;
mod codegen;
mod demo;
mod dist;
mod eval;
mod install;
mod locate;
mod nvim;
mod rigs;
mod sdk;
mod shell;
mod test;
mod vscode;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Kairo's development tasks")]
enum Task {
    /// Watch Kairo fix a failing test in a temporary project
    Demo(demo::Args),
    /// Run every check and test, installing what they need
    Test(test::Args),
    /// Measure how many small tasks the configured model solves
    Eval(eval::Args),
    /// Measure how often search finds the file that a report is about
    Locate(locate::Args),
    /// Measure speed and memory on a release build
    Bench(bench::Args),
    /// Install kairo, codeagent and the VS Code extension
    Install(install::Args),
    /// Make this platform's archive and .vsix in target/dist
    Dist,
    /// Package the VS Code extension, with the binary in it
    Vscode(vscode::Args),
    /// Write the TypeScript and Lua types that mirror the Rust ones
    Codegen,
    /// Install real editors and model servers, and print the variables through which tests find them
    Rigs(rigs::Args),
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Demo(args) => demo::run(&args),
        Task::Test(args) => test::run(&args),
        Task::Eval(args) => eval::run(&args),
        Task::Locate(args) => locate::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Install(args) => install::run(&args),
        Task::Dist => dist::run(),
        Task::Vscode(args) => vscode::run(&args),
        Task::Codegen => codegen::write_outputs(),
        Task::Rigs(args) => rigs::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
