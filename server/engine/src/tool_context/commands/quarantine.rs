//! Quarantines a `.git` or `.kairo` that a command creates, since a mount can only protect existing paths.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use kairo_exec::sandbox::WriteObserver;
use kairo_index::secrets::PROTECTED_NAMES;
use kairo_protocol::{Level, Question, QuestionKind};
use kairo_store::create_private_directory;
use kairo_workspace::{Capture, PathWrite};

use crate::id::generate_short_id;
use crate::project::jobs::ProtectedFiles;
use crate::prompts;
use crate::tool_context::ToolContext;

/// File timestamps can be this coarse.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(2);

impl ToolContext {
    /// The observer stores each path's earlier version, and notes the writes that could create a protected file.
    pub(super) fn create_write_observer(&self, capture: Arc<Capture>, hidden: Vec<PathBuf>) -> WriteObserver {
        let secrets = self.turn.project().secrets().clone();
        let written_paths = self.turn.project().commands().written_protected_paths.clone();
        Box::new(move |write| {
            // A hidden file is a mount point and cannot move, but its directory could take it out of its rule's reach.
            if let PathWrite::Rename(from, to) = write
                && hidden
                    .iter()
                    .filter_map(|path| path.strip_prefix(from).ok())
                    .any(|rest| !secrets.is_hidden(&to.join(rest)))
            {
                return Err(io::ErrorKind::ResourceBusy.into());
            }
            let is_protected = |path: &&Path| {
                path.file_name()
                    .is_some_and(|name| PROTECTED_NAMES.iter().any(|known| name.eq_ignore_ascii_case(known)))
            };
            let written_path = match write {
                PathWrite::Rename(from, to) if from.is_dir() => Some(to.as_path()),
                PathWrite::Path(path) | PathWrite::Tree(path) | PathWrite::Rename(_, path) => {
                    // What Git writes inside an existing repository creates no protected file.
                    path.ancestors()
                        .find(is_protected)
                        .filter(|protected| *protected == path || !protected.join("HEAD").exists())
                }
                PathWrite::Unknown => Some(Path::new("/")),
            };
            written_paths.lock().extend(written_path.map(Path::to_owned));
            capture
                .prepare_write(write)
                .inspect_err(|error| tracing::warn!("refused {write:?}: {error}"))
                .map(drop)
                .map_err(io::Error::other)
        })
    }

    /// Whether `path` was created after `before` by something other than a traced command.
    fn is_users_file(&self, path: &Path, before: &ProtectedFiles) -> bool {
        let written_paths = self.turn.project().commands().written_protected_paths.lock();
        let created = path.symlink_metadata().and_then(|file| file.created().or_else(|_| file.modified()));
        created.is_ok_and(|time| time + CLOCK_TOLERANCE > before.time)
            && !path.ancestors().any(|path| written_paths.contains(path))
    }

    /// Moves each path in `current_paths` that is not in `before` out of the project, and restores it if the user
    /// approves. Returns notes for the model.
    pub(super) async fn quarantine_new_files(
        &self,
        before: &ProtectedFiles,
        current_paths: &[PathBuf],
        is_traced: bool,
    ) -> Vec<String> {
        let (users_paths, new_paths): (Vec<_>, Vec<_>) = current_paths
            .iter()
            .filter(|path| before.is_new(path))
            .partition(|path| is_traced && self.is_users_file(path, before));
        for path in users_paths {
            let name = self.workspace().to_relative_path(path);
            self.turn.notify(
                Level::Info,
                format!(
                    "{name} appeared while a command ran. The sandbox did not see the command create it, so it stays."
                ),
            );
        }
        let moved: Vec<_> = new_paths.into_iter().map(|path| (path, self.quarantine_path(path))).collect();
        let mut notes = Vec::new();
        for (path, quarantined_path) in moved {
            let name = self.workspace().to_relative_path(path);
            let quarantined_path = match quarantined_path {
                Ok(quarantined_path) => quarantined_path,
                Err(error) => {
                    self.turn.notify(
                        Level::Warning,
                        format!("A command made {name}; look at it before you use it: {error}"),
                    );
                    continue;
                }
            };
            let text = format!("Keep {name}, which is new since a command started and can start programs?");
            let is_approved = self.turn.ask_user(Question::new(QuestionKind::ProtectedFile, text)).await.is_approval();
            if !is_approved || move_path(&quarantined_path, path).is_err() {
                self.turn.notify(Level::Warning, format!("Moved the new {name} to {}.", quarantined_path.display()));
                notes.push(prompts::render_template(prompts::SET_ASIDE, &[("name", &name)]));
            }
        }
        notes
    }

    fn quarantine_path(&self, path: &Path) -> io::Result<PathBuf> {
        let directory = self.turn.project().project_state().join("set-aside");
        create_private_directory(&directory).map_err(io::Error::other)?;
        let quarantined_path =
            directory.join(format!("{}{}", generate_short_id(), path.file_name().unwrap_or_default().display()));
        move_path(path, &quarantined_path).map(|()| quarantined_path)
    }
}

fn move_path(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices && !to.exists() => {
            let moved = Command::new("/bin/mv").arg("-f").args([from, to]).output()?;
            if moved.status.success() { Ok(()) } else { Err(error) }
        }
        renamed => renamed,
    }
}
