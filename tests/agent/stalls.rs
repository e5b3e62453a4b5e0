use kairo_protocol::Ending;

use super::*;

const FILES: &[(&str, &str)] = &[("a", "1\n"), ("b", "2\n")];

/// Creates a project whose model repeats `steps` indefinitely and answers routing requests with `FINISH`.
fn create_looping_project(steps: Vec<Step>) -> Project {
    let project = Project::new(FILES);
    project.model.set_default_step(computed(move |request| {
        let reply_count = request.messages().iter().filter(|message| message["role"] == "assistant").count();
        match request.get_schema() {
            Some(_) => say(r#"{"reasoning":"stuck","next_worker":"FINISH"}"#),
            None => steps[reply_count % steps.len()].clone(),
        }
    }));
    project
}

/// Returns the outcome's message.
fn assert_warned_then_stopped(project: &Project, warning: &str, expected_warning_index: usize) -> String {
    let outcome = project.run(&["--json", "do it"]).assert_exit_code(1).get_outcome();
    assert_eq!(outcome.ending, Ending::Stalled);
    let warning_index =
        project.model.get_requests().iter().position(|request| request.get_last_text().contains(warning));
    assert_eq!(warning_index, Some(expected_warning_index));
    outcome.message.unwrap()
}

#[test]
fn repeated_identical_calls_are_detected_as_a_loop() {
    let write = call("write_file", json!({"path": "c", "content": "x"}));
    for (steps, warning_index) in [
        (vec![call_edit_file("a", "7", "8")], 3),
        (vec![write], 3),
        (vec![call_read_file("a"), call_read_file("b")], 4),
    ] {
        assert!(
            assert_warned_then_stopped(&create_looping_project(steps), "repeating the same calls", warning_index)
                .contains("loop")
        );
    }
}

#[test]
fn the_same_test_command_between_edits_is_not_a_loop() {
    let rounds =
        (1..7).flat_map(|n| [call_edit_file("a", &n.to_string(), &(n + 1).to_string()), call_shell_command("false")]);
    let project = Project::new(FILES).script(rounds.chain([say("Done.")]));
    assert!(collect_notices(&project.run(&["--json", "do it"]).assert_success()).is_empty());
}

#[test]
fn an_endlessly_repeating_reply_is_aborted() {
    let project = create_looping_project(vec![say("I will now fix the bug. ".repeat(400)).hold()]);
    assert!(assert_warned_then_stopped(&project, "repeated itself", 1).contains("repeated"));
}

#[test]
fn a_thinking_only_reply_is_never_reported_as_done() {
    let project = create_looping_project(vec![think(
        r#"<tool_call>{"name":"write_file","arguments":{"path":"c","content":""}}</tool_call>"#,
    )]);
    assert!(assert_warned_then_stopped(&project, "no answer and no tool call", 1).contains("neither"));
    assert!(!project.resolve_path("c").exists());
}

#[test]
fn exceeding_thinking_budget_aborts_the_reply_and_retries_without_thinking() {
    let thoughts: String = (0..200).map(|n| format!("idea{n} ")).collect();
    let project = Project::new(FILES).config("thinking_budget = 100").script([think(thoughts).hold(), say("Done.")]);
    project.model.update_facts(|facts| facts.capabilities.push("thinking".into()));
    project.run(&["do it"]).assert_success();
    let second = &project.model.get_requests()[1];
    assert!(second.get_last_text().contains("idea40") && second.body["think"] == false, "{}", second.body);
}

#[test]
fn a_stalled_task_switches_to_the_escalation_model() {
    let steps = std::iter::repeat_n(call_read_file("a"), 5).chain([say("Solved.")]);
    let project = Project::new(FILES).config("[roles]\nescalation = 'strong'").script(steps);
    project.model.update_facts(|facts| facts.models.push("strong".into()));
    assert_eq!(project.run(&["--model", "scripted", "do it"]).assert_success().stdout.trim(), "Solved.");
    assert_eq!(project.model.get_requests()[5].body["model"], "strong");
}
