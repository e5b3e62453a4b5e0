//! Each run of a worker has its own number, read state and model.

use super::*;

fn reply_with_route(worker: &str) -> Step {
    say(json!({"reasoning": "It fits.", "next_worker": worker}).to_string())
}

/// Defines the worker `docs`, with `settings` in its front matter.
fn define_worker(project: &Project, settings: &str) {
    let text = format!("---\ndescription: Reads documents\n{settings}\n---\nYou read documents.\n");
    project.write(project.home.join("workers/docs.md"), text);
}

#[test]
fn the_coder_cannot_overwrite_a_file_that_only_another_worker_read() {
    let project = Project::new(&[("a.py", "x = 1\n")]);
    define_worker(&project, "read_only: true");
    let steps = [
        reply_with_route("docs"),
        read("a.py"),
        say("I have read it."),
        reply_with_route("coder_agent"),
        write("a.py", "y = 2\n"),
    ];
    let results = collect_tool_results(&run_turn(&project, &[], steps));
    assert_contains(&results[0].1, "x = 1");
    assert_contains(&results[1].1, "you have not read it");
    assert_eq!(project.read("a.py"), "x = 1\n");
}

#[test]
fn events_carry_the_number_of_their_run_within_the_turn() {
    let project = Project::new(&[("a.txt", "0\n")]).config("auto_review = true");
    for (old_text, new_text) in [("0", "1"), ("1", "2")] {
        let steps = [edit("a.txt", old_text, new_text), say("Changed."), read("a.txt")];
        let output = run_turn(&project, &[], steps);
        let events: Vec<Value> = output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        for (event_type, expected_runs) in [
            ("turnStarted", json!([null])),
            ("textDelta", json!([1, 2])),
            ("toolStarted", json!([1, 2])),
            ("fileChanged", json!([1])),
            ("toolFinished", json!([1, 2])),
            ("finished", json!([null])),
        ] {
            let matching_events = events.iter().filter(|event| event["type"] == event_type);
            let runs: Value = matching_events.map(|event| event["run"].clone()).collect();
            assert_eq!(runs, expected_runs, "{event_type}\n{output}");
        }
    }
}

#[test]
fn a_message_sent_while_the_reviewer_runs_reaches_the_coder() {
    const MESSAGE: &str = "Also rename the variable.";
    // In the second script the reviewer has another step, in which it could consume the message.
    for held_step in [hold().say("No faults."), hold().call("read_file", json!({"path": "a.txt"}))] {
        let steps = [edit("a.txt", "old", "new"), say("Changed."), held_step];
        let project = Project::new(&[("a.txt", "old\n")]).config("auto_review = true").script(steps);
        project.model.set_default_step(say("Done."));
        let mut editor = Editor::with_plugin(&project);
        let thread = editor.start_task("Work.");
        project.model.wait_for_hold();
        editor.submit(&thread, Op::Prompt(Prompt::new(MESSAGE))).unwrap();
        project.model.release_hold();
        assert_eq!(editor.wait_for_outcome(&thread, 1).ending, Ending::Done);

        let requests = project.model.get_requests();
        let is_coder_request = |request: &Request| request.messages()[0] == requests[0].messages()[0];
        assert!(!is_coder_request(&requests[2]));
        assert!(requests.iter().any(|request| is_coder_request(request) && request.get_text().contains(MESSAGE)));
    }
}

#[test]
fn the_escalation_model_replaces_the_model_of_a_stalled_worker() {
    let project = Project::new(&[("a.txt", "a\n")]).config("[roles]\nescalation = 'strong'");
    define_worker(&project, "model: small");
    project.model.update_facts(|facts| facts.models.extend(["small".into(), "strong".into()]));
    project.model.set_default_step(computed(|request| {
        if request.body["model"] == "strong" { say("Solved.") } else { read("a.txt") }
    }));
    assert_eq!(project.run(&["--worker", "docs", "Read it."]).assert_success().stdout.trim(), "Solved.");
    assert_eq!(project.model.get_requests()[0].body["model"], "small");
}
