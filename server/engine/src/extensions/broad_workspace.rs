//! Asks for approval before using the home directory or one of its ancestors as the workspace.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use kairo_exec::policy::contains_home_directory;
use kairo_protocol::{Ending, Question, QuestionKind};
use kairo_store::Grant;

use crate::pipeline::{Call, Extension, Input, Next};
use crate::tools::ToolOutput;
use crate::{Turn, TurnError};

#[derive(Default)]
pub(super) struct BroadWorkspace {
    is_confirmed: AtomicBool,
}

impl BroadWorkspace {
    async fn confirm_workspace(&self, turn: &Turn) -> Result<(), TurnError> {
        if self.is_confirmed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let root = turn.project().workspace().root();
        if contains_home_directory(root) && !turn.load_grants().contains(&Grant::BroadWorkspace) {
            let text = format!("Work in {}, where Kairo could change all of your files?", root.display());
            let question = Question::new(QuestionKind::OutsideWorkspace, text);
            if !turn.request_grants(question, &[Grant::BroadWorkspace]).await {
                if turn.is_cancelled() {
                    return Err(TurnError::cancelled());
                }
                let message = format!("{} holds all of your files; start Kairo in a project directory", root.display());
                return Err(TurnError::new(Ending::BadRequest, message));
            }
        }
        self.is_confirmed.store(true, Ordering::Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Extension for BroadWorkspace {
    async fn enrich_input(&self, turn: &Arc<Turn>, _input: &mut Input<'_>) -> Result<(), TurnError> {
        self.confirm_workspace(turn).await
    }

    async fn execute_tool(&self, turn: &Arc<Turn>, call: Call, next: Next<'_>) -> Result<ToolOutput, TurnError> {
        self.confirm_workspace(turn).await?;
        next.run(call).await
    }
}
