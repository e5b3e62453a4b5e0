//! `cargo xtask install`: `kairo`, `codeagent` and, where VS Code is present, the extension.

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::shell::{Run, build_binary};
use crate::vscode;

/// The commands of VS Code and its builds, all of which take `--install-extension`.
const EDITORS: [&str; 4] = ["code", "code-insiders", "codium", "code-server"];

#[derive(clap::Args)]
pub struct Args {
    /// Install into this directory's `bin` [default: where cargo installs]
    #[arg(long)]
    root: Option<PathBuf>,
    /// Do not install the VS Code extension
    #[arg(long)]
    no_extension: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let from_cargo = || ["CARGO_INSTALL_ROOT", "CARGO_HOME"].into_iter().find_map(env::var_os).map(PathBuf::from);
    let root = args.root.clone().or_else(from_cargo).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let directory = root.context("cannot find your home directory; pass --root")?.join("bin");
    let kairo = build_binary("kairo", &["--release"])?;
    install_programs(&kairo, &directory)?;
    println!("Installed kairo and codeagent in {}", directory.display());

    let editors: Vec<_> = EDITORS.iter().filter_map(|name| which::which(name).ok()).collect();
    if args.no_extension || editors.is_empty() {
        return Ok(());
    }
    let package = vscode::package_with_binary(&kairo).context("the VS Code extension was not installed")?;
    editors
        .iter()
        .try_for_each(|editor| Command::new(editor).arg("--install-extension").arg(&package).arg("--force").run())
}

/// Installs `kairo` in `directory` under both names. A running copy is replaced by rename, not overwritten.
pub fn install_programs(kairo: &Path, directory: &Path) -> Result<()> {
    let install = || {
        fs::create_dir_all(directory)?;
        let staging = tempfile::tempdir_in(directory)?;
        let names = ["kairo", "codeagent"].map(|name| format!("{name}{EXE_SUFFIX}"));
        let [program, alias] = names.each_ref().map(|name| staging.path().join(name));
        fs::copy(kairo, &program)?;
        #[cfg(unix)]
        std::os::unix::fs::symlink("kairo", alias)?;
        #[cfg(not(unix))]
        fs::hard_link(program, alias)?;
        names.iter().try_for_each(|name| fs::rename(staging.path().join(name), directory.join(name)))
    };
    install().with_context(|| format!("cannot install into {}", directory.display()))
}
