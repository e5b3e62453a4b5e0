//! What a solver and the model said to each other, in llama-server's or Ollama's wire format.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::shell::write_file;

const RAW_FILE: &str = "transcript.json";

/// One request and its response, which may have been cut short.
#[derive(Default, Serialize, Deserialize)]
pub struct Generation {
    pub request: Value,
    pub status: u16,
    pub content_type: String,
    pub response: String,
}

#[derive(Clone, Copy, Default)]
pub struct TokenCounts {
    /// Prompt tokens that were not in the server's cache. Ollama does not say, so its count includes them.
    pub read: u64,
    pub generated: u64,
}

impl Generation {
    fn parse_frames(&self) -> impl Iterator<Item = Value> {
        self.response.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok())
    }

    pub fn count_tokens(&self) -> TokenCounts {
        let read_counts = |frame: &Value| {
            let counts = [
                (&frame["timings"], "prompt_n", "predicted_n"),
                (&frame["usage"], "prompt_tokens", "completion_tokens"),
                (frame, "prompt_eval_count", "eval_count"),
            ];
            counts.into_iter().find_map(|(object, read, generated)| {
                Some(TokenCounts { read: object[read].as_u64()?, generated: object[generated].as_u64()? })
            })
        };
        let reported = self.parse_frames().filter_map(|frame| read_counts(&frame)).last();
        // Ollama sends one frame for each token, and counts only in the last.
        reported.unwrap_or_else(|| TokenCounts { read: 0, generated: self.parse_frames().count() as u64 })
    }

    fn join_reply(&self) -> String {
        let mut text = String::new();
        for frame in self.parse_frames() {
            let choice = &frame["choices"][0];
            for message in [&choice["delta"], &choice["message"], &frame["message"]] {
                text.push_str(&format_message(message));
            }
        }
        text
    }
}

fn format_message(message: &Value) -> String {
    let parts = ["reasoning_content", "thinking", "content", "tool_calls"].map(|field| match &message[field] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    });
    parts.concat()
}

/// Writes the raw exchanges, and a text in which each request shows only the messages that are new.
pub fn write_transcript(directory: &Path, generations: &[Generation]) -> Result<()> {
    let (mut text, mut previous): (_, &[Value]) = (String::new(), &[]);
    for (number, generation) in (1..).zip(generations) {
        let messages = generation.request["messages"].as_array().map_or(&[][..], Vec::as_slice);
        let shared_count = messages.iter().zip(previous).take_while(|(new, old)| new == old).count();
        writeln!(text, "======== request {number}, after {shared_count} messages of the previous one")?;
        for message in &messages[shared_count..] {
            writeln!(text, "---- {}\n{}", message["role"].as_str().unwrap_or_default(), format_message(message))?;
        }
        let TokenCounts { read, generated } = generation.count_tokens();
        writeln!(text, "---- reply: {read} tokens read, {generated} generated\n{}", generation.join_reply())?;
        previous = messages;
    }
    write_file(&directory.join("transcript.txt"), text)?;
    write_file(&directory.join(RAW_FILE), serde_json::to_vec(generations)?)
}

/// Empty if `directory` has no transcript.
pub fn read_transcript(directory: &Path) -> Result<Vec<Generation>> {
    let path = directory.join(RAW_FILE);
    Ok(if path.exists() { serde_json::from_slice(&fs::read(path)?)? } else { Vec::new() })
}
