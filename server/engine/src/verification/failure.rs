//! Reduces a failing test run to what a model needs: the failing assertion, its message, and the code that it reaches.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use kairo_index::language::Language;
use kairo_index::paths::{get_file_stem, is_test};
use kairo_index::statement::{Statement, find_statement};
use kairo_index::syntax::split_identifiers;
use kairo_text::fence::wrap_in_fence;
use kairo_text::truncate_middle;

use super::output::{extract_error_message, extract_failure_lines, extract_locations};

use super::run::{TestOutcome, TestRun};
use super::runner::TestRunner;
use crate::Turn;
use crate::project::search::{CodeLocation, FailingTest, FailureTrace};
use crate::task::{Task, mentions_tests};
use crate::tool_context::ToolContext;

const MAX_FRAMES: usize = 40;
const MAX_SOURCE_FRAMES: usize = 2;
const MAX_FAILING_TESTS: usize = 6;
const MAX_TEST_FILES: usize = 3;
const MAX_TEST_SOURCE_BYTES: usize = 1_000;
const MAX_OUTPUT_BYTES: usize = 800;
const DEPENDENCY_DIRECTORIES: [&str; 4] = ["node_modules", "site-packages", "target", "vendor"];

pub(crate) struct Failure {
    /// For the model.
    pub description: String,
    /// The most direct first.
    pub reached_code: Vec<CodeLocation>,
    pub trace: FailureTrace,
    /// The tests may only be slow.
    pub is_timeout: bool,
}

impl Failure {
    /// Whether `task`, a request to fix something in `files`, is about this failure.
    pub fn concerns(&self, task: &Task, files: &[String]) -> bool {
        let reaches_files = self.reached_code.iter().any(|location| files.contains(&location.path));
        mentions_tests(&task.text) || !self.is_timeout && (files.is_empty() || reaches_files)
    }
}

/// A line of the project that the output names.
struct Frame {
    path: String,
    text: String,
    line: usize,
    statement: Option<Statement>,
}

impl Frame {
    fn get_statement_text(&self) -> &str {
        self.statement.as_ref().map_or("", |statement| &self.text[statement.range.clone()])
    }

    fn is_assertion(&self) -> bool {
        is_assertion(self.get_statement_text().lines().next().unwrap_or_default())
    }

    fn to_failing_test(&self) -> Option<FailingTest> {
        let statement = self.statement.as_ref()?;
        let setup = self.text[statement.function_start.unwrap_or(0)..statement.range.end].to_owned();
        Some(FailingTest { path: self.path.clone(), assertion: self.get_statement_text().to_owned(), setup })
    }

    /// `range`, from the start of its line and without that line's indentation.
    fn extract_source(&self, range: Range<usize>) -> String {
        let line_start = self.text[..range.start].rfind('\n').map_or(0, |index| index + 1);
        let source = &self.text[line_start..range.end];
        let indentation = &source[..source.len() - source.trim_start().len()];
        let lines: Vec<_> = source.lines().map(|line| line.strip_prefix(indentation).unwrap_or(line)).collect();
        truncate_middle(&lines.join("\n"), MAX_TEST_SOURCE_BYTES)
    }
}

