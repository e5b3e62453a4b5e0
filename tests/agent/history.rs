use std::time::Duration;

use super::*;

#[cfg(unix)]
#[test]
fn cancelling_during_tool_calls_records_a_result_for_each_call() {
    let calls =
        call_shell_command("echo started; sleep 600").call("write_file", json!({"path": "late", "content": "x"}));
    let project = Project::new(&[]).with_api(ModelApi::OpenAi).script([calls, say("Resumed.")]);
    let mut kairo = project.spawn(&["--json", "--thread-id", "t", "do it"]);
    kairo.wait_for_event(|kind| matches!(kind, EventKind::ToolOutput { .. }));
    kairo.interrupt();
    kairo.wait().assert_exit_code(130);
    assert!(!project.resolve_path("late").exists());

    project.run(&["--thread-id", "t", "go on"]).assert_success();
    assert_tool_calls_paired(&project.model.get_requests()[1]);
}

#[test]
fn a_kill_at_any_time_loses_no_completed_step() {
    for iteration in 0..24 {
        let project = Project::new(&[]).with_api(ModelApi::OpenAi);
        project.model.set_default_step(computed(|request| match request.get_tool_results().len() {
            _ if request.get_last_text().starts_with("go on") => say("Resumed."),
            60 => hold(),
            step => say("Next.").call("write_file", json!({"path": format!("f{step}"), "content": "x\n"})),
        }));
        let kairo = project.spawn(&["--thread-id", "t", "write the files"]);
        project.model.wait_for_requests(1 + iteration / 2);
        std::thread::sleep(Duration::from_micros(iteration as u64 * 397 % 3_000));
        kairo.kill();

        project.run(&["--thread-id", "t", "go on"]).assert_success();
        let (resumed, killed): (Vec<_>, Vec<_>) =
            project.model.get_requests().into_iter().partition(|request| request.get_last_text().starts_with("go on"));
        assert_tool_calls_paired(&resumed[0]);
        let last_request = killed.iter().rfind(|request| !request.messages().is_empty()).unwrap();
        assert_extends(&resumed[0], last_request);
        // Every written file has a tool result in the thread.
        let written_count = (0..60).filter(|step| project.resolve_path(format!("f{step}")).exists()).count();
        assert!(resumed[0].get_tool_results().len() >= written_count);
    }
}

#[test]
fn invalid_utf8_output_and_a_truncated_wal_lose_no_completed_turn() {
    let project = Project::new(&[]).script([
        call_shell_command(r"printf 'a\377\376b'"),
        say("First."),
        say("Second."),
        say("Third."),
    ]);
    project.run(&["--thread-id", "t", "turn one"]).assert_success();
    project.run(&["--thread-id", "t", "turn two"]).assert_success();
    let state_directory = std::fs::read_dir(project.home.join("projects")).unwrap().next().unwrap().unwrap().path();
    let wal_file = std::fs::OpenOptions::new().write(true).open(state_directory.join("threads.db-wal")).unwrap();
    wal_file.set_len(wal_file.metadata().unwrap().len() - 100).unwrap();

    project.run(&["--thread-id", "t", "turn three"]).assert_success();
    let requests = project.model.get_requests();
    assert_extends(&requests[3], &requests[2]);
}
