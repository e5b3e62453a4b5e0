//! Tracks which lines of each file the model has read, so that it cannot overwrite unread content.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Turn;

/// The key of a counter that increments when earlier results leave the model's context.
const GENERATION_KEY: &str = "seen";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadState {
    Unread,
    /// Lines 1 through this one were read.
    Partial(usize),
    Complete,
    /// The file has changed since it was read.
    Stale,
}

#[derive(Clone, Serialize, Deserialize)]
struct ReadRecord {
    generation: u32,
    hash: String,
    /// The number of consecutive lines read, from line 1.
    lines: usize,
}

/// What one transcript has shown to its model. Clones share their records.
#[derive(Clone)]
pub(crate) struct ReadTracker {
    /// Set for the thread's own transcript, whose records are stored with the thread.
    turn: Option<Arc<Turn>>,
    records: Arc<Mutex<HashMap<String, ReadRecord>>>,
}

impl ReadTracker {
    pub fn for_thread(turn: Arc<Turn>) -> Self {
        Self { turn: Some(turn), records: Arc::default() }
    }

    /// A separate tracker that starts with this turn's reads so far.
    pub fn fork(&self) -> Self {
        Self { turn: None, records: Arc::new(Mutex::new(self.records.lock().clone())) }
    }

    /// Makes this turn's reads those of `other`.
    pub fn restore(&self, other: &Self) {
        let (mut records, generation) = (other.records.lock().clone(), self.load_read_generation());
        records.values_mut().for_each(|record| record.generation = generation);
        let replaced = std::mem::replace(&mut *self.records.lock(), records.clone());
        for (turn, name) in
            self.turn.iter().flat_map(|turn| replaced.keys().chain(records.keys()).map(move |name| (turn, name)))
        {
            turn.store_thread_value(&get_record_key(name), &records.get(name));
        }
    }

    /// Records that the model received `lines` (1-based) of the file `name`, whose full content is `text`.
    pub fn record_read(&self, name: &str, text: &str, lines: RangeInclusive<usize>) {
        let hash = hash_text(text);
        let read_line_count =
            self.load_read_record(name).filter(|record| record.hash == hash).map_or(0, |record| record.lines);
        let lines = if *lines.start() <= read_line_count.saturating_add(1) {
            read_line_count.max(*lines.end())
        } else {
            read_line_count
        };
        let record =
            ReadRecord { generation: self.load_read_generation(), hash, lines: lines.min(text.lines().count()) };
        self.turn.iter().for_each(|turn| turn.store_thread_value(&get_record_key(name), &record));
        self.records.lock().insert(name.to_owned(), record);
    }

    /// Invalidates all read records. Called when earlier results leave the model's context.
    pub(crate) fn invalidate_reads(&self) {
        self.records.lock().clear();
        self.turn.iter().for_each(|turn| turn.store_thread_value(GENERATION_KEY, &(self.load_read_generation() + 1)));
    }

    pub(crate) fn get_read_state(&self, name: &str, text: &str) -> ReadState {
        match self.load_read_record(name) {
            None => ReadState::Unread,
            Some(record) if record.hash != hash_text(text) => ReadState::Stale,
            Some(record) if record.lines == 0 && !text.is_empty() => ReadState::Unread,
            Some(record) if record.lines < text.lines().count() => ReadState::Partial(record.lines),
            Some(_) => ReadState::Complete,
        }
    }

    fn load_read_record(&self, name: &str) -> Option<ReadRecord> {
        let record = self.records.lock().get(name).cloned();
        record
            .or_else(|| self.turn.as_ref()?.load_thread_value(&get_record_key(name)))
            .filter(|record| self.turn.is_none() || record.generation == self.load_read_generation())
    }

    fn load_read_generation(&self) -> u32 {
        self.turn.as_ref().and_then(|turn| turn.load_thread_value(GENERATION_KEY)).unwrap_or_default()
    }
}

fn get_record_key(file: &str) -> String {
    format!("{GENERATION_KEY}:{file}")
}

fn hash_text(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}
