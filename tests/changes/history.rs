//! The order of undo and redo, and the cases in which undo asks first.

use kairo_protocol::sidecar::{Method, method};

use super::*;

/// Runs two turns, and returns the tree before, between and after them.
fn run_two_turns(project: &Project) -> [Tree; 3] {
    let initial = read_tree(&project.dir);
    run_turn(
        project,
        &[],
        [edit("a.txt", "one", "two"), write("new/deep/b.txt", "b\n"), write("new/deep/c.txt", "c\n")],
    );
    let intermediate = read_tree(&project.dir);
    run_turn(project, &[], [call_shell_command("sed -i s/two/three/ a.txt; rm new/deep/b.txt")]);
    [initial, intermediate, read_tree(&project.dir)]
}

/// Each operation after [`run_two_turns`], and the index of the tree that it restores.
const OPERATIONS: [(&str, usize); 6] = [("undo", 1), ("undo", 0), ("redo", 1), ("undo", 0), ("redo", 1), ("redo", 2)];

#[test]
fn each_redo_reverts_the_latest_undo() {
    let project = Project::new(&[("a.txt", "one\n")]);
    let trees = run_two_turns(&project);
    for (number, (operation, tree_index)) in OPERATIONS.into_iter().enumerate() {
        assert_restores(&project, &[operation], &trees[tree_index], &format!("{number} operations"));
    }
    project.run(&["redo"]);
    assert_tree(&project, &trees[2], "a redo with no undo to revert");
}

#[test]
fn redo_is_an_op_and_a_slash_command() {
    for is_slash_command in [false, true] {
        let project = Project::new(&[("a.txt", "one\n")]);
        let trees = run_two_turns(&project);
        let request_count = project.model.get_requests().len();
        let mut editor = Editor::with_plugin(&project);
        let thread = editor.open_thread(Some("main"));
        for (turn, (operation, tree_index)) in (3..).zip(OPERATIONS) {
            let op = match is_slash_command {
                true => json!({"type": "prompt", "text": format!("/{operation}")}),
                false => json!({"type": operation}),
            };
            editor.call(method::Submit::NAME, json!({"thread": thread, "op": op})).unwrap();
            assert_eq!(editor.wait_for_outcome(&thread, turn).ending, Ending::Done, "turn {turn}: {op}");
            assert_tree(&project, &trees[tree_index], &format!("turn {turn}: {op}"));
        }
        assert_eq!(project.model.get_requests().len(), request_count);
    }
}

#[test]
fn redo_does_not_overwrite_a_conflicting_user_edit() {
    let project = Project::new(&[("a.txt", "one\n"), ("b.txt", "one\n")]);
    run_turn(&project, &[], [call_shell_command("sed -i s/one/two/ a.txt b.txt")]);
    project.run(&["undo"]).assert_success();
    project.write("b.txt", "user\n");
    let expected = read_tree(&project.dir);
    assert_contains(&project.run(&["redo"]).assert_exit_code(1).to_string(), "b.txt");
    assert_tree(&project, &expected, "a conflicting redo");
}

#[test]
fn undo_preserves_a_user_file_in_a_directory_that_the_turn_created() {
    for step in [write("new/a.txt", "a\n"), call_shell_command("mkdir new; echo a > new/a.txt")] {
        let project = Project::new(&[]);
        run_turn(&project, &[], [step]);
        project.write("new/user.txt", "user\n");
        let expected = read_tree(&Project::new(&[("new/user.txt", "user\n")]).dir);
        assert_restores(&project, &["undo"], &expected, "the user added a file");
    }
}

#[test]
fn undo_of_a_committed_change_requires_approval() {
    for step in [edit("a.txt", "one", "two"), call_shell_command("rm a.txt")] {
        let project = Project::new(&[("a.txt", "one\n")]);
        commit_all(&project);
        let original = read_tree(&project.dir).remove("a.txt").unwrap();
        run_turn(&project, &[], [step]);
        commit_all(&project);
        let mut expected = read_tree(&project.dir);

        assert_contains(&project.run(&["undo"]).assert_exit_code(1).to_string(), "commit");
        assert_tree(&project, &expected, "an undo without approval");
        expected.insert("a.txt".to_owned(), original);
        assert_restores(&project, &["undo", "--yes"], &expected, "a commit");
    }
}

#[test]
fn a_commit_of_other_files_does_not_require_approval() {
    let project = Project::new(&[("a.txt", "one\n"), ("b.txt", "one\n")]);
    commit_all(&project);
    run_turn(&project, &[], [edit("a.txt", "one", "two")]);
    project.write("b.txt", "user\n");
    run_git(&project, &["commit", "-q", "-m", "Change b.txt", "b.txt"]);
    project.run(&["undo"]).assert_success();
    assert_eq!([project.read("a.txt"), project.read("b.txt")], ["one\n", "user\n"]);
}

#[test]
fn after_a_kill_during_a_command_undo_restores_deletions_and_asks_about_other_changes() {
    for flags in SANDBOX_MODES {
        for (undo_args, exit_code, expected_text) in [(&["undo"][..], 1, "new\n"), (&["undo", "--yes"], 0, "old\n")] {
            let project = Project::new(&[("changed.txt", "old\n"), ("src/deleted.txt", "old\n")]);
            let command = format!("rm -r src; echo new > changed.txt; {BLOCK}");
            let mut running = spawn_turn(&project, flags, [call_shell_command(&command)]);
            wait_until_blocked(&mut running);
            running.kill();

            let output = project.run(undo_args).assert_exit_code(exit_code);
            assert_contains(&output.to_string(), "changed.txt");
            assert_eq!(
                [project.read("src/deleted.txt"), project.read("changed.txt")],
                ["old\n", expected_text],
                "{undo_args:?} after {flags:?}"
            );
        }
    }
}
