//! Kairo against each provider's wire format, with every reply split at every byte.

mod anthropic;
mod chat_templates;
mod cloud;
mod doctor;
mod errors;
mod history;
mod nonstandard_streams;
mod ollama;
mod real_servers;
mod responses;
mod retries;
mod scripted;
mod thinking;

use kairo_protocol::{EventKind, Usage};

use crate::support::*;

fn create_project(wire: ModelApi) -> Project {
    let project = Project::new(&[("a.txt", "alpha\n"), ("b.txt", "beta\n")]).with_api(wire);
    project.model.update_facts(|facts| facts.byte_by_byte = true);
    project
}

/// Creates a project whose `provider` points to the scripted server, and appends `config` to its settings.
fn create_provider_project(provider: &str, config: &str) -> Project {
    let project = create_project(ModelApi::OpenAi).env("LLM_PROVIDER", provider);
    let url = project.model.get_url();
    project.config(&format!("{provider}.base_url = '{url}/v1'\n{provider}.model = 'scripted'\n{config}"))
}

/// Streams `values` as server-sent events, with no terminator.
fn stream_events(values: impl IntoIterator<Item = Value>) -> Step {
    raw(values.into_iter().map(|value| format!("data: {value}\n\n")))
}

/// Streams `deltas` as a complete chat completions response.
fn stream_deltas(deltas: impl IntoIterator<Item = Value>) -> Step {
    let frames = deltas.into_iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta}]}));
    let final_frame = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]});
    stream_events(frames.chain([final_frame])).raw("data: [DONE]\n\n")
}

fn format_routing_decision(next_worker: &str) -> String {
    json!({"reasoning": "", "next_worker": next_worker}).to_string()
}

/// Returns the subject of each started tool call.
fn collect_tool_subjects(output: &Output) -> Vec<String> {
    let subject = |kind| match kind {
        EventKind::ToolStarted { subject, .. } => Some(subject),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(subject).collect()
}

fn collect_usages(output: &Output) -> Vec<(Usage, Option<u32>)> {
    let usage = |kind| match kind {
        EventKind::Usage { usage, window } => Some((usage, window)),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(usage).collect()
}

/// Returns the text of the last reply, as a front end would display it.
fn get_final_answer(output: &Output) -> String {
    let mut text = String::new();
    for kind in output.parse_event_kinds() {
        match kind {
            EventKind::Generating { .. } | EventKind::ReplyDiscarded { .. } => text.clear(),
            EventKind::TextDelta { text: delta } => text.push_str(&delta),
            _ => {}
        }
    }
    text
}

/// Asserts that a task fails and that the last line of stderr contains all of `fragments`.
#[track_caller]
fn assert_task_error(project: &Project, fragments: &[&str]) -> Output {
    let output = project.run(&["say hello"]);
    assert!(matches!(output.code, Some(1 | 2)), "{}", output.stderr);
    let contains_all = |line: &&str| fragments.iter().all(|fragment| line.contains(fragment));
    assert!(output.stderr.lines().last().filter(contains_all).is_some(), "{fragments:?} in {}", output.stderr);
    output
}
