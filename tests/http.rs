//! `kairo serve`, through a plain HTTP client and through curl.

use std::io::{BufRead, BufReader, Read};

use crate::support::*;

const TOKEN: &str = "test-token";

pub struct HttpServer {
    pub project: Project,
    pub url: String,
    pub kairo: ChildProcess,
}

impl HttpServer {
    pub fn start(project: Project, command: &str) -> Self {
        let mut kairo = project.spawn(&[command, "--port", "0"]);
        let url = kairo
            .wait_for("its address", |output| Some(output.stdout.split_once(" at ")?.1.split_once('\n')?.0.to_owned()));
        Self { project, url, kairo }
    }

    /// Sets `Authorization` and a JSON `Content-Type` unless `headers` overrides them. An empty value omits a header.
    pub fn send_request(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> (u16, impl Read + use<>) {
        let bearer = format!("Bearer {TOKEN}");
        let default_headers = [("Authorization", bearer.as_str()), ("Content-Type", "application/json")];
        let default_headers =
            default_headers.iter().filter(|(name, _)| headers.iter().all(|(override_name, _)| override_name != name));
        let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = default_headers
            .chain(headers)
            .filter(|(_, value)| !value.is_empty())
            .fold(request, |request, (name, value)| request.header(*name, *value));
        let config =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).timeout_global(Some(WAIT_TIMEOUT));
        let response = config.build().new_agent().run(request.body(body).unwrap()).unwrap();
        (response.status().as_u16(), response.into_body().into_reader())
    }

    pub fn request_json(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        let (status, reader) = self.send_request(method, path, &[], &body.to_string());
        (status, serde_json::from_reader(reader).unwrap_or_default())
    }

    pub fn submit_task(&self, body: Value) -> impl Iterator<Item = Value> + use<> {
        parse_messages(self.send_request("POST", "/api/orchestrate/", &[], &body.to_string()).1)
    }
}

pub fn start_server(project: Project) -> HttpServer {
    HttpServer::start(project.env("KAIRO_TOKEN", TOKEN), "serve")
}

/// Parses server-sent events into their JSON data, with the event id added as `_id`.
fn parse_messages(stream: impl Read) -> impl Iterator<Item = Value> {
    let mut message = json!({});
    BufReader::new(stream).lines().filter_map(move |line| match line.unwrap().split_once(": ") {
        Some(("data", data)) => {
            message = serde_json::from_str(data).unwrap();
            None
        }
        Some(("id", id)) => {
            message["_id"] = id.parse::<u32>().unwrap().into();
            None
        }
        _ => Some(std::mem::replace(&mut message, json!({}))).filter(|message| message["event"].is_string()),
    })
}

fn concat_text_deltas(messages: &[Value]) -> String {
    messages
        .iter()
        .filter(|message| message["event"] == "textDelta")
        .map(|message| message["text"].as_str().unwrap())
        .collect()
}

