//! A unified diff laid out for display: numbered lines, with the changed words marked.

use serde::Serialize;
use similar::DiffTag;
use ts_rs::TS;

use crate::change::compute_diff;

/// The word diff takes quadratic time, so a change with more tokens is not highlighted.
const MAX_TOKENS: usize = 2000;

/// The hunks of a diff are counted from 0, as `Answer::Hunks` counts them.
#[derive(Debug, Default, Serialize, TS)]
pub struct Hunk {
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Serialize, TS)]
pub struct DiffLine {
    pub kind: LineKind,
    /// The 1-based line number: in the old text for a removed line, otherwise in the new text.
    pub number: u32,
    pub spans: Vec<DiffSpan>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "camelCase")]
pub enum LineKind {
    Context,
    Removed,
    Added,
}

#[derive(Debug, Serialize, TS)]
pub struct DiffSpan {
    pub text: String,
    pub changed: bool,
}

pub fn parse_hunks(unified: &str) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    let (mut old, mut new) = (0, 0);
    for line in unified.lines() {
        if let Some(header) = line.strip_prefix("@@ -") {
            let mut starts = header.split(" +").map(|side| side.split([',', ' ']).next()?.parse().ok());
            (old, new) = (starts.next().flatten().unwrap_or(1), starts.next().flatten().unwrap_or(1));
            hunks.push(Hunk::default());
            continue;
        }
        let Some(hunk) = hunks.last_mut() else { continue };
        let (kind, number) = match line.bytes().next() {
            Some(b' ') => (LineKind::Context, new),
            Some(b'-') => (LineKind::Removed, old),
            Some(b'+') => (LineKind::Added, new),
            _ => continue,
        };
        old += u32::from(kind != LineKind::Added);
        new += u32::from(kind != LineKind::Removed);
        let spans = vec![DiffSpan { text: line[1..].to_owned(), changed: false }];
        hunk.lines.push(DiffLine { kind, number, spans });
    }
    for hunk in &mut hunks {
        for run in hunk.lines.chunk_by_mut(|a, b| a.kind != LineKind::Context && b.kind != LineKind::Context) {
            let (removed, added) = run.split_at_mut(run.partition_point(|line| line.kind == LineKind::Removed));
            mark_words(removed, added);
        }
    }
    hunks
}

fn mark_words(removed: &mut [DiffLine], added: &mut [DiffLine]) {
    if removed.is_empty() || added.is_empty() {
        return;
    }
    let [old_text, new_text] = [&removed, &added]
        .map(|lines| lines.iter().map(|line| format!("{}\n", line.spans[0].text)).collect::<String>());
    let (old, new) = (split_tokens(&old_text), split_tokens(&new_text));
    if old.len() + new.len() > MAX_TOKENS {
        return;
    }

    let (mut old_changed, mut new_changed) = (vec![true; old.len()], vec![true; new.len()]);
    let mut shared_length = 0;
    for (tag, old_range, new_range) in compute_diff(&old, &new).iter().map(|op| op.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            shared_length += count_visible_bytes(&old[old_range.clone()]);
            old_changed[old_range].fill(false);
            new_changed[new_range].fill(false);
        }
    }
    // Lines with low similarity were rewritten, and highlighting nearly every word is not useful.
    if shared_length * 2 >= count_visible_bytes(&old).min(count_visible_bytes(&new)) {
        split_into_spans(removed, &old, &old_changed);
        split_into_spans(added, &new, &new_changed);
    }
}

/// Splits `text` into identifier runs and single other characters.
fn split_tokens(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let run = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let word;
        (word, rest) = rest.split_at(run.max(first.len_utf8()));
        words.push(word);
    }
    words
}

fn count_visible_bytes(words: &[&str]) -> usize {
    words.iter().map(|word| word.trim().len()).sum()
}

fn split_into_spans(lines: &mut [DiffLine], words: &[&str], changed: &[bool]) {
    let mut marked = words.iter().zip(changed);
    for line in lines {
        line.spans.clear();
        for (word, &changed) in marked.by_ref().take_while(|(word, _)| **word != "\n") {
            match line.spans.last_mut().filter(|span| span.changed == changed) {
                Some(span) => span.text.push_str(word),
                None => line.spans.push(DiffSpan { text: (*word).to_owned(), changed }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::change::{ChangeSet, build_file_diff};

    fn build_hunks(before: &str, after: &str) -> Vec<Hunk> {
        parse_hunks(&build_file_diff("a", Some(before), Some(after)).unified)
    }

    fn render_lines(before: &str, after: &str) -> Vec<String> {
        let mark = |span: &DiffSpan| if span.changed { format!("[{}]", span.text) } else { span.text.clone() };
        let show = |line: &DiffLine| {
            format!("{:?} {} {}", line.kind, line.number, line.spans.iter().map(mark).collect::<String>())
        };
        build_hunks(before, after).iter().flat_map(|hunk| &hunk.lines).map(show).collect()
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        assert_eq!(
            render_lines("a\r\nreturn größe(x) - 1", "new\r\na\r\nreturn größe(y) + 1"),
            ["Added 1 new", "Context 2 a", "Removed 2 return größe([x]) [-] 1", "Added 3 return größe([y]) [+] 1"]
        );
    }

    #[test]
    fn a_rewritten_line_is_not_marked() {
        assert_eq!(render_lines("one two\n", "three four\n"), ["Removed 1 one two", "Added 1 three four"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn each_line_matches_the_source_at_its_line_number(
            before in prop::collection::vec("[-+@ aé]{0,5}", 0..30),
            after in prop::collection::vec("[-+@ aé]{0,5}", 0..30),
        ) {
            let (old, new) = (before.join("\n"), after.join("\n"));
            let hunks = build_hunks(&old, &new);
            prop_assert_eq!(hunks.len(), ChangeSet::between(&old, &new).hunks().count());
            for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
                let side = if line.kind == LineKind::Removed { &before } else { &after };
                let text: String = line.spans.iter().map(|span| span.text.as_str()).collect();
                prop_assert_eq!(&text, &side[line.number as usize - 1]);
            }
        }
    }
}
