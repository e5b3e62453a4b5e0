//! Lints and type-checks the project's Python files.

use std::process::Command;

use anyhow::Result;

use crate::rigs::{MYPY, RUFF};
use crate::shell::{Run, get_repository_root};
use crate::test::action::Context;

const PYTHON_PATHS: [&str; 2] = ["sdk/examples/python", "xtask/src/rigs/convert_to_gguf.py"];

pub fn lint_python(context: &Context) -> Result<()> {
    let checks: [(_, &[&str]); 3] = [
        (RUFF, &["check", "--no-cache"]),
        (RUFF, &["format", "--check", "--no-cache"]),
        (MYPY, &["--strict", "--ignore-missing-imports", "--cache-dir", "target/mypy"]),
    ];
    for (dependency, args) in checks {
        Command::new(context.get_dependency_path(&dependency)?)
            .current_dir(get_repository_root())
            .args(args)
            .args(PYTHON_PATHS)
            .run()?;
    }
    Ok(())
}
