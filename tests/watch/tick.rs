//! `kairo tick`: reported findings, model requests, and read-only access to the project.

use super::*;

const TODO_FILE: (&str, &str) = ("main.py", "x = 1  # TODO: name this\n");

#[test]
fn new_findings_are_printed_once_and_the_model_is_called_only_after_a_change() {
    let project =
        Project::new(&[TODO_FILE]).script([reply_with_sleep(), reply_with_decision("nudge", "main.py", "Add a test.")]);
    commit_all(&project, "Start the parser");
    let first = project.run(&["tick"]).assert_success();
    assert!(first.stdout.starts_with("main.py:1: ") && first.stdout.contains("name this"), "{first}");
    let request = &project.model.get_requests()[0];
    assert!(request.get_last_text().contains("Start the parser") && request.get_tool_names().is_empty());
    assert_eq!(request.get_schema().unwrap()["properties"]["action"]["enum"], json!(["sleep", "nudge", "comment"]));

    assert_eq!(project.run(&["tick"]).assert_success().stdout, "");
    assert_eq!(project.model.get_requests().len(), 1);

    project.write("main.py", format!("# FIXME: second\n{}", TODO_FILE.1));
    let third = project.run(&["tick"]).assert_success().stdout;
    assert!(third.contains("second") && third.contains("main.py: Add a test.") && !third.contains("name this"));
    assert!(project.model.get_requests()[1].get_last_text().contains("Uncommitted files:\n- main.py"));
}

#[test]
fn a_subject_is_nudged_once_per_day_regardless_of_the_message() {
    let project = Project::new(&[("a.txt", "")]).env("TZ", "AAA12");
    run_git(&project, &["init", "-q"]);
    let tick = |project: &Project, message: &str| {
        project.write("a.txt", message);
        project.model.append_steps([reply_with_decision("nudge", "a.txt", message)]);
        project.run(&["tick"]).assert_success().stdout
    };
    assert_eq!(tick(&project, "Commit it."), "a.txt: Commit it.\n");
    assert_eq!(tick(&project, "You might check this in."), "");
    assert_eq!(tick(&project.env("TZ", "AAA-12"), "A day has passed."), "a.txt: A day has passed.\n");
}

#[test]
fn findings_are_reported_while_the_model_is_unavailable_and_the_request_is_retried() {
    let project = Project::new(&[TODO_FILE]).script([http_error(400, "out of order"), say("I cannot say.")]);
    let output = project.run(&["tick"]).assert_success();
    assert!(output.stdout.contains("name this") && output.stderr.contains("out of order"), "{output}");
    assert!(project.run(&["tick"]).assert_success().stderr.contains("does not match the JSON schema"));
    assert!(project.model.get_requests()[1].get_last_text().contains("name this"));
    project.run(&["tick"]).assert_success();
    assert_eq!(project.model.get_requests().len(), 2);
}

#[test]
fn many_findings_are_all_printed_before_the_model_answers_and_fit_its_window() {
    let source: String = (0..500).map(|number| format!("# TODO: item {number} {}\n", "long ".repeat(20))).collect();
    let project = Project::new(&[("main.py", &source)]).script([hold().say("{\"action\": \"sleep\"}")]);
    let mut tick = project.spawn(&["tick"]);
    project.model.wait_for_hold();
    tick.wait_for_stdout("item 499");
    project.model.release_hold();
    assert_eq!(tick.wait().assert_success().stdout.lines().count(), 500);
    assert!(project.model.get_requests()[0].get_text().len() < 10_000);
}

#[test]
fn a_project_needs_no_git_and_may_be_set_by_an_environment_variable() {
    let project =
        Project::new(&[("app/main.py", TODO_FILE.1), ("other.py", "# TODO: elsewhere\n")]).script([reply_with_sleep()]);
    let project = project.env("KAIROS_REPO_PATH", "app").env("PATH", "");
    project.write(".git/HEAD", "ref: refs/heads/main\n");
    let tick = project.run(&["tick"]).assert_success();
    assert!(tick.stdout.starts_with("main.py:1: ") && tick.stdout.lines().count() == 1, "{tick}");
    assert_eq!(tick.stderr, "");
}

