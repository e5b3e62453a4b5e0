//! The source of a published Python package, as a large real project to search.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::install::{install_once, run_download};
use super::{PYTHON, Rigs};
use crate::shell::Run;

/// The unpacked wheel of a release such as `Django==4.1.4`. None of its code is run.
pub fn install_wheel(rigs: &Rigs, release: &str) -> Result<PathBuf> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "=._-".contains(character);
    ensure!(
        release.starts_with(char::is_alphanumeric) && release.chars().all(is_allowed),
        "`{release}` is not a release such as Django==4.1.4"
    );
    let directory = rigs.directory.join("releases").join(release);
    install_once(&directory, release, || {
        let (python, work_directory) = (rigs.get(&PYTHON)?, tempfile::tempdir()?);
        let mut download = Command::new(&python);
        download.args(["-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:", release]);
        run_download(download.current_dir(&work_directory))?;
        let wheel = work_directory.path().read_dir()?.next().context("pip fetched nothing")??.path();
        Command::new(python).args(["-m", "zipfile", "--extract"]).args([&wheel, &directory]).run()
    })?;
    Ok(directory)
}
