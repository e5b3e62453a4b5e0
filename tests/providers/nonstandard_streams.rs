//! Streams that deviate from OpenAI's format.

use super::*;

const ARGUMENTS_A: &str = r#"{"path":"a.txt"}"#;
const ARGUMENTS_B: &str = r#"{"path":"b.txt"}"#;

fn build_call_delta(index: Value, id: Value, name: Value, arguments: Value) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

fn build_read_delta(index: Value, id: Value, arguments: &str) -> Value {
    build_call_delta(index, id, json!("read_file"), json!(arguments))
}

#[track_caller]
fn assert_reads(call_deltas: &[Value], paths: &[&str]) {
    let project = create_project(ModelApi::OpenAi).script([stream_deltas(call_deltas.to_vec()), say("Done.")]);
    assert_eq!(collect_tool_subjects(&project.run(&["--json", "read them"]).assert_success()), paths);

    let request = &project.model.get_requests()[1];
    let calls = request.messages().iter().find_map(|message| message["tool_calls"].as_array()).unwrap();
    let mut ids: Vec<_> = calls.iter().map(|call| call["id"].as_str().unwrap()).collect();
    let result_ids: Vec<_> = request.messages().iter().filter_map(|message| message["tool_call_id"].as_str()).collect();
    assert_eq!(ids, result_ids);
    ids.dedup();
    assert!(ids.len() == paths.len() && !ids.contains(&""), "{ids:?}");
    assert!(calls.iter().all(|call| call["function"]["name"] == "read_file"));
    assert!(request.get_tool_results()[0].contains("alpha"));
}

#[test]
fn two_calls_stay_separate_with_missing_or_duplicate_indices_and_ids() {
    let both_paths = ["a.txt", "b.txt"];
    assert_reads(
        &[
            build_read_delta(Value::Null, json!("x"), ARGUMENTS_A),
            build_read_delta(Value::Null, json!("y"), ARGUMENTS_B),
        ],
        &both_paths,
    );
    assert_reads(
        &[build_read_delta(json!(0), json!("x"), ARGUMENTS_A), build_read_delta(json!(0), json!("y"), ARGUMENTS_B)],
        &both_paths,
    );
    assert_reads(
        &[
            build_read_delta(Value::Null, Value::Null, ARGUMENTS_A),
            build_read_delta(Value::Null, Value::Null, ARGUMENTS_B),
        ],
        &both_paths,
    );
    assert_reads(
        &[
            build_read_delta(json!(0), json!("same"), ARGUMENTS_A),
            build_read_delta(json!(1), json!("same"), ARGUMENTS_B),
        ],
        &both_paths,
    );
}

#[test]
fn interleaved_calls_are_parsed_separately() {
    let rest = |index: u32, text: &str| build_call_delta(json!(index), Value::Null, Value::Null, json!(text));
    let call_deltas = [
        build_read_delta(json!(0), json!("x"), &ARGUMENTS_A[..5]),
        build_read_delta(json!(1), json!("y"), &ARGUMENTS_B[..5]),
        rest(0, &ARGUMENTS_A[5..]),
        rest(1, &ARGUMENTS_B[5..]),
    ];
    assert_reads(&call_deltas, &["a.txt", "b.txt"]);
}

#[test]
fn deltas_with_repeated_fields_merge_into_one_call() {
    let start = build_read_delta(json!(0), json!("x"), &ARGUMENTS_A[..5]);
    assert_reads(
        &[
            start.clone(),
            build_read_delta(json!(0), json!("x"), &ARGUMENTS_A[5..]),
            build_read_delta(json!(0), json!("x"), ""),
        ],
        &["a.txt"],
    );
    assert_reads(
        &[start.clone(), build_call_delta(json!(0), json!(""), Value::Null, json!(ARGUMENTS_A[5..]))],
        &["a.txt"],
    );
    assert_reads(
        &[
            start,
            build_read_delta(json!(0), json!("x"), &ARGUMENTS_A[5..]),
            build_read_delta(json!(0), json!("x"), ARGUMENTS_A),
        ],
        &["a.txt"],
    );
}

