//! How a task is routed, bounded and checked.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentSettings {
    /// Whether the supervisor asks the model only when no rule decides, or always.
    pub routing: Routing,
    /// Run the reviewer after each turn that changed files.
    pub auto_review: bool,
    /// The maximum number of model requests in one turn.
    pub max_steps: u32,
    /// Run the project's tests after a change, and before a task about failing tests.
    pub verify: bool,
    /// The timeout in seconds for one run of the detected tests; multiplied by four for a compiled language.
    pub verify_timeout: u32,
    /// A command that must pass before a turn that changed files is done.
    pub check: Option<String>,
    /// The maximum number of retries by the worker after a failing check or failing tests.
    pub check_retries: u32,
    /// The most fresh attempts at one task. By default 1, or where tests can choose and the model is local, 4 (8 to 17 with the `edits` protocol).
    pub attempts: Option<NonZeroU32>,
    /// For a reported bug that no test covers, have the model write a reproduction first.
    pub reproduce: bool,
    /// The maximum number of thinking tokens in one reply before the model is told to act.
    pub thinking_budget: u32,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            routing: Routing::Rules,
            auto_review: false,
            max_steps: 100,
            verify: true,
            verify_timeout: 30,
            check: None,
            check_retries: 3,
            attempts: None,
            reproduce: false,
            thinking_budget: 4_096,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Routing {
    Rules,
    Model,
}
