//! Cloud providers that use the chat completions API, and provider selection.

use super::*;

#[test]
fn a_key_alone_selects_no_cloud_provider() {
    let cloud = ScriptedModel::start([say("From the cloud.")]);
    let tables = ["anthropic", "groq", "gemini", "openrouter"]
        .map(|provider| format!("[{provider}]\nbase_url = '{}/v1'\nmodel = 'big'\n", cloud.get_url()));
    let mut project = ollama::create_unconfigured_project().config(&tables.concat()).script([say("From here.")]);
    for key in ["ANTHROPIC_API_KEY", "GROQ_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OPENAI_API_KEY"] {
        project = project.env(key, format!("{key}-value"));
    }
    assert_eq!(project.run(&["say hello"]).assert_success().stdout.trim(), "From here.");
    assert!(cloud.get_all_requests().is_empty());
    assert!(project.model.get_all_requests().iter().all(|request| !request.headers.contains_key("authorization")));

    assert_eq!(project.run(&["--model", "groq:other", "say hello"]).assert_success().stdout.trim(), "From the cloud.");
    let request = &cloud.get_requests()[0];
    assert_eq!(request.body["model"], "other");
    assert_eq!(request.headers["authorization"], "Bearer GROQ_API_KEY-value");
}

#[test]
fn a_role_may_name_another_provider() {
    let project = create_project(ModelApi::Ollama).config("roles.explorer_agent = 'openai:big'").script([say("Seen.")]);
    project.run(&["--worker", "explorer_agent", "look around"]).assert_success();
    let request = &project.model.get_requests()[0];
    assert_eq!((&*request.path, &request.body["model"]), ("/v1/chat/completions", &json!("big")));
}

#[test]
fn groq_reports_context_window_and_usage_and_cost_is_computed_from_prices() {
    let usage = json!({"prompt_tokens": 1000, "completion_tokens": 100});
    let choices = json!([{"delta": {"content": "Hello.", "reasoning": "Hm."}, "finish_reason": "stop"}]);
    let project = create_provider_project("groq", "[prices.scripted]\ninput = 1\noutput = 10")
        .script([stream_events([json!({"choices": choices, "x_groq": {"usage": usage}})])]);
    project.model.set_route("/v1/models", respond(200, json!({"data": [{"id": "scripted", "context_window": 9000}]})));
    let (usage, window) = collect_usages(&project.run(&["--json", "say hello"]).assert_success())[0];
    assert_eq!((usage.cost, window), (Some(0.002), Some(9000)));
}

#[test]
fn openrouter_reports_cost_and_receives_merged_reasoning_details() {
    let detail = |text: &str, signature: Value| {
        json!({"reasoning": text, "reasoning_details": [
            {"type": "reasoning.text", "index": 0, "text": text, "signature": signature},
        ]})
    };
    let read_call = json!({"tool_calls": [
        {"index": 0, "id": "x", "function": {"name": "read_file", "arguments": "{\"path\":\"a.txt\"}"}},
    ]});
    let final_frame = json!({
        "choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 5, "completion_tokens": 1, "cost": 0.25},
    });
    let first = stream_deltas([detail("Let me ", Value::Null), detail("look.", json!("sig")), read_call]);
    let project = create_provider_project("openrouter", "").script([first, stream_events([final_frame])]);
    let output = project.run(&["--json", "read it"]).assert_success();
    assert_eq!(collect_usages(&output).iter().filter_map(|(usage, _)| usage.cost).sum::<f64>(), 0.25);
    let requests = project.model.get_requests();
    let [.., assistant, _] = requests[1].messages() else { panic!("too few messages") };
    assert_eq!(assistant["reasoning_details"], detail("Let me look.", json!("sig"))["reasoning_details"]);
}

#[test]
fn gemini_receives_a_placeholder_signature_on_unsigned_calls() {
    let project =
        create_provider_project("gemini", "").script([call("read_file", json!({"path": "a.txt"})), say("Done.")]);
    project.run(&["read it"]).assert_success();
    let requests = project.model.get_requests();
    let [.., assistant, _] = requests[1].messages() else { panic!("too few messages") };
    let signature = &assistant["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
}

#[test]
fn gemini_reports_an_invalid_key_as_a_400_with_an_array_body() {
    let error_response = respond(400, json!([{"error": {"code": 400, "message": "API key not valid."}}]));
    let project = create_provider_project("gemini", "gemini.api_key = 'wrong'").script([error_response]);
    assert_task_error(&project, &["refused the API key (API key not valid)", "GEMINI_API_KEY"]);
}
