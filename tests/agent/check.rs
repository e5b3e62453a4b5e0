use kairo_protocol::{Ending, ExecutionStatus};

use super::*;

const CHECK_COMMAND: &str = "grep -q good a.txt || { echo 'error: a.txt is not good'; exit 1; }";
pub(super) const PYTHON: &[(&str, &str)] = &[
    ("calc.py", "def add(a, b):\n    return a - b\n"),
    (
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(1, 2), 3)\n",
    ),
];

fn run_with_check(project: &Project) -> Output {
    project.run(&["--json", "--attempts", "1", "--check", CHECK_COMMAND, "change it"])
}

#[test]
fn a_check_failure_is_returned_to_the_coder_until_the_check_passes() {
    let script = [
        call_edit_file("a.txt", "good", "bad"),
        say("Done."),
        call_edit_file("a.txt", "bad", "good too"),
        say("Fixed."),
    ];
    let project = Project::new(&[("a.txt", "good\n")]).script(script);
    assert_eq!(run_with_check(&project).assert_success().get_outcome().status, ExecutionStatus::Success);
    let requests = project.model.get_requests();
    assert!(
        requests[2].get_last_text().contains("after your changes")
            && requests[2].get_last_text().contains("\nerror: a.txt")
    );
    assert_extends(&requests[2], &requests[1]);
}

#[test]
fn a_check_that_never_passes_ends_the_turn_after_check_retries() {
    let script = [call_edit_file("a.txt", "good", "0"), say("Done."), call_edit_file("a.txt", "0", "1"), say("Done.")];
    let outcome = run_with_check(&Project::new(&[("a.txt", "good\n")]).config("check_retries = 1").script(script))
        .assert_exit_code(1)
        .get_outcome();
    assert_eq!((outcome.ending, outcome.status), (Ending::CheckFailed, ExecutionStatus::Failed));
    assert!(!outcome.message.unwrap().contains("already"));
}

#[test]
fn a_check_that_was_already_failing_is_reported_as_such() {
    let project =
        Project::new(&[("a.txt", "0\n")]).script([call_edit_file("a.txt", "0", "1"), say("Done."), say("Unrelated.")]);
    assert!(run_with_check(&project).assert_exit_code(1).get_outcome().message.unwrap().contains("already failing"));
}

#[test]
fn a_turn_that_changes_nothing_runs_no_check() {
    let output = run_with_check(&Project::new(&[("a.txt", "0\n")]).script([call_read_file("a.txt"), say("It is 0.")]))
        .assert_success();
    assert_eq!(collect_tool_calls(&output), ["read_file a.txt"]);
}

#[test]
fn long_failure_output_is_reduced_to_the_failure_lines() {
    let verbose_script = "seq 1 20000; echo 'FAILED: the needle'; seq 1 20000; exit 1";
    let project =
        Project::new(&[("a.txt", "0\n")]).script([call_edit_file("a.txt", "0", "1"), say("Done."), say("No idea.")]);
    project.write("check.sh", verbose_script);
    project.run(&["--attempts", "1", "--check", "sh check.sh", "change it"]).assert_exit_code(1);
    let feedback = project.model.get_requests()[2].get_last_text();
    assert!(feedback.contains("the needle") && feedback.len() < 3_500, "{feedback}");
}

#[test]
fn without_verify_success_requires_the_model_to_run_tests_after_the_last_edit() {
    let (fix, tests) = (
        || call_edit_file("calc.py", "a - b", "a + b"),
        || call_shell_command("cd . && python3 -B -m unittest -v test_calc"),
    );
    let comment = || call_edit_file("calc.py", "def add", "# Adds.\ndef add");
    for (steps, status) in [
        (vec![fix(), tests()], ExecutionStatus::Success),
        (vec![fix()], ExecutionStatus::Unverified),
        (vec![fix(), tests(), comment()], ExecutionStatus::Unverified),
        (vec![comment(), call_shell_command("python3 -m unittest | tail -1")], ExecutionStatus::Unverified),
        (vec![comment(), call_shell_command("echo 'Ran 1 test'")], ExecutionStatus::Unverified),
        (vec![comment(), tests()], ExecutionStatus::Failed),
    ] {
        let project = Project::new(PYTHON).config("verify = false").script(steps.into_iter().chain([say("Done.")]));
        assert_eq!(project.run(&["--json", "fix it"]).assert_success().get_outcome().status, status);
    }
}

#[test]
fn the_outcome_reports_modified_existing_tests() {
    let new_test = call("write_file", json!({"path": "test_new.py", "content": "x = 1\n"}));
    let project =
        Project::new(PYTHON).script([call_edit_file("test_calc.py", "), 3)", "), -1)"), new_test, say("Done.")]);
    let output = project.run(&["--attempts", "1", "fix it"]).assert_success();
    assert!(output.stderr.contains("existing tests were changed: test_calc.py\n"), "{}", output.stderr);
    assert!(output.stderr.contains("Done, unverified"), "{}", output.stderr);
}
