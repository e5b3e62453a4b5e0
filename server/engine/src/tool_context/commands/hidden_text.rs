//! Keeps the text of hidden files out of what Git prints, since Git itself must be able to read them.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::bail;
use kairo_exec::policy::ShellCommandLine;
use kairo_index::walk::list_all_files;

use crate::prompts;
use crate::tool_context::ToolContext;

const MAX_HIDDEN_BYTES: u64 = 16 << 20;
/// A shorter line, such as a closing brace, is in every file.
const MIN_LINE_BYTES: usize = 8;
const MAX_PREFIX_MARKS: usize = 5;

impl ToolContext {
    /// Refuses `git show REVISION:PATH` and the like for a hidden file. Returns whether `line` runs Git.
    pub(super) fn check_git_arguments(&self, line: &ShellCommandLine) -> anyhow::Result<bool> {
        let commands: Vec<_> = line.commands.iter().filter(|words| words.iter().any(|word| word == "git")).collect();
        for (_, path) in commands.iter().copied().flatten().filter_map(|word| word.rsplit_once(':')) {
            let location = self.workspace().resolve_path(path).ok().filter(|_| !path.contains(' '));
            if location
                .is_some_and(|location| location.is_inside && self.turn.project().secrets().is_hidden(&location.path))
            {
                bail!(prompts::render_template(prompts::HIDDEN_IN_GIT, &[("path", path)]));
            }
        }
        Ok(!commands.is_empty())
    }
}

/// Blocks.
pub(super) fn collect_lines(hidden_paths: &[PathBuf]) -> HashSet<String> {
    let mut remaining_bytes = MAX_HIDDEN_BYTES;
    let fits = |path: &PathBuf| {
        let size = path.metadata().map_or(u64::MAX, |file| file.len());
        remaining_bytes.checked_sub(size).map(|remainder| remaining_bytes = remainder).is_some()
    };
    let texts =
        hidden_paths.iter().flat_map(|path| list_all_files(path)).filter(fits).flat_map(std::fs::read_to_string);
    let lines = texts.flat_map(|text| text.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>());
    lines.filter(|line| line.len() >= MIN_LINE_BYTES).collect()
}

pub(super) fn hide_lines(output: &str, hidden_lines: &HashSet<String>) -> String {
    // A diff, `git grep` and `git blame` each put something before the line.
    let is_hidden = |line: &str| {
        let starts = line.match_indices([':', ')']).take(MAX_PREFIX_MARKS).map(|(offset, _)| offset + 1);
        [0, 1]
            .into_iter()
            .chain(starts)
            .filter_map(|start| line.get(start..))
            .any(|text| hidden_lines.contains(text.trim()))
    };
    output.split_inclusive('\n').map(|line| if is_hidden(line) { "[hidden by .kairoignore]\n" } else { line }).collect()
}
