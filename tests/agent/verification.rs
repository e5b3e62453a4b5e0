//! Kairo runs the project's tests itself, before and after a change, and the verdict follows them.

use kairo_protocol::{Ending, ExecutionStatus};

use super::check::PYTHON;
use super::*;

const TASK: &str = "Make the failing test pass.";
const OTHER: (&str, &str) = ("other.py", "def name():\n    return 'a'\n");
const OTHER_TEST: (&str, &str) = (
    "test_other.py",
    "import unittest, other\nclass T(unittest.TestCase):\n    def test_name(self):\n        self.assertEqual(len(other.name()), 1)\n",
);
const HANGING_TEST: (&str, &str) = (
    "test_slow.py",
    "import time, unittest\nclass T(unittest.TestCase):\n    def test_slow(self):\n        time.sleep(3600)\n",
);

fn get_first_message(files: &[(&str, &str)]) -> String {
    let project = Project::new(files).script([say("I see.")]);
    project.run(&[TASK]);
    project.model.get_requests()[0].get_last_text()
}

#[test]
fn the_first_request_has_the_assertion_its_message_and_the_code_it_reaches() {
    let test = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_add(self):\n        assert add(0, 0) == 0\n        self.assertEqual(add(1,\n            2), 3)\n";
    let message = get_first_message(&[PYTHON[0], OTHER, ("test_calc.py", test)]);
    let expected = "calc.py:\n```python\ndef add(a, b):\n    return a - b\n```\n\n\
                    This test fails, in test_calc.py:\n```\nself.assertEqual(add(1,\n    2), 3)\n```\nAssertionError: -1 != 3";
    assert_eq!(message, format!("{TASK}\n\n{expected}"));

    let message = get_first_message(&[
        ("src/add.mjs", "export const add = (a, b) => [a - b]\n"),
        (
            "add.test.mjs",
            "import assert from 'node:assert'\nimport { add } from './src/add.mjs'\nassert.ok(add(1, 2)[0] === 3)\n",
        ),
    ]);
    assert!(message.contains("=> [a - b]") && message.contains("assert.ok(add(1, 2)[0] === 3)"), "{message}");
}

#[test]
fn failing_tests_go_back_and_decide_the_exit_status() {
    let script = [
        call_edit_file("calc.py", "a - b", "a * b"),
        say("Fixed."),
        call_edit_file("calc.py", "a * b", "a + b"),
        say("Fixed."),
    ];
    let project = Project::new(PYTHON).script(script);
    assert_eq!(project.run(&["--json", "Change add"]).assert_success().get_outcome().status, ExecutionStatus::Success);
    assert!(project.model.get_requests()[2].get_last_text().contains("2 != 3"));

    let script = [call_edit_file("calc.py", "def add", "# Adds.\ndef add"), say("Fixed."), say("It is fixed.")];
    let project = with_intent(Project::new(PYTHON), "fix a bug").script(script);
    assert_eq!(
        project.config("attempts = 1").run(&["--json", TASK]).assert_exit_code(1).get_outcome().ending,
        Ending::CheckFailed
    );
}

#[test]
fn an_old_unrelated_failure_is_reported_but_a_new_one_is_not_excused() {
    let files = [PYTHON[0], PYTHON[1], OTHER, OTHER_TEST];
    let project =
        with_intent(Project::new(&files), "fix a bug").script([call_edit_file("other.py", "'a'", "'b'"), say("Done.")]);
    let outcome = project.run(&["--json", "Fix the name"]).assert_success().get_outcome();
    assert_eq!(outcome.status, ExecutionStatus::Failed);
    assert!(outcome.message.unwrap().contains("same way as before"));

    let project =
        Project::new(&files).script([call_edit_file("other.py", "'a'", "'bb'"), say("Done."), say("Unrelated.")]);
    project.run(&["--attempts", "1", "Change the name"]).assert_exit_code(1);
}

#[test]
fn tests_that_cannot_run_leave_the_change_unverified() {
    let empty_suite = ("test_other.py", "import unittest\nclass T(unittest.TestCase):\n    pass\n");
    let missing_runner = ("package.json", r#"{"scripts": {"test": "no-such-runner"}}"#);
    for (file, expected) in
        [(("notes.txt", ""), ""), (empty_suite, "ran no test"), (missing_runner, "is not installed")]
    {
        let project = Project::new(&[OTHER, file]).script([call_edit_file("other.py", "'a'", "'b'"), say("Done.")]);
        let outcome = project.run(&["--json", "Change the name"]).assert_success().get_outcome();
        assert_eq!(outcome.status, ExecutionStatus::Unverified);
        assert!(outcome.message.unwrap_or_default().contains(expected), "{expected}");
    }
}

#[test]
fn a_suite_that_hangs_is_waited_for_once_and_the_relevant_tests_still_run() {
    let project = Project::new(&[OTHER, OTHER_TEST, HANGING_TEST]).config("verify_timeout = 5");
    project.model.append_steps([call_edit_file("other.py", "'a'", "'b'"), say("Done.")]);
    let output = project.run(&["--json", "Change the name"]).assert_success();
    assert_eq!(output.get_outcome().status, ExecutionStatus::Unverified);
    assert!(
        output
            .get_outcome()
            .message
            .unwrap()
            .contains("test_other.py` passed; `python3 -m unittest` did not end within 5 s")
    );

    project.model.append_steps([call_edit_file("other.py", "'b'", "'cc'"), say("Done."), say("Done.")]);
    let output = project.run(&["--json", "--attempts", "1", "--continue", "Change it again"]).assert_exit_code(1);
    assert!(
        !collect_tool_calls(&output).iter().any(|call| call.ends_with("-m unittest")),
        "{:?}",
        collect_tool_calls(&output)
    );
}

#[test]
fn a_change_made_only_by_a_command_is_verified() {
    let script = [call_shell_command("echo 'def name(): return 5' > other.py"), say("Done."), say("Done.")];
    let project = with_intent(Project::new(&[OTHER, OTHER_TEST]), "change code").script(script);
    assert_eq!(
        project.run(&["--json", "--attempts", "1", "Change the name"]).assert_exit_code(1).get_outcome().ending,
        Ending::CheckFailed
    );
}

#[test]
fn a_task_about_tests_that_hang_succeeds_once_they_end() {
    let looping = ("other.py", "def name():\n    while True: pass\n");
    let project = with_intent(Project::new(&[looping, OTHER_TEST]), "fix a bug").config("verify_timeout = 5");
    project.model.append_steps([call_edit_file("other.py", "while True: pass", "return 'a'"), say("Done.")]);
    assert_eq!(project.run(&["--json", TASK]).assert_success().get_outcome().status, ExecutionStatus::Success);
    assert!(project.model.get_requests()[0].get_last_text().contains("while True: pass"));
}
