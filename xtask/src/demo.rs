//! `cargo xtask demo`: Kairo mends a failing test, in a scratch copy of a small project.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::rigs::Rigs;
use crate::rigs::coding_model::CodingModel;
use crate::rigs::model_server::{InstalledModel, ServerKind};
use crate::shell::{Run, build_binary, create_cargo_command, write_file};
use crate::test::action::build_as_for_tests;

const TASK: &str = "Make the failing test pass.";
const FILES: [(&str, &str); 2] =
    [("Cargo.toml", include_str!("../demo/Cargo.toml.in")), ("src/lib.rs", include_str!("../demo/src/lib.rs"))];

const SCRIPTED: &str = "The model's replies below are a fixed script. The tools, the edit and the test runs are real.
For a real model, install Ollama (https://ollama.com) and run `kairo` once: it offers one that suits your machine.
docs/models.md has the other providers.";

#[derive(clap::Args)]
pub struct Args {
    /// Use the scripted model, even if a real one is there
    #[arg(long)]
    mock: bool,
    /// Download this model and serve it with llama-server, in place of your own
    #[arg(long, value_enum, conflicts_with = "mock")]
    model: Option<CodingModel>,
}

pub fn run(args: &Args) -> Result<()> {
    println!("== Building Kairo");
    let kairo = build_binary("kairo", &[])?;
    let Some(model) = args.model else { return show(&kairo, args.mock, &[]) };
    let installed = InstalledModel::install(&Rigs::new()?, model, ServerKind::LlamaServer)?;
    let (server, home) = (installed.start_server()?, tempfile::tempdir()?);
    let mut variables = installed.get_kairo_variables(server.url()).to_vec();
    variables.extend([("OPENAI_MODEL", model.name().to_owned()), ("KAIRO_HOME", home.path().display().to_string())]);
    show(&kairo, false, &variables)
}

/// Keeps the scripted demo working, with no look at any real server.
pub fn check() -> Result<()> {
    show(&build_as_for_tests("kairo")?, true, &[])
}

fn show(kairo: &Path, mock: bool, variables: &[(&str, String)]) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("kairo-demo-").tempdir()?;
    let project = scratch.path().join("median");
    FILES.iter().try_for_each(|(path, text)| write_file(&project.join(path), text))?;
    let tests = || {
        let mut command = create_cargo_command(&["test", "--offline", "--quiet"]);
        command.current_dir(&project);
        command
    };

    println!("\n== A scratch project with a failing test, in {}", project.display());
    let before = tests().stderr(Stdio::null()).output()?;
    ensure!(!before.status.success(), "the demo project's tests pass before any change");
    let report = String::from_utf8_lossy(&before.stdout);
    report.lines().filter(|line| line.contains("FAILED")).for_each(|line| println!("{line}"));

    let create_command = || {
        let mut command = Command::new(kairo);
        command.envs(variables.iter().cloned());
        command
    };
    let model = if mock { Err("You asked for --mock.".into()) } else { real_model(create_command(), &project) };
    let mut agent = create_command();
    match &model {
        Ok(name) => println!("\n== Model: {name}"),
        Err(reason) => {
            println!("\n== Model: scripted\n{reason}\n{SCRIPTED}");
            // The user's settings may be what is wrong, and a scripted run does not belong among their threads.
            agent.arg("--mock").env("KAIRO_HOME", scratch.path().join("kairo"));
        }
    }
    println!("\n== kairo \"{TASK}\"");
    agent.current_dir(&project).arg(TASK).run()?;

    println!("\n== The tests now");
    tests().run()?;
    println!("To try it on a project of your own: {} --dir PROJECT \"TASK\"", kairo.display());
    Ok(())
}

/// The name of the user's model if they have configured one or it can call tools, or else why there is none.
fn real_model(mut kairo: Command, project: &Path) -> Result<String, String> {
    let asked = kairo.args(["doctor", "--which-model"]).current_dir(project).output();
    let answer = asked.map_err(|error| error.to_string())?;
    let Ok(model) = serde_json::from_slice::<Value>(&answer.stdout) else {
        let complaint = String::from_utf8_lossy(&answer.stderr);
        return Err(format!("No real model is at hand: {}", complaint.trim().trim_start_matches("error: ")));
    };
    let name = model["name"].as_str().unwrap_or_default();
    if model["configured"] == true || model["tools"] == true {
        Ok(name.to_owned())
    } else {
        Err(format!("Ollama's best model here, {name}, cannot call tools."))
    }
}
