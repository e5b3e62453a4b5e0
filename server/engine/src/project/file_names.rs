//! A short-lived cache of the project's paths, for completing mentions.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kairo_index::walk::create_walker;
use kairo_workspace::{Workspace, run_blocking};
use tokio::sync::Mutex;

use super::Project;

const MAX_FILES: usize = 200_000;
/// Long enough for one directory traversal to serve all keystrokes of a word.
const FILE_CACHE_TTL: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct FileNameCache(Mutex<Option<(Instant, Arc<[String]>)>>);

impl Project {
    /// Lists the project's files and directories. Directory names end in `/`.
    pub(crate) async fn list_file_names(&self) -> Arc<[String]> {
        let mut cache = self.0.file_names.0.lock().await;
        if let Some((_, names)) = cache.as_ref().filter(|(cached_at, _)| cached_at.elapsed() < FILE_CACHE_TTL) {
            return names.clone();
        }
        let project = self.clone();
        let list_names =
            move || walk_entries(project.workspace(), project.workspace().root(), None).take(MAX_FILES).collect();
        let names: Arc<[String]> = run_blocking(list_names).await;
        cache.insert((Instant::now(), names)).1.clone()
    }
}

/// Yields the relative paths below `directory`. Directory names end in `/`.
pub(crate) fn walk_entries(
    workspace: &Workspace,
    directory: &Path,
    max_depth: Option<usize>,
) -> impl Iterator<Item = String> {
    let walk = create_walker(workspace.root(), directory).max_depth(max_depth).build();
    walk.flatten().filter(|entry| entry.depth() > 0).map(|entry| {
        let is_directory = entry.file_type().is_some_and(|kind| kind.is_dir());
        workspace.to_relative_path(entry.path()) + if is_directory { "/" } else { "" }
    })
}
