//! A random, undistorted edit to a real source file.

use std::ops::Range;
use std::path::PathBuf;

use fastrand::Rng;

const EXTENSIONS: [&str; 20] = [
    "c", "cc", "cpp", "css", "go", "h", "html", "java", "js", "json", "lua", "md", "py", "rb", "rs", "sh", "sql",
    "toml", "ts", "yml",
];

pub fn find_source_files(directories: &[PathBuf]) -> Vec<Vec<PathBuf>> {
    let mut by_language = vec![Vec::new(); EXTENSIONS.len()];
    for directory in directories {
        let mut walk = ignore::WalkBuilder::new(directory);
        for entry in walk.parents(false).sort_by_file_name(Ord::cmp).build().flatten() {
            let extension = entry.path().extension().unwrap_or_default();
            let has_valid_size =
                entry.metadata().is_ok_and(|metadata| metadata.is_file() && (600..40_000).contains(&metadata.len()));
            if let Some(index) = EXTENSIONS.iter().position(|known| extension == *known).filter(|_| has_valid_size) {
                by_language[index].push(entry.into_path());
            }
        }
    }
    by_language.retain(|files| files.len() >= 3);
    by_language
}

#[derive(Clone)]
pub struct ReferenceEdit {
    pub above: Vec<String>,
    pub before: Vec<String>,
    pub removed: Vec<String>,
    pub inserted: Vec<String>,
    pub after: Vec<String>,
    pub below: Vec<String>,
}

pub fn get_indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// The byte ranges in `line` of runs of at least `min_length` ASCII letters.
pub fn find_letter_runs(line: &str, min_length: usize) -> Vec<Range<usize>> {
    let runs = line.split(|c: char| !c.is_alphabetic()).filter(|run| run.is_ascii() && run.len() >= min_length);
    let start = |run: &str| run.as_ptr().addr() - line.as_ptr().addr();
    runs.map(|run| start(run)..start(run) + run.len()).collect()
}

/// Returns `line` with one number, operator or identifier changed.
pub fn mutate_line(line: &str, rng: &mut Rng) -> Option<String> {
    let mut mutations: Vec<(Range<usize>, String)> = Vec::new();
    for (offset, digit) in line.match_indices(|c: char| c.is_ascii_digit()) {
        mutations.push((offset..offset + 1, ((digit.parse::<u8>().unwrap() + rng.u8(1..9)) % 10).to_string()));
        mutations.push((offset..offset + 1, format!("{digit}0")));
    }
    for (from, to) in [("==", "!="), (" < ", " <= "), ("+", "-"), ("&&", "||"), ("true", "false")] {
        mutations.extend(line.find(from).map(|offset| (offset..offset + from.len(), to.to_owned())));
    }
    for run in find_letter_runs(line, 2) {
        let word = &line[run.clone()];
        let names = [format!("{word}s"), format!("new_{word}"), "marmot".to_owned(), format!("{}x", &word[1..])];
        mutations.push((run, rng.choice(names)?));
    }
    let (range, text) = rng.choice(mutations)?;
    Some([&line[..range.start], &text, &line[range.end..]].concat()).filter(|changed| changed != line)
}

impl ReferenceEdit {
    pub fn random(text: &str, context: Range<usize>, rng: &mut Rng) -> Option<Self> {
        let lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let context = rng.usize(context);
        let (before, removed) = (rng.usize(0..=context), rng.choice([0, 0, 1, 1, 1, 2, 3])?);
        let start = rng.choice(0..lines.len().checked_sub(context + removed)?)?;
        let [from, to, end] = [before, before + removed, context + removed].map(|offset| start + offset);
        let neighbour = lines[from.saturating_sub(usize::from(removed == 0))..].iter().find(|line| !is_blank(line))?;
        let mut generate_line = |indentation: &str| {
            let mutated_line = mutate_line(rng.choice(&lines)?.trim(), rng)?;
            (!text.contains(&mutated_line)).then(|| format!("{indentation}{mutated_line}"))
        };
        let indentation = get_indent(neighbour);
        let nested_indentation = format!("{indentation}{}", if text.contains("\n\t") { "\t" } else { "    " });
        let inserted = match (removed, start % 4) {
            (1.., 0) => Vec::new(),
            (_, 1) => vec![
                format!("{indentation}if (marmot) {{"),
                generate_line(&nested_indentation)?,
                format!("{indentation}}}"),
            ],
            (0, 2) => vec![generate_line(indentation)?, String::new(), generate_line(indentation)?],
            (0, _) => vec![generate_line(indentation)?],
            _ => lines[from..to].iter().map(|line| mutate_line(line, rng)).collect::<Option<_>>()?,
        };
        let part = |range: Range<usize>| lines[range].to_vec();
        let edit = Self {
            above: part(0..start),
            before: part(start..from),
            removed: part(from..to),
            inserted,
            after: part(to..end),
            below: part(end..lines.len()),
        };
        let is_trimmed =
            |lines: Vec<String>| !lines.is_empty() && !is_blank(&lines[0]) && !is_blank(&lines[lines.len() - 1]);
        (is_trimmed(edit.get_old_lines()) && is_trimmed(edit.get_new_lines())).then_some(edit)
    }

    pub fn get_old_lines(&self) -> Vec<String> {
        [&self.before[..], &self.removed, &self.after].concat()
    }

    pub fn get_new_lines(&self) -> Vec<String> {
        [&self.before[..], &self.inserted, &self.after].concat()
    }

    pub fn render_old_file(&self) -> String {
        [&self.above[..], &self.get_old_lines(), &self.below].concat().join("\n") + "\n"
    }

    pub fn render_new_file(&self) -> String {
        [&self.above[..], &self.get_new_lines(), &self.below].concat().join("\n") + "\n"
    }

    /// The non-blank context lines, common to the old and the new text.
    pub fn get_context_lines(&mut self) -> Vec<&mut String> {
        self.before.iter_mut().chain(&mut self.after).filter(|line| !is_blank(line)).collect()
    }

    /// Applies `change` to every non-empty line of the old and the new text.
    pub fn map_lines(&mut self, change: impl Fn(&str) -> Option<String>) -> Option<()> {
        for line in [&mut self.before, &mut self.removed, &mut self.inserted, &mut self.after].into_iter().flatten() {
            *line = if line.is_empty() { String::new() } else { change(line)? };
        }
        Some(())
    }
}