#[test]
fn arguments_may_be_an_object() {
    assert_reads(&[build_call_delta(json!(0), json!("x"), json!("read_file"), json!({"path": "a.txt"}))], &["a.txt"]);
}

#[test]
fn empty_frames_are_ignored_and_usage_is_retained() {
    let usage = json!({"prompt_tokens": 11, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 3}});
    let stream = raw([
        ": ping\r\n\r\n".to_owned(),
        "data: {\"choices\":[]}\n\ndata: {\"choices\":null,\"error\":null}\n\ndata: {}\n\n".to_owned(),
        "data:{\"choices\":[{\"delta\":{\"content\":null,\"tool_calls\":null}}]}\n\n".to_owned(),
        "data: {\"choices\":[{\"delta\":{\"content\":\"Héllo 😀\"},\"finish_reason\":\"stop\"}]}\n\n".to_owned(),
        format!("data: {}\n\n", json!({"choices": [], "usage": usage})),
        "data: {\"usage\":null}\n\ndata: [DONE]".to_owned(),
    ]);
    let output = create_project(ModelApi::OpenAi).script([stream]).run(&["--json", "say hello"]).assert_success();
    assert_eq!(get_final_answer(&output), "Héllo 😀");
    assert_eq!(
        collect_usages(&output)[0].0,
        Usage { input_tokens: 11, cached_tokens: 3, output_tokens: 7, cost: None }
    );
}

#[test]
fn a_server_that_does_not_stream_works() {
    let whole = |message| respond(200, json!({"choices": [{"message": message, "finish_reason": "stop"}]}));
    let script = [whole(build_read_delta(Value::Null, json!("x"), ARGUMENTS_A)), whole(json!({"content": "Done."}))];
    let output = create_project(ModelApi::OpenAi).script(script).run(&["--json", "read it"]).assert_success();
    assert_eq!(
        (collect_tool_subjects(&output), get_final_answer(&output)),
        (vec!["a.txt".to_owned()], "Done.".to_owned())
    );
}

#[test]
fn an_error_inside_a_stream_causes_a_new_request_and_is_shown_if_it_persists() {
    for message in [
        "EOF",
        "expected element type <function> but have <parameter>",
        "tool 'x' not found",
        "The model produced output that does not match the expected peg-native format",
        "the GPU fell over",
    ] {
        for wire in ModelApi::BOTH {
            let failing_stream = say("Half ").raw(match wire {
                ModelApi::Ollama => format!("{}\n", json!({"error": message})),
                ModelApi::OpenAi => format!("data: {}\n\n", json!({"error": {"code": 500, "message": message}})),
            });
            let project = Project::new(&[]).with_api(wire).script([failing_stream.clone(), say("Hello.")]);
            assert_eq!(get_final_answer(&project.run(&["--json", "say hello"]).assert_success()), "Hello.");
            if message == "EOF" {
                project.model.set_default_step(failing_stream);
                assert_task_error(&project, &[message]);
            }
        }
    }
}

#[test]
fn signatures_and_reasoning_are_resent_unchanged_after_a_restart() {
    let signature = json!({"google": {"thought_signature": "c2lnbmVk"}});
    let mut signed_call = build_read_delta(json!(0), json!("x"), ARGUMENTS_A);
    signed_call["tool_calls"][0]["extra_content"] = signature.clone();
    let first =
        stream_deltas([json!({"reasoning_content": "Let me "}), json!({"reasoning_content": "look."}), signed_call]);
    let project = create_project(ModelApi::OpenAi).script([first, say("Done."), say("Again.")]);
    project.run(&["--thread-id", "t", "read it"]).assert_success();
    project.run(&["--thread-id", "t", "once more"]).assert_success();
    for request in &project.model.get_requests()[1..] {
        let assistant_message = request.messages().iter().find(|message| message["role"] == "assistant").unwrap();
        assert_eq!(assistant_message["reasoning_content"], "Let me look.");
        assert_eq!(assistant_message["tool_calls"][0]["extra_content"], signature);
    }
}
