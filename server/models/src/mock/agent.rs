//! The scripted model as a worker. It inspects any project, and fixes the demo project's failing test.

use kairo_protocol::message::{Message, Role, ToolCall};
use serde_json::{Value, json};

use super::DISCLAIMER;
use crate::model::Request;

/// The files that describe a project, in priority order.
const OVERVIEW_FILES: [&str; 5] = ["Cargo.toml", "package.json", "pyproject.toml", "go.mod", "README.md"];
const MAX_LISTING_LINES: usize = 20;

const DEMO_MARKER: &str = "name = \"kairo-demo\"";
const DEMO_SOURCE: &str = "src/lib.rs";
const DEMO_BUG: &str = "    Some(sorted[middle])";
const DEMO_FIX: &str = "    if sorted.len() % 2 == 0 {
        return Some((sorted[middle - 1] + sorted[middle]) / 2.0);
    }
    Some(sorted[middle])";

pub fn generate_next_step(request: &Request) -> Message {
    let turn = request.messages.iter().rev().take_while(|message| message.role != Role::User);
    let mut results: Vec<&Message> =
        turn.filter(|message| message.role == Role::Tool).map(|result| &**result).collect();
    results.reverse();
    let step = select_step(&results);
    match step.tool_calls.first() {
        Some(call) if !request.tools.iter().any(|tool| tool.name == call.name) => {
            Message::assistant(format!("My script goes on with {}, which is not on offer here.", call.name))
        }
        _ => step,
    }
}

fn select_step(results: &[&Message]) -> Message {
    match results {
        [] => build_call_message(&format!("{DISCLAIMER} I will look at the project."), "list_directory", json!({})),
        [listing] => {
            match OVERVIEW_FILES.iter().find(|name| listing.text.lines().any(|line| starts_with_file_name(line, name)))
            {
                Some(path) => build_call_message("", "read_file", json!({"path": path})),
                None => describe_listing(listing),
            }
        }
        [_, overview, rest @ ..] if overview.text.contains(DEMO_MARKER) => fix_demo(rest),
        [listing, ..] => describe_listing(listing),
    }
}

fn starts_with_file_name(line: &str, file: &str) -> bool {
    line.strip_prefix(file).is_some_and(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
}

fn describe_listing(listing: &Message) -> Message {
    let lines: Vec<&str> = listing.text.lines().take(MAX_LISTING_LINES).collect();
    Message::assistant(format!(
        "Being scripted, I can look but cannot act on your request. The listing begins:\n\n```\n{}\n```\n\n\
         For real work, run `kairo doctor` without --mock: it says how to get a model.",
        lines.join("\n")
    ))
}

fn fix_demo(results: &[&Message]) -> Message {
    let run_tests =
        |text| build_call_message(text, "run_terminal_command", json!({"command": "cargo test --offline --quiet"}));
    let passed = |run: &Message| run.text.contains("test result: ok") && !run.text.contains("FAILED");
    let succeeded = |result: &Message| result.answers.as_ref().is_some_and(|call| !call.failed);
    match results {
        [] => run_tests("This is the demo project, so I will run its tests."),
        [run] if passed(run) => Message::assistant("The tests pass already, so my script has nothing to mend."),
        [run] if run.text.contains("FAILED") => {
            build_call_message("A test fails. I will read the code.", "read_file", json!({"path": DEMO_SOURCE}))
        }
        [_, source] if source.text.contains(DEMO_BUG.trim()) => build_call_message(
            "With an even count, `median` returns the upper middle value instead of the mean of the two.",
            "edit_file",
            json!({"path": DEMO_SOURCE, "old_text": DEMO_BUG, "new_text": DEMO_FIX}),
        ),
        [_, _, edit] if succeeded(edit) => run_tests("I will run the tests again."),
        [_, _, _, run] if passed(run) => Message::assistant(
            "`median` now averages the two middle values of an even count, and the tests pass. \
             My steps were scripted; the tools, the edit and the test runs were real.",
        ),
        [.., last] => Message::assistant(format!("My script has no step for this result:\n\n{}", last.text)),
    }
}

fn build_call_message(text: &str, name: &str, arguments: Value) -> Message {
    let id = uuid::Uuid::new_v4().simple().to_string();
    let call = ToolCall { id, name: name.to_owned(), arguments: arguments.to_string(), opaque: None };
    Message { tool_calls: vec![call], ..Message::assistant(text) }
}
