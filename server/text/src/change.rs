//! Line-based change sets, from which diffs, editor edits, review and undo are derived.

use std::fmt::Write as _;
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};

use crate::lines::split_lines;
use crate::{ChangeKind, FileDiff};

/// The number of context lines on each side of a hunk.
const CONTEXT_LINES: usize = 3;

/// Replacements of whole lines, sorted and non-adjacent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChangeSet(Vec<Change>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The 0-based index of the first replaced line in the original text.
    pub line: usize,
    /// The byte offset of that line.
    pub offset: usize,
    pub removed: String,
    pub inserted: String,
}

impl Change {
    pub fn byte_range(&self) -> Range<usize> {
        self.offset..self.offset + self.removed.len()
    }

    pub fn line_range(&self) -> Range<usize> {
        self.line..self.line + count_lines(&self.removed)
    }
}

impl ChangeSet {
    pub fn between(before: &str, after: &str) -> Self {
        let (old, new) = (split_lines(before), split_lines(after));
        let (mut line, mut offset) = (0, 0);
        let change = |(removed, inserted): (Range<usize>, Range<usize>)| {
            offset += old[line..removed.start].iter().map(|line| line.len()).sum::<usize>();
            line = removed.start;
            Change { line, offset, removed: old[removed].concat(), inserted: new[inserted].concat() }
        };
        Self(find_changed_ranges(&old, &new).into_iter().map(change).collect())
    }

    pub fn changes(&self) -> &[Change] {
        &self.0
    }

    /// Returns `None` if `text` does not contain each change's `removed` text at its `offset`.
    pub fn apply(&self, text: &str) -> Option<String> {
        let mut result = String::with_capacity(text.len());
        let mut copied = 0;
        for change in &self.0 {
            text.get(change.byte_range()).filter(|found| *found == change.removed)?;
            result.push_str(&text[copied..change.offset]);
            result.push_str(&change.inserted);
            copied = change.byte_range().end;
        }
        Some(result + &text[copied..])
    }

    /// Returns the inverse change set.
    pub fn invert(&self) -> Self {
        let (mut line_delta, mut byte_delta) = (0, 0);
        let invert = |change: &Change| {
            let line = change.line.saturating_add_signed(line_delta);
            let offset = change.offset.saturating_add_signed(byte_delta);
            line_delta += count_lines(&change.inserted) as isize - change.line_range().len() as isize;
            byte_delta += change.inserted.len() as isize - change.removed.len() as isize;
            Change { line, offset, removed: change.inserted.clone(), inserted: change.removed.clone() }
        };
        Self(self.0.iter().map(invert).collect())
    }

    /// The changes, grouped as the unified diff groups them.
    pub fn hunks(&self) -> impl Iterator<Item = &[Change]> {
        self.0.chunk_by(|first, second| second.line - first.line_range().end <= 2 * CONTEXT_LINES)
    }

    /// Returns the hunks whose 0-based index satisfies `is_selected`.
    pub fn select(&self, is_selected: impl Fn(u32) -> bool) -> Self {
        let selected = (0..).zip(self.hunks()).filter(|(index, _)| is_selected(*index));
        Self(selected.flat_map(|(_, hunk)| hunk).cloned().collect())
    }

    /// Rebases these changes onto `other`, which applies to the same base text. Returns `None` if they overlap or their
    /// order is ambiguous. A change that is also in `other` is dropped.
    pub fn rebase(&self, other: &Self) -> Option<Self> {
        let mut rebased = Vec::new();
        let mut others = other.0.iter().zip(other.invert().0).peekable();
        // The end position of the last preceding change in `other`, before and after it is applied.
        let (mut lines, mut bytes) = ((0, 0), (0, 0));
        for change in &self.0 {
            while let Some((preceding, inverse)) = others.next_if(|(other, _)| comes_before(other, change)) {
                lines = (preceding.line_range().end, inverse.line_range().end);
                bytes = (preceding.byte_range().end, inverse.byte_range().end);
            }
            match others.peek() {
                Some((other, _)) if *other == change => continue,
                Some((other, _)) if !comes_before(change, other) => return None,
                _ => {}
            }
            let (line, offset) = (change.line - lines.0 + lines.1, change.offset - bytes.0 + bytes.1);
            rebased.push(Change { line, offset, ..change.clone() });
        }
        Some(Self(rebased))
    }

    fn count_changed_lines(&self) -> usize {
        self.0.iter().map(|change| change.line_range().len() + count_lines(&change.inserted)).sum()
    }

    /// Formats the hunks of a unified diff against `before`.
    fn format_unified(&self, before: &str) -> String {
        let old = split_lines(before);
        let mut text = String::new();
        let mut line_delta = 0;
        for hunk in self.hunks() {
            let start = hunk[0].line.saturating_sub(CONTEXT_LINES);
            let end = old.len().min(hunk[hunk.len() - 1].line_range().end + CONTEXT_LINES);
            let (mut body, mut next_line, mut new_length) = (String::new(), start, end - start);
            for change in hunk {
                push_prefixed_lines(&mut body, ' ', &old[next_line..change.line]);
                push_prefixed_lines(&mut body, '-', &old[change.line_range()]);
                push_prefixed_lines(&mut body, '+', &split_lines(&change.inserted));
                next_line = change.line_range().end;
                new_length = new_length + count_lines(&change.inserted) - change.line_range().len();
            }
            push_prefixed_lines(&mut body, ' ', &old[next_line..end]);
            let span = |start: usize, length: usize| format!("{},{length}", start + usize::from(length > 0));
            let (from, to) = (span(start, end - start), span(start.saturating_add_signed(line_delta), new_length));
            let _ = write!(text, "@@ -{from} +{to} @@\n{body}");
            line_delta += new_length as isize - (end - start) as isize;
        }
        text
    }
}

