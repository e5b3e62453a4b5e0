//! Out-of-process extensions. sdk/tests covers the SDK itself, its client and the examples.

mod conformance;
mod faults;
mod setup;

use kairo_protocol::EventKind;

use crate::context::collect_notices;
use crate::support::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../sdk/tests/fixtures/extension.js");

#[derive(Clone, Copy, Debug, PartialEq)]
enum Transport {
    Stdio,
    Http,
    Worker,
}

/// A project whose user config registers the fixture extension.
struct ExtensionProject {
    project: Project,
    _service: Option<ChildProcess>,
}

impl std::ops::Deref for ExtensionProject {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl ExtensionProject {
    /// `extra_config` is appended to the `[extensions.fixture]` table, after the transport keys.
    fn new(transport: Transport, extra_config: &str) -> Self {
        let project = Project::new(&[("a.txt", "a walnut\n")]);
        let mut service = None;
        let transport_config = match transport {
            Transport::Stdio => format!("command = 'node'\nargs = ['{FIXTURE}', 'stdio']"),
            Transport::Worker => format!("module = '{FIXTURE}'"),
            Transport::Http => {
                let service =
                    service.insert(ChildProcess::start(project.build_program_command("node").args([FIXTURE, "http"])));
                service.wait_for_stdout("/\n");
                format!("url = '{}'\ntoken = 'fixture-token'", service.get_output().stdout.trim())
            }
        };
        Self {
            project: project.config(&format!("[extensions.fixture]\n{transport_config}\n{extra_config}\n")),
            _service: service,
        }
    }

    /// Runs a task with `--json`.
    fn run_task(&self, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> Output {
        self.model.append_steps(steps);
        self.run(&[&["--json"], flags, &["a colour task"]].concat())
    }

    /// Each request that the fixture has handled.
    fn read_request_log(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.resolve_path("../record.jsonl")).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    fn has_logged(&self, name: &str) -> bool {
        self.read_request_log().iter().any(|entry| entry["what"] == name)
    }
}

fn read(path: &str) -> Step {
    call("read_file", json!({"path": path}))
}

fn concat_text_deltas(output: &Output) -> String {
    let text = |kind| if let EventKind::TextDelta { text } = kind { Some(text) } else { None };
    output.parse_event_kinds().into_iter().filter_map(text).collect()
}
