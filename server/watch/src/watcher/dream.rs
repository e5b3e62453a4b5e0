//! The dream: the model extracts long-term facts from the daily logs, and they are added to the memory topics.

use anyhow::{Context, Result};
use kairo_protocol::watch::{DreamReport, LogEntry};
use kairo_store::{Addition, Memory, get_local_date, truncate_with_ellipsis};
use kairo_text::secrets::Masker;
use serde::Deserialize;
use serde_json::{Value, json};

use super::model_client::{BackgroundModelClient, BackgroundRequestError};
use crate::Watcher;
use crate::state::{Component, get_unix_time};

const INSTRUCTIONS: &str = include_str!("../prompts/dream.md");
/// The kind of log entry that may contain untrusted text. These entries are never added to memory, because the agent
/// reads memory and has tools.
pub(crate) const GITHUB_LOG_KIND: &str = "github";
const ENTRY_BYTES: usize = 1400;
const MAX_FACT_CHARS: usize = 400;
const MAX_SUMMARY_CHARS: usize = 100;

#[derive(Deserialize)]
struct DreamReply {
    topics: Vec<Addition>,
}

fn build_schema() -> Value {
    let topic = json!({
        "type": "object",
        "properties": {
            "topic": {"type": "string", "maxLength": 40},
            "summary": {"type": "string", "maxLength": MAX_SUMMARY_CHARS},
            "facts": {"type": "array", "items": {"type": "string", "maxLength": MAX_FACT_CHARS}, "maxItems": 8},
        },
        "required": ["topic", "summary", "facts"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": {"topics": {"type": "array", "items": topic, "maxItems": 8}},
        "required": ["topics"],
        "additionalProperties": false,
    })
}

impl Watcher {
    /// Consolidates all pending log entries, including today's.
    pub async fn run_dream(&self) -> Result<DreamReport> {
        self.run_dream_with_lock(true).await
    }

    /// Unless `is_requested`, skips today's log, which is consolidated at midnight.
    pub(crate) async fn run_dream_with_lock(&self, is_requested: bool) -> Result<DreamReport> {
        let _lock = self.acquire_lock("dream.lock").await?;
        let result =
            self.consolidate_logs(is_requested).await.context("the dream failed; its logs are kept for the next run");
        if result.as_ref().is_err_and(is_server_busy) {
            return result;
        }
        let problem = result.as_ref().err().map(|error| format!("{error:#}"));
        let has_consolidated = result.as_ref().is_ok_and(|report| !report.days.is_empty());
        self.update_state(move |state| {
            state.set_problem(Component::Dream, problem);
            state.last_dream = has_consolidated.then(get_unix_time).or(state.last_dream);
        })
        .await?;
        result
    }

    async fn consolidate_logs(&self, is_requested: bool) -> Result<DreamReport> {
        let mut report = DreamReport::default();
        let mut entries = self
            .run_blocking(|shared| Ok(shared.memory.recover().and_then(|()| shared.memory.load_pending_entries())?))
            .await?;
        entries.retain(|entry| is_requested || entry.day != get_local_date());
        if entries.is_empty() {
            return Ok(report);
        }
        let client = self.create_model_client("dream", is_requested).await?;
        let masker = self.refresh_masker().await?;
        let mut byte_budget = client.get_input_byte_budget() * 2 / 3;
        while !entries.is_empty() {
            let mut used_bytes = 0;
            let fitting = entries.iter().take_while(|entry| {
                used_bytes += entry.day.len() + entry.text.len().min(ENTRY_BYTES);
                used_bytes <= byte_budget
            });
            let count = fitting.count().max(1);
            let additions = match extract_additions(&client, &self.shared.memory, &entries[..count], &masker).await {
                Err(error) if count > 1 && matches!(error.downcast_ref(), Some(BackgroundRequestError::TooLong)) => {
                    byte_budget = used_bytes.min(byte_budget) / 2;
                    continue;
                }
                result => result?,
            };
            let batch: Vec<LogEntry> = entries.drain(..count).collect();
            report.days.extend(batch.iter().map(|entry| entry.day.clone()));
            let topics = self.run_blocking(move |shared| Ok(shared.memory.consolidate(&batch, additions)?)).await?;
            report.topics.extend(topics);
        }
        report.days.dedup();
        report.topics.sort();
        report.topics.dedup();
        Ok(report)
    }
}

pub(crate) fn is_server_busy(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(BackgroundRequestError::ServerBusy))
}

/// Returns the masked additions to memory for `entries`.
async fn extract_additions(
    client: &BackgroundModelClient,
    memory: &Memory,
    entries: &[LogEntry],
    masker: &Masker,
) -> Result<Vec<Addition>> {
    let entries: Vec<_> = entries.iter().filter(|entry| strip_kind_prefix(entry, GITHUB_LOG_KIND).is_none()).collect();
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let mask_and_truncate = |text: &str, bytes| truncate_with_ellipsis(&masker.mask(text), bytes);
    let log: String = entries
        .iter()
        .map(|entry| format!("- {} {}\n", entry.day, mask_and_truncate(&entry.text, ENTRY_BYTES)))
        .collect();
    let names: Vec<String> = memory.load_topics()?.into_iter().map(|topic| topic.name).collect();
    let related = memory.recall(&log, client.get_input_byte_budget() / 6)?;
    let known_facts: String = related.iter().map(|fact| format!("- {}: {}\n", fact.topic, fact.text)).collect();
    let names = mask_and_truncate(&names.join(", "), client.get_input_byte_budget() / 6);
    let input = format!("Existing topics: {names}\n\nKnown already:\n{}\nLog:\n{log}", masker.mask(&known_facts));
    let DreamReply { mut topics } = client.request_json(INSTRUCTIONS, input, build_schema()).await?;

    // If the model returns no facts, retain the task entries so that the task history is not lost.
    if topics.iter().flat_map(|topic| &topic.facts).all(|fact| fact.trim().is_empty()) {
        let tasks =
            entries.iter().filter_map(|entry| Some(format!("{}: {}", entry.day, strip_kind_prefix(entry, "task")?)));
        topics = vec![Addition { topic: "history".into(), summary: "Finished tasks".into(), facts: tasks.collect() }];
    }
    let masked = topics.iter().map(|addition| Addition {
        topic: masker.mask(&addition.topic).into_owned(),
        summary: mask_and_truncate(&addition.summary, MAX_SUMMARY_CHARS * 3),
        facts: addition.facts.iter().map(|fact| mask_and_truncate(fact, ENTRY_BYTES)).collect(),
    });
    Ok(masked.collect())
}

/// Returns the text after the time and the kind, if `entry` has this `kind`.
fn strip_kind_prefix<'a>(entry: &'a LogEntry, kind: &str) -> Option<&'a str> {
    entry.text.split_once(' ')?.1.strip_prefix(kind)?.strip_prefix(": ")
}