pub(super) async fn reduce_failure(turn: &Arc<Turn>, runner: &TestRunner, run: &TestRun) -> Failure {
    let context = ToolContext::for_program(turn.clone(), "");
    let frames = read_frames(&context, runner, &run.output).await;
    let (tests, sources): (Vec<_>, Vec<_>) =
        frames.iter().partition(|frame| is_test(&frame.path) || frame.is_assertion());
    let assertion = tests.iter().find(|frame| frame.is_assertion()).or(tests.first());
    let to_location = |frame: &&Frame| CodeLocation { path: frame.path.clone(), line: frame.line as u32 };
    let mut reached_code: Vec<_> = sources.iter().take(MAX_SOURCE_FRAMES).map(to_location).collect();

    let mut trace = FailureTrace {
        tests: tests.iter().filter_map(|frame| frame.to_failing_test()).take(MAX_FAILING_TESTS).collect(),
        frames: sources.iter().map(to_location).collect(),
    };

    let is_timeout = matches!(run.outcome, TestOutcome::TimedOut(_));
    let root_prefix = format!("{}/", turn.project().workspace().root().display());
    let output = run.output.replace(&root_prefix, "");
    let details = match run.outcome {
        TestOutcome::TimedOut(timeout) => {
            format!("It did not end within {} s, so the code may loop forever.", timeout.as_secs())
        }
        _ => extract_error_message(&output)
            .unwrap_or_else(|| truncate_middle(&extract_failure_lines(&output), MAX_OUTPUT_BYTES)),
    };
    let Some((frame, statement)) = assertion.and_then(|frame| Some((*frame, frame.statement.as_ref()?))) else {
        // A run that hangs or cannot load the tests names no assertion.
        let named_tests = runner
            .test_files
            .iter()
            .filter(|path| output.contains(get_file_stem(path)) || runner.test_files.len() <= MAX_TEST_FILES);
        for path in named_tests.take(MAX_TEST_FILES) {
            let text = context.read_project_file(path).await.unwrap_or_default();
            reached_code
                .extend(find_reached_code(turn, path, &text, &text).await.into_iter().map(|(_, location)| location));
            trace.tests.push(FailingTest { path: path.clone(), assertion: text, setup: String::new() });
        }
        return Failure {
            description: format!("`{}` fails:\n{details}", run.command),
            reached_code,
            trace,
            is_timeout,
        };
    };

    // An assertion on a variable needs the lines that compute it.
    let mut source = frame.extract_source(statement.range.clone());
    let mut definitions = find_reached_code(turn, &frame.path, &frame.text, &source).await;
    if definitions.is_empty() {
        source = frame.extract_source(statement.function_start.unwrap_or(0)..statement.range.end);
        definitions = find_reached_code(turn, &frame.path, &frame.text, &source).await;
    }
    if definitions.is_empty() {
        definitions = find_reached_code(turn, &frame.path, &frame.text, &frame.text).await;
    }
    reached_code.extend(definitions.into_iter().map(|(_, location)| location));
    Failure {
        description: format!("This test fails, in {}:\n{}\n{details}", frame.path, wrap_in_fence("", &source)),
        reached_code,
        trace,
        is_timeout,
    }
}

/// The assertions in the test files that `output` names.
pub(super) async fn list_assertions(turn: &Arc<Turn>, runner: &TestRunner, output: &str) -> Vec<String> {
    let mut frames = read_frames(&ToolContext::for_program(turn.clone(), ""), runner, output).await;
    frames.retain(|frame| is_test(&frame.path) || frame.is_assertion());
    let mut assertions: Vec<_> = frames.iter().map(|frame| frame.get_statement_text().to_owned()).collect();
    frames.dedup_by(|frame, previous| frame.path == previous.path);
    let lines = frames.iter().flat_map(|frame| frame.text.lines());
    assertions.extend(lines.filter(|line| is_assertion(line)).map(str::to_owned));
    assertions
}

fn is_assertion(line: &str) -> bool {
    split_identifiers(line).take(3).any(|word| word.starts_with("assert") || word == "expect")
}

async fn read_frames(context: &ToolContext, runner: &TestRunner, output: &str) -> Vec<Frame> {
    let workspace = context.workspace();
    let mut frames: Vec<Frame> = Vec::new();
    for (raw_path, line) in extract_locations(output) {
        let location = workspace
            .resolve_path(Path::new(&runner.directory).join(raw_path))
            .ok()
            .filter(|file| file.is_inside && file.path.is_file());
        // Go and Java print a file's name without its directory.
        let find_test_file = || runner.test_files.iter().find(|path| path.ends_with(&format!("/{raw_path}"))).cloned();
        let Some(path) = location.map(|file| file.name).or_else(find_test_file) else { continue };
        let is_dependency = path.split('/').any(|name| DEPENDENCY_DIRECTORIES.contains(&name));
        let is_known = frames.iter().any(|frame| frame.path == path && frame.line == line);
        let Some(language) = Language::from_path(Path::new(&path)).filter(|_| !is_dependency && !is_known) else {
            continue;
        };
        let Some(text) = context.read_project_file(&path).await else { continue };
        frames.push(Frame { statement: find_statement(language, &text, line.saturating_sub(1)), path, text, line });
        if frames.len() == MAX_FRAMES {
            break;
        }
    }
    frames
}

/// The definitions outside tests that `source`, a part of the test file at `path`, refers to.
async fn find_reached_code(turn: &Turn, path: &str, file_text: &str, source: &str) -> Vec<(String, CodeLocation)> {
    let mut definitions = turn.project().find_used_definitions(source).await;
    definitions.retain(|(name, location)| {
        !is_test(&location.path) && (location.path != path || !source.contains(&format!("fn {name}")))
    });
    let is_imported = |location: &CodeLocation| {
        let directory = location.path.rsplit('/').nth(1).unwrap_or_default();
        let stem = Some(get_file_stem(&location.path)).filter(|stem| !["__init__", "index", "mod"].contains(stem));
        location.path == path || file_text.contains(stem.unwrap_or(directory))
    };
    if definitions.iter().any(|(_, location)| is_imported(location)) {
        definitions.retain(|(_, location)| is_imported(location));
    }
    definitions
}
