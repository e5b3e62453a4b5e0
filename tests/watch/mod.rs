//! The watcher and memory. GitHub, the desktop and the dashboard are tested from `tests/watcher-rigs`.

mod live;
mod memory;
mod real_servers;
mod tick;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

fn reply_with_decision(action: &str, about: &str, message: &str) -> Step {
    say(json!({"action": action, "about": about, "message": message}).to_string())
}

fn reply_with_sleep() -> Step {
    reply_with_decision("sleep", "project", "")
}

fn reply_with_topic(topic: &str, facts: &[&str]) -> Step {
    say(json!({"topics": [{"topic": topic, "summary": "What it covers", "facts": facts}]}).to_string())
}

#[track_caller]
fn run_git(project: &Project, arguments: &[&str]) {
    let mut git = project.build_program_command("git");
    ChildProcess::start(git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments))
        .wait()
        .assert_success();
}

fn commit_all(project: &Project, subject: &str) {
    run_git(project, &["init", "-q"]);
    run_git(project, &["add", "."]);
    run_git(project, &["commit", "-qm", subject]);
}

/// Returns the project's subdirectory of the state directory.
fn get_state_directory(project: &Project) -> PathBuf {
    kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap()
}

/// Recursively reads every file in `directory`.
fn read_tree(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let files = paths
        .map(|path| if path.is_dir() { read_tree(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() });
    files.flatten().collect()
}

fn read_tree_as_text(directory: &Path) -> String {
    read_tree(directory)
        .iter()
        .map(|(path, bytes)| format!("{}\n{}", path.display(), String::from_utf8_lossy(bytes)))
        .collect()
}
