//! `cargo xtask eval`: how many small tasks a solver completes, and for how many tokens.

mod meter;
pub mod planted;
mod project;
mod result;
mod solvers;
mod task;
mod task_file;
mod transcript;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use clap::Parser;

use self::meter::{Budget, Meter};
use self::project::Project;
use self::result::TaskResult;
use self::solvers::{Endpoint, Peer, Solver};
use self::task::{Task, select_tasks, write_files};
use crate::rigs::Rigs;
use crate::rigs::coding_model::CodingModel;
use crate::rigs::model_server::{InstalledModel, ServerKind};
use crate::shell::{get_repository_root, is_offline, restart_offline, write_file};
use crate::test::action::{Context, build_as_for_tests};

#[derive(Parser)]
pub struct Args {
    /// Run only the tasks whose names start with one of these, such as `py-`
    filters: Vec<String>,
    /// A JSON Lines file of tasks or a .tsv recipe of planted faults, in place of the built-in tasks
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// Skip this many tasks of each kind
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    skip: usize,
    /// Run at most this many tasks of each kind
    #[arg(long, value_name = "COUNT")]
    per_kind: Option<usize>,
    #[arg(long, value_enum, default_value = "model")]
    solver: Solver,
    #[arg(long, value_enum, default_value = "smollm3-3b")]
    model: CodingModel,
    #[arg(long, value_enum, default_value = "llama-server")]
    server: ServerKind,
    #[command(flatten)]
    budget: Budget,
    /// The seconds allowed for each task
    #[arg(long, default_value_t = 900)]
    timeout: u64,
    /// The directory for results and transcripts. Tasks that have a result in it are not run again
    #[arg(long, value_name = "DIRECTORY", value_parser = |text: &str| path::absolute(text))]
    output: Option<PathBuf>,
    /// The output of an earlier run, whose replies are used again for identical requests
    #[arg(long, value_name = "DIRECTORY")]
    reuse: Vec<PathBuf>,
    /// Keep each task's project
    #[arg(long)]
    keep: bool,
    /// Another Kairo binary to measure, in place of this checkout's
    #[arg(long, value_name = "PROGRAM", value_parser = |text: &str| path::absolute(text))]
    kairo: Option<PathBuf>,
    /// A line of config.toml for `--solver kairo`, such as 'verify = false'
    #[arg(long = "setting", value_name = "LINE")]
    settings: Vec<String>,
    /// Mechanisms to switch off for `--solver kairo`; docs/eval.md names them
    #[arg(long, value_name = "NAMES", default_value = "")]
    disable: String,
    /// Passed on to Kairo, such as `--model NAME`
    #[arg(last = true)]
    kairo_flags: Vec<String>,
}

struct Evaluation<'a> {
    args: &'a Args,
    kairo: &'a dyn Fn() -> Command,
    metered: Option<(&'a InstalledModel, Meter)>,
    peer: Option<Peer>,
}

pub fn run(args: &Args) -> Result<()> {
    let tasks = select_tasks(args)?;
    let program = args.kairo.clone().map_or_else(|| build_as_for_tests("kairo"), Ok)?;
    let kairo = &|| Command::new(&program);
    if !args.solver.uses_meter() {
        return Evaluation { args, kairo, metered: None, peer: None }.run(&tasks, args.output.clone());
    }
    let rigs = Rigs::new()?;
    let (installed, peer) =
        (InstalledModel::install(&rigs, args.model, args.server)?, args.solver.install_peer(&rigs)?);
    if peer.is_some() && !is_offline() {
        return restart_offline(env::args_os().skip(1));
    }
    let output = args.output.clone().map_or_else(|| derive_output_directory(args, &program), Ok)?;
    let server = installed.start_server()?;
    let metered = Some((&installed, Meter::start(server.url(), args.budget)?));
    Evaluation { args, kairo, metered, peer }.run(&tasks, Some(output))
}

/// Shows that every task can pass and can fail.
pub fn check(context: &Context) -> Result<()> {
    let program = build_as_for_tests("kairo")?;
    ["reference", "no-edit"].into_iter().try_for_each(|solver| {
        let (args, kairo) =
            (&Args::parse_from(["eval", "--solver", solver]), &|| context.apply_environment(Command::new(&program)));
        Evaluation { args, kairo, metered: None, peer: None }.run(&select_tasks(args)?, None)
    })
}

