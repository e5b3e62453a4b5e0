//! Fresh attempts, in sequence and in parallel, and what selects among them.

use kairo_protocol::{Ending, ExecutionStatus};

use super::check::PYTHON;
use super::*;

const TASK: &str = "Make the failing test pass.";
const FIXED: &str = "def add(a, b):\n    return a + b\n";

fn create_project(files: &[(&str, &str)]) -> Project {
    let project = with_intent(Project::new(files), "fix a bug");
    project.model.update_facts(|facts| facts.parameter_count = 3_000_000_000);
    project
}

fn create_parallel_project(files: &[(&str, &str)], parameter_count: u64) -> Project {
    let project = create_project(files).with_api(ModelApi::OpenAi);
    project.model.update_facts(|facts| {
        (facts.llama_server, facts.slot_count, facts.parameter_count) = (true, 4, parameter_count);
    });
    project.model.set_route(
        "/v1/models",
        respond(200, json!({"data": [{"id": "scripted", "meta": {"n_params": parameter_count}}]})),
    );
    project
}

fn reply_with_body(body: &str) -> Step {
    say(format!("```python\ndef add(a, b):\n    {body}\n```"))
}

/// A reply that fails just as the original code does, so that no repair follows.
fn reply_with_same_fault(variant: u32) -> Step {
    reply_with_body(&format!("return a - b + 0 * {variant}"))
}

fn count_test_runs(output: &Output) -> usize {
    collect_tool_calls(output).iter().filter(|call| call.starts_with("check ")).count()
}

#[test]
fn attempts_share_a_prefix_skip_known_candidates_and_are_undone_together() {
    let script = [
        reply_with_same_fault(1),
        reply_with_same_fault(1),
        reply_with_body("return a - b"),
        reply_with_body("return a + b"),
    ];
    let project = create_project(PYTHON).script(script);
    let output = project.run(&["--json", TASK]).assert_success();
    assert_eq!(output.get_outcome().status, ExecutionStatus::Success);
    assert_eq!((project.read("calc.py").as_str(), count_test_runs(&output)), (FIXED, 2));
    assert!(collect_notices(&output).iter().any(|notice| notice.starts_with("Attempt 4 of ")));
    let requests = project.model.get_requests();
    assert!(requests.iter().all(|request| request.messages() == requests[0].messages()));
    assert_eq!(requests[1].body["options"]["temperature"], 0.9);
    project.run(&["undo"]).assert_success();
    assert_eq!(project.read("calc.py"), PYTHON[0].1);
}

#[test]
fn if_none_passes_the_files_keep_only_an_attempt_that_made_progress() {
    let project = create_project(PYTHON).script([reply_with_same_fault(1), reply_with_same_fault(2)]);
    project.model.set_default_step(reply_with_body("return a * b"));
    let outcome = project.run(&["--json", "--attempts", "2", TASK]).assert_exit_code(1).get_outcome();
    assert_eq!((outcome.ending, outcome.status), (Ending::CheckFailed, ExecutionStatus::Failed));
    assert!(outcome.files_modified.is_empty() && project.read("calc.py") == PYTHON[0].1);

    let tests = "import unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(add(2, 2), 4)\n    def test_b(self):\n        self.assertEqual(add(-3, -1), -4)\n";
    let partial = "return a + b if a > 0 else a - b";
    let project = create_project(&[PYTHON[0], ("test_calc.py", tests)]).script([reply_with_body(partial)]);
    project.model.set_default_step(reply_with_body("return a * b + 1"));
    let outcome = project.run(&["--json", "--attempts", "2", TASK]).assert_exit_code(1).get_outcome();
    assert!(project.read("calc.py").contains(partial) && outcome.message.unwrap().contains("attempt 1"));
}

#[test]
fn a_model_with_tools_starts_again_after_its_repairs_and_a_paid_one_only_on_request() {
    let fail = || [call_edit_file("calc.py", "a - b", "a * b"), say("Done."), say("Done.")];
    let project = with_intent(Project::new(PYTHON), "fix a bug").script(fail());
    project.model.append_steps([call_edit_file("calc.py", "a - b", "a + b"), say("Done.")]);
    project.run(&[TASK]).assert_success();
    assert_eq!(project.model.get_requests()[3].messages(), project.model.get_requests()[0].messages());

    let project = with_intent(Project::new(PYTHON), "fix a bug").script(fail());
    let config = format!("[groq]\nbase_url = '{}/v1'\napi_key = 'x'", project.model.get_url());
    let project = project.config(&config);
    project.run(&["--model", "groq:scripted", TASK]).assert_exit_code(1);
    assert!(project.read("calc.py").contains("a * b"));
}

