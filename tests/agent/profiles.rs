//! A model's profile sets its protocol, its sampling and the shape of its history.

use super::*;

fn send_question(model: &str, parameter_count: u64, wire: ModelApi, config: &str) -> Request {
    let project = Project::new(&[]).with_api(wire).config(config).script([say("Yes.")]);
    project.model.update_facts(|facts| {
        (facts.models, facts.parameter_count, facts.llama_server) = (vec![model.into()], parameter_count, true)
    });
    project.run(&["Is it so?"]).assert_success();
    project.model.get_requests().remove(0)
}

#[test]
fn a_small_model_gets_no_tools_and_a_capable_one_gets_all() {
    for wire in ModelApi::BOTH {
        assert!(send_question("any", 3_000_000_000, wire, "").get_tool_names().is_empty());
        assert!(send_question("any", 4_000_000_000, wire, "").get_tool_names().len() >= 6);
        assert!(send_question("any", 1, wire, "[profiles.'a*']\nprotocol = 'tools'").get_tool_names().len() >= 6);
    }
}

#[test]
fn sampling_comes_from_the_family_and_then_from_the_most_specific_profile() {
    let config = "[profiles.'*']\ntop_k = 5\nmin_p = 0.1\n[profiles.'smollm3*']\ntop_k = 7\ncontext_window = 9000";
    let options = &send_question("SmolLM3-3B", 3_000_000_000, ModelApi::Ollama, config).body["options"];
    let expected =
        json!({"num_ctx": 9000, "temperature": 0.6, "top_p": 0.95, "top_k": 7, "min_p": 0.1, "repeat_penalty": 1.0});
    assert_eq!(options, &expected);

    let body = send_question("SmolLM3-3B", 3_000_000_000, ModelApi::OpenAi, "").body;
    assert_eq!((&body["top_p"], &body["chat_template_kwargs"]), (&json!(0.95), &json!({"enable_thinking": false})));
    let body = send_question("unknown", 9_000_000_000, ModelApi::OpenAi, "").body;
    assert!(body.get("temperature").is_none() && body.get("top_p").is_none(), "{body}");
}

#[test]
fn calls_go_back_as_text_where_the_template_drops_them() {
    let project =
        Project::new(&[("a.txt", "x")]).with_api(ModelApi::OpenAi).script([call_read_file("a.txt"), say("x")]);
    let props = json!({"chat_template_caps": {"supports_tools": true, "supports_tool_calls": false}});
    project.model.set_route("/props", respond(200, props));
    project.run(&["What is there?"]).assert_success();
    let assistant = project.model.get_requests()[1].messages()[2].clone();
    assert!(assistant.get("tool_calls").is_none(), "{assistant}");
    assert_eq!(
        assistant["content"],
        "<tool_call>\n{\"name\":\"read_file\",\"arguments\":{\"path\":\"a.txt\"}}\n</tool_call>"
    );
}
