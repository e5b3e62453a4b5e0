//! The man page, generated from the same definitions as `--help`.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;

/// One page for the program and all its commands.
pub fn render_man_page(mut program: Command) -> io::Result<Vec<u8>> {
    program = program.disable_help_subcommand(true);
    program.build();
    let mut page = Vec::new();
    let top = Man::new(program.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_options_section(&mut page)?;
    writeln!(page, ".SH COMMANDS")?;
    render_commands(&program, &mut page)?;
    Ok(page)
}

fn render_commands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let shared = |argument: &clap::Arg| argument.is_global_set() || argument.get_id() == "help";
        let subcommand =
            command.clone().mut_args(|argument| if shared(&argument) { argument.hide(true) } else { argument });
        let (man, mut sections) = (Man::new(subcommand), Vec::new());
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        writeln!(page, ".SS {}", command.get_bin_name().unwrap_or_default())?;
        let sections = String::from_utf8_lossy(&sections);
        sections.lines().filter(|line| !line.starts_with(".SH")).try_for_each(|line| writeln!(page, "{line}"))?;
        render_commands(command, page)?;
    }
    Ok(())
}
