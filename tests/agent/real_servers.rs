//! Integration with real Ollama. The small model runs in plan mode, and no test asserts on reply quality.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use kairo_protocol::Ending;

use super::*;

const CONTEXT_WINDOW: u64 = 1_536;

/// Proxies requests to Ollama with `seed` and a low `num_predict`, and records each chat response's final frame.
fn route_through_proxy(server: &RealServer, project: Project, seed: u32) -> (Project, Arc<Mutex<Vec<Value>>>) {
    let (address, final_frames) = (server.get_url().replace("http://", ""), Arc::<Mutex<Vec<Value>>>::default());
    let recorded_frames = final_frames.clone();
    let proxy = computed(move |request| {
        let mut body = request.body.clone();
        if request.path == "/api/chat" {
            (body["options"]["seed"], body["options"]["num_predict"]) = (seed.into(), 60.into());
        }
        let (body, mut response) = (body.to_string(), String::new());
        let mut stream = TcpStream::connect(&address).unwrap();
        write!(
            stream,
            "POST {} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n{body}",
            request.path,
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        let final_frame: Value = serde_json::from_str(body.lines().last().unwrap()).unwrap();
        if request.path == "/api/chat" {
            recorded_frames.lock().unwrap().push(final_frame.clone());
        }
        match head[9..12].parse().unwrap() {
            200 if request.path == "/api/chat" => raw([body]),
            status => respond(status, final_frame),
        }
    });
    project.model.update_facts(|facts| facts.models = vec!["smol".into()]);
    project.model.set_route("/api/show", proxy.clone());
    project.model.set_default_step(proxy);
    (project.env("OLLAMA_MODEL", "smol"), final_frames)
}

#[test]
#[ignore = "needs Ollama and the small model"]
fn a_model_without_tool_support_makes_a_valid_call() {
    let server = RealServer::ollama();
    // The model may answer without a tool call, so try several seeds.
    let made_a_call = (1..=12).any(|seed| {
        let project = Project::new(&[("a.txt", "hello\n")]).config("max_steps = 1\n[profiles.'*']\nprotocol = 'tools'");
        let (project, _) = route_through_proxy(&server, project, seed);
        let output =
            project.run(&["--json", "--plan", r#"Reply {"name": "read_file", "arguments": {"path": "a.txt"}}"#]);
        assert!(project.model.get_requests()[0].get_schema().is_some());
        output
            .parse_event_kinds()
            .iter()
            .any(|kind| matches!(kind, EventKind::ToolStarted { arguments, .. } if arguments.is_object()))
    });
    assert!(made_a_call);
}

#[test]
#[ignore = "needs Ollama and the small model"]
fn a_thread_ten_times_the_context_window_is_never_truncated_and_uses_the_prompt_cache() {
    let server = RealServer::ollama();
    let project = Project::new(&[]).config(&format!("max_steps = 1\n[ollama]\ncontext_window = {CONTEXT_WINDOW}"));
    let (project, final_frames) = route_through_proxy(&server, project, 1);
    let (mut thread_tokens, mut turn_count) = (0, 0);
    while thread_tokens < 10 * CONTEXT_WINDOW {
        turn_count += 1;
        // Each of these words is at least one token.
        let words =
            ["apple", "river", "stone", "cloud", "paper", "tiger", "lemon"].iter().cycle().skip(turn_count).take(220);
        let message = format!("Note {turn_count}: {}", words.copied().collect::<Vec<_>>().join(" "));
        let ending = project.run(&["--json", "--plan", "--thread-id", "t", &message]).get_outcome().ending;
        assert!(matches!(ending, Ending::Done | Ending::Budget), "turn {turn_count}: {ending:?}");
        thread_tokens += 220;
    }

    let final_frames = final_frames.lock().unwrap();
    let prompt_token_counts: Vec<_> =
        final_frames.iter().filter_map(|frame| frame["prompt_eval_count"].as_u64()).collect();
    assert_eq!(prompt_token_counts.len(), final_frames.len(), "the server refused a prompt");
    assert!(prompt_token_counts.iter().all(|&count| count < CONTEXT_WINDOW));
    assert!(project.model.get_requests().iter().all(|request| request.body["truncate"] == false));
    let log = server.read_log();
    assert!(!log.contains("truncating input"));
    assert_eq!(log.matches(r#"msg="loading model""#).count(), 1, "{log}");

    let per_token = |frame: &Value| {
        frame["prompt_eval_duration"].as_f64().unwrap() / frame["prompt_eval_count"].as_f64().unwrap() / 1e6
    };
    let mut warm_latencies: Vec<_> = final_frames[1..].iter().map(per_token).collect();
    warm_latencies.sort_by(f64::total_cmp);
    let (cold_latency, median_latency) = (per_token(&final_frames[0]), warm_latencies[warm_latencies.len() / 2]);
    eprintln!(
        "{turn_count} turns, {} requests; ms per prompt token: {cold_latency:.2} cold, {median_latency:.2} median later",
        final_frames.len()
    );
    // Compare the 10th percentile, because machine load can only increase latency.
    assert!(warm_latencies[warm_latencies.len() / 10] < cold_latency / 2.0);
}
