//! The watcher and memory.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WatchSettings {
    /// The seconds between ticks, which is also the minimum interval between background model requests.
    pub tick_seconds: NonZeroU32,
    /// The days without a review after which a pull request is stale.
    pub stale_days: u32,
    /// Post the model's comments on pull requests while you are away, instead of keeping them as drafts.
    pub auto_comment: bool,
    /// Send a desktop notification for a nudge while you are away.
    pub notifications: bool,
    /// What an editor does when no `kairo watch` runs.
    pub editor_watch: EditorWatch,
    /// Log finished tasks, and give the agent the remembered facts that are relevant to a message.
    pub memory: bool,
}

impl Default for WatchSettings {
    fn default() -> Self {
        Self {
            tick_seconds: const { NonZeroU32::new(300).unwrap() },
            stale_days: 5,
            auto_comment: false,
            notifications: true,
            editor_watch: EditorWatch::Scan,
            memory: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EditorWatch {
    Off,
    /// Scanners and pull requests, with no model.
    Scan,
    /// The tick model and the nightly dream too.
    Model,
}
