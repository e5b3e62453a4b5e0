//! Decides which tools a step offers.

use std::sync::Arc;

use async_trait::async_trait;

use crate::pipeline::{Extension, Step};
use crate::{Turn, TurnError};

const TOOLS_KEY: &str = "tools";

/// Offers the tools that the engine had when the thread began, since changing them invalidates the prompt cache.
pub(super) struct ToolSelection;

#[async_trait]
impl Extension for ToolSelection {
    async fn inject_tools(&self, turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        let tools = step.pipeline.tools();
        let names = turn.load_thread_value::<Vec<String>>(TOOLS_KEY).unwrap_or_else(|| {
            let names = tools.iter().map(|tool| tool.spec().name.clone()).collect();
            turn.store_thread_value(TOOLS_KEY, &names);
            names
        });
        step.tools.extend(tools.iter().filter(|tool| names.contains(&tool.spec().name)).cloned());
        Ok(())
    }
}

/// Removes the tools that the worker may not use, including those added by extensions.
pub(super) struct WorkerToolFilter;

#[async_trait]
impl Extension for WorkerToolFilter {
    async fn inject_tools(&self, _turn: &Arc<Turn>, step: &mut Step<'_>) -> Result<(), TurnError> {
        step.tools.retain(|tool| step.worker.may_use(&tool.spec().name, tool.effect()));
        Ok(())
    }
}
