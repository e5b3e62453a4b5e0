//! An open document: its text, its modification state, and the anchors that track ranges across edits.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Instant, SystemTime};

use parking_lot::Mutex;
use ropey::Rope;

use crate::lsp::text::{Edit, compute_minimal_edits};

pub struct Document {
    /// The URI exactly as the editor sent it.
    pub uri: String,
    /// Canonical, or relative for a document with a non-`file:` URI.
    pub path: PathBuf,
    pub language: String,
    pub version: i32,
    pub text: Rope,
    pub state: DocumentState,
    /// When the user last saved their own changes.
    pub user_save_time: Option<Instant>,
    /// The text and state that will result from Kairo's pending edit.
    expected: Option<(Rope, DocumentState)>,
    anchors: Vec<Weak<Anchor>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DocumentState {
    /// The text matched the file when the file had this stamp.
    Saved(FileStamp),
    ChangedByKairo,
    ChangedByUser,
}

/// A file's modification time and size; `None` if the file does not exist.
type FileStamp = Option<(SystemTime, u64)>;

/// A byte range that tracks edits. It becomes `None` when an edit crosses one of its boundaries.
pub type Anchor = Mutex<Option<Range<usize>>>;

impl Document {
    pub fn new(uri: String, path: PathBuf, language: String, version: i32, text: &str) -> Self {
        let (text, state) = (Rope::from(text), DocumentState::ChangedByUser);
        Self { uri, path, language, version, text, state, user_save_time: None, expected: None, anchors: Vec::new() }
    }

    pub fn apply_change(&mut self, range: Range<usize>, text: &str) {
        self.move_anchors(&range, text);
        let start = self.text.byte_to_char(range.start);
        self.text.remove(start..self.text.byte_to_char(range.end));
        self.text.insert(start, text);
        let reached = self.expected.take_if(|(expected, _)| *expected == self.text);
        self.state = reached.map_or(DocumentState::ChangedByUser, |(_, state)| state);
    }

    pub fn create_anchor(&mut self, range: Range<usize>) -> Arc<Anchor> {
        let anchor = Arc::new(Mutex::new(Some(range)));
        self.anchors.push(Arc::downgrade(&anchor));
        anchor
    }

    fn move_anchors(&mut self, range: &Range<usize>, text: &str) {
        self.anchors.retain(|anchor| anchor.strong_count() > 0);
        if self.anchors.is_empty() {
            return;
        }
        // An editor may send whole lines, or the whole text, for a small change.
        let edits = compute_minimal_edits(&self.text.byte_slice(range.clone()).to_string(), text);
        for anchor in self.anchors.iter().filter_map(Weak::upgrade) {
            let mut anchor = anchor.lock();
            for Edit { range: edit_range, text } in edits.iter().rev() {
                let replaced = range.start + edit_range.start..range.start + edit_range.end;
                *anchor = anchor.take().and_then(|anchor| adjust_range(anchor, replaced, text.len()));
            }
        }
    }

    /// Attributes the upcoming changes that result in `text` to Kairo.
    pub fn set_expected_text(&mut self, text: &str) {
        // A change attributed to the user may have been a reload from disk.
        self.compare_with_disk();
        let has_user_edits = self.state == DocumentState::ChangedByUser;
        let state = if has_user_edits { self.state } else { DocumentState::ChangedByKairo };
        self.expected = Some((Rope::from(text), state));
    }

    /// Returns whether the buffer has reached the expected text, or matches it now apart from line endings.
    pub fn check_expected_text(&mut self) -> bool {
        let current_text = &self.text;
        let reached =
            self.expected.take_if(|(expected, _)| has_same_lines(&expected.to_string(), &current_text.to_string()));
        self.state = reached.map_or(self.state, |(_, state)| state);
        self.expected.is_none()
    }

    pub fn has_expected_text(&self) -> bool {
        self.expected.is_some()
    }

    pub fn clear_expected_text(&mut self) {
        self.expected = None;
    }

    /// Returns whether the file on disk matches the buffer text.
    pub fn compare_with_disk(&mut self) -> bool {
        if self.path.is_relative() {
            return false;
        }
        let stamp = read_file_stamp(&self.path);
        if self.state == DocumentState::Saved(stamp) {
            return true;
        }
        let (disk, text) = (read_text(&self.path), self.text.to_string());
        // Kairo's edit may change only line endings.
        let is_same =
            if self.state == DocumentState::ChangedByKairo { disk == text } else { has_same_lines(&disk, &text) };
        if is_same {
            self.state = DocumentState::Saved(stamp);
        }
        is_same
    }

    /// `didSave` may arrive after further edits, so compare with the file on disk.
    pub fn handle_save(&mut self) {
        if self.state == DocumentState::ChangedByUser {
            self.user_save_time = Some(Instant::now());
        }
        if has_same_lines(&read_text(&self.path), &self.text.to_string()) {
            self.state = DocumentState::Saved(read_file_stamp(&self.path));
        }
    }

    /// Whether the buffer is unmodified, but its file has changed and the editor has not reloaded it yet.
    pub fn is_outdated(&mut self) -> bool {
        matches!(self.state, DocumentState::Saved(_)) && !self.compare_with_disk()
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        self.anchors.iter().filter_map(Weak::upgrade).for_each(|anchor| *anchor.lock() = None);
    }
}

/// Adjusts `anchor` for an edit. Text inserted at either boundary is excluded from the range.
pub fn adjust_range(anchor: Range<usize>, replaced: Range<usize>, inserted_len: usize) -> Option<Range<usize>> {
    let shift = |offset: usize| offset + inserted_len - replaced.len();
    if replaced.end <= anchor.start {
        Some(shift(anchor.start)..shift(anchor.end))
    } else if replaced.start >= anchor.end {
        Some(anchor)
    } else {
        (anchor.start <= replaced.start && replaced.end <= anchor.end).then(|| anchor.start..shift(anchor.end))
    }
}

fn read_file_stamp(path: &Path) -> FileStamp {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some((metadata.modified().ok()?, metadata.len()))
}

/// Returns an empty string if the file does not exist.
pub fn read_text(path: &Path) -> String {
    let bytes = read_file_stamp(path).and_then(|_| std::fs::read(path).ok()).unwrap_or_default();
    kairo_text::encoding::decode(&bytes).unwrap_or_default().0
}

/// Ignores line endings, since editors normalize them and some add a trailing newline.
fn has_same_lines(left: &str, right: &str) -> bool {
    let lines = |text| str::lines(text).map(|line| line.trim_end_matches('\r'));
    lines(left).eq(lines(right)) || (left.trim().is_empty() && right.trim().is_empty())
}
