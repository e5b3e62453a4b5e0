//! Searches threads by message text.

use kairo_protocol::ThreadSummary;

use super::ThreadStore;
use crate::Result;

impl ThreadStore {
    /// Returns the threads whose title or user and assistant messages contain every word of `query`, ignoring case.
    pub fn search(&self, query: &str) -> Result<Vec<ThreadSummary>> {
        let query = query.to_lowercase();
        let mut found = Vec::new();
        for summary in self.list(None)? {
            if self.has_words(&summary, query.split_whitespace().collect())? {
                found.push(summary);
            }
        }
        Ok(found)
    }

    fn has_words(&self, thread: &ThreadSummary, mut missing: Vec<&str>) -> Result<bool> {
        let connection = self.connection.lock();
        let mut statement = connection.prepare_cached(
            "SELECT json ->> 'text' FROM messages
             WHERE thread = ? AND json_valid(json) AND json ->> 'role' IN ('user', 'assistant')",
        )?;
        let mut messages = statement.query_map([&thread.id], |row| row.get::<_, String>(0))?;
        let mut text = thread.title.clone();
        loop {
            // SQLite folds the case of ASCII letters only.
            let lowercase = text.to_lowercase();
            missing.retain(|word| !lowercase.contains(word));
            if missing.is_empty() {
                return Ok(true);
            }
            let Some(next) = messages.next() else { return Ok(false) };
            text = next.unwrap_or_default();
        }
    }
}
