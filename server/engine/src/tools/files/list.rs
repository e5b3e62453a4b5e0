//! `list_directory`: lists the paths under a directory, to the greatest depth that fits the output limit.

use std::path::{Path, PathBuf};

use kairo_index::Glob;
use kairo_index::walk::create_walker;
use kairo_workspace::{Workspace, run_blocking};
use serde::Deserialize;
use serde_json::Value;

use super::missing::create_not_found_error;
use super::output::{MAX_BYTES, Page, format_count};
use super::search::authorize_path_or_glob;
use crate::project::file_names::walk_entries;
use crate::tool_context::ToolContext;
use crate::tools::ToolOutput;

const DEFAULT_DEPTH: usize = 3;
const MAX_DEPTH: usize = 32;
const MAX_ENTRIES: usize = 200;

#[derive(Deserialize)]
struct Arguments {
    #[serde(default)]
    path: String,
    max_depth: Option<i64>,
}

pub(super) async fn list_directory(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let Arguments { path, max_depth } = serde_json::from_value(arguments)?;
    let (directory, glob) = authorize_path_or_glob(context, &path).await?;
    if !directory.path.exists() {
        return Err(create_not_found_error(context, &directory).await);
    }
    anyhow::ensure!(directory.path.is_dir(), "{} is a file; use read_file.", directory.name);
    let depth =
        max_depth.map_or(DEFAULT_DEPTH, |depth| usize::try_from(depth).unwrap_or(MAX_DEPTH).clamp(1, MAX_DEPTH));
    let project = context.turn().project().clone();
    Ok(run_blocking(move || match glob {
        Some(glob) => list_matching_files(project.workspace(), &directory.path, &glob),
        None => list_tree(project.workspace(), &directory.path, depth),
    })
    .await)
}

fn list_matching_files(workspace: &Workspace, directory: &Path, glob: &Glob) -> ToolOutput {
    let paths = create_walker(workspace.root(), directory).build().flatten().map(|entry| entry.into_path());
    let matches = |path: &PathBuf| path.strip_prefix(directory).is_ok_and(|rest| glob.matches(rest)) && !path.is_dir();
    let mut names: Vec<String> = paths.filter(matches).map(|path| workspace.to_relative_path(&path)).collect();
    names.sort();
    let mut page = Page::with_limit(MAX_BYTES).append_lines(names.iter().take(MAX_ENTRIES));
    if names.is_empty() {
        page.append_notice("No file matches.");
    } else if page.line_count < names.len() {
        page.append_notice(&format!("The first {} of {} files. Narrow the pattern.", page.line_count, names.len()));
    }
    ToolOutput::success(page.text, format_count(page.line_count, "file", "files"))
}

/// Includes a depth level only if all its entries fit, so that one large directory cannot displace the others.
fn list_tree(workspace: &Workspace, directory: &Path, max_depth: usize) -> ToolOutput {
    let mut names: Vec<_> = walk_entries(workspace, directory, Some(1)).collect();
    let mut truncated_depth = None;
    for depth in 2..=max_depth {
        let deeper: Vec<_> = walk_entries(workspace, directory, Some(depth)).take(MAX_ENTRIES + 1).collect();
        if deeper.len() == names.len() && names.len() <= MAX_ENTRIES {
            break;
        }
        if deeper.len() > MAX_ENTRIES {
            truncated_depth = Some(depth - 1);
            break;
        }
        names = deeper;
    }
    names.sort();
    let mut page = Page::with_limit(MAX_BYTES).append_lines(names.iter().take(MAX_ENTRIES));
    if names.is_empty() {
        page.append_notice("The folder is empty, or all of it is ignored.");
    } else if page.line_count < names.len() {
        let (shown, total) = (page.line_count, names.len());
        page.append_notice(&format!("The first {shown} of {total} entries. Find others with search_code."));
    } else if let Some(depth) = truncated_depth {
        page.append_notice(&format!("To depth {depth} only, since more would not fit. List a subfolder for more."));
    }
    ToolOutput::success(page.text, format_count(page.line_count, "entry", "entries"))
}
