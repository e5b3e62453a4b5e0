use kairo_protocol::{EventKind, ExecutionStatus};

use crate::support::*;

const TEST: &str = "import unittest\nfrom calc import add\n\nclass T(unittest.TestCase):\n    \
                    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
const RUN_TESTS: &str = "python3 -B -m unittest";

fn create_calculator_project() -> Project {
    Project::new(&[
        ("calc.py", "def add(a, b):\n    return a - b\n"),
        ("test_calc.py", TEST),
        ("README.md", "# Calc\n"),
    ])
}

fn edit(old: &str, new: &str) -> Step {
    call("edit_file", json!({"path": "calc.py", "old_text": old, "new_text": new}))
}

fn run_tests() -> Step {
    call("run_terminal_command", json!({"command": RUN_TESTS}))
}

#[test]
fn a_task_corrects_its_edit_after_a_test_failure() {
    for api in ModelApi::BOTH {
        let read = call("read_file", json!({"path": "calc.py"}));
        let script = [read, edit("a - b", "a * b"), run_tests(), edit("a * b", "a + b"), run_tests(), say("Fixed.")];
        let project = create_calculator_project().with_api(api).script(script);
        let output = project.run(&["--yes", "Make the test pass."]).assert_success();

        assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\n");
        assert_eq!(output.stdout, "Fixed.\n");
        for expected in ["coder_agent", "read_file calc.py", "+    return a * b", RUN_TESTS, "6 != 5", "Done: success"]
        {
            assert!(output.stderr.contains(expected), "no {expected:?}\n{output}");
        }
        let requests = project.model.get_requests();
        assert!(requests[3].get_last_text().contains("6 != 5"));
        assert!(requests[5].get_last_text().contains("OK"));
        for pair in requests.windows(2) {
            assert!(pair[1].messages().starts_with(pair[0].messages()));
            assert_eq!(pair[1].body["tools"], pair[0].body["tools"]);
        }
    }
}

#[test]
fn a_plain_answer_takes_one_small_request() {
    let tokenizer = tiktoken_rs::o200k_base().unwrap();
    for api in ModelApi::BOTH {
        let project = create_calculator_project().with_api(api).script([say("It adds.")]);
        project.run(&["Make the failing test pass."]).assert_success();
        let [request] = &project.model.get_requests()[..] else { panic!("more than one request") };
        assert!(request.get_tool_names().len() >= 6);
        let mut messages = request.body["messages"].clone();
        // The limit is for the request without the code that Kairo attaches.
        messages[1]["content"] = "Make the failing test pass.".into();
        let payload = format!("{messages}{}", request.body["tools"]);
        let token_count = tokenizer.encode_ordinary(&payload).len();
        eprintln!("{api:?}: {token_count} tokens");
        assert!(token_count <= 590, "{token_count} tokens: {payload}");
    }
}

#[test]
fn json_output_contains_only_sequenced_events() {
    let project = create_calculator_project().script([edit("a - b", "a + b"), say("Fixed.")]);
    let output = project.run(&["--json", "--verbose", "Fix it."]).assert_success();
    assert!(output.parse_events().iter().zip(1..).all(|(event, expected_seq)| event.seq == expected_seq));
    assert!(matches!(output.parse_event_kinds()[0], EventKind::TurnStarted { .. }));
    assert_eq!(output.get_outcome().status, ExecutionStatus::Success);
    assert_eq!(output.get_outcome().files_modified, ["calc.py"]);
}

#[test]
fn a_failing_check_fails_the_task() {
    let project = create_calculator_project().config("check_retries = 0").script([edit("a - b", "a * b")]);
    project.model.set_default_step(say("Fixed."));
    let output = project.run(&["--yes", "--check", RUN_TESTS, "Fix it."]).assert_exit_code(1);
    assert!(output.stderr.contains("check failed") && output.stderr.contains("Not done"), "{output}");
}

#[test]
fn plan_mode_modifies_no_file() {
    let project = create_calculator_project().script([edit("a - b", "a + b"), say("A plan.")]);
    project.run(&["--plan", "--yes", "Fix it."]).assert_success();
    assert!(project.read("calc.py").contains("a - b"));
}

#[cfg(unix)]
#[test]
fn a_write_outside_the_workspace_requires_approval() {
    for path in ["../new.txt", "up/new.txt"] {
        let steps = || [call("write_file", json!({"path": path, "content": "x"})), say("Over.")];
        let project = create_calculator_project().script(steps());
        std::os::unix::fs::symlink("..", project.resolve_path("up")).unwrap();
        // Stdin stays open with no data, so a read from it would block forever.
        let output = project.spawn(&["Write it."]).wait_with_stdin_open().assert_success();
        assert!(output.stderr.contains("nobody to ask"), "{output}");
        assert!(!project.resolve_path("../new.txt").exists());

        project.model.append_steps(steps());
        project.run(&["--yes", "Write it."]).assert_success();
        assert!(project.resolve_path("../new.txt").exists());
    }
}

#[test]
fn a_dash_reads_the_task_from_stdin() {
    let project = create_calculator_project().script([say("Yes.")]);
    project.run_with_stdin(&["-"], "\u{feff}first\nsecond é\n").assert_success();
    assert!(project.model.get_requests()[0].get_last_text().contains("first\nsecond é"));
    super::assert_one_line_error(project.run_with_stdin(&["-"], " \n"), 2, &["empty"]);
    super::assert_one_line_error(project.run_with_stdin(&["-"], vec![b'a'; 9 << 20]), 2, &["8 MiB"]);
}

#[cfg(unix)]
#[test]
fn a_signal_cancels_the_turn_and_kills_its_command() {
    use rustix::process::{Pid, Signal, kill_process};
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let command = "mkfifo held; echo started; cat held";
        let project = create_calculator_project().script([call("run_terminal_command", json!({"command": command}))]);
        let mut running = project.spawn(&["--json", "--yes", "Wait."]);
        running.wait_for_event(|event| matches!(event, EventKind::ToolOutput { .. }));
        kill_process(Pid::from_raw(running.id() as i32).unwrap(), signal).unwrap();
        assert_eq!(running.wait().assert_exit_code(code).get_outcome().ending, kairo_protocol::Ending::Cancelled);
        // A non-blocking, write-only open of a FIFO fails if it has no reader.
        let flags = rustix::fs::OFlags::WRONLY | rustix::fs::OFlags::NONBLOCK;
        assert!(rustix::fs::open(project.resolve_path("held"), flags, rustix::fs::Mode::empty()).is_err());
    }
}
