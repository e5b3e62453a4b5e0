//! A task, and the selection of tasks for a run.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use scripted_model::{Step, call, say};
use serde::Deserialize;
use serde_json::json;

use super::{Args, planted, task_file};
use crate::shell::write_file;

const PAGE_LINES: usize = 200;

/// File contents by relative path.
pub type Files = BTreeMap<String, String>;

/// The field names are those of a line in a `--tasks` file.
#[derive(Deserialize)]
pub struct Task {
    pub id: String,
    pub prompt: String,
    pub files: Files,
    /// Runs the visible tests. Only peers are told it.
    pub test_command: Option<String>,
    pub hidden_files: Files,
    pub verify_command: String,
    /// What `verify_command` must print, since the code under test can set the exit status.
    #[serde(default)]
    pub expected_output: String,
    /// The files that the reference solution changes, as it leaves them.
    pub solution: Files,
    /// Put first on `PATH`, for the test runner.
    #[serde(skip)]
    pub tool_directory: Option<PathBuf>,
}

impl Task {
    /// The part of the id before the first hyphen.
    pub fn kind(&self) -> &str {
        self.id.split('-').next().unwrap_or_default()
    }

    /// What a model that knows the solution would do.
    pub fn build_reference_script(&self) -> Vec<Step> {
        let steps = self.solution.iter().flat_map(|(path, text)| {
            // A long file is read in pages, since it cannot be overwritten unread.
            let line_count = self.files.get(path).map_or(0, |text| text.lines().count().max(1));
            let starts = (1..=line_count).step_by(PAGE_LINES);
            starts
                .map(move |start| call("read_file", json!({"path": path, "start_line": start})))
                .chain([call("write_file", json!({"path": path, "content": text}))])
        });
        steps.chain([say("Done.")]).collect()
    }
}

pub fn write_files(directory: &Path, files: &Files) -> Result<()> {
    files.iter().try_for_each(|(path, text)| write_file(&directory.join(path), text))
}

/// The kinds alternate, so that a run that stops early has sampled them equally.
pub fn select_tasks(args: &Args) -> Result<Vec<Task>> {
    let tasks = match &args.tasks {
        Some(path) if path.extension().is_some_and(|extension| extension == "tsv") => planted::create_tasks(path)?,
        Some(path) => read_json_lines(path).with_context(|| path.display().to_string())?,
        None => task_file::read_built_in_tasks()?,
    };
    let mut counts: HashMap<String, usize> = HashMap::new();
    let range = args.skip..args.per_kind.map_or(usize::MAX, |count| args.skip + count);
    let mut selected = Vec::new();
    for task in tasks {
        let count = counts.entry(task.kind().to_owned()).or_default();
        let is_named = args.filters.is_empty() || args.filters.iter().any(|filter| task.id.starts_with(filter));
        if is_named && range.contains(count) {
            selected.push((*count, task));
        }
        *count += 1;
    }
    ensure!(!selected.is_empty(), "no task matches the given names, --skip and --per-kind");
    selected.sort_by_key(|(index, _)| *index);
    Ok(selected.into_iter().map(|(_, task)| task).collect())
}

fn read_json_lines(path: &Path) -> Result<Vec<Task>> {
    let text = fs::read_to_string(path)?;
    let tasks = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
    let tasks: Vec<Task> = tasks.collect::<Result<_, _>>()?;
    for task in &tasks {
        let paths = [&task.files, &task.hidden_files, &task.solution].into_iter().flat_map(Files::keys);
        for path in paths.chain([&task.id]) {
            let is_inside = Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_)));
            ensure!(is_inside, "task {}: `{path}` is not a relative path inside the project", task.id);
        }
    }
    Ok(tasks)
}