#[test]
fn curl_runs_a_task_and_receives_each_node_update() {
    let served = start_server(
        Project::new(&[("a.py", "x = 1\n")])
            .config("check = 'grep -q 2 a.py'")
            .script([call("edit_file", json!({"path": "a.py", "old_text": "1", "new_text": "2"})), say("Set.")]),
    );
    let mut curl = served.project.build_program_command("curl");
    curl.args([
        "-sN",
        "--noproxy",
        "*",
        "-H",
        "Authorization: Bearer test-token",
        "-H",
        "Content-Type: application/json",
    ]);
    curl.args(["-d", r#"{"message": "set x to 2"}"#, &format!("{}/api/orchestrate/", served.url)]);
    let events: Vec<_> =
        parse_messages(ChildProcess::start(&mut curl).wait().assert_success().stdout.as_bytes()).collect();

    assert_eq!((&events[0]["event"], &events.last().unwrap()["event"]), (&json!("started"), &json!("completed")));
    assert_eq!(events[0]["thread_id"], events.last().unwrap()["thread_id"]);
    let nodes: Vec<_> = events.iter().filter(|message| message["event"] == "node_update").collect();
    let route: Vec<_> = nodes.iter().map(|node| json!([node["node"], node["next_worker"]])).collect();
    assert_eq!(json!(route), json!([["supervisor", "coder_agent"], ["coder_agent", null], ["supervisor", "FINISH"]]));
    assert_eq!(nodes[1]["messages"], json!([{"sender": "coder_agent", "content": "Set."}]));
    let coder = &nodes[2]["worker_outputs"]["coder_agent"];
    assert_eq!((&coder["execution_status"], &coder["files_modified"]), (&json!("success"), &json!(["a.py"])));
    assert!(coder["generated_code"].as_str().unwrap().contains("+x = 2"));
}

#[test]
fn cross_origin_and_invalid_requests_are_rejected_without_side_effects() {
    let served = start_server(Project::new(&[]));
    let task = r#"{"message": "do it"}"#;
    let huge = json!({"message": "x".repeat((8 << 20) + 1)}).to_string();
    for (expected, method, path, headers, body) in [
        (401, "POST", "/api/orchestrate/", &[("Authorization", "")][..], task),
        (401, "POST", "/api/orchestrate/", &[("Authorization", "Bearer test-toke")], task),
        (401, "GET", "/api/threads/t/events", &[("Authorization", "")], ""),
        (403, "POST", "/api/orchestrate/", &[("Origin", "http://other.example")], task),
        (403, "POST", "/api/orchestrate/", &[("Origin", "http://127.0.0.1:1")], task),
        (403, "POST", "/api/orchestrate/", &[("Origin", "null")], task),
        (403, "GET", "/api/threads/t/events", &[("Host", "localhost.other.example")], ""),
        (415, "POST", "/api/orchestrate/", &[("Content-Type", "text/plain")], task),
        (405, "GET", "/api/orchestrate/", &[], ""),
        (400, "POST", "/api/orchestrate/", &[], "{"),
        (400, "POST", "/api/orchestrate/", &[], r#"{"message": 7}"#),
        (400, "POST", "/api/orchestrate/", &[], r#"{"message": " "}"#),
        (400, "POST", "/api/orchestrate/", &[], r#"{"message": "a b", "thread_id": ""}"#),
        (413, "POST", "/api/orchestrate/", &[], &huge),
        (404, "POST", "/api/threads/t/cancel", &[], ""),
    ] {
        let (status, reader) = served.send_request(method, path, headers, body);
        let error_body: Value = serde_json::from_reader(reader).unwrap();
        assert!(status == expected && error_body["error"].is_string(), "{path} {headers:?}: {status} {error_body}");
    }
    assert_eq!(served.request_json("GET", "/api/threads", json!(null)), (200, json!([])));
    assert!(served.project.model.get_requests().is_empty() && served.url.starts_with("http://127.0.0.1:"));
}

#[cfg(unix)]
#[test]
fn a_generated_token_is_private_and_persistent() {
    use std::os::unix::fs::PermissionsExt;
    let first = HttpServer::start(Project::new(&[]), "serve");
    let path = first.project.home.join("token");
    let token = std::fs::read_to_string(&path).unwrap();
    assert!(token.len() >= 32 && !first.kairo.get_output().stdout.contains(token.trim()));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    let second = HttpServer::start(first.project, "serve");
    assert_eq!(
        second.send_request("GET", "/api/threads", &[("Authorization", &format!("Bearer {}", token.trim()))], "").0,
        200
    );
}

#[test]
fn a_dropped_stream_resumes_from_its_last_id_while_the_task_continues() {
    let served = start_server(Project::new(&[]).script([say("one two ").hold().say("three four")]));
    let body = json!({"message": "count up", "thread_id": "t"});
    let first_delta = served.submit_task(body.clone()).find(|message| message["event"] == "textDelta").unwrap();
    let id = first_delta["_id"].to_string();
    let live = parse_messages(served.send_request("GET", "/api/threads/t/events", &[("Last-Event-ID", &id)], "").1);
    served.project.model.wait_for_hold();
    served.project.model.release_hold();
    let live: Vec<_> = live.collect();
    assert_eq!(concat_text_deltas(&[first_delta]) + &concat_text_deltas(&live), "one two three four");

    let stored: Vec<_> = parse_messages(
        served.send_request("POST", "/api/orchestrate/", &[("Last-Event-ID", &id)], &body.to_string()).1,
    )
    .collect();
    assert_eq!(stored, live);
    let end = live.last().unwrap();
    let replayed: Vec<_> = parse_messages(
        served.send_request("GET", "/api/threads/t/events", &[("Last-Event-ID", &end["_id"].to_string())], "").1,
    )
    .collect();
    assert_eq!((replayed.len(), &replayed[1]), (2, end));
}

#[test]
fn two_tasks_on_one_thread_run_sequentially_and_a_cancel_ends_only_the_first() {
    let served = start_server(Project::new(&[]).script([say("First ").hold(), say("Second.")]));
    let mut first = served.submit_task(json!({"message": "task one", "thread_id": "t"}));
    first.find(|message| message["event"] == "textDelta").unwrap();
    let mut second = served.submit_task(json!({"message": "task two", "thread_id": "t"}));
    assert_eq!(second.next().unwrap()["event"], "started");
    assert_eq!(served.request_json("DELETE", "/api/threads/t", json!(null)).0, 409);
    assert_eq!(served.request_json("POST", "/api/threads/t/cancel", json!(null)).0, 204);

    let (end, second) = (first.last().unwrap(), second.collect::<Vec<_>>());
    assert_eq!((&end["event"], &end["outcome"]["ending"]), (&json!("error"), &json!("cancelled")));
    assert_eq!(second[0]["_id"], end["_id"].as_u64().unwrap() + 1);
    assert_eq!(concat_text_deltas(&second), "Second.");
    assert_eq!(served.request_json("GET", "/api/threads?query=two", json!(null)).1[0]["turns"], 2);
    assert_eq!(served.request_json("DELETE", "/api/threads/t", json!(null)).0, 204);
    assert_eq!(served.request_json("GET", "/api/threads/t", json!(null)).0, 404);
}

#[test]
fn a_question_is_denied_unless_the_client_is_interactive() {
    let write = || call("write_file", json!({"path": "../outside.txt", "content": "x"}));
    let served = start_server(Project::new(&[]).script([write(), say("Refused."), write(), say("Written.")]));
    assert_eq!(served.submit_task(json!({"message": "write it"})).last().unwrap()["event"], "completed");
    assert!(!served.project.resolve_path("../outside.txt").exists());

    let mut stream = served.submit_task(json!({"message": "write it", "thread_id": "t", "interactive": true}));
    let question_event = stream.find(|message| message["event"] == "asked").unwrap();
    assert_eq!(
        served.request_json("POST", "/api/threads/t/answer", json!({"question": "other", "answer": "yes"})).0,
        400
    );
    assert_eq!(
        served
            .request_json("POST", "/api/threads/t/answer", json!({"question": question_event["id"], "answer": "yes"}))
            .0,
        204
    );
    assert_eq!(stream.last().unwrap()["event"], "completed");
    assert_eq!(served.project.read("../outside.txt"), "x");
}

#[test]
fn a_stalled_client_blocks_no_task_and_loses_no_event() {
    let long: String = (0..20_000).map(|word| format!("{word:0200} ")).collect();
    let served = start_server(Project::new(&[]).script([say(&long), say("Quick.")]));
    let mut stalled = served.submit_task(json!({"message": "say a lot", "thread_id": "t"}));
    stalled.find(|message| message["event"] == "generating").unwrap();
    // The second task is queued behind the first, so it finishes only if the first does.
    assert_eq!(
        concat_text_deltas(
            &served.submit_task(json!({"message": "say a little", "thread_id": "t"})).collect::<Vec<_>>()
        ),
        "Quick."
    );
    let remaining: Vec<_> = stalled.collect();
    assert!(concat_text_deltas(&remaining) == long && remaining.last().unwrap()["event"] == "completed");
    assert!(remaining.windows(2).all(|pair| pair[1]["_id"] == pair[0]["_id"].as_u64().unwrap() + 1));
}

#[test]
fn a_model_error_is_the_last_message() {
    let served = start_server(Project::new(&[]).script([http_error(401, "bad key")]));
    let events: Vec<_> = served.submit_task(json!({"message": "do it"})).collect();
    assert!(
        events.last().unwrap()["error"].is_string() && events.iter().all(|message| message["event"] != "completed")
    );
}

#[test]
fn every_described_route_exists_and_every_reference_resolves() {
    let served = start_server(Project::new(&[]));
    let (_, description) = served.request_json("GET", "/api/openapi.json", json!(null));
    for (path, item) in description["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys().filter(|key| *key != "parameters") {
            let (status, body) = served.request_json(&method.to_uppercase(), &path.replace("{id}", "t"), json!({}));
            assert!(status != 405 && !body.to_string().contains("no such route"), "{method} {path}");
        }
    }
    let text = description.to_string();
    let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 10 && references.iter().all(|pointer| description.pointer(pointer).is_some()));
}
