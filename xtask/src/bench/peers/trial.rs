//! One git project and one scripted model, which the agents use in turn.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};
use scripted_model::{ModelApi, Script, ScriptedModel, Step, computed};
use tempfile::TempDir;

use super::agents::{Action, Agent, TASK};
use crate::bench::measure::{Measurement, measure};
use crate::shell::{commit_all_files, get_repository_root, write_file};

pub struct Trial<'a> {
    pub model: ScriptedModel,
    pub dir: PathBuf,
    agents: &'a [&'a dyn Agent],
    homes: TempDir,
    _project: TempDir,
}

pub struct TrialResult {
    pub run: Measurement,
    /// When each request was fully received.
    pub received: Vec<Instant>,
    /// When the model began each reply.
    pub replied: Vec<Instant>,
    pub last_request: String,
}

impl<'a> Trial<'a> {
    pub fn new(agents: &'a [&'a dyn Agent], files: &[(&str, &str)]) -> Result<Self> {
        // Codex refuses to set up its tools when its home is in the system's temp directory.
        let parent = get_repository_root().join("target");
        fs::create_dir_all(&parent)?;
        let homes = tempfile::tempdir_in(parent)?;
        // Outside this repository, whose AGENTS.md pi would add to its prompt.
        let project = tempfile::tempdir()?;
        let dir = project.path().to_owned();
        let trial = Self { model: ScriptedModel::start([]), dir, agents, homes, _project: project };
        files.iter().try_for_each(|(path, text)| write_file(&trial.dir.join(path), text))?;
        trial.commit()?;
        Ok(trial)
    }

    pub fn commit(&self) -> Result<()> {
        commit_all_files(&self.dir)
    }

    /// Each agent's samples, after one warm-up round. Agents are interleaved, so that noise affects all equally.
    pub fn run_rounds<T>(&self, runs: usize, sample: impl Fn(&dyn Agent) -> Result<T>) -> Result<Vec<Vec<T>>> {
        let mut samples: Vec<Vec<T>> = self.agents.iter().map(|_| Vec::new()).collect();
        for round in 0..=runs {
            for (agent, samples) in self.agents.iter().zip(&mut samples) {
                let value = sample(*agent)?;
                samples.extend((round > 0).then_some(value));
            }
        }
        Ok(samples)
    }

    /// Runs `agent` with a script of `actions` followed by the final answer.
    pub fn run_actions(&self, agent: &dyn Agent, actions: &[Action]) -> Result<TrialResult> {
        let actions = actions.iter().chain([&Action::Answer]).enumerate();
        self.run_steps(agent, &[], actions.map(|(number, action)| agent.create_step(number, *action)).collect())
    }

    pub fn run_steps(&self, agent: &dyn Agent, flags: &[&str], steps: Vec<Step>) -> Result<TrialResult> {
        let (time_sender, replied) = mpsc::channel();
        let timed = |step: Step| {
            let time_sender = time_sender.clone();
            computed(move |_| {
                let _ = time_sender.send(Instant::now());
                step.clone()
            })
        };
        self.model.load_script(Script { steps: steps.into_iter().map(timed).collect(), ..Script::default() });

        let home = self.homes.path().join(agent.name());
        let mut command = agent.create_command(&home, &format!("{}/v1", self.model.get_url()))?;
        self.model.isolate_command(command.env("HOME", &home), ModelApi::OpenAi, &home.join("kairo"));
        let run = measure(command.current_dir(&self.dir).args(flags).arg(TASK))?;
        ensure!(self.model.count_remaining_steps() == 0, "{} exited before the last scripted step", agent.name());

        let requests = self.model.get_requests();
        Ok(TrialResult {
            run,
            received: requests.iter().map(|request| request.received).collect(),
            replied: replied.try_iter().collect(),
            last_request: requests.last().map(|request| request.body.to_string()).unwrap_or_default(),
        })
    }
}
