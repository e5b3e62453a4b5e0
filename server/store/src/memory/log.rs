//! The daily logs, `logs/DAY.md`, which any process appends to.

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::io::Write;

use jiff::Zoned;
use kairo_protocol::watch::LogEntry;

use super::{Memory, extract_statements, list_markdown_files, read_markdown_file, to_single_line};
use crate::{Result, StoreError, create_private_directory};

const DIRECTORY: &str = "logs";
const HASH_LENGTH: usize = 12;

/// The local date, as `2031-04-09`.
pub fn get_local_date() -> String {
    Zoned::now().date().to_string()
}

impl Memory {
    /// Adds a line such as `- 14:02 task: ...` to today's log for each text, which must be masked already.
    pub fn append_log(&self, kind: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let now = Zoned::now();
        let time = now.strftime("%H:%M");
        let lines: String =
            texts.into_iter().map(|text| format!("- {time} {kind}: {}\n", to_single_line(text.as_ref()))).collect();
        if lines.is_empty() {
            return Ok(());
        }
        create_private_directory(&self.directory.join(DIRECTORY))?;
        let path = self.directory.join(DIRECTORY).join(format!("{}.md", now.date()));
        let (existing, encoding) = read_markdown_file(&path)?;
        // An editor may have saved the log without its last line break.
        let separator = if existing.is_empty() || existing.ends_with('\n') { "" } else { "\n" };
        let lines = format!("{separator}{lines}");
        let bom_length = encoding.encode("").unwrap_or_default().len();
        let bytes = encoding.encode(&lines).map_or(lines.into_bytes(), |bytes| bytes[bom_length..].to_vec());
        let file = OpenOptions::new().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(&bytes)).map_err(StoreError::io(&path))
    }

    /// Returns the entries that no dream has consolidated, oldest first.
    pub fn load_pending_entries(&self) -> Result<Vec<LogEntry>> {
        let consolidated = self.get_progress_file().read()?.folded;
        let mut pending = Vec::new();
        for (day, path) in list_markdown_files(&self.directory.join(DIRECTORY))? {
            let hashes = consolidated.get(&day).map_or(&[][..], String::as_bytes);
            let hashes: HashSet<&[u8]> = hashes.chunks(HASH_LENGTH).collect();
            let content = read_markdown_file(&path)?.0;
            let unconsolidated =
                extract_statements(&content).filter(|text| !hashes.contains(hash_entry(text).as_bytes()));
            pending.extend(unconsolidated.map(|text| LogEntry { day: day.clone(), text: text.to_owned() }));
        }
        Ok(pending)
    }
}

pub(super) fn hash_entry(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..HASH_LENGTH].to_owned()
}
