//! Every front end reports the same changes and outcomes.

use kairo_protocol::sidecar::{TurnParams, method};
use kairo_protocol::{Answer, Event, Mode, QuestionKind};

use super::*;
use crate::mcp::server::{format_tool_request, wait_for_response};
use crate::{http, mcp};

/// The ending, the status and the sorted file list of a turn.
type TurnSummary = (Ending, ExecutionStatus, Vec<String>);

fn summarize_outcome(outcome: &Outcome) -> TurnSummary {
    (outcome.ending, outcome.status, list_modified_files(outcome))
}

fn create_scenario_project() -> Project {
    Project::new(&[("a.txt", "good\n"), ("b.txt", "b\n"), ("d.txt", "d\n")])
        .config("check = 'grep -q good a.txt'\ncheck_retries = 0\nattempts = 1")
        .script([
            edit("a.txt", "good", "planned"),
            say("That is the plan."),
            call_shell_command("sed -i s/good/bad/ a.txt && mv b.txt c.txt && rm d.txt"),
            say("Done."),
        ])
}

/// Sends each message of the scenario through `send_message`, and asserts its outcome and the resulting tree.
#[track_caller]
fn assert_scenario(project: &Project, mut send_message: impl FnMut(&str) -> TurnSummary) {
    let original = read_tree(&project.dir);
    let changed = read_tree(&Project::new(&[("a.txt", "bad\n"), ("c.txt", "b\n")]).dir);
    let paths = Vec::from(["a.txt", "b.txt", "c.txt", "d.txt"].map(str::to_owned));
    for (message, expected_summary, expected_tree) in [
        ("/plan Reorganize the files", (Ending::Done, ExecutionStatus::Unverified, Vec::new()), &original),
        ("Reorganize the files", (Ending::CheckFailed, ExecutionStatus::Failed, paths.clone()), &changed),
        ("/undo", (Ending::Done, ExecutionStatus::Unverified, paths), &original),
    ] {
        assert_eq!(send_message(message), expected_summary, "{message}");
        assert_tree(project, expected_tree, message);
    }
    assert_contains(&project.model.get_requests()[1].get_last_text(), "read-only");
}

#[test]
fn the_scenario_runs_through_the_cli() {
    let project = create_scenario_project();
    assert_scenario(&project, |message| {
        summarize_outcome(&project.run(&["--json", "--thread-id", "main", "--", message]).get_outcome())
    });
}

#[test]
fn the_scenario_runs_through_lsp() {
    let project = create_scenario_project();
    let mut editor = Editor::with_plugin(&project);
    let (thread, mut turn) = (editor.open_thread(None), 0);
    assert_scenario(&project, |message| {
        turn += 1;
        editor.submit(&thread, Op::Prompt(Prompt::new(message))).unwrap();
        summarize_outcome(&editor.wait_for_outcome(&thread, turn))
    });
}

#[test]
fn the_scenario_runs_through_http() {
    let server = http::start_server(create_scenario_project());
    assert_scenario(&server.project, |message| {
        let mut last_event = server.submit_task(json!({"message": message, "thread_id": "main"})).last().unwrap();
        summarize_outcome(&serde_json::from_value(last_event["outcome"].take()).unwrap())
    });
}

#[test]
fn the_scenario_runs_through_mcp() {
    let project = create_scenario_project();
    let mut server = mcp::server::start_server(&project, &[]);
    let (mut arguments, mut id) = (json!({}), 0);
    assert_scenario(&project, |message| {
        id += 1;
        arguments["prompt"] = message.into();
        server.write_stdin(format_tool_request(id, "orchestrate_coding_task", arguments.clone()));
        let report = &wait_for_response(&mut server, id)["result"]["structuredContent"];
        arguments["thread_id"] = report["thread_id"].clone();
        let fields = json!([report["ending"], report["execution_status"], report["files_modified"]]);
        let mut summary: TurnSummary = serde_json::from_value(fields).unwrap();
        summary.2.sort();
        summary
    });
}

