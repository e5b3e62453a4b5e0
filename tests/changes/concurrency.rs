//! Changes that the user or another process makes while Kairo works are preserved.

use super::*;
use crate::mcp::server::{format_tool_request, start_server, wait_for_response};

#[test]
fn a_user_edit_during_a_sandboxed_command_is_not_listed_or_undone() {
    let project = Project::new(&[("a.txt", "a\n"), ("edited.txt", "old\n"), ("deleted.txt", "old\n")]);
    let command = format!("cat edited.txt > a.txt; {BLOCK}");
    let mut running = spawn_turn(&project, SANDBOX, [call_shell_command(&command)]);
    wait_until_blocked(&mut running);
    project.write("edited.txt", "user\n");
    project.write("created.txt", "user\n");
    fs::remove_file(project.resolve_path("deleted.txt")).unwrap();
    unblock_command(&project);
    assert_eq!(running.wait().assert_success().get_outcome().files_modified, ["a.txt"]);

    project.run(&["undo"]).assert_success();
    assert_eq!(["a.txt", "edited.txt", "created.txt"].map(|path| project.read(path)), ["a\n", "user\n", "user\n"]);
    assert!(!project.resolve_path("deleted.txt").exists());
}

#[test]
fn a_user_edit_between_two_commands_is_not_listed_or_undone() {
    for flags in SANDBOX_MODES {
        let project = Project::new(&[("a.txt", "a\n"), ("b.txt", "old\n")]);
        let second = after_change(&project, "b.txt", "user\n", call_shell_command("echo 2 >> a.txt"));
        let output = run_turn(&project, flags, [call_shell_command("echo 1 >> a.txt"), second]);
        assert_eq!(output.get_outcome().files_modified, ["a.txt"], "{flags:?}");
        project.run(&["undo"]).assert_success();
        assert_eq!([project.read("a.txt"), project.read("b.txt")], ["a\n", "user\n"], "{flags:?}");
    }
}

const HIDDEN_TEXT: &str = "the text of the hidden file";

/// Saves `.kairoignore` by rename, as editors do, and creates a repository.
fn create_protected_paths(project: &Project) {
    project.write(".kairoignore.tmp", "hidden.txt\nother.txt\n");
    fs::rename(project.resolve_path(".kairoignore.tmp"), project.resolve_path(".kairoignore")).unwrap();
    run_git(project, &["init", "-q"]);
}

#[test]
fn protected_paths_that_the_user_creates_are_not_quarantined() {
    for is_job in [false, true] {
        let project = Project::new(&[(".kairoignore", "hidden.txt\n"), ("hidden.txt", HIDDEN_TEXT)]);
        let first_steps = if is_job {
            let wait_for_exit = json!({"command": "job output 1", "timeout": 60});
            let wait_step = call("run_terminal_command", wait_for_exit);
            vec![
                call_background_command(BLOCK),
                after_change(&project, "node_modules/unblock", "", wait_step),
                hold().call("run_terminal_command", json!({"command": "true"})),
            ]
        } else {
            vec![call_shell_command(BLOCK)]
        };
        fs::create_dir(project.resolve_path("node_modules")).unwrap();
        let last_steps = [read("hidden.txt"), call_shell_command("cat hidden.txt")];
        // Without `--yes`, a quarantined path is not moved back.
        let mut running = spawn_turn(&project, &[], first_steps.into_iter().chain(last_steps));
        if is_job {
            project.model.wait_for_hold();
            create_protected_paths(&project);
            project.model.release_hold();
        } else {
            wait_until_blocked(&mut running);
            create_protected_paths(&project);
            unblock_command(&project);
        }
        let output = running.wait().assert_success();
        assert!(project.resolve_path(".git/HEAD").exists(), "is_job = {is_job}\n{output}");
        assert_eq!(project.read(".kairoignore"), "hidden.txt\nother.txt\n", "is_job = {is_job}");
        assert!(project.model.get_requests().iter().all(|request| !request.get_text().contains(HIDDEN_TEXT)));
    }
}

#[test]
fn two_processes_that_edit_different_lines_lose_no_edit() {
    const EDIT_COUNT: usize = 150;
    let format_line = |process: usize, index: usize, value: &str| format!("process {process} line {index} {value}");
    let format_file = |value: &str| -> String {
        let positions = (0..2).flat_map(|process| (0..EDIT_COUNT).map(move |index| (process, index)));
        positions.map(|(process, index)| format_line(process, index, value) + "\n").collect()
    };
    let project = Project::new(&[("a.txt", &format_file("old"))]);
    let mut servers = [(); 2].map(|()| start_server(&project, &[]));
    for index in 0..EDIT_COUNT {
        for (process, server) in servers.iter_mut().enumerate() {
            let [old_text, new_text] = ["old", "new"].map(|value| format_line(process, index, value));
            let arguments = json!({"path": "a.txt", "old_text": old_text, "new_text": new_text});
            server.write_stdin(format_tool_request(index, "edit_file", arguments));
        }
    }
    for server in &mut servers {
        for index in 0..EDIT_COUNT {
            let response = wait_for_response(server, index);
            assert_eq!(response["result"]["isError"], false, "{response}");
        }
    }
    assert_eq!(project.read("a.txt"), format_file("new"));
}

#[test]
fn an_external_change_between_two_edits_of_an_unread_file_is_reported() {
    let project = Project::new(&[("a.txt", "x = 1\ny = 1\nz = 1\n")]);
    let third = after_change(&project, "a.txt", "x = 3\ny = 1\nz = 9\n", edit("a.txt", "y = 1", "y = 2"));
    let steps = [edit("a.txt", "x = 1", "x = 2"), edit("a.txt", "x = 2", "x = 3"), third];
    let results = collect_tool_results(&run_turn(&project, &[], steps));
    assert!(!results[1].1.contains("changed after"), "{results:?}");
    assert_contains(&results[2].1, "a.txt changed after you last saw it");
    assert_eq!(project.read("a.txt"), "x = 3\ny = 2\nz = 9\n");
}
