//! The agent loop: routing, tool call parsing, context window management, self-correction and crash recovery.

mod attempts;
mod calls;
mod check;
mod history;
mod profiles;
mod real_servers;
mod reply_edits;
mod routing;
mod stalls;
mod verification;
mod window;

use kairo_protocol::EventKind;

use crate::support::*;

fn call_read_file(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}

fn call_edit_file(path: &str, old: &str, new: &str) -> Step {
    call("edit_file", json!({"path": path, "old_text": old, "new_text": new}))
}

fn call_shell_command(command: &str) -> Step {
    call("run_terminal_command", json!({"command": command}))
}

/// Sets the model's reply to the intent classification request.
fn with_intent(project: Project, intent: &str) -> Project {
    project.model.update_facts(|facts| facts.intent = intent.into());
    project
}

/// Returns each started tool call as `name subject`.
fn collect_tool_calls(output: &Output) -> Vec<String> {
    let call = |kind| match kind {
        EventKind::ToolStarted { name, subject, .. } => Some(format!("{name} {subject}")),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(call).collect()
}

fn collect_notices(output: &Output) -> Vec<String> {
    let notice = |kind| if let EventKind::Notice { text, .. } = kind { Some(text) } else { None };
    output.parse_event_kinds().into_iter().filter_map(notice).collect()
}

/// Concatenates all `TextDelta` events, including those of discarded replies.
fn collect_streamed_text(output: &Output) -> String {
    let text = |kind| if let EventKind::TextDelta { text } = kind { Some(text) } else { None };
    output.parse_event_kinds().into_iter().filter_map(text).collect()
}

fn assert_extends(later: &Request, earlier: &Request) {
    assert_eq!(later.messages()[..earlier.messages().len()], *earlier.messages());
    assert_eq!(later.body["tools"], earlier.body["tools"]);
}

/// Asserts that in a chat completions `request`, each tool call is directly followed by exactly one result.
fn assert_tool_calls_paired(request: &Request) {
    let mut pending_ids = Vec::new();
    for message in request.messages() {
        if message["role"] == "tool" {
            let index =
                pending_ids.iter().position(|id| *id == &message["tool_call_id"]).expect("a result without its call");
            pending_ids.remove(index);
        } else {
            assert!(pending_ids.is_empty(), "a call without its result: {}", request.body);
            pending_ids.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
        }
    }
    assert!(pending_ids.is_empty(), "a call without its result: {}", request.body);
}
