//! Commands always terminate, and leave no process running.

use super::*;

const MODES: [&[&str]; 2] = [&[], &["--no-sandbox", "--yes"]];

/// A command that holds a file lock until all of its processes have exited.
#[cfg(target_os = "linux")]
const LOCK_COMMAND: &str = "flock held sh -c 'echo started; sleep 600 & sleep 600'";

#[cfg(target_os = "linux")]
fn wait_for_release(project: &Project) {
    let lock_file = fs::File::open(project.resolve_path("held")).unwrap();
    wait_until("the command's processes to end", || lock_file.try_lock().ok());
}

#[test]
fn nothing_waits_for_input_a_pager_or_an_editor() {
    for (user, flags) in list_users().into_iter().flat_map(|user| MODES.map(|flags| (user, flags))) {
        let project = Project::new(&[("a", "a")]).env("PAGER", "sleep 600").env("EDITOR", "sleep 600");
        run_git(&project, "init -q");
        run_git(&project, "commit -q --allow-empty -m first");
        run_git(&project, "config core.pager less");
        let commit = "cd $(mktemp -d) && git init -q && git -c user.name=t -c user.email=t@t commit --allow-empty";
        let steps = ["git -p log", commit, "read x", "cat /dev/tty", "sleep 600 & echo ok", "yes >&2 & sleep 0.1"];
        let turn = user.run_turn(&project, flags, steps.map(shell));
        turn.assert_result_contains(0, "first")
            .assert_result_contains(1, "-m or -F")
            .assert_result_contains(2, "exit code 1")
            .assert_result_contains(3, "exit code 1")
            .assert_result_contains(5, "exit code 0");
        turn.assert_result_contains(4, "ok\n[exit code 0]").assert_result_contains(4, "background: true");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_timeout_a_cancel_and_a_kill_each_terminate_every_process() {
    for (user, flags) in list_users().into_iter().flat_map(|user| MODES.map(|flags| (user, flags))) {
        let project = Project::new(&[]);
        let ignores_sigterm = format!("trap '' TERM; {LOCK_COMMAND}");
        let timed = call("run_terminal_command", json!({"command": ignores_sigterm, "timeout": 1}));
        user.run_turn(&project, flags, [timed]).assert_result_contains(0, "timed out after 1 s");
        wait_for_release(&project);
        for kill in [false, true] {
            project.model.append_steps([shell(LOCK_COMMAND)]);
            let mut running = ChildProcess::start(user.build_command(&project, flags).args(["--json", "Go."]));
            running.wait_for_event(|kind| matches!(kind, EventKind::ToolOutput { text, .. } if text == "started\n"));
            if kill {
                running.kill();
            } else {
                running.interrupt();
                running.wait().assert_exit_code(130);
            }
            wait_for_release(&project);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_background_job_is_read_stopped_and_never_outlives_kairo() {
    let project = Project::new(&[]);
    let background = |line: &str| call("run_terminal_command", json!({"command": line, "background": true}));
    let waiter = "until [ -e go ]; do sleep 0.05; done; echo later; touch said; sleep 600";
    let steps = [
        background(waiter),
        shell("touch go; until [ -e said ]; do sleep 0.05; done"),
        call("run_terminal_command", json!({"command": "job output 1", "timeout": 1})),
        shell("job stop 1"),
        shell("job output 1"),
        background(LOCK_COMMAND),
    ];
    let turn = User::Current.run_turn(&project, &[], steps);
    turn.assert_result_contains(0, "job stop 1")
        .assert_result_contains(2, "later")
        .assert_result_contains(3, "stopped")
        .assert_result_contains(4, "no job 1")
        .assert_result_contains(5, "job 2");
    wait_for_release(&project);
}

#[test]
fn large_output_is_truncated_to_its_head_and_tail_as_plain_text() {
    for user in list_users() {
        let project = Project::new(&[]);
        let large_output = r"printf '\033[31mfirst\033[0m\n'; yes é | head -c 200000000; echo; echo last";
        let one_line = "yes é | head -c 3000000 | tr -d '\\n'";
        let turn = user.run_turn(&project, &[], [shell(large_output), shell(one_line), shell(&"x".repeat(130_000))]);
        turn.assert_result_contains(0, "first\né\n")
            .assert_result_contains(0, "bytes left out")
            .assert_result_contains(0, "last\n[exit code 0]")
            .assert_result_contains(2, "limited to");
        for result in &turn.results {
            assert!(result.len() < 8500 && !result.contains(['\u{1b}', '\u{fffd}']), "{result}");
        }
        assert!(turn.output.stdout.len() < 1_000_000);
    }
}

#[test]
fn python_code_is_executed_and_an_exception_fails_the_call() {
    let project = Project::new(&[]);
    let python = |code: &str| call("execute_python_code", json!({"code": code}));
    let turn = User::Current.run_turn(&project, &[], [python("print(6 * 7, 'it\\'s')"), python("1 / 0")]);
    turn.assert_result_contains(0, "42 it's").assert_result_contains(1, "ZeroDivisionError");
    let failed = |kind: &EventKind| matches!(kind, EventKind::ToolFinished { failed: true, .. });
    assert_eq!(turn.output.parse_event_kinds().iter().filter(|kind| failed(kind)).count(), 1);
}
