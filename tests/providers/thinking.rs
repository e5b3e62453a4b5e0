//! How each server is told to limit thinking, and gets its reasoning back.

use super::*;

#[test]
fn gpt_oss_gets_the_lowest_level_instead_of_no_thinking() {
    for (wire, pointer) in [(ModelApi::Ollama, "/think"), (ModelApi::OpenAi, "/chat_template_kwargs/reasoning_effort")]
    {
        let project = create_project(wire).config("profiles.'*'.thinking = false").script([say("Hello.")]);
        project.model.update_facts(|facts| {
            (facts.models, facts.llama_server) = (vec!["gpt-oss:20b".into()], true);
            facts.capabilities.push("thinking".into());
        });
        project.run(&["say hello"]).assert_success();
        assert_eq!(project.model.get_requests()[0].body.pointer(pointer), Some(&json!("low")));
    }
}

#[test]
fn claude_gets_the_type_of_no_thinking_that_it_lists() {
    for (supported_type, expected) in [
        ("disabled", json!({"type": "disabled"})),
        ("between_tools", json!({"type": "between_tools"})),
        ("adaptive", Value::Null),
    ] {
        let reply =
            json!({"type": "message", "content": [{"type": "text", "text": "Hello."}], "stop_reason": "end_turn"});
        let project = create_provider_project("anthropic", "profiles.'*'.thinking = false");
        let types =
            ["disabled", "between_tools", "adaptive"].map(|name| (name, json!({"supported": name == supported_type})));
        let metadata = json!({"capabilities": {"thinking": {"supported": true, "types": Value::from_iter(types)}}});
        project.model.set_route("/v1/models/scripted", respond(200, metadata));
        project.model.set_route("/v1/messages", respond(200, reply));
        project.run(&["say hello"]).assert_success();
        assert_eq!(project.model.get_all_requests().pop().unwrap().body["thinking"], expected);
    }
}

#[test]
fn llama_server_enforces_the_thinking_budget_within_one_reply() {
    let thinking: String = (0..120).map(|number| format!("{number} ")).collect();
    let project =
        create_project(ModelApi::OpenAi).config("thinking_budget = 100").script([think(thinking).say("Hello.")]);
    project.model.update_facts(|facts| facts.llama_server = true);
    project.run(&["say hello"]).assert_success();
    assert_eq!(project.model.get_requests()[0].body["reasoning_budget_tokens"], 100);
}

#[test]
fn vllms_reasoning_field_is_sent_back_between_calls() {
    let read =
        json!({"tool_calls": [{"id": "a", "function": {"name": "read_file", "arguments": "{\"path\":\"a.txt\"}"}}]});
    let first = stream_deltas([json!({"reasoning": "Let me "}), json!({"reasoning": "look."}), read]);
    let project = create_project(ModelApi::OpenAi).script([first, say("Done.")]);
    project.model.set_route("/v1/models", respond(200, json!({"data": [{"id": "scripted", "owned_by": "vllm"}]})));
    project.run(&["read it"]).assert_success();
    assert_eq!(project.model.get_requests()[1].messages()[2]["reasoning"], "Let me look.");
}
