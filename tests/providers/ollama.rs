//! Ollama's native API: context window and model selection.

use super::*;

/// Creates a project that locates Ollama through `OLLAMA_HOST` and has no configured model.
pub fn create_unconfigured_project() -> Project {
    let project = create_project(ModelApi::Ollama);
    let host = project.model.get_url().replace("http://", "");
    let project = project.without_env("LLM_PROVIDER").without_env("OLLAMA_BASE_URL").without_env("OLLAMA_MODEL");
    project.env("OLLAMA_HOST", host)
}

#[test]
fn all_requests_use_the_same_context_window_and_disable_truncation() {
    let turn = || {
        [
            say(format_routing_decision("coder_agent")),
            call("read_file", json!({"path": "a.txt"})),
            say("Done."),
            say(format_routing_decision("FINISH")),
        ]
    };
    let project = create_project(ModelApi::Ollama).config("routing = 'model'").script(turn()).script(turn());
    project.model.update_facts(|facts| facts.window = 131_072);
    project.run(&["--thread-id", "t", "read it"]).assert_success();
    project.run(&["--thread-id", "t", "read it again"]).assert_success();

    let requests = project.model.get_requests();
    let num_ctx = requests[0].body["options"]["num_ctx"].as_u64().unwrap();
    assert!((8192..=65_536).contains(&num_ctx));
    assert_eq!(requests.len(), 8);
    for Request { path, body, .. } in &requests {
        assert_eq!(path, "/api/chat");
        assert_eq!(body["options"]["num_ctx"], num_ctx);
        assert_eq!((&body["truncate"], &body["shift"]), (&json!(false), &json!(false)));
        assert_eq!(body["tools"], requests[0].body["tools"], "the cached prefix starts with the tools");
    }
}

#[test]
fn the_configured_context_window_is_capped_at_the_models_limit() {
    for (configured, expected) in [(20_000, 20_000), (1_000_000, 32_768)] {
        let project = create_project(ModelApi::Ollama).config(&format!("ollama.context_window = {configured}"));
        project.model.append_steps([say("Hello.")]);
        assert_eq!(collect_usages(&project.run(&["--json", "say hello"]).assert_success())[0].1, Some(expected));
        assert_eq!(project.model.get_requests()[0].body["options"]["num_ctx"], expected);
    }
}

#[test]
fn thinking_and_calls_are_resent_in_ollamas_format() {
    let first = think("Hm, é.").call("read_file", json!({"path": "a.txt"}));
    let project = create_project(ModelApi::Ollama).script([first, say("Done 😀")]);
    assert_eq!(get_final_answer(&project.run(&["--json", "read it"]).assert_success()), "Done 😀");
    let requests = project.model.get_requests();
    let [.., assistant, result] = requests[1].messages() else { panic!("too few messages") };
    assert_eq!(assistant["thinking"], "Hm, é.");
    assert_eq!(assistant["tool_calls"][0]["function"], json!({"name": "read_file", "arguments": {"path": "a.txt"}}));
    assert_eq!(result["tool_name"], "read_file");
}

#[test]
fn the_default_model_is_the_best_local_model_with_tool_support() {
    let project = create_unconfigured_project().script([say("Hello.")]);
    let installed = json!([
        {"name": "qwen3-coder:480b-cloud", "size": 900},
        {"name": "copy:latest", "size": 800, "remote_host": "https://example.com"},
        {"name": "no-tools:latest", "size": 700},
        {"name": "llama3.2:latest", "size": 600},
        {"name": "tiny:latest", "size": 500},
    ]);
    project.model.update_facts(|facts| facts.models = vec!["llama3.2:latest".into()]);
    project.model.set_route("/api/tags", respond(200, json!({"models": installed})));
    let show = |request: &Request| {
        let tools = if request.body["name"] == "no-tools:latest" { "vision" } else { "tools" };
        respond(200, json!({"capabilities": ["completion", tools]}))
    };
    project.model.set_route("/api/show", computed(show));
    project.run(&["say hello"]).assert_success();
    assert_eq!(project.model.get_requests()[0].body["model"], "llama3.2:latest");
}

#[test]
fn cloud_models_alone_count_as_no_model() {
    let project = create_unconfigured_project();
    project.model.update_facts(|facts| facts.models = vec!["gpt-oss:120b-cloud".into()]);
    assert_task_error(&project, &["no local chat model", "ollama pull"]);
    assert!(project.model.get_all_requests().iter().all(|request| request.path == "/api/tags"));
}

#[test]
fn a_model_on_another_host_gets_its_whole_window_and_is_not_local() {
    for (name, marked_route) in [("big:cloud", ""), ("renamed", "/api/show"), ("renamed", "/api/tags")] {
        let project = create_project(ModelApi::Ollama).env("OLLAMA_MODEL", name);
        project.model.update_facts(|facts| facts.models = vec![name.into()]);
        project.model.set_default_step(say("Hello."));
        let get_host = |route| (route == marked_route).then_some("https://example.com");
        let model_info = json!({"general.parameter_count": 671_000_000_000_u64, "big.context_length": 163_840});
        project.model.set_route(
            "/api/show",
            respond(200, json!({"model_info": model_info, "remote_host": get_host("/api/show")})),
        );
        let entry = json!({"name": format!("{name}:latest"), "remote_host": get_host("/api/tags")});
        project.model.set_route("/api/tags", respond(200, json!({"models": [entry]})));
        let report = project.run(&["doctor"]).assert_success().stdout;
        assert!(report.contains("163840 tokens") && report.contains("not on this machine"), "{report}");
    }
}

#[test]
fn keep_alive_is_sent_as_configured() {
    for expected in [json!(-1), json!("30m")] {
        let project =
            create_project(ModelApi::Ollama).config(&format!("ollama.keep_alive = {expected}")).script([say("Hello.")]);
        project.run(&["say hello"]).assert_success();
        assert_eq!(project.model.get_requests()[0].body["keep_alive"], expected);
    }
}
