//! Announces plan mode in the user message, so that the cached prefix is unchanged. `ToolContext` enforces the mode.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_protocol::Mode;

use crate::pipeline::{Extension, Input};
use crate::{Turn, TurnError, prompts};

pub(super) struct ModeNotice;

#[async_trait]
impl Extension for ModeNotice {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        let last_notice = input.transcript.messages().iter().rev().find_map(|message| {
            [prompts::PLAN_MODE, prompts::PLAN_MODE_OVER].into_iter().find(|notice| message.text.contains(notice))
        });
        if turn.mode() == Mode::Plan {
            input.context.push(prompts::PLAN_MODE.to_owned());
        } else if last_notice == Some(prompts::PLAN_MODE) {
            input.context.push(prompts::PLAN_MODE_OVER.to_owned());
        }
        Ok(())
    }
}
