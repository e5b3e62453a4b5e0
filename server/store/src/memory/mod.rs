//! A project's memory, as Markdown that the user may edit: daily logs, topics, and an index of the topics.
//!
//! Kairo only appends to these files, so it never overwrites a manual edit, and no model reply can delete a fact.

mod log;
mod recall;
#[cfg(test)]
mod tests;
mod topics;

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kairo_protocol::watch::{LogEntry, MemoryContents, Topic};
use kairo_text::encoding::{self, Encoding};
use serde::{Deserialize, Serialize};

pub use self::log::get_local_date;
pub use self::recall::Fact;
pub use self::topics::{Addition, sanitize_topic_name};
use crate::versioned_json::read_if_exists;
use crate::{Lock, Result, StoreError, VersionedJsonFile, create_private_directory};

const FORMAT_VERSION: u32 = 1;
const REMEMBERED_TOPIC: &str = "remembered";

#[derive(Clone)]
pub struct Memory {
    directory: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Progress {
    /// The hashes of consolidated log lines, by day. Unlike line indexes, hashes stay valid when the log is edited.
    folded: BTreeMap<String, String>,
    /// Saved together with `folded` and cleared after the topics are written, for crash recovery.
    unwritten: Vec<Addition>,
}

impl Memory {
    /// `project` is the project's subdirectory of the state directory. Performs no I/O.
    pub fn new(project: &Path) -> Self {
        Self { directory: project.join("memory") }
    }

    /// Adds `fact` to a topic immediately, without a model request.
    pub fn remember(&self, fact: &str) -> Result<()> {
        let summary = "What you asked Kairo to remember".to_owned();
        let addition = Addition { topic: REMEMBERED_TOPIC.to_owned(), summary, facts: vec![fact.to_owned()] };
        self.consolidate(&[], vec![addition]).map(drop)
    }

    /// Applies `additions` and marks `entries` as consolidated, atomically. Returns the topics that gained a fact.
    pub fn consolidate(&self, entries: &[LogEntry], additions: Vec<Addition>) -> Result<Vec<String>> {
        create_private_directory(&self.directory.join(topics::DIRECTORY))?;
        let _lock = Lock::acquire(&self.directory.join("writing.lock"))?;
        let unwritten = self.get_progress_file().update(|progress| {
            for entry in entries {
                progress.folded.entry(entry.day.clone()).or_default().push_str(&log::hash_entry(&entry.text));
            }
            progress.unwritten.extend(additions);
            progress.unwritten.clone()
        })?;
        let changed = topics::apply_additions(&self.directory, &unwritten)?;
        self.get_progress_file().update(|progress| progress.unwritten.clear())?;
        Ok(changed)
    }

    /// Completes a consolidation that a crash interrupted.
    pub fn recover(&self) -> Result<()> {
        if !self.get_progress_file().read()?.unwritten.is_empty() {
            self.consolidate(&[], Vec::new())?;
        }
        Ok(())
    }

    pub fn load_contents(&self) -> Result<MemoryContents> {
        Ok(MemoryContents {
            folder: self.directory.display().to_string(),
            index: self.load_index()?,
            topics: self.load_topics()?,
            pending: self.load_pending_entries()?,
        })
    }

    pub fn load_index(&self) -> Result<String> {
        Ok(read_markdown_file(&self.directory.join(topics::INDEX_FILE_NAME))?.0)
    }

    pub fn load_topics(&self) -> Result<Vec<Topic>> {
        let read = |(name, path): (String, PathBuf)| Ok(Topic { name, text: read_markdown_file(&path)?.0 });
        list_markdown_files(&self.directory.join(topics::DIRECTORY))?.into_iter().map(read).collect()
    }

    fn get_progress_file(&self) -> VersionedJsonFile<Progress> {
        VersionedJsonFile::new(self.directory.join("progress.json"), FORMAT_VERSION)
    }
}

/// Returns the Markdown files in `directory`, by name.
fn list_markdown_files(directory: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeMap::new()),
        result => result.map_err(StoreError::io(directory))?,
    };
    let named = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().to_str()?.strip_suffix(".md")?.to_owned();
        (!name.starts_with('.') && entry.path().is_file()).then(|| (name, entry.path()))
    });
    Ok(named.collect())
}

/// A missing file is read as empty.
fn read_markdown_file(path: &Path) -> Result<(String, Encoding)> {
    let bytes = read_if_exists(path)?.unwrap_or_default();
    encoding::decode(&bytes).ok_or_else(|| StoreError::io(path)(std::io::Error::other("it is not text")))
}

/// Returns `text` on one line without control characters, so that it cannot inject an entry or a terminal escape.
pub fn to_single_line(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Returns the lines of `markdown` that are not blank or headings, without list markers.
fn extract_statements(markdown: &str) -> impl Iterator<Item = &str> {
    let lines = markdown.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        line.strip_prefix(['-', '*']).filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(line).trim()
    })
}

/// Mask `text` first: a truncated secret is no longer detected.
pub fn truncate_with_ellipsis(text: &str, max_bytes: usize) -> String {
    let end = text.floor_char_boundary(max_bytes);
    if end == text.len() { text.to_owned() } else { format!("{}…", &text[..end]) }
}