#[test]
fn the_scenario_runs_through_acp() {
    let project = create_scenario_project();
    let (mut server, mut id) = (project.spawn(&["acp"]), 0);
    let mut send_request = |method: &str, params: Value| {
        id += 1;
        server.write_stdin(format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})));
        let mut response = wait_for_response(&mut server, id);
        assert!(response["result"].is_object(), "{method}: {response}");
        response["result"].take()
    };
    send_request("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
    let session = send_request("session/new", json!({"cwd": project.dir, "mcpServers": []}));
    let (thread, mut turn) = (session["sessionId"].as_str().unwrap(), 0);
    assert_scenario(&project, |message| {
        turn += 1;
        let params = json!({"sessionId": thread, "prompt": [{"type": "text", "text": message}]});
        assert_eq!(send_request("session/prompt", params)["stopReason"], "end_turn");
        // ACP has no field for the outcome, so it is read from the stored thread.
        wait_until("the stored outcome", || {
            let export = project.run(&["threads", "export", thread, "--json"]).assert_success();
            let events: Vec<Event> = serde_json::from_str(&export.stdout).unwrap();
            let get_summary = |event: &Event| match &event.kind {
                EventKind::Finished { outcome } => Some(summarize_outcome(outcome)),
                _ => None,
            };
            events.iter().filter_map(get_summary).nth(turn - 1)
        })
    });
    assert_contains(&server.get_output().stdout, "Not done");
}

#[test]
fn a_refactor_of_nine_paths_is_complete_in_the_verdict_the_diff_and_the_editor() {
    let expected_paths =
        ["main.py", "new_name.py", "old_name.py", "unused.py", "use1.py", "use2.py", "use3.py", "use4.py", "use5.py"];
    let project =
        Project::new(&[("main.py", "x = 1\n"), ("old_name.py", "y = 1\n"), ("unused.py", "z = 1\n")]).script([
            call_shell_command("sed -i s/old_name/new_name/ use*.py"),
            call_shell_command("mv old_name.py new_name.py"),
            call_shell_command("rm unused.py"),
            edit("main.py", "x = 1", "x = 2"),
            say("Done."),
        ]);
    (1..=5).for_each(|number| project.write(format!("use{number}.py"), "import old_name\n"));
    let before = read_tree(&project.dir);
    assert_contains(&project.run(&["--thread-id", "main", "Work."]).assert_success().stderr, "9 files changed");

    let diff = project.run_with_stdin(&["--thread-id", "main"], "/diff\n").assert_success().to_string();
    expected_paths.iter().for_each(|path| assert_contains(&diff, path));

    let mut editor = Editor::with_plugin(&project);
    let thread = editor.open_thread(Some("main"));
    let changes = editor.request::<method::TurnChanges>(TurnParams { folder: None, thread, turn: 1 }).unwrap();
    let mut paths: Vec<_> = changes.files.into_iter().map(|file| file.diff.path).collect();
    paths.sort();
    assert_eq!(paths, expected_paths);
    drop(editor);

    assert_restores(&project, &["undo"], &before, "the refactor");
}

#[test]
fn in_review_mode_each_file_that_a_command_changed_is_accepted_or_restored() {
    let command = "sed -i s/old/new/ accepted.txt rejected.txt; rm deleted.txt; echo new > created.txt";
    let files = [("accepted.txt", "old\n"), ("deleted.txt", "old\n"), ("rejected.txt", "old\n")];
    let project = Project::new(&files).script([call_shell_command(command), say("Done.")]);
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.open_thread(None);
    editor.submit(&thread, Op::Prompt(Prompt { mode: Mode::Review, ..Prompt::new("Work.") })).unwrap();

    let mut reviewed_paths = Vec::new();
    let outcome = loop {
        let next_kind = editor.wait_for("a question or the outcome", |editor| {
            let kinds = editor.collect_events(&thread).into_iter().map(|event| event.kind);
            kinds
                .filter(|kind| matches!(kind, EventKind::Asked { .. } | EventKind::Finished { .. }))
                .nth(reviewed_paths.len())
        });
        let EventKind::Asked { id, question } = next_kind else { break editor.wait_for_outcome(&thread, 1) };
        assert_eq!(question.kind, QuestionKind::ReviewEdit);
        let diff = question.diff.unwrap();
        assert_contains(&diff.unified, if diff.path == "deleted.txt" { "\n-old\n" } else { "\n+new\n" });
        let answer = if diff.path == "accepted.txt" { Answer::Yes } else { Answer::No };
        editor.submit(&thread, Op::Answer { question: id, answer }).unwrap();
        reviewed_paths.push(diff.path);
    };
    reviewed_paths.sort();
    assert_eq!(reviewed_paths, ["accepted.txt", "created.txt", "deleted.txt", "rejected.txt"]);
    assert_eq!(outcome.files_modified, ["accepted.txt"]);
    let expected = read_tree(&Project::new(&[("accepted.txt", "new\n"), files[1], files[2]]).dir);
    assert_tree(&project, &expected, "the review");
    assert_contains(&project.model.get_requests()[1].get_last_text(), "rejected.txt");
}
