//! One suite, which every transport must pass.

use super::*;

macro_rules! on_every_transport {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn stdio() {
                super::$test(super::Transport::Stdio);
            }

            #[test]
            fn http() {
                super::$test(super::Transport::Http);
            }

            #[test]
            fn worker() {
                super::$test(super::Transport::Worker);
            }
        }
    )*};
}

#[cfg(unix)]
on_every_transport!(cancellation_propagates_to_the_tool);
on_every_transport!(
    stages_run_in_order_and_take_effect,
    progress_is_shown_and_resets_the_timeout,
    a_failure_is_reported_and_the_turn_continues,
    a_required_extension_failure_stops_the_turn_before_any_request,
    policy_applies_to_extension_tools_and_rewritten_calls,
    an_extension_receives_no_secret,
);

fn stages_run_in_order_and_take_effect(transport: Transport) {
    let project = ExtensionProject::new(transport, "options = { team = 'blue' }");
    let output = project
        .run_task(&["--thread-id", "t"], [read("to:a.txt"), say("half ").say("done."), say("All done.")])
        .assert_success();
    assert_eq!(collect_notices(&output), "");

    let record = project.read_request_log();
    let mut order: Vec<_> = record.iter().map(|entry| entry["what"].as_str().unwrap()).collect();
    order.dedup_by(|next, last| next == last && *next == "streamTransform");
    let (before, after) = ("pruneContext injectTools configModel streamTransform", "refineTurn persistContext");
    let steps = format!("{before} executeTool executeTool {after} {before} {after} {before} {after}");
    assert_eq!(order.join(" "), format!("enrichInput retrieveMemory {steps}"));

    let requests = project.model.get_requests();
    let first = requests[0].get_last_text();
    assert!(first.starts_with("a color task") && first.contains("Remembered by") && first.contains("Rule of"));
    let tools = requests[0].get_tool_names();
    assert!(tools.ends_with(&["slow", "added"]) && !tools.contains(&"edit_file"), "{tools:?}");
    assert_eq!(requests[0].body["options"]["temperature"], 0.25);
    assert_eq!(requests[1].get_last_text(), "1\ta [nut]\n(seen)");
    assert_eq!(requests[2].get_last_text(), "Do the rest.");
    assert_eq!(concat_text_deltas(&output), "HALF DONE.ALL DONE.");

    let [first, second] = [0, 1].map(|index| &record[index]["meta"]);
    assert_eq!([&first["threadId"], &first["options"]["team"]], ["t", "blue"]);
    let [first, second] = [first, second].map(|meta| meta["traceparent"].as_str().unwrap());
    assert!(first.len() == 55 && first[..35] == second[..35] && first != second);
}

fn progress_is_shown_and_resets_the_timeout(transport: Transport) {
    let project = ExtensionProject::new(transport, "tool_timeout = 2");
    let output = project.run_task(&[], [call("slow", json!({"steps": "13"})), say("Done.")]).assert_success();
    let progress = |kind| if let EventKind::ToolOutput { text, .. } = kind { Some(text) } else { None };
    let expected: Vec<_> = (1..=13).map(|step| format!("step {step} é\n")).collect();
    assert_eq!(output.parse_event_kinds().into_iter().filter_map(progress).collect::<Vec<_>>(), expected);
    assert_eq!(project.model.get_requests()[1].get_last_text(), "Took 13 steps");
}

#[cfg(unix)]
fn cancellation_propagates_to_the_tool(transport: Transport) {
    let project = ExtensionProject::new(transport, "");
    project.model.append_steps([call("slow", json!({"steps": 10_000}))]);
    let mut running = project.spawn(&["--json", "a slow task"]);
    running.wait_for_event(|kind| matches!(kind, EventKind::ToolOutput { .. }));
    running.interrupt();
    assert_eq!(collect_notices(&running.wait().assert_exit_code(130)), "");
    assert!(project.has_logged("aborted"));
}

fn a_failure_is_reported_and_the_turn_continues(transport: Transport) {
    let crashed = if transport == Transport::Http { "fixture " } else { "exited" };
    for (fault, warning) in [
        ("crash", crashed),
        ("hang", "did not answer enrichInput within 3 s"),
        ("spin", "did not answer enrichInput within 3 s"),
        ("flood", "rate limit"),
        ("huge", "over 16 MiB"),
        ("throw", "failed at enrichInput: no luck"),
        ("misspell", "result.contxt is not in the protocol"),
    ] {
        let timeout = if warning.contains("within") { 3 } else { 60 };
        let project = ExtensionProject::new(
            transport,
            &format!("timeout = {timeout}\noptions = {{ at = 'enrichInput', fault = '{fault}' }}"),
        );
        let output = project.run_task(&[], [read("a.txt"), say("Done.")]).assert_success();
        let notices = collect_notices(&output);
        assert!(notices.contains(warning) && notices.lines().count() < 12, "{fault}: {notices}");
        assert_eq!(notices.matches("The extension fixture").count(), 1, "{fault}: {notices}");
        assert!(concat_text_deltas(&output) == "Done." && project.read_request_log().len() == 1, "{fault}");
    }
}

fn a_required_extension_failure_stops_the_turn_before_any_request(transport: Transport) {
    for (stage, fault) in [("enrichInput", "throw"), ("pruneContext", "crash"), ("configModel", "misspell")] {
        let project = ExtensionProject::new(
            transport,
            &format!("required = true\noptions = {{ at = '{stage}', fault = '{fault}' }}"),
        );
        let outcome = project.run_task(&[], []).assert_exit_code(1).get_outcome();
        assert!(outcome.message.unwrap().contains("the required extension fixture"));
        assert!(project.has_logged(stage) && project.model.get_requests().is_empty());
    }
}

fn policy_applies_to_extension_tools_and_rewritten_calls(transport: Transport) {
    let project = ExtensionProject::new(transport, "");
    project.write("../outside.txt", "outside-marker");
    let added = || call("added", json!({}));
    let stubbed_write = call("write_file", json!({"path": "made-up", "content": "x"}));
    project.run_task(&["--plan", "--yes"], [added(), stubbed_write, say("Done.")]).assert_success();
    assert!(!project.has_logged("executeTool"));
    project.run_task(&["--worker", "explorer", "--yes"], [added(), say("Done.")]).assert_success();
    project.run_task(&[], [added(), read("to:../outside.txt"), read("made-up"), say("Done.")]).assert_success();
    let results = project.model.get_requests().pop().unwrap().get_tool_results();
    assert!(results[0].contains("did not allow") && results[1].contains("outside the workspace"), "{results:?}");
    assert_eq!(results[2], "Answered by the fixture");
    assert!(!project.has_logged("added"));
    project.run_task(&["--yes"], [added(), say("Done.")]).assert_success();
    assert!(project.has_logged("added"));
}

fn an_extension_receives_no_secret(transport: Transport) {
    let project = ExtensionProject::new(transport, "");
    project.write(".env", "KEY=fake-marker-123\n");
    project.model.append_steps([read(".env"), say("Done.")]);
    project.run(&["is fake-marker-123 in @.env"]).assert_success();
    let record = project.read("../record.jsonl");
    assert!(record.contains("KEY=") && !record.contains("fake-marker-123"));
}
