//! `cargo xtask test`: runs each suite, even after failures, and prints a summary.

pub mod action;
mod suites;

use std::env;
use std::time::Instant;

use anyhow::{Error, Result, ensure};

use crate::rigs::{Rigs, TestDependency};
use action::{Action, Context};
use suites::SUITES;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the suites whose names start with one of these
    filters: Vec<String>,
    /// List the suites and their test dependencies
    #[arg(long)]
    list: bool,
    /// Passed on to the suite's runner, such as a test's name
    #[arg(last = true)]
    extra: Vec<String>,
}

pub struct Suite {
    name: &'static str,
    dependencies: &'static [TestDependency],
    action: Action,
}

const fn define_suite(name: &'static str, dependencies: &'static [TestDependency], action: Action) -> Suite {
    Suite { name, dependencies, action }
}

enum SuiteOutcome {
    Passed,
    Skipped(Error),
    Failed(Error),
}

pub fn run(args: &Args) -> Result<()> {
    let suites = select_suites(&args.filters)?;
    if args.list {
        for suite in suites {
            let names: Vec<_> = suite.dependencies.iter().map(|dependency| dependency.name).collect();
            println!("{:<22}{}", suite.name, names.join(", "));
        }
        return Ok(());
    }

    let rigs = Rigs::new()?;
    let mut summary = String::new();
    let mut failed = Vec::new();
    for suite in suites {
        println!("\n=== {}", suite.name);
        let start = Instant::now();
        let (label, reason) = match run_suite(suite, &rigs, &args.extra) {
            SuiteOutcome::Passed => ("passed", String::new()),
            SuiteOutcome::Skipped(reason) => ("SKIPPED", format!("  {reason:#}")),
            SuiteOutcome::Failed(reason) => {
                failed.push(suite.name);
                ("FAILED", format!("  {reason:#}"))
            }
        };
        summary += &format!("{label:<9}{:<22}{:>5} s{reason}\n", suite.name, start.elapsed().as_secs());
    }
    print!("\n=== Summary\n{summary}");
    ensure!(failed.is_empty(), "not every suite passed; run again with `cargo xtask test {}`", failed.join(" "));
    Ok(())
}

fn select_suites(filters: &[String]) -> Result<Vec<&'static Suite>> {
    for filter in filters {
        let known = SUITES.iter().any(|suite| suite.name.starts_with(filter));
        ensure!(known, "no suite's name starts with `{filter}`; see `cargo xtask test --list`");
    }
    let is_selected =
        |suite: &&Suite| filters.is_empty() || filters.iter().any(|filter| suite.name.starts_with(filter));
    Ok(SUITES.iter().filter(is_selected).collect())
}

fn run_suite(suite: &Suite, rigs: &Rigs, extra: &[String]) -> SuiteOutcome {
    let in_ci = env::var("CI").is_ok_and(|value| value == "true" || value == "1");
    match Context::new(rigs, suite.dependencies) {
        Ok(context) => suite.action.run(&context, extra).map_or_else(SuiteOutcome::Failed, |()| SuiteOutcome::Passed),
        Err(missing) if in_ci => SuiteOutcome::Failed(missing),
        Err(missing) => SuiteOutcome::Skipped(missing),
    }
}
