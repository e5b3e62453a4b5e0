//! Servers that are overloaded or slow, reject request fields, or disconnect.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

fn respond_busy(status: u16) -> Step {
    http_error(status, "try later").header("Retry-After", "0")
}

#[test]
fn a_request_to_a_busy_server_is_retried_and_the_reason_is_reported() {
    for wire in ModelApi::BOTH {
        let project = create_project(wire).script([respond_busy(429), respond_busy(503), say("Hello.")]);
        let output = project.run(&["--json", "say hello"]).assert_success();
        assert_eq!(get_final_answer(&output), "Hello.");
        let reports_status =
            |kind: &EventKind| matches!(kind, EventKind::ReplyDiscarded { reason } if reason.contains("429"));
        assert!(output.parse_event_kinds().iter().any(reports_status));
        let requests = project.model.get_requests();
        assert_eq!(requests[0].body, requests[2].body);
    }
}

#[test]
fn the_retry_count_is_limited() {
    let project = create_project(ModelApi::OpenAi);
    project.model.set_default_step(respond_busy(500));
    assert_task_error(&project, &["500", "try later"]);
    assert_eq!(project.model.get_requests().len(), 5);
}

#[test]
fn an_interrupted_stream_duplicates_no_text_and_no_call() {
    for wire in ModelApi::BOTH {
        let reading = || say("Reading. ").call("read_file", json!({"path": "a.txt"}));
        let project =
            create_project(wire).script([reading().disconnect(), reading(), say("All ").raw(""), say("All done.")]);
        let output = project.run(&["--json", "read it"]).assert_success();
        assert_eq!(
            (collect_tool_subjects(&output), get_final_answer(&output)),
            (vec!["a.txt".to_owned()], "All done.".to_owned())
        );
        assert_eq!(project.model.get_requests()[3].get_text().matches("Reading.").count(), 1);
    }
}

#[test]
fn a_delayed_response_is_awaited_without_a_retry() {
    let project = create_project(ModelApi::Ollama).script([hold().say("At last.")]);
    let running = project.spawn(&["say hello"]);
    project.model.wait_for_hold();
    project.model.release_hold();
    assert_eq!(running.wait().assert_success().stdout.trim(), "At last.");
    assert_eq!(project.model.get_requests().len(), 1);
}

#[test]
fn model_info_is_requested_again_after_the_server_has_loaded_the_model() {
    let project = create_project(ModelApi::OpenAi).script([say("Hello.")]);
    let is_loading = AtomicBool::new(true);
    let listing = move |_: &Request| match is_loading.swap(false, Ordering::Relaxed) {
        true => http_error(503, "Loading model"),
        false => respond(200, json!({"data": [{"id": "scripted", "max_model_len": 9000}]})),
    };
    project.model.set_route("/v1/models", computed(listing));
    assert_eq!(collect_usages(&project.run(&["--json", "say hello"]).assert_success())[0].1, Some(9000));
}

#[cfg(unix)]
#[test]
fn cancelling_closes_the_connection() {
    for (wire, step) in [(ModelApi::Ollama, hold()), (ModelApi::OpenAi, say("Half ").hold())] {
        let project = create_project(wire).script([step]);
        let running = project.spawn(&["say hello"]);
        project.model.wait_for_hold();
        running.interrupt();
        project.model.wait_for_disconnect();
        running.wait().assert_exit_code(130);
    }
}

#[test]
fn a_rejected_optional_field_is_omitted_from_later_requests() {
    let error_response = http_error(422, "Extra inputs are not permitted: stream_options");
    let project = create_project(ModelApi::OpenAi).script([
        error_response,
        call("read_file", json!({"path": "a.txt"})),
        say("Done."),
    ]);
    project.run(&["read it"]).assert_success();
    let has_stream_options: Vec<_> =
        project.model.get_requests().iter().map(|request| request.body.get("stream_options").is_some()).collect();
    assert_eq!(has_stream_options, [true, false, false]);
}

#[test]
fn a_rejected_schema_is_moved_into_the_prompt() {
    let error_response = http_error(400, "This response_format type is unavailable now");
    let script = [
        error_response,
        say(format_routing_decision("coder_agent")),
        say("Hello."),
        say(format_routing_decision("FINISH")),
    ];
    let project = create_project(ModelApi::OpenAi).config("routing = 'model'").script(script);
    project.run(&["say hello"]).assert_success();
    let requests = project.model.get_requests();
    assert!(requests[0].get_schema().is_some() && requests[1].get_schema().is_none());
    assert!(requests[1].get_last_text().contains("next_worker"));
}

#[test]
fn a_stream_that_goes_silent_is_retried() {
    for wire in ModelApi::BOTH {
        let project = create_project(wire)
            .config("ollama.idle_timeout = 1\nopenai.idle_timeout = 1")
            .script([say("Half ").hold()]);
        project.model.set_default_step(say("Hello."));
        let output = project.run(&["--json", "say hello"]).assert_success();
        assert!(get_final_answer(&output) == "Hello." && output.stdout.contains("idle_timeout"), "{output}");
    }
}

#[test]
fn geminis_retry_delay_is_read_from_the_body() {
    let respond_with_delay =
        |delay| respond(429, json!([{"error": {"message": "quota", "details": [{"retryDelay": delay}]}}]));
    create_provider_project("gemini", "")
        .script([respond_with_delay("0.01s"), say("Hello.")])
        .run(&["say hello"])
        .assert_success();
    // A delay over the limit ends the task without another request.
    assert_task_error(&create_provider_project("gemini", "").script([respond_with_delay("3600s")]), &["429"]);
}

#[test]
fn a_router_is_awaited_while_it_loads_the_model() {
    let project = create_project(ModelApi::OpenAi).script([say("Hello.")]);
    let entry = json!({"id": "scripted", "owned_by": "llamacpp", "status": {"value": "unloaded"}});
    project.model.set_route("/v1/models", respond(200, json!({"data": [entry]})));
    let load_slowly = |_: &Request| {
        std::thread::sleep(std::time::Duration::from_millis(3200));
        respond(200, json!({"default_generation_settings": {"n_ctx": 9000}}))
    };
    project.model.set_route("/props", computed(load_slowly));
    assert_eq!(collect_usages(&project.run(&["--json", "say hello"]).assert_success())[0].1, Some(9000));
}

#[test]
fn lm_studios_window_is_read_again_once_the_model_is_loaded() {
    let project = create_project(ModelApi::OpenAi).script([say("Hello.")]);
    project
        .model
        .set_route("/v1/models", respond(200, json!({"data": [{"id": "scripted", "owned_by": "organization_owner"}]})));
    let is_loaded = AtomicBool::new(false);
    let describe = move |_: &Request| {
        let loaded_window = is_loaded.swap(true, Ordering::Relaxed).then_some(9000);
        respond(200, json!({"max_context_length": 131_072, "loaded_context_length": loaded_window}))
    };
    project.model.set_route("/api/v0/models/scripted", computed(describe));
    assert_eq!(collect_usages(&project.run(&["--json", "say hello"]).assert_success())[0].1, Some(9000));
}
