//! Attaches the targets of a message's @-mentions, so that the model need not fetch them with tool calls.
//!
//! Files are read by the model's tools through `ToolContext`, so the same permissions and masking apply.

use std::sync::Arc;

use async_trait::async_trait;
use kairo_index::Snapshot;
use kairo_index::outline::Definition;
use kairo_protocol::Level;
use kairo_protocol::sidecar::Severity;
use kairo_text::truncate_middle;
use kairo_workspace::git::{DiffScope, Git};
use kairo_workspace::{FileDiagnostic, Location, run_blocking};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::syntax;
use super::syntax::Mention;
use crate::pipeline::{Extension, Input};
use crate::tool_context::ToolContext;
use crate::worker::CODER;
use crate::{Project, Turn, TurnError, Worker, tools};

const MAX_ATTACHMENTS: usize = 20;
/// A pasted log can contain any number of `@` tokens, and each requires a lookup.
const MAX_LOOKUPS: usize = 100;
const MAX_DEFINITIONS: usize = 3;
const MAX_DIFF_BYTES: usize = 24_000;
const MAX_PROBLEMS: usize = 50;
const MAX_PROBLEM_BYTES: usize = 300;
const DIRECTORY_DEPTH: usize = 2;

#[derive(PartialEq)]
enum Target {
    Diff,
    Problems,
    Path(Location, Option<(u32, u32)>),
}

pub(super) struct Mentions;

#[async_trait]
impl Extension for Mentions {
    async fn enrich_input(&self, turn: &Arc<Turn>, input: &mut Input<'_>) -> Result<(), TurnError> {
        let mut targets = Vec::new();
        for selection in &input.prompt.selections {
            let lines = Some((selection.start_line, selection.end_line.max(selection.start_line)));
            match turn.project().workspace().resolve_path(&selection.path) {
                Ok(location) => targets.push(Target::Path(location, lines)),
                Err(error) => turn.notify(Level::Warning, format!("{} was not attached: {error}", selection.path)),
            }
        }
        let parsed_mentions: Vec<_> = syntax::parse_mentions(&input.prompt.text).take(MAX_LOOKUPS).collect();
        let index = OnceCell::new();
        for candidates in parsed_mentions {
            for target in turn.run_until_cancelled(resolve_mention(turn, &candidates, &index)).await? {
                if !targets.contains(&target) {
                    targets.push(target);
                }
            }
        }
        if targets.len() > MAX_ATTACHMENTS {
            turn.notify(Level::Warning, format!("Only the first {MAX_ATTACHMENTS} mentions were attached."));
        }
        for target in targets.iter().take(MAX_ATTACHMENTS) {
            let (title, text) = match target {
                Target::Diff => (
                    "Uncommitted changes".to_owned(),
                    turn.run_until_cancelled(read_uncommitted_diff(turn.project())).await?,
                ),
                Target::Problems => ("Problems in the editor".to_owned(), format_diagnostics(turn.project()).await),
                Target::Path(location, lines) => {
                    input.attached_paths.push(location.path.clone());
                    (location.name.clone(), read_path(input, location, *lines).await)
                }
            };
            input.context.push(match text {
                Ok(text) => format!("{title}:\n{}", text.trim_end()),
                Err(error) => {
                    let message = format!("{title} could not be attached: {error}");
                    turn.notify(Level::Warning, message.lines().next().unwrap_or_default());
                    message
                }
            });
        }
        Ok(())
    }
}

/// One snapshot of the code index, shared by all mentions of a message.
type LazySnapshot = OnceCell<Option<Snapshot>>;

