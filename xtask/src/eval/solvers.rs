//! The programs that attempt a task.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use kairo_protocol::{Ending, EventKind};
use scripted_model::{clear_user_variables, say};
use serde_json::{Value, json};

use super::project::Project;
use super::result::TaskResult;
use super::task::Task;
use crate::bench::peers::agents::Pi;
use crate::rigs::model_server::InstalledModel;
use crate::rigs::server_process::create_loopback_client;
use crate::rigs::{AIDER, BUBBLEWRAP, PI, Rigs};
use crate::shell::write_file;

const AIDER_OPTIONS: &str = "--edit-format whole --yes-always --no-analytics --no-check-update \
    --no-show-release-notes --no-show-model-warnings --no-gitignore --no-auto-commits --no-pretty";
const TEST_OUTPUT_TAIL_BYTES: usize = 800;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Solver {
    /// Kairo with your own settings and model
    Model,
    /// Kairo with default settings, on --model
    Kairo,
    /// One request to --model that shows the right file, whose code block is written back
    Direct,
    /// Aider, on --model
    Aider,
    /// pi, on --model
    Pi,
    /// A script that plays each reference solution; every task must pass
    Reference,
    /// A script that changes nothing; every task must fail
    NoEdit,
}

/// The model that solvers are compared on, behind the meter at `url`.
pub struct Endpoint<'a> {
    pub installed: &'a InstalledModel,
    pub url: &'a str,
}

/// A peer's program, and the program that confines it.
pub struct Peer {
    program: PathBuf,
    bubblewrap: PathBuf,
}

impl Solver {
    pub fn uses_meter(self) -> bool {
        matches!(self, Self::Kairo | Self::Direct | Self::Aider | Self::Pi)
    }

    pub fn install_peer(self, rigs: &Rigs) -> Result<Option<Peer>> {
        let program = match self {
            Self::Aider => rigs.get(&AIDER)?,
            Self::Pi => rigs.get(&PI)?,
            _ => return Ok(None),
        };
        Ok(Some(Peer { program, bubblewrap: rigs.get(&BUBBLEWRAP)? }))
    }

    /// The result has what the solver itself reports. The caller adds the verdict and the meter's counts.
    pub fn solve(
        self,
        task: &Task,
        project: &Project,
        endpoint: Option<&Endpoint>,
        peer: Option<&Peer>,
    ) -> Result<TaskResult> {
        let (exit_status, events) = match (self, endpoint, peer) {
            (Self::Reference, ..) => project.run_script("agent", &task.prompt, task.build_reference_script())?,
            (Self::NoEdit, ..) => project.run_script("agent", &task.prompt, vec![say("Done.")])?,
            (Self::Direct, Some(endpoint), _) => return solve_directly(task, project, endpoint),
            (Self::Aider | Self::Pi, Some(endpoint), Some(peer)) => {
                let command = match self {
                    Self::Aider => build_aider_command(&peer.program, task, &project.home, endpoint)?,
                    _ => build_pi_command(&peer.program, task, &project.home, endpoint)?,
                };
                (project.run_logged("agent", &mut peer.confine(&command, project))?.0, Vec::new())
            }
            _ => project.run_kairo("agent", &mut build_kairo_command(project, endpoint)?, &task.prompt)?,
        };
        summarize_events(exit_status, events)
    }
}

fn build_kairo_command(project: &Project, endpoint: Option<&Endpoint>) -> Result<Command> {
    let mut command = (project.kairo)();
    if let Some(endpoint) = endpoint {
        clear_user_variables(&mut command);
        command.env("KAIRO_HOME", &project.home).envs(endpoint.installed.get_kairo_variables(endpoint.url));
        command.env("KAIRO_EVAL_DISABLE", &project.args.disable);
        write_file(&project.home.join("config.toml"), project.args.settings.join("\n"))?;
    }
    command.args(&project.args.kairo_flags);
    Ok(command)
}