/// The name covers all that a result depends on, so the same command resumes and a changed Kairo starts afresh.
fn derive_output_directory(args: &Args, program: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (args.model, args.server, args.budget, args.tasks.as_ref().map(fs::read).transpose()?).hash(&mut hasher);
    if args.solver == Solver::Kairo {
        (fs::read(program)?, &args.settings, &args.disable, &args.kairo_flags).hash(&mut hasher);
    }
    Ok(get_repository_root()
        .join("target/eval")
        .join(format!("{:?}-{:08x}", args.solver, hasher.finish() >> 32).to_lowercase()))
}

impl Evaluation<'_> {
    fn run(&self, tasks: &[Task], output: Option<PathBuf>) -> Result<()> {
        let (solver, keep) = (self.args.solver, self.args.keep);
        let temporary =
            tempfile::Builder::new().prefix("kairo-eval-").disable_cleanup(keep && output.is_none()).tempdir()?;
        let output_directory = output.as_deref().unwrap_or(temporary.path());
        if keep || output.is_some() {
            println!("Results and transcripts are in {}\n", output_directory.display());
        }
        result::print_header();
        let mut results = Vec::new();
        for task in tasks {
            let result_file = output_directory.join(&task.id).join("result.json");
            if !result_file.exists() {
                let result = self.run_task(task, &output_directory.join(&task.id)).context(task.id.clone())?;
                write_file(&result_file, serde_json::to_vec_pretty(&result)?)?;
            }
            let result: TaskResult = serde_json::from_slice(&fs::read(result_file)?)?;
            result::print_row(&task.id, &result);
            ensure!(
                !matches!((solver, result.passed), (Solver::Reference, false) | (Solver::NoEdit, true)),
                "{} gives the wrong result for this solver; its hidden tests printed:\n{}",
                task.id,
                result.test_output
            );
            results.push((task, result));
        }
        result::print_summary(&format!("{solver:?} on {}", results[0].1.model), &results);
        Ok(())
    }

    fn run_task(&self, task: &Task, output_directory: &Path) -> Result<TaskResult> {
        let project = Project::create(task, self.args, self.kairo, output_directory)?;
        if self.args.keep {
            write_file(&output_directory.join("project.txt"), project.root.display().to_string())?;
        }
        let start = Instant::now();
        let mut result = match &self.metered {
            Some((installed, meter)) => self.solve_metered(task, &project, installed, meter)?,
            None => self.args.solver.solve(task, &project, None, None)?,
        };
        result.seconds = start.elapsed().as_secs_f64();
        write_file(&output_directory.join("changes.diff"), project.run_sandboxed("diff", "git diff")?.output)?;

        if let (Some(0), Some(command)) = (result.exit_status, &task.test_command) {
            result.has_false_verdict = !project.run_sandboxed("visible_tests", command)?.succeeded;
        }
        write_files(&project.root, &task.hidden_files)?;
        let verification = project.run_sandboxed("hidden_tests", &task.verify_command)?;
        result.passed = verification.succeeded && verification.output.contains(&task.expected_output);
        result.test_output = verification.output;
        Ok(result)
    }

    fn solve_metered(
        &self,
        task: &Task,
        project: &Project,
        installed: &InstalledModel,
        meter: &Meter,
    ) -> Result<TaskResult> {
        let earlier = self.args.reuse.iter().map(|directory| transcript::read_transcript(&directory.join(&task.id)));
        meter.begin_task(&task.id, earlier.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect());
        let endpoint = Endpoint { installed, url: &meter.url };
        let result = self.args.solver.solve(task, project, Some(&endpoint), self.peer.as_ref());
        let generations = meter.take_generations();
        transcript::write_transcript(project.output_directory, &generations)?;
        let result = result?;
        ensure!(
            !generations.is_empty(),
            "the solver made no model request; see {}",
            project.output_directory.display()
        );
        let counts: Vec<_> = generations.iter().map(transcript::Generation::count_tokens).collect();
        Ok(TaskResult {
            model: installed.model.name().to_owned(),
            request_count: counts.len() as u64,
            read_tokens: counts.iter().map(|count| count.read).sum(),
            generated_tokens: counts.iter().map(|count| count.generated).sum(),
            ..result
        })
    }
}
