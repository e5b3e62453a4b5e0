//! The change log: what it records, and the file list, verdict, review, undo and redo that are derived from it.

mod commands;
mod concurrency;
mod file_tools;
mod format1;
mod front_ends;
mod history;
mod limits;
mod property;
mod tree;
mod verdict;
mod workers;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use kairo_protocol::{Ending, EventKind, ExecutionStatus, Level, Op, Outcome, Prompt};

use self::tree::{Tree, assert_tree, read_tree};
use crate::edits::script::{after_change, assert_contains, edit, read, write};
use crate::lsp::client::Editor;
use crate::support::*;

/// Kairo observes which paths a command writes.
const SANDBOX: &[&str] = &["--yes"];
/// Kairo compares snapshots.
const NO_SANDBOX: &[&str] = &["--no-sandbox", "--yes"];
const SANDBOX_MODES: [&[&str]; 2] = [SANDBOX, NO_SANDBOX];

/// Blocks a command until [`unblock_command`]. The signal file is in a directory that is not logged.
const BLOCK: &str = "echo blocked; until [ -e node_modules/unblock ]; do sleep 0.02; done";

fn call_shell_command(command: &str) -> Step {
    call("run_terminal_command", json!({"command": command}))
}

fn call_background_command(command: &str) -> Step {
    call("run_terminal_command", json!({"command": command, "background": true}))
}

fn call_move_file(path: &str, new_path: &str) -> Step {
    call("move_file", json!({"path": path, "new_path": new_path}))
}

fn call_delete_file(path: &str) -> Step {
    call("delete_file", json!({"path": path}))
}

/// Starts a turn of the thread `main`. After `steps`, the model answers every request with "Done.".
fn spawn_turn(project: &Project, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> ChildProcess {
    project.model.append_steps(steps);
    project.model.set_default_step(say("Done."));
    project.spawn(&[&["--json", "--thread-id", "main", "--attempts", "1", "Work."], flags].concat())
}

/// Runs [`spawn_turn`] to its end, and asserts exit code 0.
#[track_caller]
fn run_turn(project: &Project, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> Output {
    spawn_turn(project, flags, steps).wait().assert_success()
}

#[track_caller]
fn wait_until_blocked(running: &mut ChildProcess) {
    running.wait_for_event(|kind| matches!(kind, EventKind::ToolOutput { text, .. } if text.contains("blocked")));
}

fn unblock_command(project: &Project) {
    project.write("node_modules/unblock", "");
}

/// Runs `kairo` with `args`, and asserts exit code 0 and that the project then equals `expected`.
#[track_caller]
fn assert_restores(project: &Project, args: &[&str], expected: &Tree, case: &str) {
    let output = project.run(args);
    let context = format!("`kairo {}` after {case}\n{output}", args.join(" "));
    assert_eq!(output.code, Some(0), "{context}");
    assert_tree(project, expected, &context);
}

/// Asserts that the last turn changed the tree, that undo restores `before`, and that redo restores the change.
#[track_caller]
fn assert_undo_and_redo(project: &Project, before: &Tree, case: &str) {
    let after = read_tree(&project.dir);
    assert!(after != *before, "the tree is unchanged after {case}");
    assert_restores(project, &["undo"], before, case);
    assert_restores(project, &["redo"], &after, case);
}

/// Returns `files_modified`, sorted.
fn list_modified_files(outcome: &Outcome) -> Vec<String> {
    let mut paths = outcome.files_modified.clone();
    paths.sort();
    paths
}

/// Returns `failed` and `output` of each finished tool call.
fn collect_tool_results(output: &Output) -> Vec<(bool, String)> {
    let get_result = |kind| match kind {
        EventKind::ToolFinished { failed, output, .. } => Some((failed, output)),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(get_result).collect()
}

#[track_caller]
fn assert_no_tool_failed(output: &Output, case: &str) {
    assert!(collect_tool_results(output).iter().all(|(failed, _)| !failed), "{case}\n{output}");
}

fn collect_warnings(output: &Output) -> Vec<String> {
    let get_warning = |kind| match kind {
        EventKind::Notice { level: Level::Warning, text } => Some(text),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(get_warning).collect()
}

fn set_mode(project: &Project, path: &str, mode: u32) {
    fs::set_permissions(project.resolve_path(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn run_git(project: &Project, args: &[&str]) {
    // Background maintenance would write to `.git` while a test compares it.
    let settings = ["user.name=t", "user.email=t@example.test", "maintenance.auto=false", "gc.auto=0"];
    let mut git = project.build_program_command("git");
    git.args(settings.into_iter().flat_map(|setting| ["-c", setting])).args(args);
    ChildProcess::start(&mut git).wait().assert_success();
}

/// Commits every file, and creates the repository if there is none.
fn commit_all(project: &Project) {
    for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-q", "-m", "Commit all files"]] {
        run_git(project, args);
    }
}
