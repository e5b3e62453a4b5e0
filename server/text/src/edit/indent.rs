//! Infers the mapping from an edit's indentation to the file's, using the matched lines.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::alignment::Alignment;
use super::file::File;
use super::line::{get_indent, is_blank};

const TAB_WIDTHS: [usize; 4] = [4, 2, 8, 3];
/// The number of lines on each side of an edit that are sampled to detect the indent width.
const NEARBY_LINES: usize = 200;

pub(super) struct Indentation {
    rule: Rule,
    samples: Vec<Sample>,
}

/// The indentation of one non-blank line, in `old_text` and in the file.
struct Sample {
    index: usize,
    edit_indent: String,
    file_indent: String,
}

#[derive(Clone, PartialEq, Eq)]
enum Rule {
    Unchanged,
    Add(String),
    Remove(String),
    /// Converts between tabs and spaces, then shifts by `shift` columns.
    Columns {
        tab: usize,
        shift: isize,
        use_tabs: bool,
    },
    /// The nesting order matches, but no rule fits. Only sampled indentation levels can be mapped.
    SamplesOnly,
}

impl Indentation {
    /// Returns `None` if the nesting of `edit` differs from the file's. Restores indentation stripped from the first
    /// line.
    pub fn infer(edit: &mut Alignment, file: &File) -> Option<Self> {
        let lines = edit.old.iter().zip(&edit.rows).enumerate().filter(|(_, (line, _))| !is_blank(line));
        let sample = |(index, (line, row)): (usize, (&String, &Option<usize>))| {
            Some(Sample {
                index,
                edit_indent: get_indent(line).into(),
                file_indent: get_indent(file.get_line((*row)?)).into(),
            })
        };
        let samples: Vec<_> = lines.filter_map(sample).collect();
        if samples.iter().all(|sample| sample.file_indent.is_empty()) && has_blank_line_tab_mismatch(edit, file) {
            return None;
        }
        let unchanged = Self { rule: Rule::Unchanged, samples: Vec::new() };
        let is_equal = |sample: &Sample| sample.edit_indent == sample.file_indent;
        if samples.iter().all(is_equal) || is_only_old_text_misindented(edit, &samples[0]) {
            return Some(unchanged);
        }
        let first = &samples[0];
        let missing_indent = first.file_indent.strip_suffix(&first.edit_indent).filter(|_| first.index == 0);
        if let Some(missing_indent) = missing_indent.filter(|_| samples[1..].iter().all(is_equal)) {
            let restored = restore_first_line(edit, missing_indent);
            if samples.len() > 1 || !is_whole_edit_shifted(edit, &restored, missing_indent, file)? {
                edit.old[0].insert_str(0, missing_indent);
                edit.new = restored;
                return Some(unchanged);
            }
        }
        Some(Self { rule: Rule::fit(&samples, edit, file)?, samples })
    }

    /// Reindents `line` for the file. `old_index` is the index of the old line at which it is inserted.
    pub fn apply(&self, line: &str, old_index: usize) -> Option<String> {
        let (edit_indent, rest) = line.split_at(get_indent(line).len());
        if self.rule == Rule::Unchanged || line.is_empty() {
            return Some(line.to_owned());
        }
        let matching_samples = self.samples.iter().filter(|sample| sample.edit_indent == edit_indent);
        let sampled_indent = matching_samples
            .min_by_key(|sample| sample.index.abs_diff(old_index))
            .map(|sample| sample.file_indent.clone());
        let file_indent =
            sampled_indent.or_else(|| self.rule.apply(edit_indent)).or_else(|| rest.is_empty().then(String::new))?;
        Some(file_indent + rest)
    }
}

