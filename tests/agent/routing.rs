use kairo_protocol::Ending;

use super::*;

fn reply_with_route(worker: &str) -> Step {
    say(json!({"reasoning": "because", "next_worker": worker}).to_string())
}

fn collect_routes(output: &Output) -> Vec<String> {
    let route = |kind| if let EventKind::Routed { next_worker, .. } = kind { Some(next_worker) } else { None };
    output.parse_event_kinds().into_iter().filter_map(route).collect()
}

#[test]
fn model_routing_reuses_the_thread_prefix_and_merges_worker_outputs() {
    let project = Project::new(&[("a.py", "x = 1\n")]).config("routing = 'model'").with_api(ModelApi::OpenAi).script([
        reply_with_route("coder_agent"),
        call_edit_file("a.py", "1", "2"),
        say("First."),
        reply_with_route("explorer_agent"),
        say("x is in a.py"),
        reply_with_route("coder_agent"),
        call("write_file", json!({"path": "b.py", "content": "y = 1\n"})),
        say("Second."),
        reply_with_route("FINISH"),
    ]);
    let output = project.run(&["--json", "change things"]).assert_success();
    assert_eq!(collect_routes(&output), ["coder_agent", "explorer_agent", "coder_agent", "FINISH"]);
    assert_eq!(collect_streamed_text(&output), "First.x is in a.pySecond.");

    let last = |kind| {
        if let EventKind::WorkerFinished { worker_outputs, .. } = kind { Some(worker_outputs) } else { None }
    };
    let outputs = output.parse_event_kinds().into_iter().filter_map(last).next_back().unwrap();
    assert_eq!(outputs["coder_agent"].files_modified, ["a.py", "b.py"]);
    assert_eq!(outputs["coder_agent"].summary, "Second.");
    assert_eq!(outputs["explorer_agent"].summary, "x is in a.py");

    let mut requests = project.model.get_requests();
    let explorer_request = requests.remove(4);
    assert_eq!(explorer_request.messages().len(), 2);
    assert!(!explorer_request.get_tool_names().contains(&"edit_file"));
    assert!(requests[0].get_schema().is_some() && requests[1].get_schema().is_none());
    for pair in requests.windows(2) {
        assert_eq!(pair[1].messages()[..pair[0].messages().len()], *pair[0].messages());
    }
    assert!(requests[5].get_text().contains("x is in a.py"));
}

#[test]
fn an_invalid_routing_reply_falls_back_to_rule_based_routing() {
    let project =
        Project::new(&[]).config("routing = 'model'").script([say("um"), say("Hello."), reply_with_route("nobody")]);
    assert_eq!(collect_routes(&project.run(&["--json", "say hello"]).assert_success()), ["coder_agent", "FINISH"]);
}

#[test]
fn the_reviewer_receives_the_diff_and_cannot_write() {
    let project = Project::new(&[("a.py", "x = 1\n")]).config("auto_review = true").script([
        call_edit_file("a.py", "1", "2"),
        say("Changed."),
        call_edit_file("a.py", "2", "3"),
        say("No faults."),
    ]);
    let output = project.run(&["--json", "set x to 2"]).assert_success();
    assert_eq!(collect_routes(&output), ["coder_agent", "reviewer_agent", "FINISH"]);
    assert!(project.model.get_requests()[2].get_last_text().contains("+x = 2"));
    assert_eq!(project.read("a.py"), "x = 2\n");
}

#[test]
fn a_slash_command_or_flag_selects_the_worker_and_its_role_selects_the_model() {
    let project = Project::new(&[]).config("[roles]\nexplorer_agent = 'small'").script([say("A."), say("B.")]);
    project.model.update_facts(|facts| facts.models.push("small".into()));
    assert_eq!(collect_routes(&project.run(&["--json", "/explore where is x"]).assert_success())[0], "explorer_agent");
    assert_eq!(
        collect_routes(&project.run(&["--json", "--worker", "reviewer", "look at x"]).assert_success())[0],
        "reviewer_agent"
    );
    let models: Vec<_> = project.model.get_requests().iter().map(|request| request.body["model"].clone()).collect();
    assert_eq!(models, ["small", "scripted"]);
    assert!(project.run(&["--worker", "chef", "cook it"]).assert_exit_code(2).stderr.contains("coder_agent"));
}

#[test]
fn a_change_of_mode_is_appended_and_enforced() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script([
        call_edit_file("a.py", "1", "2"),
        say("Plan."),
        call_edit_file("a.py", "1", "2"),
        say("Done."),
    ]);
    project.run(&["--plan", "--thread-id", "t", "set x to 2"]).assert_success();
    assert_eq!(project.read("a.py"), "x = 1\n");
    project.run(&["--thread-id", "t", "go ahead"]).assert_success();
    assert_eq!(project.read("a.py"), "x = 2\n");
    let requests = project.model.get_requests();
    assert_extends(&requests[2], &requests[1]);
    assert!(requests[2].get_last_text().contains("Plan mode is over"));
}

#[test]
fn exceeding_max_steps_ends_the_turn_with_the_budget_ending() {
    let project = Project::new(&[("a", "1"), ("b", "2")])
        .config("max_steps = 2")
        .script([call_read_file("a"), call_read_file("b")]);
    assert_eq!(project.run(&["--json", "read all"]).assert_exit_code(1).get_outcome().ending, Ending::Budget);
}
