//! `cargo xtask bench`: one module for each benchmark, all on one release build. docs/performance.md has the figures.

mod acp;
mod attempts;
mod changes;
mod commands;
mod edits;
mod extension;
mod http;
mod masks;
mod mcp;
mod measure;
pub mod peers;
mod scale;
mod search;
mod sidecar;
mod vscode;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Result, ensure};
use scripted_model::{ModelApi, ScriptedModel};
use tempfile::TempDir;

use crate::shell::{Run, build_binary, write_file};

type Benchmark = fn(&Bench) -> Result<()>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("task", peers::run_kairo_only),
    ("peers", peers::run),
    ("commands", commands::run),
    ("edits", edits::run),
    ("changes", changes::run),
    ("attempts", attempts::run),
    ("masks", masks::run),
    ("mcp", mcp::run),
    ("http", http::run),
    ("scale", scale::run),
    ("acp", acp::run),
    ("extension", extension::run),
    ("sidecar", sidecar::run),
    ("search", search::run),
    ("vscode", vscode::run),
    ("watch", watch::run),
];

#[derive(clap::Args)]
pub struct Args {
    /// Benchmarks by name; all of them if none is given
    names: Vec<String>,
    /// How many times to repeat each measurement
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Measure this binary instead of a release build
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Run in this process, and print only the tables
    #[arg(long, hide = true)]
    bare: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let known: Vec<&str> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
    for name in &args.names {
        ensure!(known.contains(&name.as_str()), "no benchmark is called {name}; there are {}", known.join(", "));
    }
    let kairo = match &args.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => build_binary("kairo", &["--release"])?,
    };
    let bench = Bench { kairo, runs: args.runs.into() };
    let is_selected = |name: &str| args.names.is_empty() || args.names.iter().any(|requested| requested == name);
    let mut selected = BENCHMARKS.iter().filter(|(name, _)| is_selected(name));
    if args.bare {
        return selected.try_for_each(|(_, benchmark)| benchmark(&bench));
    }
    println!("{}", describe_hardware());
    // Each benchmark runs in a new process, since a child's reported peak memory is at least its parent's.
    selected.try_for_each(|(name, _)| {
        println!("\n## {name}\n");
        Command::new(env::current_exe()?).args(bench.build_arguments(name)).run()
    })
}

/// The parameters of each benchmark.
pub struct Bench {
    pub kairo: PathBuf,
    pub runs: usize,
}

impl Bench {
    /// The arguments for an xtask subprocess that runs benchmark `name` with these parameters.
    fn build_arguments(&self, name: &str) -> Vec<OsString> {
        let arguments = ["bench", name, "--bare", "--runs", &self.runs.to_string(), "--binary"].map(OsString::from);
        arguments.into_iter().chain([self.kairo.clone().into()]).collect()
    }

    /// A temp project of `(path, text)` files, with a Kairo home and a scripted model of its own.
    pub fn create_project(&self, files: &[(&str, &str)]) -> Result<ScratchProject> {
        let root = tempfile::tempdir()?;
        let dir = root.path().join("project");
        fs::create_dir(&dir)?;
        files.iter().try_for_each(|(path, text)| write_file(&dir.join(path), text))?;
        Ok(ScratchProject { model: ScriptedModel::start([]), dir, kairo: self.kairo.clone(), root })
    }
}

pub struct ScratchProject {
    pub model: ScriptedModel,
    pub dir: PathBuf,
    kairo: PathBuf,
    root: TempDir,
}

impl ScratchProject {
    /// `KAIRO_HOME`, which holds the config and the state.
    fn get_kairo_home(&self) -> PathBuf {
        self.root.path().join("kairo")
    }

    /// A Kairo command that runs in this project and uses this model.
    pub fn build_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.kairo);
        self.model.isolate_command(&mut command, ModelApi::Ollama, &self.get_kairo_home());
        command.current_dir(&self.dir).args(args);
        command
    }
}

fn describe_hardware() -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    format!("{}, {cores} cores, {}", model.map_or(env::consts::ARCH, |(_, name)| name), env::consts::OS)
}