impl Rule {
    fn fit(samples: &[Sample], edit: &Alignment, file: &File) -> Option<Self> {
        let Sample { edit_indent, file_indent, .. } = &samples[0];
        let use_tabs = samples.iter().any(|sample| sample.file_indent.contains('\t'));
        let added = file_indent.strip_suffix(edit_indent).filter(|added| !would_mix_tabs_and_spaces(added, edit, file));
        let margins =
            [added.map(|s| Self::Add(s.into())), edit_indent.strip_suffix(file_indent).map(|s| Self::Remove(s.into()))];
        let fits_exactly =
            |rule: &Self| samples.iter().all(|s| rule.apply(&s.edit_indent).as_ref() == Some(&s.file_indent));
        if let Some(rule) = margins.into_iter().flatten().find(fits_exactly) {
            return Some(rule);
        }
        let shifts = TAB_WIDTHS.into_iter().filter_map(|tab| {
            let shift =
                |s: &Sample| count_columns(&s.file_indent, tab) as isize - count_columns(&s.edit_indent, tab) as isize;
            samples.iter().all(|s| shift(s) == shift(&samples[0])).then(|| (tab, shift(&samples[0])))
        });
        if let Some((tab, shift)) = shifts.min_by_key(|(_, shift)| *shift != 0) {
            return Some(Self::Columns { tab, shift, use_tabs });
        }
        let mut levels: Vec<_> =
            samples.iter().map(|s| (count_columns(&s.edit_indent, 8), count_columns(&s.file_indent, 8))).collect();
        levels.sort_unstable();
        levels.dedup();
        levels.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1).then_some(Self::SamplesOnly)
    }

    fn apply(&self, edit_indent: &str) -> Option<String> {
        match self {
            Self::Unchanged => Some(edit_indent.to_owned()),
            Self::Add(margin) => Some(format!("{margin}{edit_indent}")),
            Self::Remove(margin) => edit_indent.strip_prefix(margin).map(str::to_owned),
            Self::Columns { tab, shift, use_tabs } => {
                let width = count_columns(edit_indent, *tab).checked_add_signed(*shift)?;
                let tabs = if *use_tabs { width / tab } else { 0 };
                Some("\t".repeat(tabs) + &" ".repeat(width - tabs * tab))
            }
            Self::SamplesOnly => None,
        }
    }
}

fn count_columns(indent: &str, tab: usize) -> usize {
    indent.len() + indent.matches('\t').count() * (tab - 1)
}

/// Whether `margin` would put tabs before the spaces of new lines, in a file that never mixes them.
fn would_mix_tabs_and_spaces(margin: &str, edit: &Alignment, file: &File) -> bool {
    margin.ends_with('\t') && edit.new.iter().any(|line| line.starts_with("    ")) && !file.text.contains("\t    ")
}

/// Whether new lines are indented and a blank line uses tabs where the file uses spaces, or the reverse. The
/// indentation style then differs, but the tab width is unknown.
fn has_blank_line_tab_mismatch(edit: &Alignment, file: &File) -> bool {
    let differs = |(line, row): (&String, &Option<usize>)| {
        let margins = (line.bytes().next(), row.and_then(|row| file.get_line(row).bytes().next()));
        is_blank(line) && matches!(margins, (Some(b'\t'), Some(b' ')) | (Some(b' '), Some(b'\t')))
    };
    edit.old.iter().zip(&edit.rows).any(differs)
        && edit.new.iter().any(|line| !is_blank(line) && !get_indent(line).is_empty())
}

/// Whether `new_text` has the file's indentation although `old_text` does not.
fn is_only_old_text_misindented(edit: &Alignment, first: &Sample) -> bool {
    let get_non_blank_lines =
        |lines: &[String]| lines.iter().filter(|line| !is_blank(line)).cloned().collect::<Vec<_>>();
    let (old, new) = (get_non_blank_lines(&edit.old), get_non_blank_lines(&edit.new));
    let only_reindents = old.iter().map(|line| line.trim()).eq(new.iter().map(|line| line.trim()));
    first.edit_indent != first.file_indent
        && new.first().is_some_and(|line| get_indent(line) == first.file_indent)
        && !only_reindents
        && !new.iter().any(|line| old.contains(line))
}

/// Returns `new_text` reindented on the assumption that only the first line of `old_text` lacks `missing_indent`.
fn restore_first_line(edit: &Alignment, missing_indent: &str) -> Vec<String> {
    let (first, rest) = (&edit.old[0], &edit.old[1..]);
    let mut new = edit.new.clone();
    let is_moved =
        new.first() != Some(first) && !rest.contains(first) && !new.contains(&format!("{missing_indent}{first}"));
    if is_moved && let Some(line) = new.iter_mut().skip(1).find(|line| *line == first) {
        line.insert_str(0, missing_indent);
    }
    let is_fully_indented = |line: &String| get_indent(line).len() > get_indent(first).len() && rest.contains(line);
    if let Some(line) = new.first_mut().filter(|line| !is_blank(line) && !is_fully_indented(line)) {
        line.insert_str(0, missing_indent);
    }
    new
}

