//! The real binary against real Ollama and real llama-server.
//!
//! The small model verifies integration only, so no test checks reply quality. It runs read-only or with no tools.

use kairo_protocol::{Ending, EventKind};

use crate::lsp::client::Editor;
use crate::support::*;

const SOURCE: &str = "# Before\ndef add(a, b):\n    return a + b\n# After\n";
const FUNCTION: &str = "def add(a, b):\n    return a + b";
/// Small, because it is the only limit on the length of a reply.
const CONTEXT_WINDOW: u32 = 2048;
/// The model often fails to answer, so the chat is attempted once per country.
const COUNTRIES: [&str; 12] =
    ["France", "Japan", "Italy", "Spain", "Egypt", "Peru", "Kenya", "India", "Canada", "Norway", "Greece", "Cuba"];

fn create_project(server: &RealServer, settings: &str) -> Project {
    let project = server.configure_project(Project::new(&[("add.py", SOURCE)])).env("OLLAMA_MODEL", "smol-tools");
    project.config(&format!(
        "{settings}\n[profiles.'*']\nprotocol = 'tools'\n[ollama]\ncontext_window = {CONTEXT_WINDOW}\n"
    ))
}

fn check_chat(server: &RealServer) {
    let project = create_project(server, "max_steps = 3");
    let mut attempts = COUNTRIES.iter().map(|country| {
        let output = project.run(&["--json", "--plan", &format!("What is the capital of {country}?")]);
        assert!(matches!(output.get_outcome().ending, Ending::Done | Ending::Stalled | Ending::Budget), "{output}");
        output
    });
    let is_streamed = |output: &Output| {
        output.parse_event_kinds().iter().filter(|event| matches!(event, EventKind::TextDelta { .. })).count() > 1
    };
    let answered = attempts.find(|output| output.get_outcome().ending == Ending::Done && is_streamed(output));
    let output = answered.expect("no attempt finished with more than one TextDelta event").assert_success();
    let has_output_tokens =
        |event: &EventKind| matches!(event, EventKind::Usage { usage, .. } if usage.output_tokens > 0);
    assert!(output.parse_event_kinds().iter().any(has_output_tokens), "{output}");
}

fn check_routing(server: &RealServer) {
    let project = create_project(server, "routing = \"model\"");
    let mut running = project.spawn(&["--json", "--plan", "What does add.py do?"]);
    let decision = running.wait_for_event(|event| matches!(event, EventKind::Routed { .. }));
    let EventKind::Routed { next_worker, by_model, .. } = decision.kind else { unreachable!() };
    // If the schema had not constrained the reply, routing would have fallen back to a rule.
    assert!(by_model, "{}", running.get_output());
    assert!(next_worker.ends_with("_agent"), "{next_worker}");
}

fn check_refactor(server: &RealServer) {
    let project = create_project(server, "");
    let is_rewritten = |number: u32| {
        let mut editor = Editor::without_plugin(&project);
        editor.open("add.py");
        let mut selection = editor.select_text("add.py", FUNCTION);
        selection["instruction"] = json!(format!("Rename the function to sum_{number}."));
        editor.execute_command("kairo.refactor", json!([selection]));
        editor.wait_for("an edit or a message", |editor| {
            (editor.get_text("add.py") != SOURCE || !editor.get_received_params("window/showMessage").is_empty())
                .then_some(())
        });
        let text = editor.get_text("add.py");
        for message in editor.get_received_params("window/showMessage").iter().filter(|message| message["type"] == 1) {
            assert!(message["message"].as_str().unwrap().contains("the model"), "the server failed: {message}");
        }
        assert!(text.starts_with("# Before\n") && text.ends_with("\n# After\n"), "{text}");
        text != SOURCE
    };
    // Most replies are not a single code fence, and are rejected.
    assert!((1..=50).any(is_rewritten), "no attempt produced an edit");
    assert_eq!(project.read("add.py"), SOURCE, "an open file changes only in the editor");
}

#[test]
#[ignore = "needs Ollama"]
fn ollama_streams_a_chat() {
    check_chat(&RealServer::ollama());
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_streams_a_chat() {
    check_chat(&RealServer::llama_server_with_tools(CONTEXT_WINDOW));
}

#[test]
#[ignore = "needs Ollama"]
fn ollama_routes_with_a_json_schema() {
    check_routing(&RealServer::ollama());
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_routes_with_a_json_schema() {
    check_routing(&RealServer::llama_server_with_tools(CONTEXT_WINDOW));
}

#[test]
#[ignore = "needs Ollama"]
fn ollama_refactors_over_lsp() {
    check_refactor(&RealServer::ollama());
}

#[test]
#[ignore = "needs llama-server"]
fn llama_server_refactors_over_lsp() {
    check_refactor(&RealServer::llama_server(CONTEXT_WINDOW));
}
