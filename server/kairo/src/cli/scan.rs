//! `kairo scan`: runs only the scanners, with no model.

use clap::Args;
use kairo_watch::scan::Scanner;

use super::{Common, Exit};
use crate::terminal::{self, text};

#[derive(Args)]
pub(super) struct Options {
    /// Print one JSON array of findings
    #[arg(long)]
    json: bool,
}

pub(super) fn run_command(options: &Options, common: &Common) -> anyhow::Result<Exit> {
    let findings = Scanner::new(&common.load_watched_app()?.root).scan();
    if options.json {
        terminal::print_stdout(&(serde_json::to_string(&findings)? + "\n"))?;
    } else {
        let lines: String = findings.iter().map(|finding| text::sanitize_text(&finding.to_string()) + "\n").collect();
        terminal::print_stdout(&lines)?;
        terminal::report_note(&text::format_count(findings.len(), "finding"));
    }
    Ok(Exit::Done)
}