fn summarize_events(exit_status: Option<i32>, events: Vec<EventKind>) -> Result<TaskResult> {
    let mut result = TaskResult { exit_status, ..TaskResult::default() };
    for event in events {
        match event {
            EventKind::Generating { model } => {
                result.model = model;
                result.request_count += 1;
            }
            EventKind::Usage { usage, .. } => {
                result.read_tokens += u64::from(usage.input_tokens.saturating_sub(usage.cached_tokens));
                result.generated_tokens += u64::from(usage.output_tokens);
            }
            EventKind::Finished { outcome } => match outcome.ending {
                Ending::Done => {}
                Ending::Cancelled => result.ending = Some("timed out".into()),
                // A model that never answered has no score, not even a zero.
                Ending::ModelError | Ending::BadRequest if result.request_count <= 1 => {
                    bail!("{}", outcome.message.unwrap_or_default())
                }
                _ => result.ending = outcome.message,
            },
            _ => {}
        }
    }
    Ok(result)
}

/// A reference rather than an agent: it is told which file the solution changes.
fn solve_directly(task: &Task, project: &Project, endpoint: &Endpoint) -> Result<TaskResult> {
    let path = task.solution.keys().next().context("the task has no solution")?;
    let text = task.files.get(path).map_or("", String::as_str);
    let mut prompt = format!("{}\n\n{path}:\n```\n{text}```\n\n", task.prompt);
    if let Some(command) = &task.test_command {
        let output = project.run_sandboxed("baseline", command)?.output;
        let tail = &output[output.ceil_char_boundary(output.len().saturating_sub(TEST_OUTPUT_TAIL_BYTES))..];
        prompt.push_str(&format!("The test output ends:\n{tail}\n\n"));
    }
    prompt.push_str("Reply with the whole new file in one code block.");
    let messages = [json!({"role": "user", "content": prompt})];
    let body = json!({"model": endpoint.installed.model.name(), "messages": messages, "temperature": 0});
    let mut response =
        create_loopback_client().post(format!("{}/v1/chat/completions", endpoint.url)).send(body.to_string())?;
    let response: Value = serde_json::from_str(&response.body_mut().read_to_string()?)?;
    let reply = response["choices"][0]["message"]["content"].as_str().unwrap_or_default();
    if let Some((_, code)) = reply.split("```").nth(1).and_then(|block| block.split_once('\n')) {
        write_file(&project.root.join(path), code)?;
    }
    Ok(TaskResult::default())
}

fn build_aider_command(program: &Path, task: &Task, home: &Path, endpoint: &Endpoint) -> Result<Command> {
    let model = endpoint.installed.model;
    let name = format!("openai/{}", model.name());
    let metadata = json!({
        "max_input_tokens": model.context_window(), "max_output_tokens": 4_096, "litellm_provider": "openai", "mode": "chat",
    });
    write_file(&home.join(".aider.model.metadata.json"), json!({&name: metadata}).to_string())?;
    let mut command = Command::new(program);
    command.env("OPENAI_API_BASE", format!("{}/v1", endpoint.url));
    command.envs([("OPENAI_API_KEY", "x"), ("LITELLM_LOCAL_MODEL_COST_MAP", "True")]);
    command.args(AIDER_OPTIONS.split_whitespace()).args(["--model", &name, "--message", &task.prompt]);
    if let Some(test_command) = &task.test_command {
        command.args(["--auto-test", "--test-cmd", &format!("timeout 20 {test_command}")]);
    }
    Ok(command)
}

fn build_pi_command(program: &Path, task: &Task, home: &Path, endpoint: &Endpoint) -> Result<Command> {
    let model = endpoint.installed.model;
    let mut command =
        Pi::build_command(program, home, &format!("{}/v1", endpoint.url), model.name(), model.context_window())?;
    let test_hint = task.test_command.iter().map(|command| format!("\n\nThe test command is: {command}"));
    command.arg(task.prompt.clone() + &test_hint.collect::<String>());
    Ok(command)
}

impl Peer {
    /// The peer can write only to its scratch directory, and none of its processes outlives it.
    fn confine(&self, command: &Command, project: &Project) -> Command {
        let (scratch, mut confined) = (project.scratch.path(), Command::new(&self.bubblewrap));
        confined.args("--ro-bind / / --dev /dev --proc /proc --unshare-pid --die-with-parent --bind".split(' '));
        confined.args([scratch, scratch]).arg(command.get_program()).args(command.get_args());
        clear_user_variables(&mut confined);
        confined.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        confined.env("HOME", &project.home).env("TMPDIR", &project.home);
        confined
    }
}
