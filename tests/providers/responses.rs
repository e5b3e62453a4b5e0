//! OpenAI's Responses API.

use super::*;

fn create_responses_project(script: impl IntoIterator<Item = Step>) -> Project {
    create_project(ModelApi::OpenAi).config("openai.api = 'responses'").script(script)
}

fn stream_response(deltas: &[&str], items: &[Value]) -> Step {
    let usage = json!({"input_tokens": 90, "input_tokens_details": {"cached_tokens": 64}, "output_tokens": 9});
    let response = json!({"status": "completed", "error": null, "output": items, "usage": usage});
    let deltas = deltas.iter().map(|delta| json!({"type": "response.output_text.delta", "delta": delta}));
    let items = items.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    stream_events(deltas.chain(items).chain([json!({"type": "response.completed", "response": response})]))
}

#[test]
fn a_task_with_reasoning_and_a_tool() {
    let reasoning = json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"});
    let read_call =
        json!({"type": "function_call", "call_id": "c1", "name": "read_file", "arguments": "{\"path\":\"a.txt\"}"});
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "Done é."}]});
    let project = create_responses_project([
        stream_response(&[], &[reasoning.clone(), read_call.clone()]),
        stream_response(&["Done ", "é."], &[message]),
    ]);
    let output = project.run(&["--json", "read it"]).assert_success();
    assert_eq!(
        (collect_tool_subjects(&output), get_final_answer(&output)),
        (vec!["a.txt".to_owned()], "Done é.".to_owned())
    );
    assert_eq!(
        collect_usages(&output)[0].0,
        Usage { input_tokens: 90, cached_tokens: 64, output_tokens: 9, cost: None }
    );

    let Request { path, body, .. } = &project.model.get_requests()[1];
    assert_eq!((&**path, &body["store"]), ("/v1/responses", &json!(false)));
    assert!(body["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == "read_file"));
    let [.., reasoning_item, call, result] = &body["input"].as_array().unwrap()[..] else { panic!("too few items") };
    assert_eq!((reasoning_item, call), (&reasoning, &read_call));
    assert_eq!((&result["type"], &result["call_id"]), (&json!("function_call_output"), &json!("c1")));
    assert!(result["output"].as_str().unwrap().contains("alpha"));
}

#[test]
fn a_failed_response_is_shown() {
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "x", "message": "it fell over"}}});
    assert_task_error(&create_responses_project([stream_events([failed])]), &["it fell over"]);
}

#[test]
fn a_gateway_that_refuses_tools_on_chat_completions_is_called_through_responses() {
    let refusal = http_error(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses.");
    let project = create_project(ModelApi::OpenAi).script([refusal, stream_response(&["Hello."], &[])]);
    project.run(&["say hello"]).assert_success();
    assert_eq!(project.model.get_requests()[1].path, "/v1/responses");
}
