//! The parts of a repository that Git may change in the sandbox: all but those that make it run a program.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use super::visibility::list_config_paths;
use crate::policy::{get_home_directory, resolve_protected_targets};

const CONTROL_NAMES: [&str; 7] =
    ["hooks", "config", "config.lock", "config.worktree", "commondir", "gitdir", "alternates"];
const MAX_SUBMODULE_DEPTH: usize = 4;

#[derive(Debug, Default)]
pub struct GitAccess {
    pub directories: Vec<PathBuf>,
    /// The hooks and settings that exist.
    pub control_paths: Vec<PathBuf>,
}

impl GitAccess {
    /// Adds the repository of a work tree's `.git`. Returns false if that is not one.
    pub(super) fn add_repository(&mut self, dot_git: &Path, root: &Path) -> bool {
        let mut directories = resolve_protected_targets(dot_git);
        directories.retain(|directory| directory.is_dir());
        let (Some(own), Some(common), Some(work_tree)) = (directories.first(), directories.last(), dot_git.parent())
        else {
            return false;
        };
        // A `.git` file in a downloaded archive can name any repository, but only a real worktree is named back.
        let back_link = fs::read_to_string(own.join("gitdir"))
            .ok()
            .and_then(|text| dunce::canonicalize(own.join(text.trim())).ok());
        let is_own = own == dot_git || own.starts_with(root) || back_link.as_deref() == Some(dot_git);
        if !is_own || !own.join("HEAD").is_file() || !common.join("objects").is_dir() {
            return false;
        }
        self.add_control_paths(common, 0);
        self.control_paths.extend(list_config_paths(&common.join("config"), work_tree));
        let hooks = fs::read_dir(common.join("hooks")).into_iter().flatten().flatten().map(|entry| entry.path());
        self.control_paths
            .extend(hooks.filter(|hook| hook.is_symlink()).filter_map(|hook| dunce::canonicalize(hook).ok()));
        self.control_paths.extend((own != dot_git).then(|| dot_git.to_owned()));
        self.directories.push(common.clone());
        true
    }

    fn add_control_paths(&mut self, directory: &Path, depth: usize) {
        self.control_paths.extend(CONTROL_NAMES.iter().map(|name| directory.join(name)).filter(|path| path.exists()));
        let parents = match directory.join("HEAD").exists() {
            true => vec![directory.join("modules"), directory.join("worktrees")],
            // A submodule's name can have several components.
            false => vec![directory.to_owned()],
        };
        let entries = parents.iter().filter(|_| depth < MAX_SUBMODULE_DEPTH).flat_map(fs::read_dir).flatten().flatten();
        for entry in entries.filter(|entry| entry.path().is_dir()) {
            self.add_control_paths(&entry.path(), depth + 1);
        }
    }

    /// `None` if `path` is in no repository, and else whether the writer may change it.
    pub(super) fn allows_write(&self, path: &Path, is_git: impl Fn() -> bool) -> Option<bool> {
        let rest = self.directories.iter().find_map(|directory| path.strip_prefix(directory).ok())?;
        // A branch can have any name.
        let mut names = rest.iter().take_while(|name| *name != "refs");
        let is_control = names.any(|name| CONTROL_NAMES.iter().any(|control| name.eq_ignore_ascii_case(control)));
        // A hook edits the commit message.
        Some(!is_control && (rest.to_string_lossy().ends_with("MSG") || is_git()))
    }
}

/// Makes Git treat every version of a hidden file as the same binary content.
/// `temp` is a directory of the sandbox, which commands see as `inner_temp`.
pub(super) fn hide_diffs(
    command: &mut Command,
    root: &Path,
    hidden: &[PathBuf],
    (temp, inner_temp): (&Path, &Path),
) -> io::Result<()> {
    let Some(repository) = root.ancestors().find(|directory| directory.join(".git").exists()) else { return Ok(()) };
    let own_rules = fs::read_to_string(root.join(".kairoignore")).unwrap_or_default();
    if own_rules.is_empty() && hidden.is_empty() {
        return Ok(());
    }
    // The rules also cover hidden files that only the history still has.
    let rules = own_rules.lines().map(|rule| rule.trim_matches([' ', '\u{feff}']).trim_end_matches('/').to_owned());
    let paths = hidden.iter().filter_map(|path| Some(format!("/{}", path.strip_prefix(repository).ok()?.display())));
    let patterns = rules.filter(|rule| !rule.is_empty() && !rule.starts_with(['#', '!'])).chain(paths);
    let user_file = get_home_directory().map(|home| home.join(".config/git/attributes"));
    let mut attributes = user_file.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
    for pattern in patterns.map(|pattern| pattern.replace('"', "?")) {
        attributes += &format!("\n\"{pattern}\" diff=kairo-hidden\n\"{pattern}/**\" diff=kairo-hidden");
    }
    // A command may have left a link under an earlier name.
    let mut file = tempfile::Builder::new().prefix(".attributes").disable_cleanup(true).tempfile_in(temp)?;
    io::Write::write_all(&mut file, attributes.as_bytes())?;
    let inner_path = inner_temp.join(file.path().file_name().unwrap_or_default());
    let settings = [
        ("core.attributesFile", inner_path.as_os_str()),
        ("diff.kairo-hidden.binary", "true".as_ref()),
        ("diff.kairo-hidden.textconv", "echo '[hidden by .kairoignore]'; :".as_ref()),
    ];
    let first_index = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    for (index, (key, value)) in (first_index..).zip(settings) {
        command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    command.env("GIT_CONFIG_COUNT", (first_index + settings.len()).to_string());
    Ok(())
}