#[test]
fn a_flaky_pass_a_special_case_and_a_weakened_test_select_nothing() {
    let flaky = "import os, unittest\nfrom calc import add\nclass T(unittest.TestCase):\n    def test_add(self):\n        count = len(os.listdir('/tmp'))\n        open(f'/tmp/run-{count}', 'w').close()\n        if 'lucky' in open('calc.py').read() and not os.path.exists('/tmp/lucky'):\n            return open('/tmp/lucky', 'w').close()\n        self.assertEqual(add(1, 2), 3)\n";
    let special_case = reply_with_body("if a == 1 and b == 2:\n        return 3\n    return a - b");
    let script = [reply_with_same_fault(1), reply_with_body("lucky = a - b\n    return lucky"), special_case];
    let project = create_project(&[PYTHON[0], ("test_calc.py", flaky)]).script(script);
    project.model.append_steps([reply_with_body("return a + b")]);
    let notices = collect_notices(&project.run(&["--json", TASK]).assert_success());
    assert!(notices.iter().any(|notice| notice.contains("flaky")), "{notices:?}");
    assert!(project.model.get_requests()[3].get_last_text().contains("special-cases"));
    assert_eq!(project.read("calc.py"), FIXED);

    let project = with_intent(Project::new(PYTHON), "fix a bug");
    project.model.append_steps([call_shell_command("sed -i 's/, 3)/, -1)/' test_calc.py"), say("Done."), say("Done.")]);
    project.model.append_steps([call_edit_file("calc.py", "a - b", "a + b"), say("Done.")]);
    project.run(&[TASK]).assert_success();
    assert_eq!((project.read("calc.py").as_str(), project.read("test_calc.py").as_str()), (FIXED, PYTHON[1].1));
}

#[test]
fn a_cancel_restores_the_files_and_the_users_typing_stays() {
    let source = "def add(a, b):\n    return a - b\n\n\n\nLIMIT = 1\n";
    let project = create_project(&[("calc.py", source), PYTHON[1]]);
    project.model.append_steps([reply_with_same_fault(1), reply_with_body("return a * b"), hold()]);
    let child = project.spawn(&[TASK]);
    project.model.wait_for_requests(3);
    project.write("calc.py", project.read("calc.py").replace("LIMIT = 1", "LIMIT = 2"));
    child.interrupt();
    child.wait().assert_exit_code(130);
    assert_eq!(project.read("calc.py"), source.replace("LIMIT = 1", "LIMIT = 2"));
}

#[test]
fn later_attempts_see_the_code_that_the_first_suspect_calls() {
    let padding = format!("    # {}\n", "x".repeat(2_100));
    let source = format!(
        "def total(items):\n{padding}    return combine(items[0], items[1])\n\ndef combine(a, b):\n    return a - b\n\ndef unrelated():\n    return 0\n"
    );
    let test = "import unittest\nfrom calc import total\nclass T(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total([1, 2]), 3)\n";
    let project = create_project(&[("calc.py", &source), ("test_calc.py", test)]);
    project.model.append_steps([say("I see no bug."), say("```python\ndef combine(a, b):\n    return a + b\n```")]);
    project.run(&[TASK]).assert_success();
    let [first, second] = [0, 1].map(|index| project.model.get_requests()[index].get_text());
    assert!(first.contains("def total") && !first.contains("def combine"));
    assert!(second.contains("def combine") && !second.contains("def unrelated"));
    assert_eq!(project.read("calc.py"), source.replace("a - b", "a + b"));
}

#[test]
fn a_long_function_is_corrected_line_by_line_from_the_line_that_raised_the_error() {
    let steps: String = (0..40).map(|index| format!("    record(items, 'step {index}')\r\n")).collect();
    let source = format!(
        "def record(items, text):\r\n    pass\r\n\r\ndef extend(items):\r\n    \"\"\"Adds 1 + 1.\"\"\"\r\n{steps}    size = 2 * len(items)\r\n    return items - [size]\r\n"
    );
    let test = "import unittest\nfrom calc import extend\nclass T(unittest.TestCase):\n    def test_extend(self):\n        self.assertEqual(extend([7]), [7, 2])\n";
    let project = create_project(&[("calc.py", &source), ("test_calc.py", test)]);
    let replies = [
        "I see no bug.",
        "1. return items * [size]\n2. size = 2 * len(items",
        "1. return items * [size]\n2. size = 2\n1. `return items + [size]`",
    ];
    project.model.append_steps(replies.map(say));
    let output = project.run(&["--json", "--thread-id", "main", TASK]).assert_success();
    assert_eq!(project.read("calc.py"), source.replace("items - [", "items + ["));
    // Two distinct candidates parse and fail. The winner runs once to be found, and once to be verified.
    assert_eq!(count_test_runs(&output), 4, "{output}");
    let request = project.model.get_requests()[1].get_last_text();
    assert!(
        request.starts_with("These lines are wrong:\n1. return items - [size]\n2. size = 2 * len(items)\n3. record("),
        "{request}"
    );

    project.model.update_facts(|facts| facts.intent = "answer".into());
    project.model.append_steps([say("It extends a list.")]);
    project.run(&["--thread-id", "main", "What does it do?"]).assert_success();
    let history = project.model.get_requests()[3].get_text();
    assert!(history.contains("1. return items - ") && !history.contains("price"), "{history}");
}

