//! Installs programs with the package managers that the machine has. Their output goes to stderr.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

use super::{NPM, PYTHON, Rigs};
use crate::shell::Run;

pub fn install_with_conda(program: &str, package: &str, prefix: &Path) -> Result<PathBuf> {
    install_once(prefix, package, || {
        let client = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok());
        let client = client.with_context(|| {
            format!("put it on PATH, or install micromamba (https://mamba.readthedocs.io) to have `{package}` fetched")
        })?;
        let mut create = Command::new(client);
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        create.arg(prefix).args(package.split(' '));
        run_download(create.env("CONDA_PKGS_DIRS", prefix.with_file_name("conda-cache")))
    })?;
    find_program(prefix, program)
}

pub fn install_with_pip(program: &str, package: &str, prefix: &Path, rigs: &Rigs) -> Result<PathBuf> {
    install_once(prefix, package, || {
        Command::new(rigs.get(&PYTHON)?).args(["-m", "venv"]).arg(prefix).run()?;
        run_download(Command::new(find_program(prefix, "pip")?).args(["install", "--quiet"]).args(package.split(' ')))
    })?;
    find_program(prefix, program)
}

pub fn install_with_npm(program: &str, package: &str, prefix: &Path, rigs: &Rigs) -> Result<PathBuf> {
    install_once(prefix, package, || {
        let mut install = Command::new(rigs.get(&NPM)?);
        run_download(install.args(["install", "--global", "--ignore-scripts", package, "--prefix"]).arg(prefix))
    })?;
    find_program(prefix, program)
}

/// Installs outside the test dependency directory, so it runs only as root, as in a container or CI.
pub fn install_with_apt(program: &str, package: &str, alternatives: &[&str]) -> Result<PathBuf> {
    if let Some(other) = alternatives.iter().find_map(|name| which::which(name).ok()) {
        return Ok(other);
    }
    let may_install = which::which("apt-get").is_ok() && Command::new("id").arg("-u").read()?.trim() == "0";
    ensure!(may_install, "install it with the system's package manager, such as `sudo apt-get install {package}`");
    eprintln!("Installing {package} with apt-get");
    let apt_get = |args: &[&str]| {
        let mut command = Command::new("apt-get");
        run_download(
            command.env("DEBIAN_FRONTEND", "noninteractive").args(["-qq", "-o", "DPkg::Lock::Timeout=300"]).args(args),
        )
    };
    // One unreachable source fails the update, though the package may well come from another.
    let _ = apt_get(&["update"]);
    apt_get(&["install", "--yes", package])?;
    Ok(which::which(program)?)
}

/// Calls `install` to populate `directory`, unless an earlier run completed with the same `fingerprint`.
pub fn install_once(directory: &Path, fingerprint: &str, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let stamp = directory.join(".installed");
    if fs::read_to_string(&stamp).is_ok_and(|stamped| stamped == fingerprint) {
        return Ok(());
    }
    eprintln!("Installing {}", directory.display());
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    fs::create_dir_all(directory.parent().context("the installation directory has no parent")?)?;
    install()?;
    Ok(fs::write(stamp, fingerprint)?)
}

/// Runs a download `command`, and retries once on failure.
pub fn run_download(command: &mut Command) -> Result<()> {
    let mut attempt = || command.stdout(io::stderr()).read().map(drop);
    attempt().or_else(|_| attempt())
}

fn find_program(prefix: &Path, program: &str) -> Result<PathBuf> {
    // All but `bin` are Windows locations.
    let directories = env::join_paths(["bin", "Scripts", "Library/bin", ""].map(|directory| prefix.join(directory)))?;
    which::which_in(program, Some(directories), prefix)
        .with_context(|| format!("{} has no {program}", prefix.display()))
}
