//! Anthropic's Messages API.

use super::*;

/// Streams `blocks`, given as `(block, deltas)` pairs, as Messages API events.
fn stream_blocks(blocks: &[(Value, Vec<Value>)], stop_reason: &str) -> Step {
    let usage = json!({"input_tokens": 100, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 100});
    let mut stream_events =
        vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        stream_events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        stream_events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        stream_events.push(json!({"type": "content_block_stop", "index": index}));
    }
    stream_events
        .push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 50}}));
    stream_events.push(json!({"type": "message_stop"}));
    raw(stream_events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())))
}

fn reply_with_text(text: &str) -> Step {
    stream_blocks(
        &[(json!({"type": "text", "text": ""}), vec![json!({"type": "text_delta", "text": text})])],
        "end_turn",
    )
}

fn reply_with_thinking_and_reads() -> Step {
    let thinking = vec![
        json!({"type": "thinking_delta", "thinking": "Both, "}),
        json!({"type": "thinking_delta", "thinking": "then."}),
        json!({"type": "signature_delta", "signature": "c2ln"}),
    ];
    let read = |id: &str, path: &str| {
        let chunks = ["", "{\"path\":", &format!("\"{path}\"}}")];
        let deltas = chunks.map(|chunk| json!({"type": "input_json_delta", "partial_json": chunk}));
        (json!({"type": "tool_use", "id": id, "name": "read_file", "input": {}}), deltas.to_vec())
    };
    let blocks = [
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking),
        read("toolu_a", "a.txt"),
        (json!({"type": "redacted_thinking", "data": "hidden"}), vec![]),
        read("toolu_b", "missing.txt"),
    ];
    stream_blocks(&blocks, "tool_use")
}

#[test]
fn a_task_with_thinking_tools_and_caching() {
    let prices = "[prices.scripted]\ninput = 3\noutput = 15\ncache_read = 0.25\ncache_write = 4";
    let project = create_provider_project("anthropic", prices).env("ANTHROPIC_API_KEY", "secret");
    project.model.append_steps([reply_with_thinking_and_reads(), reply_with_text("Done é.")]);
    project
        .model
        .set_route("/v1/models/scripted", respond(200, json!({"max_input_tokens": 50_000, "max_tokens": 8000})));
    let output = project.run(&["--json", "read both"]).assert_success();
    assert_eq!(get_final_answer(&output), "Done é.");
    let usage = Usage { input_tokens: 1000, cached_tokens: 800, output_tokens: 50, cost: Some(0.00165) };
    assert_eq!(collect_usages(&output)[0], (usage, Some(50_000)));

    let Request { path, headers, body, .. } = &project.model.get_requests()[1];
    assert_eq!(
        (&**path, &*headers["x-api-key"], &*headers["anthropic-version"]),
        ("/v1/messages", "secret", "2023-06-01")
    );
    assert!(body["max_tokens"].as_u64().unwrap() <= 8000);
    assert_eq!(body["tools"][0]["input_schema"]["type"], "object");
    let read = |id, path| json!({"type": "tool_use", "id": id, "name": "read_file", "input": {"path": path}});
    let blocks = json!([
        {"type": "thinking", "thinking": "Both, then.", "signature": "c2ln"},
        read("toolu_a", "a.txt"),
        {"type": "redacted_thinking", "data": "hidden"},
        read("toolu_b", "missing.txt"),
    ]);
    assert_eq!(body["messages"][1], json!({"role": "assistant", "content": blocks}));
    let results = &body["messages"][2]["content"];
    assert_eq!((&results[0]["tool_use_id"], &results[0]["is_error"]), (&json!("toolu_a"), &json!(false)));
    assert_eq!((&results[1]["tool_use_id"], &results[1]["is_error"]), (&json!("toolu_b"), &json!(true)));
    for cached_blocks in [&body["system"], &body["messages"][0]["content"], results] {
        assert_eq!(cached_blocks.as_array().unwrap().last().unwrap()["cache_control"], json!({"type": "ephemeral"}));
    }
    assert_eq!(body.to_string().matches("cache_control").count(), 3, "the API allows four");
}

#[test]
fn a_schema_becomes_structured_output() {
    let project = create_provider_project("anthropic", "routing = 'model'").script([
        reply_with_text(&format_routing_decision("coder_agent")),
        reply_with_text("Hello."),
        reply_with_text(&format_routing_decision("FINISH")),
    ]);
    project.run(&["say hello"]).assert_success();
    let body = &project.model.get_requests()[0].body;
    let schema = &body["output_config"]["format"]["schema"];
    assert_eq!(schema["additionalProperties"], false);
    assert_eq!(schema["properties"]["reasoning"], json!({"type": "string"}));
    assert_eq!(body["tool_choice"], json!({"type": "none"}));
}

#[test]
fn an_overload_inside_the_stream_is_retried() {
    let overloaded =
        stream_events([json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]);
    let project = create_provider_project("anthropic", "").script([overloaded, reply_with_text("Hello.")]);
    assert_eq!(get_final_answer(&project.run(&["--json", "say hello"]).assert_success()), "Hello.");
}

#[test]
fn thinking_with_an_invalid_signature_is_dropped() {
    let error_response = http_error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let project = create_provider_project("anthropic", "").script([
        reply_with_thinking_and_reads(),
        error_response,
        reply_with_text("Done."),
    ]);
    project.run(&["read both"]).assert_success();
    let has_signature: Vec<_> =
        project.model.get_requests().iter().map(|request| request.body.to_string().contains("c2ln")).collect();
    assert_eq!(has_signature, [false, true, false]);
}
