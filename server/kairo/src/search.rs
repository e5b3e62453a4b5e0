//! `kairo search`: the ranked code search, from the command line.

use clap::Args;
use kairo_engine::SearchRequest;

use crate::exit::{Exit, UsageError};
use crate::options::Common;
use crate::terminal;
use crate::terminal::text::{format_count, sanitize_text};

#[derive(Args)]
pub struct Options {
    /// The maximum number of files to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Print only the paths, one per line
    #[arg(long, short = 'l')]
    files: bool,
    /// A question, a name, a stack trace or a whole bug report; `-` reads it from stdin
    #[arg(required = true)]
    query: Vec<String>,
}

pub async fn run_command(options: &Options, common: &Common) -> anyhow::Result<Exit> {
    let mut query = options.query.join(" ");
    if query == "-" {
        query = String::from_utf8_lossy(&terminal::read_stdin("query", "shorten it")?).into_owned();
    }
    if query.trim().is_empty() {
        return Err(UsageError::new("the query is empty; say what to look for"));
    }
    let request = SearchRequest { query, scope: Default::default(), limit: options.limit as usize };
    let engine = common.build_engine()?;
    let mut results = engine.search(request.clone()).await?;
    while results.unembedded_count > 0 {
        let remaining = format_count(results.unembedded_count, "file");
        terminal::report_note(&format!("embedding the project; {remaining} to go"));
        results = engine.search(request.clone()).await?;
    }
    results.warning.iter().for_each(|warning| terminal::report_warning(warning));
    let mut text = String::new();
    for excerpts in &results.files {
        if options.files {
            text.extend(excerpts.first().map(|excerpt| format!("{}\n", excerpt.path)));
        } else {
            text.extend((!text.is_empty()).then_some("\n"));
            text.extend(excerpts.iter().map(|excerpt| format!("{excerpt}\n")));
        }
    }
    if text.is_empty() {
        terminal::report_warning("nothing matches");
    }
    Ok(terminal::print_stdout(&sanitize_text(&text)).map_or(Exit::BrokenPipe, |()| Exit::Done))
}
