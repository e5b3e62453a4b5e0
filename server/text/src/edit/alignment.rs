//! The mapping from an edit's lines to the file's rows.

use std::ops::Range;

/// An edit as whole lines, without their endings.
pub(super) struct Alignment {
    pub old: Vec<String>,
    pub new: Vec<String>,
    /// The file's row for each old line; none for a blank line that the file lacks.
    pub rows: Vec<Option<usize>>,
}

impl Alignment {
    pub fn row_range(&self) -> Range<usize> {
        let mut rows = self.rows.iter().flatten();
        let first = rows.next().copied().unwrap_or_default();
        first..rows.next_back().unwrap_or(&first) + 1
    }
}
