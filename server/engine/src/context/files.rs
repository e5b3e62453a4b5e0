//! Reads the Markdown files that instruct the model. Every function here blocks.

use std::fs;
use std::path::{Path, PathBuf};

use kairo_protocol::limits;
use kairo_workspace::list_private_paths;

use crate::Project;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    /// Project files are untrusted, so a symlink must not resolve outside the project.
    Project,
}

/// Returns the masked text, or `None` if the file is absent or hidden. `Err` holds a warning for the user.
pub(super) fn read_instruction_file(project: &Project, owner: Owner, path: &Path) -> Result<Option<String>, String> {
    let Ok(canonical_path) = dunce::canonicalize(path) else { return Ok(None) };
    let (root, secrets) = (project.workspace().root(), project.secrets());
    if !canonical_path.is_file() || secrets.is_hidden(path) || secrets.is_hidden(&canonical_path) {
        return Ok(None);
    }
    let format_warning = |cause: &str| format_skip_warning(project, path, cause);
    if owner == Owner::Project && canonical_path != path {
        let is_allowed_target = canonical_path.starts_with(root) || canonical_path.parent() == path.parent();
        let private = list_private_paths(root, project.state().path());
        if !is_allowed_target || private.iter().any(|private| canonical_path.starts_with(private)) {
            return Err(format_warning("it is a link that leads out of the project"));
        }
    }
    if canonical_path.metadata().is_ok_and(|metadata| metadata.len() > limits::CONFIG_FILE_BYTES) {
        return Err(format_warning(&format!("it is over {} MiB", limits::CONFIG_FILE_BYTES >> 20)));
    }
    let bytes = fs::read(&canonical_path).map_err(|error| format_warning(&error.to_string()))?;
    let (text, _) = kairo_text::encoding::decode(&bytes).ok_or_else(|| format_warning("it is not a text file"))?;
    Ok(Some(secrets.get_file_masker(&canonical_path, &text).mask(&text).replace("\r\n", "\n")))
}

pub(super) fn format_skip_warning(project: &Project, path: &Path, cause: &str) -> String {
    format!("Skipped {}: {cause}.", project.workspace().to_relative_path(path))
}

/// Sorted by name, so that the prompt is deterministic.
pub(super) fn list_entries(directory: &Path) -> Vec<PathBuf> {
    let directory_entries = fs::read_dir(directory).into_iter().flatten().flatten().take(limits::CONFIG_FILES);
    let mut paths: Vec<_> = directory_entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
