//! Step builders and helpers shared by the edit and undo tests.

use scripted_model::Step;
use serde_json::json;

use crate::support::*;

pub fn read(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}

pub fn write(path: &str, content: &str) -> Step {
    call("write_file", json!({"path": path, "content": content}))
}

pub fn edit(path: &str, old_text: &str, new_text: &str) -> Step {
    call("edit_file", json!({"path": path, "old_text": old_text, "new_text": new_text}))
}

/// Writes `text` to `path`, as an external change, immediately before `step` is sent.
pub fn after_change(project: &Project, path: &str, text: &'static str, step: Step) -> Step {
    let path = project.resolve_path(path);
    computed(move |_| {
        std::fs::write(&path, text).unwrap();
        step.clone()
    })
}

/// Runs `steps` as one turn of the thread `main`, and returns the tool results.
pub fn run_turn(project: &Project, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> Vec<String> {
    project.model.append_steps(steps.into_iter().chain([say("Done.")]));
    let output = project.run(&[&["--json", "--thread-id", "main", "Work."], flags].concat()).assert_success();
    let get_tool_output = |kind| match kind {
        kairo_protocol::EventKind::ToolFinished { output, .. } => Some(output),
        _ => None,
    };
    output.parse_event_kinds().into_iter().filter_map(get_tool_output).collect()
}

#[track_caller]
pub fn assert_contains(text: &str, substring: &str) {
    assert!(text.contains(substring), "{substring:?} is not in:\n{text}");
}
