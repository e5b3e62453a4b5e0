//! Message context, shared by all front ends: slash commands, mentions, rules and skills.

mod commands;
mod complete;
mod files;
mod mentions;
mod rules;
mod skills;
mod syntax;

use std::sync::Arc;

pub use self::commands::split_command_arguments;
pub(crate) use self::rules::filter_unsent_rules;
pub use self::syntax::list_mention_targets;

use crate::pipeline::Extension;
pub use crate::pipeline::SlashCommand;

/// The order matters: a command's text may contain mentions, and a mentioned file may have rules.
pub(crate) fn create_extensions() -> [Arc<dyn Extension>; 3] {
    [Arc::new(commands::Commands), Arc::new(mentions::Mentions), Arc::new(rules::Rules::default())]
}
