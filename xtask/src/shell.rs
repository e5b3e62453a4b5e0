//! Runs subprocesses, including cargo.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The repository root.
pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a directory of the repository")
}

pub trait Run {
    /// Runs to completion, and fails unless the program succeeds.
    fn run(&mut self) -> Result<()>;

    /// Like `run`, but returns the program's stdout.
    fn read(&mut self) -> Result<String>;

    /// Like `run`, but shows the program's output only if it fails.
    fn run_quietly(&mut self) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let program = Path::new(self.get_program()).file_name().unwrap_or_default();
        let arguments: Vec<_> =
            [program].into_iter().chain(self.get_args()).map(|argument| argument.to_string_lossy()).collect();
        let line = arguments.join(" ");
        let output = self.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run `{line}`"))?;
        ensure!(output.status.success(), "`{line}` ended with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn run_quietly(&mut self) -> Result<()> {
        let output = self.output().with_context(|| format!("cannot run {}", self.get_program().display()))?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        Ok(())
    }
}

/// Sends Ctrl-C, which lets the program stop its own children.
#[cfg(unix)]
pub fn interrupt(child: &mut Child) -> Result<()> {
    if child.try_wait()?.is_none() {
        // SAFETY: `kill` takes no pointers, and the id is still ours because the child has not been reaped.
        unsafe { libc::kill(child.id().try_into()?, libc::SIGINT) };
    }
    Ok(())
}

#[cfg(not(unix))]
pub fn interrupt(child: &mut Child) -> Result<()> {
    Ok(child.kill()?)
}

/// Set once xtask has restarted itself without a network.
const OFFLINE_VARIABLE: &str = "KAIRO_XTASK_OFFLINE";

pub fn is_offline() -> bool {
    env::var_os(OFFLINE_VARIABLE).is_some()
}

/// Runs xtask again in a network namespace that has only loopback. Peers send telemetry even when told not to.
pub fn restart_offline(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
    let mut unshare = Command::new("unshare");
    unshare.arg("--net").env(OFFLINE_VARIABLE, "1");
    if Command::new("id").arg("-u").read()?.trim() != "0" {
        unshare.arg("--map-root-user");
    }
    unshare.args(["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(env::current_exe()?);
    unshare.args(arguments).run()
}

/// Makes `directory` a git repository if it is none, and commits all its files.
pub fn commit_all_files(directory: &Path) -> Result<()> {
    let options = ["-c", "user.name=xtask", "-c", "user.email=xtask@localhost", "-c", "gc.auto=0"];
    [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--no-gpg-sign", "--message", "Start"]]
        .iter()
        .try_for_each(|arguments| Command::new("git").current_dir(directory).args(options).args(*arguments).run())
}

pub fn create_cargo_command(args: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(get_repository_root()).args(args);
    // `cargo run` sets these for xtask. Build scripts track some of them, and would rerun unnecessarily.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// Builds one binary of the workspace and returns its path.
pub fn build_binary(binary: &str, flags: &[&str]) -> Result<PathBuf> {
    // `--workspace` keeps features as the other commands have them, so that no dependency is built twice.
    let mut command = create_cargo_command(&["build", "--workspace", "--bin", binary]);
    let path = read_cargo_messages(command.args(flags))?.iter().find_map(|message| {
        message["executable"].as_str().filter(|_| message["target"]["name"] == binary).map(PathBuf::from)
    });
    path.with_context(|| format!("cargo built no `{binary}`"))
}

/// Runs a cargo build, and returns its JSON messages.
pub fn read_cargo_messages(build: &mut Command) -> Result<Vec<Value>> {
    let output = build.arg("--message-format=json-render-diagnostics").read()?;
    Ok(output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Writes a file, and its parent directories.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let result = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    result.with_context(|| format!("cannot write {}", path.display()))
}
