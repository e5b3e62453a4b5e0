//! `search_code`: returns ranked locations for a query, or every line that matches a pattern.

use anyhow::{Context as _, ensure};
use kairo_index::grep::Pattern;
use kairo_index::{Glob, Scope};
use kairo_protocol::{Effect, Level};
use serde::Deserialize;
use serde_json::Value;

use super::missing::create_not_found_error;
use super::output::{MAX_BYTES, Page, format_count};
use crate::SearchRequest;
use crate::tool_context::{AuthorizedPath, ToolContext};
use crate::tools::ToolOutput;

const MAX_MATCHES: usize = 80;
const MAX_RANKED_FILES: usize = 8;
const MAX_RANKED_BYTES: usize = 5_000;

#[derive(Deserialize)]
struct Arguments {
    query: String,
    #[serde(default)]
    regex: bool,
    #[serde(default)]
    path: String,
}

pub(super) async fn search_code(context: &ToolContext, arguments: Value) -> anyhow::Result<ToolOutput> {
    let Arguments { query, regex, path } = serde_json::from_value(arguments)?;
    ensure!(!query.is_empty(), "The query is empty.");
    let query = query.trim_end_matches(['\r', '\n']);
    let (start, glob) = authorize_path_or_glob(context, &path).await?;
    let found = if regex {
        ensure!(!query.contains('\n'), "Lines are searched one by one, so give a pattern of one line.");
        let pattern = Pattern::from_regex(query)
            .context("The query is not a valid pattern; escape its punctuation, or leave `regex` out")?;
        search_lines(context, &start, glob, pattern).await
    } else {
        // The index omits punctuation, stop words and ignored files, so fall back to a literal search.
        match (search_ranked(context, &start, glob.clone(), query).await?, Pattern::from_literal(query)) {
            (None, Ok(pattern)) => search_lines(context, &start, glob, pattern).await,
            (ranked, _) => ranked,
        }
    };
    if found.is_none() && !start.path.exists() {
        return Err(create_not_found_error(context, &start).await);
    }
    let hint = if regex { "" } else { " Try other words, or a pattern with regex=true." };
    Ok(found.unwrap_or_else(|| ToolOutput::success(format!("No matches.{hint}"), "no matches")))
}

/// Models also pass globs such as `*.md` or `src/**/*.rs` as the path. An existing file of that name takes precedence.
pub(super) async fn authorize_path_or_glob(
    context: &ToolContext,
    raw_path: &str,
) -> anyhow::Result<(AuthorizedPath, Option<Glob>)> {
    let split = Glob::split_pattern(raw_path).filter(|_| !context.workspace().root().join(raw_path).exists());
    let (path, glob) = split.map_or((raw_path, None), |(directory, glob)| (directory, Some(glob)));
    Ok((context.authorize_path(path, Effect::Read).await?, glob))
}

async fn search_ranked(
    context: &ToolContext,
    start: &AuthorizedPath,
    glob: Option<Glob>,
    query: &str,
) -> anyhow::Result<Option<ToolOutput>> {
    if !start.is_inside {
        return Ok(None);
    }
    let base_path = if start.path == context.workspace().root() { String::new() } else { start.name.clone() };
    let project = context.turn().project();
    let request = SearchRequest { query: query.to_owned(), scope: Scope { base_path, glob }, limit: MAX_RANKED_FILES };
    let results = project.search(request).await?;
    project.watch_index();
    results.warning.iter().for_each(|warning| context.turn().notify(Level::Warning, warning));
    if results.files.is_empty() {
        return Ok(None);
    }
    let mut page =
        Page::with_limit(MAX_RANKED_BYTES).append_lines(results.files.iter().flatten().map(ToString::to_string));
    page.append_notice("The best places first. For every match, use regex=true.");
    Ok(Some(ToolOutput::success(page.text, format_count(results.files.len(), "file", "files"))))
}

async fn search_lines(
    context: &ToolContext,
    start: &AuthorizedPath,
    glob: Option<Glob>,
    mut pattern: Pattern,
) -> Option<ToolOutput> {
    pattern.glob = glob;
    let matches = context.grep(start, pattern, MAX_MATCHES).await;
    if matches.line_count == 0 {
        return None;
    }
    let mut page = Page::with_limit(MAX_BYTES).append_lines(matches.lines_by_path.iter().flat_map(|(path, lines)| {
        let name = context.workspace().to_relative_path(path);
        lines.iter().map(move |(number, line)| format!("{name}:{number}:{line}"))
    }));
    let (lines, files) =
        (format_count(matches.line_count, "match", "matches"), format_count(matches.file_count, "file", "files"));
    let summary = format!("{lines} in {files}");
    if page.line_count < matches.line_count {
        page.append_notice(&format!("The first {} of {summary}. Narrow the query or the path.", page.line_count));
    }
    Some(ToolOutput::success(page.text, summary))
}
