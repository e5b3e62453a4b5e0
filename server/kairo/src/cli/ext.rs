//! `kairo ext`: scaffolds an extension in the project, and exports the SDK.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use kairo_clients::extension::sdk;
use kairo_config::Overrides;
use kairo_store::ProjectTrust;

use crate::app::App;
use crate::exit::{Exit, UsageError};
use crate::options::Common;
use crate::terminal;

const TEMPLATE: [(&str, &str); 3] = [
    ("index.js", include_str!("../../../../sdk/template/index.js")),
    ("index.test.js", include_str!("../../../../sdk/template/index.test.js")),
    ("package.json", include_str!("../../../../sdk/template/package.json")),
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a working extension, with a test, to this project
    New { name: String },
    /// Write the TypeScript SDK into a new directory, for `npm install FOLDER`
    Sdk { folder: PathBuf },
}

pub fn run_command(command: &Command, common: &Common) -> anyhow::Result<Exit> {
    let report = match command {
        Command::New { name } => create_extension(name, common)?,
        Command::Sdk { folder: directory } => {
            let directory = common.get_project_directory().join(directory);
            reject_existing_path(&directory)?;
            sdk::write_package(&directory).with_context(|| format!("cannot write {}", directory.display()))?;
            format!("Wrote @kairo/sdk. Add it to a package with: npm install {}\n", directory.display())
        }
    };
    terminal::print_stdout(&report)?;
    Ok(Exit::Done)
}

fn create_extension(name: &str, common: &Common) -> anyhow::Result<String> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) || !name.chars().all(is_allowed) || name.len() > 50
    {
        return Err(UsageError::new("an extension's name is a letter, then up to 49 letters, digits, _ and -"));
    }
    let app = App::load(common.get_project_directory(), &Overrides { restricted: true, ..common.build_overrides() })?;
    let relative = format!(".kairo/extensions/{name}");
    let (directory, config) = (app.root.join(&relative), app.root.join(".kairo/config.toml"));
    reject_existing_path(&directory)?;
    let table = format!("[extensions.{name}]\nmodule = \"{relative}/index.js\"\n");
    let addition = build_config_addition(&config, &table)?;
    let was_trusted = ProjectTrust::read(&app.get_state_directory(), &app.root)?.is_trusted();

    let write = || -> std::io::Result<()> {
        fs::create_dir_all(&directory)?;
        for (file, text) in TEMPLATE {
            let text = text.replace("my-extension", name).replace("../src/extension.js", "../../sdk/src/extension.js");
            fs::write(directory.join(file), text)?;
        }
        // Only an editor reads this copy, for its types; the worker host has a separate copy.
        let types = app.root.join(".kairo/sdk");
        if fs::symlink_metadata(&types).is_err() {
            sdk::write_package(&types)?;
            // This also excludes the SDK from search and the scanners.
            fs::write(types.join(".gitignore"), "*\n")?;
        }
        fs::File::options().append(true).create(true).open(&config)?.write_all(addition.as_bytes())
    };
    write().with_context(|| format!("cannot write {relative}"))?;

    // Trust the new files only if the project was already trusted; otherwise the user must review the other files.
    let next_step = if was_trusted {
        let trust = ProjectTrust::read(&app.get_state_directory(), &app.root)?;
        trust.accept(&trust.compute_digest())?;
        "It runs with your next task here. After each change to it, run `kairo trust`."
    } else {
        "It runs once you accept this project's configuration with `kairo trust`."
    };
    Ok(format!(
        "Made {relative}, and listed it in .kairo/config.toml.\n{next_step}\nTest it with: npm test --prefix {relative}\n"
    ))
}

/// Returns the text that appends `table` to the file `config`. Fails if the result would be invalid TOML.
fn build_config_addition(config: &Path, table: &str) -> anyhow::Result<String> {
    if !config.exists() {
        return Ok(table.to_owned());
    }
    let text = fs::read_to_string(config).with_context(|| format!("cannot read {}", config.display()))?;
    let addition =
        kairo_text::lines::convert_line_endings(&format!("\n{table}"), kairo_text::lines::detect_line_ending(&text));
    match toml::from_str::<toml::Table>(&(text + &addition)) {
        Ok(_) => Ok(addition),
        Err(error) => Err(UsageError::new(format!("cannot add it to .kairo/config.toml: {}", error.message()))),
    }
}

fn reject_existing_path(path: &Path) -> anyhow::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(_) => Err(UsageError::new(format!("{} exists already; choose another name", path.display()))),
        Err(_) => Ok(()),
    }
}