fn comes_before(first: &Change, second: &Change) -> bool {
    let end = first.byte_range().end;
    let both_insert = first.removed.is_empty() && second.removed.is_empty();
    let joins_lines = !first.inserted.is_empty() && !first.inserted.ends_with('\n');
    let repeats = |a: &Change, b: &Change| a.removed.is_empty() && b.inserted.contains(&a.inserted);
    let is_ambiguous = both_insert || joins_lines || repeats(first, second) || repeats(second, first);
    end < second.offset || (end == second.offset && !is_ambiguous)
}

fn count_lines(text: &str) -> usize {
    text.split_inclusive('\n').count()
}

fn push_prefixed_lines(body: &mut String, prefix: char, lines: &[&str]) {
    for line in lines {
        body.push(prefix);
        body.push_str(line);
        if !line.ends_with('\n') {
            body.push_str("\n\\ No newline at end of file\n");
        }
    }
}

pub(crate) fn compute_diff<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// Returns each replaced range of `old` with its replacement range in `new`. Adjacent ranges are merged.
pub fn find_changed_ranges<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<(Range<usize>, Range<usize>)> {
    let mut runs: Vec<(Range<usize>, Range<usize>)> = Vec::new();
    let (mut old_index, mut new_index) = (0, 0);
    for op in compute_diff(old, new) {
        let (old_end, new_end) = (old_index + op.old_range().len(), new_index + op.new_range().len());
        match runs.last_mut() {
            _ if op.tag() == DiffTag::Equal => {}
            Some((removed, inserted)) if removed.end == old_index => (removed.end, inserted.end) = (old_end, new_end),
            _ => runs.push((old_index..old_end, new_index..new_end)),
        }
        (old_index, new_index) = (old_end, new_end);
    }
    runs
}

/// Reverts the change from `before` to `after` in `current`, preserving later changes. Returns `None` if they overlap.
pub fn revert(before: &str, after: &str, current: &str) -> Option<String> {
    let changes = ChangeSet::between(before, after);
    let (since_before, since_after) = (ChangeSet::between(before, current), ChangeSet::between(after, current));
    // Reverting an already reverted change could remove an identical line or reinsert a line twice.
    let is_applicable = changes.rebase(&since_before).is_some_and(|rebased| rebased.0.len() == changes.0.len());
    if is_applicable && since_before.count_changed_lines() < since_after.count_changed_lines() {
        return Some(current.to_owned());
    }
    changes.invert().rebase(&since_after)?.apply(current)
}

/// `before` or `after` is `None` if the file does not exist.
pub fn build_file_diff(path: &str, before: Option<&str>, after: Option<&str>) -> FileDiff {
    let changes = ChangeSet::between(before.unwrap_or_default(), after.unwrap_or_default());
    let label = |side: &str, text: Option<&str>| match text {
        Some(_) => format!("{side}/{}", path.trim_start_matches('/')),
        None => "/dev/null".to_owned(),
    };
    let hunks = changes.format_unified(before.unwrap_or_default());
    let count = |side: fn(&Change) -> &str| changes.0.iter().map(|c| count_lines(side(c)) as u32).sum();
    FileDiff {
        path: path.to_owned(),
        kind: match (before, after) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        },
        unified: format!("--- {}\n+++ {}\n{hunks}", label("a", before), label("b", after)),
        added: count(|change| &change.inserted),
        removed: count(|change| &change.removed),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const TEXT: &str = "([abé]?(\n|\r\n)){0,24}[ab]?";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn applying_and_then_inverting_is_the_identity(before in TEXT, after in TEXT) {
            let changes = ChangeSet::between(&before, &after);
            prop_assert_eq!(changes.apply(&before), Some(after.clone()));
            prop_assert_eq!(changes.invert().apply(&after), Some(before.clone()));
            prop_assert_eq!(changes.invert().invert(), changes);
            prop_assert_eq!(revert(&before, &after, &after), Some(before.clone()));
            prop_assert_eq!(revert(&before, &after, &before), Some(before));
        }

        #[test]
        fn revert_preserves_unrelated_changes(ours in 0..20usize, theirs in 0..20usize, added in 0..3usize) {
            let text = |changed: &[(usize, String)]| -> String {
                let line = |row| changed.iter().find(|(index, _)| *index == row).map(|(_, text)| text.clone());
                (0..20).map(|row| line(row).unwrap_or(format!("line {row}\n"))).collect()
            };
            let both = [(theirs, "theirs\n".to_owned()), (ours, "ours\n".repeat(added))];
            let reverted = revert(&text(&[]), &text(&both[1..]), &text(&both));
            match ours.abs_diff(theirs) {
                0 | 1 => prop_assert!(reverted.is_none_or(|text| text.contains("theirs") && !text.contains("ours"))),
                _ => prop_assert_eq!(reverted, Some(text(&both[..1]))),
            }
        }
    }

    #[test]
    fn a_diff_numbers_its_hunks_as_select_does() {
        let before: String = (1..=12).map(|number| format!("{number}\n")).collect();
        let after = format!("0\n{}", before.replace("12\n", "end"));
        assert_eq!(
            build_file_diff("a", Some(&before), Some(&after)).unified,
            "--- a/a\n+++ b/a\n@@ -1,3 +1,4 @@\n+0\n 1\n 2\n 3\n\
             @@ -9,4 +10,4 @@\n 9\n 10\n 11\n-12\n+end\n\\ No newline at end of file\n"
        );
        let first = ChangeSet::between(&before, &after).select(|hunk| hunk == 0);
        assert_eq!(first.apply(&before), Some(format!("0\n{before}")));
    }
}
