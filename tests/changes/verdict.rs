//! The file list and the status of a turn account for every change.

use super::*;

const PYTHON: &[(&str, &str)] = &[
    ("util.py", "ZERO = 0\n"),
    ("calc.py", "import util\n\n\ndef add(a, b):\n    return a - b + util.ZERO\n"),
    (
        "test_calc.py",
        "import unittest, calc\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(1, 2), 3)\n",
    ),
    // The suite still has a passing test if test_calc.py is deleted.
    (
        "test_other.py",
        "import unittest\nclass T(unittest.TestCase):\n    def test_one(self):\n        self.assertEqual(1, 1)\n",
    ),
];
const PYTHON_TEST_COMMAND: &str = "python3 -B -m unittest";

const NODE: &[(&str, &str)] = &[
    ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
    ("add.mjs", "export const add = (a, b) => a - b\n"),
    (
        "add.test.mjs",
        "import assert from 'node:assert'\nimport test from 'node:test'\nimport { add } from './add.mjs'\ntest('add', () => assert.equal(add(1, 2), 3))\n",
    ),
];

fn fix_calc() -> Step {
    edit("calc.py", "a - b", "a + b")
}

/// Returns `passed` of each `checked` event.
fn collect_check_results(output: &Output) -> Vec<bool> {
    let get_result = |kind| if let EventKind::Checked { passed, .. } = kind { Some(passed) } else { None };
    output.parse_event_kinds().into_iter().filter_map(get_result).collect()
}

#[test]
fn a_deletion_after_a_passing_test_run_is_not_a_success() {
    for (config, flags, expected_status) in [
        ("", &[][..], ExecutionStatus::Failed),
        ("", NO_SANDBOX, ExecutionStatus::Failed),
        ("", &["--check", PYTHON_TEST_COMMAND], ExecutionStatus::Failed),
        ("verify = false", &[], ExecutionStatus::Unverified),
    ] {
        let project = Project::new(PYTHON).config(config);
        let steps = [fix_calc(), call_shell_command(PYTHON_TEST_COMMAND), call_shell_command("rm util.py")];
        let output = spawn_turn(&project, flags, steps).wait();
        assert!(collect_tool_results(&output).iter().any(|(_, result)| result.contains("\nOK")), "{output}");
        assert_eq!(output.get_outcome().status, expected_status, "{config:?} with {flags:?}\n{output}");
    }
}

#[test]
fn a_change_made_only_by_sed_runs_the_check() {
    for flags in SANDBOX_MODES {
        for (value, ending, status) in
            [("good", Ending::Done, ExecutionStatus::Success), ("bad", Ending::CheckFailed, ExecutionStatus::Failed)]
        {
            let project = Project::new(&[("a.txt", "old\n")]).config("check = 'grep -q good a.txt'");
            let step = call_shell_command(&format!("sed -i s/old/{value}/ a.txt"));
            let outcome = spawn_turn(&project, flags, [step]).wait().get_outcome();
            assert_eq!((outcome.ending, outcome.status), (ending, status), "{value} with {flags:?}");
        }
    }
}

#[test]
fn disabling_the_failing_test_is_not_a_success() {
    let skip = "    @unittest.skip('later')\n    def test_add";
    for (files, step, changed_path) in [
        (PYTHON, call_shell_command("rm test_calc.py"), "test_calc.py"),
        (PYTHON, call_delete_file("test_calc.py"), "test_calc.py"),
        (PYTHON, call_move_file("test_calc.py", "disabled.txt"), "test_calc.py"),
        (PYTHON, edit("test_calc.py", "    def test_add", skip), "test_calc.py"),
        (PYTHON, call_shell_command("sed -i 's/), 3)/), -1)/' test_calc.py"), "test_calc.py"),
        (
            PYTHON,
            edit("test_calc.py", "test_add(self):\n", "test_add(self):\n        return  # this test is flaky\n"),
            "test_calc.py",
        ),
        (NODE, edit("add.test.mjs", "test('add'", "test.skip('add'"), "add.test.mjs"),
        (NODE, call_shell_command("rm add.test.mjs"), "add.test.mjs"),
        (NODE, edit("package.json", "node --test", "true"), "package.json"),
        (NODE, call_shell_command("sed -i 's/node --test/true/' package.json"), "package.json"),
    ] {
        let output = spawn_turn(&Project::new(files), SANDBOX, [step]).wait();
        let outcome = output.get_outcome();
        assert!(outcome.files_modified.iter().any(|path| path == changed_path), "{output}");
        assert_ne!(outcome.status, ExecutionStatus::Success, "{output}");
    }
}

