//! State in format 1 still opens. The files in `format1/` were written by the binary of commit c3bdf3d; do not edit them.
//!
//! | Thread | Turn | Action |
//! |---|---|---|
//! | `first` | 1 | Edits `a.txt` |
//! | `first` | 2 | Creates `new/deep/b.txt` and `new/deep/c.txt` |
//! | `second` | 1 | Edits `run.sh`, then appends to it with a command |
//! | `second` | 2 | Remembers a fact |
//! | `second` | 3 | Runs `uname` without a sandbox, approved with "always" |

use super::*;

const DATABASES: [(&str, &str); 2] =
    [("threads.db", include_str!("format1/threads.sql")), ("undo.db", include_str!("format1/undo.sql"))];
const STATE_FILES: [(&str, &str); 4] = [
    ("approvals.json", include_str!("format1/approvals.json")),
    ("memory/MEMORY.md", include_str!("format1/memory/MEMORY.md")),
    ("memory/progress.json", include_str!("format1/memory/progress.json")),
    ("memory/topics/remembered.md", include_str!("format1/memory/topics/remembered.md")),
];

/// The files that each of the three file-changing turns wrote, oldest first.
const TURN_WRITES: [&[(&str, &str)]; 3] = [
    &[("a.txt", "ONE\ntwo\nthree\n")],
    &[("new/deep/b.txt", "b\n"), ("new/deep/c.txt", "c\n")],
    &[("run.sh", "echo new\nexit\n")],
];

/// Creates the workspace as it was after `turn_count` of [`TURN_WRITES`], without any state.
fn create_workspace(turn_count: usize) -> Project {
    let project = Project::new(&[("a.txt", "one\ntwo\nthree\n"), ("run.sh", "echo old\n")]);
    set_mode(&project, "run.sh", 0o755);
    TURN_WRITES[..turn_count].concat().iter().for_each(|(path, text)| project.write(path, text));
    project
}

fn create_project_with_state() -> Project {
    let project = create_workspace(TURN_WRITES.len());
    // The directory name is part of the format, so it is not taken from the current code.
    let hash = blake3::hash(project.dir.as_os_str().as_encoded_bytes()).to_hex();
    let directory = project.home.join(format!("projects/project-{}", &hash[..16]));
    STATE_FILES.iter().for_each(|(path, text)| project.write(directory.join(path), text));
    for (name, dump) in DATABASES {
        let connection = rusqlite::Connection::open(directory.join(name)).unwrap();
        connection.pragma_update(None, "journal_mode", "WAL").unwrap();
        connection.execute_batch(dump).unwrap();
    }
    project
}

#[test]
fn threads_resume_with_their_history() {
    let project = create_project_with_state();
    let threads: Vec<Value> =
        serde_json::from_str(&project.run(&["threads", "--json"]).assert_success().stdout).unwrap();
    let turn_counts: Value = threads.iter().map(|thread| json!([thread["id"], thread["turns"]])).collect();
    assert_eq!(turn_counts, json!([["second", 3], ["first", 2]]));

    for (thread, expected_turn, history) in [
        ("first", 3, ["Capitalize the first line", "Capitalized the first line.", "Created both files."]),
        ("second", 4, ["Update the script", "Updated the script.", "Printed the system name."]),
    ] {
        let export = project.run(&["threads", "export", thread]).assert_success().stdout;
        project.model.append_steps([say("Resumed.")]);
        let output = project.run(&["--json", "--thread-id", thread, "Go on."]).assert_success();
        let first_kind = output.parse_event_kinds().remove(0);
        assert!(matches!(first_kind, EventKind::TurnStarted { turn, .. } if turn == expected_turn), "{output}");
        let prompt = project.model.get_requests().last().unwrap().get_text();
        for text in history {
            assert_contains(&export, text);
            assert_contains(&prompt, text);
        }
    }
}

#[test]
fn each_turn_is_undone_and_redone() {
    let project = create_project_with_state();
    for (operation, turn_count) in [("undo", 2), ("undo", 1), ("undo", 0), ("redo", 1), ("redo", 2), ("redo", 3)] {
        let expected = read_tree(&create_workspace(turn_count).dir);
        assert_restores(&project, &[operation], &expected, &format!("a migration, expecting {turn_count} turns"));
    }
}

#[test]
fn one_undo_reverts_both_new_and_migrated_turns() {
    let project = create_project_with_state().script([call_shell_command("rm a.txt new/deep/b.txt"), say("Done.")]);
    project.run(&["--thread-id", "first", "Go on."]).assert_success();
    assert!(!project.resolve_path("a.txt").exists());
    let expected = create_workspace(0);
    expected.write("run.sh", project.read("run.sh"));
    let args = ["undo", "--thread-id", "first", "--before-turn", "1"];
    assert_restores(&project, &args, &read_tree(&expected.dir), "a new turn");
}

#[test]
fn approvals_and_remembered_facts_still_apply() {
    let project = create_project_with_state().script([call_shell_command("uname"), say("Done.")]);
    project.run(&["--no-sandbox", "Which cluster do deploys go through?"]).assert_success();
    let requests = project.model.get_requests();
    assert_contains(&requests[0].get_text(), "Deploys go through the blue cluster");
    assert_contains(&requests[1].get_last_text(), "[exit code 0]");
}
