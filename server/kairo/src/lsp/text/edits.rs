//! Computes minimal edits between two texts, to preserve the editor's cursors, marks and folds.

use std::ops::Range;

use kairo_text::change::ChangeSet;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Byte range in the old text.
    pub range: Range<usize>,
    pub text: String,
}

/// Returns sorted, disjoint edits. No edit starts or ends inside a CRLF, which an LSP position cannot address.
pub fn compute_minimal_edits(old: &str, new: &str) -> Vec<Edit> {
    let changes = ChangeSet::between(old, new);
    changes
        .changes()
        .iter()
        .map(|change| trim_common_affixes(&change.removed, change.offset, &change.inserted))
        .collect()
}

fn trim_common_affixes(old: &str, start: usize, new: &str) -> Edit {
    let same_bytes = |(left, right): (char, char)| (left == right).then_some(left.len_utf8());
    let mut prefix_len: usize = old.chars().zip(new.chars()).map_while(same_bytes).sum();
    prefix_len -= usize::from(old[..prefix_len].ends_with('\r'));
    let mut suffix_len: usize =
        old[prefix_len..].chars().rev().zip(new[prefix_len..].chars().rev()).map_while(same_bytes).sum();
    let splits_crlf = |text: &str| {
        let (before, after) = text.split_at(text.len() - suffix_len);
        before.ends_with('\r') && after.starts_with('\n')
    };
    suffix_len -= usize::from(splits_crlf(old) || splits_crlf(new));
    Edit {
        range: start + prefix_len..start + old.len() - suffix_len,
        text: new[prefix_len..new.len() - suffix_len].to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_exclude_common_prefix_and_suffix() {
        let edits = compute_minimal_edits("a = 1\nsame\nb = '😀'\n", "a = 22\nsame\nb = '😁'\n");
        assert_eq!(edits, [Edit { range: 4..5, text: "22".into() }, Edit { range: 16..20, text: "😁".into() }]);
    }
}
