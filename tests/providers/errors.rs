//! Each setup error prints one line with the cause and the fix.

use std::net::TcpListener;

use super::*;

#[test]
fn an_unreachable_server_is_reported() {
    // A client socket's local port is reserved, but has no listener.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client_socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let url = format!("http://{}", client_socket.local_addr().unwrap());
    let ollama = create_project(ModelApi::Ollama).env("OLLAMA_BASE_URL", &url);
    assert_eq!(assert_task_error(&ollama, &[&url, "ollama serve"]).code, Some(1));
    let with_password = url.replace("://", "://me:hunter2@");
    let openai = create_project(ModelApi::OpenAi).env("OPENAI_BASE_URL", with_password);
    assert!(!assert_task_error(&openai, &[&url, "OPENAI_BASE_URL"]).stderr.contains("hunter2"));
}

#[test]
fn a_missing_model_is_reported() {
    assert_task_error(&create_project(ModelApi::Ollama).env("OLLAMA_MODEL", "absent"), &["ollama pull absent"]);
    let error_response = http_error(404, "The model `scripted` does not exist.");
    assert_task_error(&create_project(ModelApi::OpenAi).script([error_response]), &["no model scripted", "--model"]);
}

#[test]
fn an_invalid_or_missing_api_key_is_reported() {
    let keyless = create_project(ModelApi::OpenAi);
    keyless.model.update_facts(|facts| facts.api_key = Some("right".into()));
    assert_task_error(&keyless, &["requires an API key", "OPENAI_API_KEY"]);
    keyless.env("OPENAI_API_KEY", "right\n").script([say("Hello.")]).run(&["say hello"]).assert_success();

    let key_echoing_error = http_error(401, "Incorrect API key provided: sk-wrong-key.\nSee the docs.");
    let wrong = create_project(ModelApi::OpenAi).env("OPENAI_API_KEY", "sk-wrong-key").script([key_echoing_error]);
    let output = assert_task_error(&wrong, &["refused the API key", &wrong.model.get_url(), "OPENAI_API_KEY"]);
    assert!(!output.stderr.contains("sk-wrong-key"));
}

#[test]
fn an_invalid_base_url_is_reported() {
    assert_task_error(&create_project(ModelApi::Ollama).env("OLLAMA_BASE_URL", "not an address"), &["OLLAMA_BASE_URL"]);
    assert_task_error(
        &create_project(ModelApi::OpenAi).script([http_error(404, "Not Found")]),
        &["OPENAI_BASE_URL", "/v1"],
    );
}

#[test]
fn an_html_response_is_reported() {
    for wire in ModelApi::BOTH {
        let page = raw(["<html>\n</html>\n"]).header("Content-Type", "text/html");
        assert_task_error(&create_project(wire).script([page]), &["web page", "_BASE_URL"]);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let redirect_target = ScriptedModel::start([]);
    let redirect =
        respond(307, json!({})).header("Location", &format!("{}/v1/chat/completions", redirect_target.get_url()));
    assert_task_error(&create_project(ModelApi::OpenAi).script([redirect]), &["307", "OPENAI_BASE_URL"]);
    assert!(redirect_target.get_all_requests().is_empty());
}

#[test]
fn failed_probes_do_not_fail_the_task() {
    let responses = [http_error(404, "not found"), http_error(500, "oops"), raw(["<html>"]), raw([""]).disconnect()];
    for wire in ModelApi::BOTH {
        for response in &responses {
            let project = create_project(wire).script([say("Hello.")]);
            for route in ["/api/show", "/api/tags", "/v1/models", "/props"] {
                project.model.set_route(route, response.clone());
            }
            project.run(&["say hello"]).assert_success();
            assert!(project.model.get_requests()[0].get_tool_names().contains(&"read_file"));
            assert!(
                project.model.get_all_requests().iter().filter(|request| !request.is_intent_request()).count() <= 3
            );
        }
    }
}

#[test]
fn loopback_bypasses_a_proxy() {
    let proxy = ScriptedModel::start([]);
    let project = create_project(ModelApi::Ollama).env("HTTP_PROXY", proxy.get_url()).env("ALL_PROXY", proxy.get_url());
    project.script([say("Hello.")]).run(&["say hello"]).assert_success();
    assert!(proxy.get_all_requests().is_empty());
}
