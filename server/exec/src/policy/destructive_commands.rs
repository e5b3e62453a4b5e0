//! Detects destructive commands, whose effects undo cannot revert.
//!
//! This guards against a model's mistakes. A program can always delete files in ways that no parser detects.

use std::path::Path;

use super::ShellCommandLine;
use super::line::get_program_name;

/// Programs that run the rest of their arguments.
const WRAPPERS: &[&str] =
    &["sudo", "doas", "env", "xargs", "command", "exec", "time", "timeout", "nice", "nohup", "find"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "eval"];
const MAX_NESTED_SHELLS: u32 = 8;
/// Generated directories and files, which tools can recreate.
const ALWAYS_GENERATED: &[&str] =
    &["node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "*.pyc"];
/// Directories that count as generated only if `.gitignore` matches them.
const GENERATED_IF_IGNORED: &[&str] = &["target", "build", "dist", "out", "coverage", ".next", ".venv", "venv"];

const DISCARDS_CHANGES: &str = "discards uncommitted changes";
const DELETES_FILES: &str = "deletes files that undo cannot bring back";

/// Returns what `line` destroys, as a clause that follows "which", or `None` if it is not destructive.
pub fn find_destructive_effect(line: &ShellCommandLine, root: &Path) -> Option<&'static str> {
    CommandAnalyzer { root, changes_paths: false, depth: 0 }.analyze_line(line)
}

pub fn find_python_destructive_effect(code: &str) -> Option<&'static str> {
    code.contains("rmtree(").then_some(DELETES_FILES)
}

#[derive(Clone, Copy)]
struct CommandAnalyzer<'a> {
    root: &'a Path,
    /// The line changes directory or renames files, so relative paths cannot be resolved.
    changes_paths: bool,
    depth: u32,
}

impl CommandAnalyzer<'_> {
    fn analyze_line(mut self, line: &ShellCommandLine) -> Option<&'static str> {
        let changes_paths =
            |tokens: &Vec<String>| tokens.first().is_some_and(|token| ["cd", "pushd", "mv"].contains(&&**token));
        self.changes_paths |= line.commands.iter().any(changes_paths);
        line.commands.iter().find_map(|tokens| {
            let tokens: Vec<&str> = tokens.iter().map(String::as_str).collect();
            let is_wrapped = WRAPPERS.contains(&get_program_name(tokens.first()?));
            let start_count = if is_wrapped { tokens.len() } else { 1 };
            if tokens[0] == "find"
                && tokens.windows(2).any(|pair| pair[0] == "-name" && ALWAYS_GENERATED.contains(&pair[1]))
            {
                return None;
            }
            (0..start_count).find_map(|start| {
                self.analyze_command(get_program_name(tokens[start]), &tokens[start + 1..], tokens[0])
            })
        })
    }

    fn analyze_command(self, program: &str, arguments: &[&str], first_token: &str) -> Option<&'static str> {
        match program {
            "git" => analyze_git_command(arguments, self.root),
            "rm" if ["xargs", "find"].contains(&first_token) => Some(DELETES_FILES),
            "rm" => self.is_destructive_removal(arguments).then_some(DELETES_FILES),
            "find" => arguments.contains(&"-delete").then_some(DELETES_FILES),
            "shred" => Some(DELETES_FILES),
            _ if SHELLS.contains(&program) && self.depth >= MAX_NESTED_SHELLS => {
                Some("nests shells too deeply to check")
            }
            "eval" => {
                Self { depth: self.depth + 1, ..self }.analyze_line(&ShellCommandLine::parse(&arguments.join(" ")))
            }
            _ if SHELLS.contains(&program) => {
                let script = arguments.iter().skip_while(|token| !has_short_option(&[token], 'c')).nth(1)?;
                Self { depth: self.depth + 1, ..self }.analyze_line(&ShellCommandLine::parse(script))
            }
            _ if program.starts_with("python") => {
                arguments.iter().find_map(|code| find_python_destructive_effect(code))
            }
            _ => None,
        }
    }

    fn is_destructive_removal(self, arguments: &[&str]) -> bool {
        let recursive =
            has_short_option(arguments, 'r') || has_short_option(arguments, 'R') || has_long_option(arguments, "--r");
        arguments.iter().filter(|token| !token.starts_with('-')).any(|target| {
            let path = self.root.join(target);
            let name = target.trim_end_matches(['/', '*']).rsplit('/').next().unwrap_or_default();
            let is_temporary =
                path.starts_with("/tmp") && !path.starts_with(self.root) && !self.root.starts_with(&path);
            if (is_temporary || self.is_generated(name, &path)) && !target.contains("..") {
                return false;
            }
            let is_unknown = target.contains(['*', '?', '[', '{', '$', '`', '~']);
            let has_files = || path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            if recursive { is_unknown || self.changes_paths || has_files() } else { target.contains('*') }
        })
    }

    fn is_generated(self, name: &str, path: &Path) -> bool {
        let is_ignored = || {
            let (rules, _) = ignore::gitignore::Gitignore::new(self.root.join(".gitignore"));
            rules.matched(name, true).is_ignore()
        };
        ALWAYS_GENERATED.contains(&name)
            || path.join("CACHEDIR.TAG").exists()
            || GENERATED_IF_IGNORED.contains(&name) && is_ignored()
    }
}

fn analyze_git_command(mut arguments: &[&str], root: &Path) -> Option<&'static str> {
    while let [option, rest @ ..] = arguments
        && option.starts_with('-')
    {
        let takes_value = ["-C", "-c", "--git-dir", "--work-tree"].contains(option);
        arguments = rest.get(usize::from(takes_value)..)?;
    }
    let (subcommand, rest) = arguments.split_first()?;
    let forced = has_short_option(rest, 'f') || has_long_option(rest, "--force");
    let unstages_only = (has_long_option(rest, "--staged") || has_short_option(rest, 'S'))
        && !has_long_option(rest, "--w")
        && !has_short_option(rest, 'W');
    let names_files =
        || !has_short_option(rest, 'b') && rest.iter().any(|token| *token == "--" || root.join(token).exists());
    let overwrites_ref = || rest.iter().any(|token| token.starts_with(['+', ':']));
    match *subcommand {
        "reset" if has_long_option(rest, "--h") || has_long_option(rest, "--merge") => Some(DISCARDS_CHANGES),
        "checkout" if forced || names_files() => Some(DISCARDS_CHANGES),
        "switch" if forced || has_long_option(rest, "--discard") => Some(DISCARDS_CHANGES),
        "restore" if !unstages_only => Some(DISCARDS_CHANGES),
        "rm" | "worktree" if forced => Some(DISCARDS_CHANGES),
        "clean" if !has_short_option(rest, 'n') && !has_long_option(rest, "--dry-run") => Some(DELETES_FILES),
        "stash" if matches!(rest.first(), Some(&"drop" | &"clear")) => Some("discards stashed changes"),
        "branch" if has_short_option(rest, 'D') => Some("discards a branch that may not be merged"),
        "push" if forced || has_long_option(rest, "--delete") || overwrites_ref() => {
            Some("overwrites history on the remote")
        }
        _ => None,
    }
}

fn has_short_option(arguments: &[&str], flag: char) -> bool {
    arguments.iter().any(|token| token.starts_with('-') && !token.starts_with("--") && token.contains(flag))
}

/// Matches by `prefix`, since a long option may be abbreviated.
fn has_long_option(arguments: &[&str], prefix: &str) -> bool {
    arguments.iter().any(|token| token.starts_with(prefix) && *token != "--help")
}