async fn resolve_mention(turn: &Turn, candidates: &[Mention<'_>], index: &LazySnapshot) -> Vec<Target> {
    let project = turn.project();
    for &Mention { target, lines } in candidates {
        match target {
            "diff" => return vec![Target::Diff],
            "problems" => return vec![Target::Problems],
            _ => {}
        }
        if let Some(location) = resolve_existing_path(project, target).await {
            return vec![Target::Path(location, lines)];
        }
    }
    let Some(&Mention { target, lines }) = candidates.last() else { return Vec::new() };
    let looks_like_path = target.contains(['/', '.']) && !syntax::is_uri(target);
    let mut results = Vec::new();
    if looks_like_path {
        let suffix = format!("/{target}");
        results.extend(project.list_file_names().await.iter().filter(|name| name.ends_with(&suffix)).cloned());
    }
    match results.as_slice() {
        [name] => {
            let file = resolve_existing_path(project, name).await;
            return Vec::from_iter(file.map(|file| Target::Path(file, lines)));
        }
        [first, second, ..] => {
            turn.notify(Level::Warning, format!("@{target} was not attached: it could be {first} or {second}."));
            return Vec::new();
        }
        [] => {}
    }
    let definitions = resolve_definitions(turn, target, index).await;
    // A target without `/` or `.` is more likely a user name or a decorator than a typo.
    if definitions.is_empty() && looks_like_path {
        turn.notify(Level::Info, format!("@{target} matches no file, so it is sent as text."));
    }
    definitions
}

async fn resolve_definitions(turn: &Turn, name: &str, index: &LazySnapshot) -> Vec<Target> {
    let is_name = |character: char| character.is_alphanumeric() || "_$.:".contains(character);
    if !name.chars().all(is_name) {
        return Vec::new();
    }
    let warn = |error| turn.notify(Level::Warning, format!("@{name} could not be looked up: {error:#}"));
    let index = index.get_or_init(async || turn.project().load_code_index().await.map_err(warn).ok()).await;
    let unqualified_name = name.rsplit(['.', ':']).next().unwrap_or(name);
    if index.as_ref().is_none_or(|index| index.find_defining_files(None, unqualified_name).is_empty()) {
        return Vec::new();
    }
    let mut results = turn.project().find_definitions(name).await.map_err(warn).unwrap_or_default();
    // `@param` in a pasted comment does not mean the class `Param`.
    results.retain(|(_, definition)| definition.name == unqualified_name);
    if results.len() > MAX_DEFINITIONS {
        let count = results.len();
        let message = format!("@{name} has {count} definitions, and the first {MAX_DEFINITIONS} were attached.");
        turn.notify(Level::Info, message);
    }
    let target = |(path, definition): (String, Definition)| {
        let lines = (definition.start_line, definition.end_line);
        Some(Target::Path(turn.project().workspace().resolve_path(path).ok()?, Some(lines)))
    };
    results.into_iter().take(MAX_DEFINITIONS).filter_map(target).collect()
}

async fn resolve_existing_path(project: &Project, raw_path: &str) -> Option<Location> {
    let workspace = project.workspace();
    let location = match raw_path.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => workspace.resolve_path(home.join(rest)),
        None => workspace.resolve_path(raw_path),
    };
    let location = location.ok()?;
    // A new file may exist only as an editor buffer.
    (location.path.exists() || matches!(workspace.read(&location.path).await, Ok(Some(_)))).then_some(location)
}

async fn read_path(input: &Input<'_>, location: &Location, lines: Option<(u32, u32)>) -> Result<String, String> {
    let path = &location.name;
    match lines {
        _ if location.path.is_dir() => {
            call_tool(input, "list_directory", json!({"path": path, "max_depth": DIRECTORY_DEPTH})).await
        }
        Some((start, end)) => {
            call_tool(input, "read_file", json!({"path": path, "start_line": start, "end_line": end})).await
        }
        None => call_tool(input, "read_file", json!({"path": path})).await,
    }
}

async fn call_tool(input: &Input<'_>, name: &str, arguments: Value) -> Result<String, String> {
    let turn = input.pipeline.turn();
    let coder = Worker::find(turn.project().workers(), CODER)?;
    let context = ToolContext::for_worker(turn.clone(), "mention", coder, input.transcript.reads());
    let output = tools::invoke_tool(&context, &**tools::find_tool(input.pipeline.tools(), name)?, arguments).await;
    if output.failed { Err(output.text) } else { Ok(output.text) }
}

async fn read_uncommitted_diff(project: &Project) -> Result<String, String> {
    let project = project.clone();
    let changes =
        move || Git::open(project.workspace().root())?.diff_changes(DiffScope::Uncommitted, project.secrets());
    let text = run_blocking(changes).await.map_err(|error| error.to_string())?;
    Ok(if text.is_empty() { "None.".to_owned() } else { truncate_middle(&text, MAX_DIFF_BYTES) })
}

async fn format_diagnostics(project: &Project) -> Result<String, String> {
    let workspace = project.workspace();
    let mut diagnostics = workspace.editor().ok_or("no editor is connected")?.get_diagnostics();
    diagnostics
        .retain(|FileDiagnostic { path, .. }| path.starts_with(workspace.root()) && !project.secrets().is_hidden(path));
    diagnostics.sort_by_key(|entry| entry.diagnostic.severity != Severity::Error);
    let masker = project.load_masker().await;
    let describe = |FileDiagnostic { path, diagnostic }: &FileDiagnostic| {
        let severity = if diagnostic.severity == Severity::Error { "error" } else { "warning" };
        let message = masker.mask(&diagnostic.message).replace('\n', " ");
        let message = &message[..message.floor_char_boundary(MAX_PROBLEM_BYTES)];
        format!("{}:{}: {severity}: {message}", workspace.to_relative_path(path), diagnostic.line)
    };
    let mut lines: Vec<_> = diagnostics.iter().take(MAX_PROBLEMS).map(describe).collect();
    match diagnostics.len() {
        0 => lines.push("None.".to_owned()),
        count if count > MAX_PROBLEMS => lines.push(format!("[{} more not shown.]", count - MAX_PROBLEMS)),
        _ => {}
    }
    Ok(lines.join("\n"))
}
