//! `kairo trust`: shows the project's configuration and accepts it, and lists or forgets "always" answers.

use clap::Args;
use kairo_config::Overrides;
use kairo_store::{Approvals, ProjectTrust};

use crate::app::App;
use crate::exit::Exit;
use crate::options::Common;
use crate::terminal;

#[derive(Args)]
pub struct Options {
    /// Print the configuration and the remembered answers, and accept nothing
    #[arg(long, conflicts_with = "forget")]
    show: bool,
    /// Withdraw the trust, and forget every "always" answer for this project
    #[arg(long)]
    forget: bool,
}

pub fn run_command(options: &Options, common: &Common) -> anyhow::Result<Exit> {
    // Load in restricted mode, so that an invalid trusted file does not prevent revoking trust.
    let app = App::load(common.get_project_directory(), &Overrides { restricted: true, ..common.build_overrides() })?;
    let project = app.get_state_directory().create_project_directory(&app.root)?;
    if options.forget {
        Approvals::update(&project, |approvals| {
            approvals.trusted = None;
            approvals.grants.clear();
        })?;
        terminal::print_stdout("This project is not trusted, and no answer is remembered for it.\n")?;
        return Ok(Exit::Done);
    }
    let trust = ProjectTrust::read(&app.get_state_directory(), &app.root)?;
    terminal::print_stdout(&trust.render_text())?;
    let status = if trust.is_empty() {
        "This project has no configuration to trust."
    } else if options.show && !trust.is_trusted() {
        "\nThis is not trusted; `kairo trust` accepts it."
    } else {
        trust.accept(&trust.compute_digest())?;
        "\nThis is trusted until it changes; `kairo trust --forget` withdraws that."
    };
    terminal::print_stdout(&format!("{status}\n"))?;
    for grant in Approvals::load(&project)?.grants {
        terminal::print_stdout(&format!("Always: {grant}\n"))?;
    }
    Ok(Exit::Done)
}
