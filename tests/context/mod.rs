//! Context attached to a message (mentions, rules, slash commands, skills), and workers defined in Markdown.

mod editor;
mod instructions;
mod mentions;
mod workers;

use kairo_protocol::EventKind;

use crate::support::*;

/// Runs `task`. Returns the user message sent to the model, and the text of the notices.
fn run_task(project: &Project, task: &str) -> (String, String) {
    project.model.append_steps([say("Done.")]);
    let output = project.run(&["--json", task]).assert_success();
    (project.model.get_requests().pop().unwrap().get_last_text(), collect_notices(&output))
}

pub fn collect_notices(output: &Output) -> String {
    let notice = |kind| if let EventKind::Notice { text, .. } = kind { Some(text + "\n") } else { None };
    output.parse_event_kinds().into_iter().filter_map(notice).collect()
}

fn read(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}
