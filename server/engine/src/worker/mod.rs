//! Worker definitions. A worker is plain data, so adding one needs no change to the graph.

mod worker_file;

use kairo_config::Protocol;
use kairo_models::model::Model;
use kairo_protocol::Effect;

use crate::prompts;

pub(crate) const CODER: &str = "coder_agent";
pub(crate) const EXPLORER: &str = "explorer_agent";
pub(crate) const REVIEWER: &str = "reviewer_agent";

pub(crate) const TERMINAL_TOOL: &str = "run_terminal_command";

/// Slash commands that name a worker, with the task to give it when the user adds none.
pub(crate) const WORKER_COMMANDS: [(&str, &str, &str); 2] =
    [("explore", EXPLORER, prompts::EXPLORE_TASK), ("review", REVIEWER, prompts::REVIEW_TASK)];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Worker {
    pub name: String,
    /// The description that the supervisor uses for routing.
    pub description: String,
    /// Its system prompt.
    pub instructions: String,
    /// Allowed tool names, where a trailing `*` matches any suffix. `None` allows all tools.
    pub tools: Option<Vec<String>>,
    pub read_only: bool,
    pub model: Option<String>,
    /// The step limit for one run, within the turn's step budget.
    pub max_steps: Option<u32>,
}

impl Worker {
    pub(crate) fn list_built_in() -> Vec<Self> {
        let worker = |name: &str, description: &str, instructions: &str, read_only| Self {
            name: name.to_owned(),
            description: description.to_owned(),
            instructions: instructions.to_owned(),
            read_only,
            ..Self::default()
        };
        vec![
            worker(CODER, "Changes code, runs commands and tests, and answers questions", prompts::CODER, false),
            worker(EXPLORER, "Finds and explains code, without changing it", prompts::EXPLORER, true),
            worker(REVIEWER, "Reviews a change for faults, without changing it", prompts::REVIEWER, true),
        ]
    }

    /// Finds `explorer_agent` by `explorer` too. The error lists the names.
    pub(crate) fn find<'a>(workers: &'a [Self], name: &str) -> Result<&'a Self, String> {
        let exact = workers.iter().find(|worker| worker.name == name);
        exact.or_else(|| workers.iter().find(|worker| worker.name.strip_suffix("_agent") == Some(name))).ok_or_else(
            || {
                let names: Vec<_> = workers.iter().map(|worker| worker.name.as_str()).collect();
                format!("there is no worker named {name}; the workers are {}", names.join(", "))
            },
        )
    }

    pub(crate) fn is_built_in(&self) -> bool {
        [CODER, EXPLORER, REVIEWER].contains(&self.name.as_str())
    }

    /// A worker with an explicit `tools` list uses the tools protocol on any model.
    pub(crate) fn get_protocol(&self, model: &dyn Model) -> Protocol {
        if self.tools.is_some() { Protocol::Tools } else { model.protocol() }
    }

    pub fn may_use(&self, name: &str, effect: Effect) -> bool {
        let matches =
            |pattern: &String| pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix));
        (!self.read_only || effect == Effect::Read || name == TERMINAL_TOOL && self.is_built_in())
            && self.tools.as_ref().is_none_or(|patterns| patterns.iter().any(matches))
    }
}