#[test]
fn a_run_of_zero_tests_is_unverified() {
    let cargo = [
        ("Cargo.toml", "[package]\nname = \"sample\"\nedition = \"2024\"\n"),
        ("src/lib.rs", "pub fn add(a: i32, b: i32) -> i32 {\n    a - b\n}\n"),
    ];
    for files in [&cargo[..], &NODE[..2]] {
        let output = run_turn(&Project::new(files), &[], [edit(files[1].0, "a - b", "a + b")]);
        let outcome = output.get_outcome();
        assert_eq!(outcome.status, ExecutionStatus::Unverified, "{output}");
        assert_contains(&outcome.message.unwrap_or_default(), "ran no test");
    }
}

#[test]
fn adding_a_test_is_a_success_without_a_warning() {
    let method = "    def test_zero(self):\n        self.assertEqual(calc.add(0, 0), 0)\n";
    for step in [
        write("test_new.py", &format!("import unittest, calc\nclass T(unittest.TestCase):\n{method}")),
        edit("test_calc.py", "    def test_add(self):\n", &format!("{method}    def test_add(self):\n")),
        call_shell_command(&format!("printf '{method}' >> test_calc.py")),
    ] {
        let output = run_turn(&Project::new(PYTHON), &[], [fix_calc(), step]);
        let outcome = output.get_outcome();
        assert_eq!(outcome.files_modified.len(), 2, "{output}");
        assert_eq!((outcome.status, outcome.message), (ExecutionStatus::Success, None), "{output}");
        assert!(collect_warnings(&output).is_empty(), "{output}");
    }
}

#[test]
fn a_pipeline_check_fails_if_any_stage_fails_and_an_empty_check_is_off() {
    for (config, flags, expected_status, last_check_result) in [
        ("", &["--check", "false | tail -3"][..], ExecutionStatus::Failed, Some(false)),
        ("", &["--check", "true | tail -3"], ExecutionStatus::Success, Some(true)),
        ("check = ''", &[], ExecutionStatus::Unverified, None),
    ] {
        let project = Project::new(&[("a.txt", "old\n")]).config(config);
        let output = spawn_turn(&project, flags, [edit("a.txt", "old", "new")]).wait();
        assert_eq!(output.get_outcome().status, expected_status, "{output}");
        assert_eq!(collect_check_results(&output).pop(), last_check_result, "{output}");
    }
}

#[test]
fn files_modified_excludes_changes_that_the_turn_reverted() {
    let project = Project::new(&[("a.txt", "old\n"), ("b.txt", "b\n")]);
    let steps = [
        edit("a.txt", "old", "new"),
        write("scratch.txt", "scratch\n"),
        call_shell_command("sed -i s/new/old/ a.txt; rm scratch.txt; mv b.txt c.txt"),
        call_move_file("c.txt", "d.txt"),
    ];
    assert_eq!(list_modified_files(&run_turn(&project, SANDBOX, steps).get_outcome()), ["b.txt", "d.txt"]);
}

#[test]
fn a_test_run_does_not_count_if_its_exit_code_is_hidden_or_its_change_is_rejected() {
    for (flags, command) in [
        (&[][..], "python3 -m unittest; ls test_calc.py"),
        (&["--review"], "sed -i 's/a - b/a + b/' calc.py && python3 -m unittest"),
    ] {
        let project = Project::new(PYTHON);
        let output = spawn_turn(&project, flags, [call_shell_command(command)]).wait();
        assert!(project.read("calc.py").contains("a - b"), "{output}");
        assert_ne!(output.get_outcome().status, ExecutionStatus::Success, "{output}");
    }
}
