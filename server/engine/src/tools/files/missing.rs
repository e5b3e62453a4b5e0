//! Builds the error for a missing file, with suggestions of similar paths.

use kairo_index::walk::create_walker;
use kairo_workspace::{Location, run_blocking};

use crate::tool_context::ToolContext;

const MAX_VISITED: usize = 20_000;
const MAX_SUGGESTIONS: usize = 3;
const MIN_SIMILARITY: f64 = 0.75;

pub(super) async fn create_not_found_error(context: &ToolContext, file: &Location) -> anyhow::Error {
    let (project, requested) = (context.turn().project().clone(), file.clone());
    let similar = run_blocking(move || {
        let workspace = project.workspace();
        let base_name = requested.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut similar = Vec::new();
        for entry in create_walker(workspace.root(), workspace.root()).build().flatten().skip(1).take(MAX_VISITED) {
            let candidate = entry.file_name().to_string_lossy().to_lowercase();
            if strsim::normalized_damerau_levenshtein(&base_name, &candidate) >= MIN_SIMILARITY {
                let name = workspace.to_relative_path(entry.path());
                similar.push((candidate != base_name, strsim::levenshtein(&name, &requested.name), name));
            }
        }
        similar.sort();
        similar.into_iter().take(MAX_SUGGESTIONS).map(|(.., name)| name).collect::<Vec<_>>()
    })
    .await;
    if similar.is_empty() {
        anyhow::anyhow!("{} does not exist. list_directory shows what does.", file.name)
    } else {
        anyhow::anyhow!("{} does not exist. Did you mean {}?", file.name, similar.join(" or "))
    }
}