#[test]
fn concurrent_ticks_are_serialized() {
    let project = Project::new(&[TODO_FILE]).script([hold().say("{\"action\": \"sleep\"}")]);
    let first = project.spawn(&["tick"]);
    project.model.wait_for_hold();
    let second = project.spawn(&["tick"]);
    std::thread::sleep(std::time::Duration::from_millis(500));
    project.model.release_hold();
    assert!(first.wait().assert_success().stdout.contains("name this"));
    assert_eq!(second.wait().assert_success().stdout, "");
    assert_eq!(project.model.get_requests().len(), 1);
}

#[test]
fn a_tick_request_yields_to_a_user_turn_in_any_project() {
    let project = Project::new(&[TODO_FILE, ("../elsewhere/a.txt", "")]).script([
        hold(),
        hold().say("Done."),
        reply_with_sleep(),
    ]);
    let tick = project.spawn(&["tick"]);
    project.model.wait_for_hold();
    let task = project.spawn(&["--dir", "../elsewhere", "Say hello"]);
    tick.wait().assert_success();
    project.model.wait_for_disconnect();
    project.model.wait_for_requests(2);
    assert!(project.run(&["tick"]).assert_success().stderr.contains("you are working"));
    project.model.wait_for_hold();
    project.model.release_hold();
    task.wait().assert_success();

    project.run(&["tick"]).assert_success();
    let requests = project.model.get_requests();
    assert!(requests[2].get_last_text().contains("name this"));
    assert!(
        requests.iter().all(|request| request.body["options"]["num_ctx"] == requests[1].body["options"]["num_ctx"])
    );
}

#[test]
fn ticks_and_a_dream_change_no_byte_of_the_project_and_leak_no_secret() {
    const MARKER: &str = "fake-marker-123";
    let project = Project::new(&[
        (".env", "\u{feff}export KEY = \"fake-marker-123\" \r\n"),
        (".env.example", "KEY=\nOTHER=\n"),
        (".kairoignore", "plans.txt\n"),
        ("main.py", "# TODO: rotate fake-marker-123\n"),
    ])
    .script([reply_with_sleep()]);
    commit_all(&project, "Add the key fake-marker-123");
    run_git(&project, &["config", "core.fsmonitor", "touch ran; false"]);
    let mut printed = project.run(&["tick"]).assert_success().stdout;
    run_git(&project, &["-c", "core.fsmonitor=", "commit", "-q", "--allow-empty", "-m", "Again fake-marker-123"]);
    // Rewriting a file changes its mtime, which would make Git refresh its index.
    project.write(".env.example", project.read(".env.example"));
    project.write("plans.txt", "hidden");
    project.write("main.py", format!("# TODO: rotate {MARKER}\n# HACK: {MARKER} too\n"));
    let before = read_tree(&project.dir);

    let leak = format!("The key is {MARKER}");
    project.model.append_steps([
        reply_with_decision("nudge", "main.py", &leak),
        say(&leak),
        reply_with_topic(MARKER, &[&leak]),
    ]);
    printed += &project.run(&["tick"]).assert_success().stdout;
    project.run(&[&format!("Is {MARKER} the key?")]).assert_success();
    project.run(&[&format!("/remember {leak}")]).assert_success();
    project.run(&["dream"]).assert_success();

    assert!(read_tree(&project.dir) == before);
    let request_bodies: String = project.model.get_requests().iter().map(|request| request.body.to_string()).collect();
    let stored_text = read_tree_as_text(&get_state_directory(&project).join("memory"))
        + &read_tree_as_text(&get_state_directory(&project).join("watch"));
    for text in [&printed, &request_bodies, &stored_text] {
        assert!(text.contains("[masked:KEY]") && !text.contains(MARKER) && !text.contains("plans.txt"), "{text}");
    }
    assert!(stored_text.contains("commit: Again"));
}

#[test]
fn a_state_file_with_a_newer_format_is_rejected_and_not_modified() {
    let project = Project::new(&[TODO_FILE]);
    let state_file = get_state_directory(&project).join("watch/ledger.json");
    project.write(&state_file, r#"{"format": 99, "findings": 1}"#);
    assert!(project.run(&["tick"]).assert_exit_code(1).stderr.contains("newer Kairo"));
    assert_eq!(project.read(&state_file), r#"{"format": 99, "findings": 1}"#);
}
