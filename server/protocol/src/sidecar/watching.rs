//! Watcher notifications for editors. Findings are published as standard diagnostics.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::watch::Nudge;

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
pub struct NudgesParams {
    pub folder: String,
    /// Newest first. They replace those that the editor holds.
    pub nudges: Vec<Nudge>,
}

#[derive(Clone, Debug, Serialize, Deserialize, TS)]
#[ts(optional_fields)]
pub struct DismissParams {
    pub folder: Option<String>,
    /// The ID of a nudge or a finding.
    pub id: String,
}
