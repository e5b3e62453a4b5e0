//! The ways in which a suite can run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};

use super::suites::{EXTERNAL_DATA_TESTS, SUITES};
use crate::rigs::{NPM, Rigs, TestDependency, install};
use crate::shell::{Run, build_binary, create_cargo_command, get_repository_root};

#[allow(dead_code, reason = "which of these are in use depends on the list of suites")]
pub enum Action {
    Cargo(&'static [&'static str]),
    /// The `#[ignore]`d tests of the integration binary whose names contain this.
    Ignored(&'static str),
    /// A directory, and a script of its `package.json`. The packages are installed first.
    Npm(&'static str, &'static str),
    /// The same, for a script that needs the binaries: `KAIRO_BIN` and `KAIRO_SCRIPTED_MODEL` name them.
    NpmWithKairo(&'static str, &'static str),
    /// An npm script with build prerequisites. The function builds them, and returns the npm command.
    NpmAfter(fn(&Context) -> Result<Command>),
    /// A test dependency's program and its arguments, run at the repository root.
    Program(TestDependency, &'static [&'static str]),
    Function(fn(&Context) -> Result<()>),
}

/// The environment of a suite.
pub struct Context<'a> {
    rigs: &'a Rigs,
    /// The variables of the suite's test dependencies, and a `PATH` that ends with their directories.
    env: Vec<(String, OsString)>,
}

impl<'a> Context<'a> {
    /// Fails only if a test dependency cannot be installed.
    pub fn new(rigs: &'a Rigs, dependencies: &[TestDependency]) -> Result<Self> {
        let mut env = Vec::new();
        let mut directories: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        for dependency in dependencies {
            let path = rigs.get(dependency)?;
            directories.extend(path.parent().map(Path::to_path_buf));
            env.push((dependency.get_variable_name(), path.into()));
        }
        env.push(("PATH".into(), env::join_paths(directories)?));
        Ok(Self { rigs, env })
    }

    /// Adds the suite's environment variables to `command`.
    pub fn apply_environment(&self, mut command: Command) -> Command {
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn get_dependency_path(&self, dependency: &TestDependency) -> Result<PathBuf> {
        self.rigs.get(dependency)
    }

    /// A script of a directory's `package.json`, once its packages are installed.
    pub fn create_npm_command(&self, directory: &str, script: &str) -> Result<Command> {
        let directory = get_repository_root().join(directory);
        let program = self.rigs.get(&NPM)?;
        let npm = |args: &[&str]| {
            let mut command = self.apply_environment(Command::new(&program));
            command.current_dir(&directory).args(args);
            command
        };
        let lock = fs::read_to_string(directory.join("package-lock.json"))?;
        let packages = directory.join("node_modules");
        install::install_once(&packages, &lock, || {
            install::run_download(&mut npm(&["ci", "--no-audit", "--no-fund"]))
        })?;
        Ok(npm(&["run", script]))
    }
}

impl Action {
    /// `extra` contains the command-line arguments after `--`.
    pub fn run(&self, context: &Context, extra: &[String]) -> Result<()> {
        let mut command = match self {
            Self::Function(function) => return function(context),
            Self::Cargo(args) => context.apply_environment(create_cargo_command(args)),
            Self::Ignored(filter) => {
                let mut tests = list_ignored_tests()?;
                tests.retain(|name| name.contains(filter) && extra.iter().all(|word| name.contains(word)));
                ensure!(!tests.is_empty(), "no ignored test's name contains `{filter}`");
                let passed = context
                    .apply_environment(create_ignored_tests_command(&["--exact"]))
                    .args(tests)
                    .status()?
                    .success();
                ensure!(passed, "some of its tests failed");
                return Ok(());
            }
            Self::Npm(directory, script) => context.create_npm_command(directory, script)?,
            Self::NpmWithKairo(directory, script) => {
                let mut command = context.create_npm_command(directory, script)?;
                command.env("KAIRO_BIN", build_as_for_tests("kairo")?);
                command.env("KAIRO_SCRIPTED_MODEL", build_as_for_tests("scripted-model")?);
                command
            }
            Self::NpmAfter(prepare) => prepare(context)?,
            Self::Program(dependency, args) => {
                let mut command = context.apply_environment(Command::new(context.rigs.get(dependency)?));
                command.current_dir(get_repository_root()).args(*args);
                command
            }
        };
        if matches!(self, Self::Npm(..) | Self::NpmWithKairo(..) | Self::NpmAfter(_)) && !extra.is_empty() {
            command.arg("--");
        }
        command.args(extra).run()
    }
}

/// Naming a test target enables the features that `cargo test` builds with, so its build is reused.
pub fn build_as_for_tests(binary: &str) -> Result<PathBuf> {
    build_binary(binary, &["--test", "it"])
}

/// An ignored test that no suite names would never run.
pub fn check_ignored_tests_have_suites() -> Result<()> {
    let mut tests = list_ignored_tests()?;
    tests.retain(|name| !EXTERNAL_DATA_TESTS.contains(&name.as_str()));
    tests.retain(|name| {
        !SUITES.iter().any(|suite| matches!(suite.action, Action::Ignored(filter) if name.contains(filter)))
    });
    ensure!(tests.is_empty(), "no suite in xtask/src/test/suites.rs runs {}", tests.join(", "));
    Ok(())
}

fn create_ignored_tests_command(flags: &[&str]) -> Command {
    let mut command = create_cargo_command(&["test", "--workspace", "--test", "it", "--", "--ignored"]);
    command.args(flags);
    command
}

fn list_ignored_tests() -> Result<Vec<String>> {
    let list = create_ignored_tests_command(&["--list"]).read()?;
    Ok(list.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}
