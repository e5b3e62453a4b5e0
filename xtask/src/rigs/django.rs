//! Django's source distribution: a large real project, for benchmarks.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{PYTHON, Rigs, install};
use crate::shell::Run;

const VERSION: &str = "5.2.7";

pub(super) fn install_source(rigs: &Rigs) -> Result<PathBuf> {
    let directory = rigs.directory.join("django-source");
    install::install_once(&directory, VERSION, || {
        fs::create_dir(&directory)?;
        let mut pip = Command::new(rigs.get(&PYTHON)?);
        pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "django"]);
        install::run_download(pip.arg(format!("django=={VERSION}")).current_dir(&directory))?;
        Command::new("tar").arg("-xzf").arg(format!("django-{VERSION}.tar.gz")).current_dir(&directory).run()
    })?;
    Ok(directory.join(format!("django-{VERSION}")))
}
