//! Real chat templates judge every request of seeded random threads, through llama-server's `/apply-template`.
//!
//! The scripted model reports the real server's `/props`, so Kairo shapes each request for that template.

use std::sync::{Arc, Mutex};

use kairo_protocol::{Ending, Op, Prompt};

use super::*;
use crate::lsp::client::Editor;

const TEMPLATES: [&str; 13] = [
    "unsloth-mistral-Devstral-Small-2507",
    "Mistral-Small-3.2-24B-Instruct-2506",
    "mistralai-Ministral-3-14B-Reasoning-2512",
    "mistralai-Mistral-Nemo-Instruct-2407",
    "Qwen-Qwen3-0.6B",
    "Qwen3-Coder",
    "Qwen3.5-4B",
    "google-gemma-2-2b-it",
    "google-gemma-4-31B-it",
    "openai-gpt-oss-120b",
    "GLM-4.6",
    "GLM-4.7-Flash",
    "meta-llama-Llama-3.3-70B-Instruct",
];
const SEED_COUNT: u64 = 3;
const SUMMARY_REQUEST: &str = "Pause the task";

#[derive(Clone, Copy, Debug)]
enum Incident {
    None,
    Cancel,
    Steering,
    Compaction,
    /// An empty reply, which Kairo answers with a warning.
    Warning,
    Escalation,
}

struct RandomThread<'a> {
    project: &'a Project,
    editor: Editor<'a>,
    id: String,
    random: fastrand::Rng,
    has_tools: bool,
    turn_count: usize,
    file_count: usize,
    /// The markers of the calls and results that each later request must have.
    live_markers: Arc<Mutex<Vec<String>>>,
}

impl RandomThread<'_> {
    /// A reply that reads `count` new files. Each has a marker in its name and another in its content.
    fn create_reads(&mut self, count: usize) -> Step {
        let mut step = if self.random.bool() { think("Hm.") } else { Step::default() };
        if self.random.bool() && self.has_tools {
            step = step.say("Reading.");
        }
        let mut markers = Vec::new();
        for _ in 0..count {
            self.file_count += 1;
            let [path, content] = ["CALL", "RESULT"].map(|kind| format!("{kind}{}x", self.file_count));
            self.project.write(&path, &content);
            step = match self.has_tools {
                true => step.call("read_file", json!({"path": path})),
                false => step.say(json!({"name": "read_file", "arguments": {"path": path}}).to_string()),
            };
            markers.extend([path, content]);
        }
        let live_markers = self.live_markers.clone();
        computed(move |_| {
            live_markers.lock().unwrap().extend(markers.iter().cloned());
            step.clone()
        })
    }

    fn submit_message(&mut self, text: &str) {
        self.editor.submit(&self.id, Op::Prompt(Prompt { text: text.into(), ..Prompt::default() })).unwrap();
    }

    fn run_turn(&mut self, incident: Incident) {
        let model = &self.project.model;
        for _ in 0..self.random.usize(0..3) * usize::from(!matches!(incident, Incident::Compaction)) {
            let count = self.random.usize(1..4);
            model.append_steps([self.create_reads(count)]);
        }
        let held_reply = if self.random.bool() { hold() } else { say("Half ").hold() };
        match incident {
            Incident::None => {}
            Incident::Cancel | Incident::Steering => model.append_steps([held_reply]),
            Incident::Compaction => self.live_markers.lock().unwrap().clear(),
            Incident::Warning => model.append_steps([say("")]),
            Incident::Escalation => model.append_steps(vec![self.create_reads(1); 5]),
        }
        self.submit_message(if matches!(incident, Incident::Compaction) { "/compact" } else { "What is there?" });
        match incident {
            Incident::Cancel => {
                model.wait_for_hold();
                self.editor.submit(&self.id, Op::Cancel).unwrap();
            }
            Incident::Steering => {
                model.wait_for_hold();
                (0..self.random.usize(1..3)).for_each(|_| self.submit_message("And be brief."));
                model.release_hold();
            }
            _ => {}
        }
        self.turn_count += 1;
        let outcome = self.editor.wait_for_outcome(&self.id, self.turn_count);
        assert!(matches!(outcome.ending, Ending::Done | Ending::Cancelled), "{incident:?}: {outcome:?}");
        if matches!(incident, Incident::Cancel) {
            wait_until("the held reply to end", || model.get_requests().last()?.hung_up.then_some(()));
        }
    }
}

fn send_json(request: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Value {
    serde_json::from_str(&request.unwrap().body_mut().read_to_string().unwrap()).unwrap()
}

#[test]
#[ignore = "needs llama-server and its chat templates"]
fn every_request_renders_with_all_its_calls_and_results() {
    let client: ureq::Agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
    for template in TEMPLATES {
        let path = get_dependency_path("KAIRO_RIG_CHAT_TEMPLATES").join(format!("{template}.jinja"));
        let server = RealServer::llama_server_with_template(&path);
        let mut props = send_json(client.get(server.get_url() + "/props").call());
        props["default_generation_settings"]["n_ctx"] = 32_768.into();
        let (mut request_count, mut has_summary) = (0, false);
        for seed in 0..SEED_COUNT {
            let project =
                Project::new(&[]).with_api(ModelApi::OpenAi).config("max_steps = 50\nroles.escalation = 'strong'");
            project.model.set_route("/props", respond(200, props.clone()));
            project.model.set_default_step(say("Done."));
            let mut editor = Editor::with_plugin(&project);
            let mut thread = RandomThread {
                project: &project,
                id: editor.open_thread(None),
                editor,
                random: fastrand::Rng::with_seed(seed),
                has_tools: props["chat_template_caps"]["supports_tools"] != false,
                turn_count: 0,
                file_count: 0,
                live_markers: Arc::default(),
            };
            let mut incidents =
                [Incident::Cancel, Incident::Steering, Incident::Compaction, Incident::Warning, Incident::Escalation]
                    .repeat(2);
            thread.random.shuffle(&mut incidents);
            let mut judged_count = 0;
            for incident in [Incident::None].into_iter().chain(incidents).chain([Incident::None]) {
                thread.run_turn(incident);
                let requests = project.model.get_all_requests();
                let mut prompt = String::new();
                for request in requests[judged_count..].iter().filter(|request| !request.messages().is_empty()) {
                    let response =
                        send_json(client.post(server.get_url() + "/apply-template").send(request.body.to_string()));
                    let case = format!("{template}, seed {seed}, {incident:?}: {}", request.body["messages"]);
                    prompt = response["prompt"].as_str().unwrap_or_else(|| panic!("{response}\n{case}")).to_owned();
                    let sent = request.body["messages"].to_string();
                    let markers = (1..=thread.file_count)
                        .flat_map(|number| [format!("CALL{number}x"), format!("RESULT{number}x")]);
                    for marker in markers.filter(|marker| sent.contains(marker)) {
                        assert!(prompt.contains(&marker), "{marker} is not rendered for {case}");
                    }
                    request_count += 1;
                }
                for marker in thread.live_markers.lock().unwrap().iter() {
                    assert!(prompt.contains(marker), "{marker} is not sent for {template}, seed {seed}, {incident:?}");
                }
                judged_count = requests.len();
            }
            let requests = project.model.get_requests();
            assert!(requests.iter().any(|request| request.body["model"] == "strong"));
            has_summary |= requests.iter().any(|request| request.get_last_text().contains(SUMMARY_REQUEST));
        }
        assert!(has_summary, "no thread was long enough for a summary");
        eprintln!("{template}: {request_count} requests");
    }
}