#[test]
fn a_reproduction_is_used_only_if_it_fails_before_the_change() {
    let script = |expected: i32| say(format!("```python\nfrom calc import add\nassert add(1, 2) == {expected}\n```"));
    let project = create_project(&PYTHON[..1]).config("reproduce = true");
    project.model.append_steps([script(3), reply_with_same_fault(1), reply_with_body("return a + b")]);
    project.run(&["add in calc.py subtracts"]).assert_success();
    assert_eq!(project.read("calc.py"), FIXED);

    let project = create_project(&PYTHON[..1]).config("reproduce = true");
    project.model.append_steps([script(-1), reply_with_body("return a + b")]);
    project.run(&["add in calc.py subtracts"]).assert_success();
    assert!(!project.model.get_requests()[1].get_last_text().contains("assert"));
}

#[cfg(target_os = "linux")]
#[test]
fn parallel_attempts_are_isolated_and_only_the_winner_is_applied() {
    let project =
        create_parallel_project(&[PYTHON[0], PYTHON[1], ("old/notes.txt", "x"), ("a.txt", "a")], 7_000_000_000);
    let started = std::sync::atomic::AtomicU32::new(0);
    project.model.set_default_step(computed(move |request| match request.get_tool_results().as_slice() {
        [] if started.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 3 => {
            hold().call("run_terminal_command", json!({"command": "echo lost > lost.txt; echo > calc.py; echo loser"}))
        }
        [] => hold().call("run_terminal_command", json!({"command": "sed -i 's/a - b/b - a/' calc.py; mv old new"})),
        [first, ..] if first.contains("loser") => hold(),
        [_] => call_edit_file("calc.py", "b - a", "a + b"),
        [_, _] => call("delete_file", json!({"path": "a.txt"})),
        _ => say("Fixed it."),
    }));
    let child = project.spawn(&["--json", "--attempts", "4", TASK]);
    project.model.wait_for_requests(4);
    project.write("typed.txt", "mine");
    (0..4).for_each(|_| project.model.release_hold());
    let output = child.wait().assert_success();
    let outcome = output.get_outcome();
    assert_eq!(outcome.status, ExecutionStatus::Success);
    assert_eq!((project.read("calc.py").as_str(), project.read("new/notes.txt").as_str()), (FIXED, "x"));
    assert!(["lost.txt", "old", "a.txt"].iter().all(|name| !project.resolve_path(name).exists()), "{outcome:?}");
    assert_eq!(collect_streamed_text(&output), "Fixed it.");
    project.run(&["undo"]).assert_success();
    assert_eq!(
        [project.read("calc.py"), project.read("old/notes.txt"), project.read("typed.txt")],
        [PYTHON[0].1, "x", "mine"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_kill_during_parallel_attempts_leaves_no_change_and_no_copy() {
    let project = create_parallel_project(PYTHON, 3_000_000_000);
    let marker = format!("return a * b  # {}", project.dir.display());
    project.model.append_steps([reply_with_same_fault(1), reply_with_body(&marker)]);
    project.model.set_default_step(hold());
    let has_copy = || {
        let copies =
            std::fs::read_dir("/tmp").unwrap().flatten().map(|entry| entry.path().join("project/upper/calc.py"));
        copies.filter_map(|path| std::fs::read_to_string(path).ok()).any(|text| text.contains(&marker))
    };
    let child = project.spawn(&[TASK]);
    project.model.wait_for_requests(6);
    assert!(has_copy());
    child.kill();
    wait_until("the copies are removed", || (!has_copy()).then_some(()));
    assert_eq!(project.read("calc.py"), PYTHON[0].1);
}