/// With a one-line `old_text`, `missing_indent` may apply to the first line or to all of `new_text`. Picks the
/// candidate with the lower nesting penalty, or returns `None` if the result is ambiguous.
fn is_whole_edit_shifted(edit: &Alignment, restored: &[String], missing_indent: &str, file: &File) -> Option<bool> {
    let shift = |line: &String| if is_blank(line) { line.clone() } else { format!("{missing_indent}{line}") };
    let shifted: Vec<_> = edit.new.iter().map(shift).collect();
    if shifted == restored {
        return Some(false);
    }
    let span = edit.row_range();
    let below = (span.end..file.line_count()).find(|row| !is_blank(file.get_line(*row)));
    let after: Vec<_> = (span.end..below.map_or(span.end, |row| row + 1)).map(|row| file.get_line(row)).collect();
    let step = detect_indent_width(file, span.start);
    let compute_penalty =
        |lines: &[String]| compute_nesting_penalty(lines.iter().map(String::as_str).chain(after.iter().copied()), step);
    let (shifted_penalty, restored_penalty) = (compute_penalty(&shifted), compute_penalty(restored));
    // The result is ambiguous if both penalties are high or nearly equal.
    let is_unambiguous = shifted_penalty.min(restored_penalty) <= 1 && shifted_penalty.abs_diff(restored_penalty) > 1;
    is_unambiguous.then_some(shifted_penalty < restored_penalty)
}

/// Returns a penalty for indentation changes between `lines` that are atypical for source code.
fn compute_nesting_penalty<'a>(lines: impl Iterator<Item = &'a str>, step: isize) -> usize {
    let (mut total, mut previous_line, mut after_blank) = (0, None::<&str>, false);
    // A block opened by a colon has no closing line.
    let mut colon_levels = Vec::new();
    for line in lines {
        if is_blank(line) {
            after_blank = true;
            continue;
        }
        if let Some(previous_line) = previous_line {
            let opens = previous_line.trim_end().ends_with([':', '{', '(', '[']);
            let first_word = line.split_whitespace().next().unwrap_or_default().trim_end_matches(':');
            let closes = first_word.starts_with(['}', ')', ']'])
                || ["else", "elif", "end", "except", "finally"].contains(&first_word);
            let is_return = previous_line.trim_start().starts_with("return");
            let indent_delta = measure_indent(line) - measure_indent(previous_line);
            colon_levels.extend(previous_line.trim_end().ends_with(':').then(|| measure_indent(previous_line)));
            let ends_block = colon_levels.contains(&measure_indent(line));
            colon_levels.retain(|level| *level < measure_indent(line));
            total += match (indent_delta - step * (isize::from(opens) - isize::from(closes))).cmp(&0) {
                // Unreachable code after a blank line has a higher penalty than a single unreachable line.
                Ordering::Equal if is_return && !opens && !closes => 1 + usize::from(after_blank),
                Ordering::Equal => 0,
                Ordering::Less if !opens && !closes && (after_blank || is_return) => 0,
                Ordering::Less if !opens && ends_block => 0,
                _ => 2,
            };
        }
        (previous_line, after_blank) = (Some(line), false);
    }
    total
}

fn measure_indent(line: &str) -> isize {
    count_columns(get_indent(line), 4) as isize
}

fn detect_indent_width(file: &File, row: usize) -> isize {
    let nearby = (row.saturating_sub(NEARBY_LINES)..row + NEARBY_LINES).map(|row| file.get_line(row));
    let widths: Vec<_> = nearby.filter(|line| !is_blank(line)).map(measure_indent).collect();
    let mut counts = HashMap::new();
    for step in widths.windows(2).map(|pair| pair[1] - pair[0]).filter(|step| *step > 1) {
        *counts.entry(step).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|(step, count)| (*count, -step)).map_or(4, |(step, _)| step)
}
