//! Tells the model which of its changes the user has undone.

use std::sync::Arc;

use async_trait::async_trait;

use crate::pipeline::{Extension, Input};
use crate::turn::join_names;
use crate::undo::UNDONE_KEY;
use crate::{Turn, TurnError, prompts};

pub(super) struct UndoNotice;

#[async_trait]
impl Extension for UndoNotice {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        if let Some(names) = turn.load_thread_value::<Vec<String>>(UNDONE_KEY).filter(|names| !names.is_empty()) {
            input.context.push(prompts::render_template(prompts::UNDONE, &[("files", &join_names(&names))]));
            turn.store_thread_value(UNDONE_KEY, &Vec::<String>::new());
        }
        Ok(())
    }
}
