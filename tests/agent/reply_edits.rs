//! Code in a reply is an edit, and a small model works without tools.

use kairo_protocol::{Ending, ExecutionStatus};

use super::check::PYTHON;
use super::*;

const CALC: &str = "def add(a, b):\n    \"\"\"Adds.\"\"\"\n    return a - b\n\n\ndef neg(a):\n    return -a\n";
const FIX: &str = "```python\ndef add(a, b):\n    return a + b\n```";

fn create_small_model_project(files: &[(&str, &str)], intent: &str) -> Project {
    let project = with_intent(Project::new(files), intent);
    project.model.update_facts(|facts| facts.parameter_count = 3_000_000_000);
    project
}

#[test]
fn each_form_of_code_lands_in_each_protocol_and_can_be_undone() {
    let fixed = CALC.replace("a - b", "a + b");
    let numbered: String = (1..).zip(fixed.lines()).map(|(number, line)| format!("{number}\t{line}\n")).collect();
    for reply in [
        FIX.to_owned(),
        format!("calc.py\n```\n{fixed}```"),
        format!("```python\n{numbered}```"),
        format!("{FIX}\nTry it:\n```python\nprint(add(1, 2))\n```\n```sh\npython calc.py\n```"),
        "calc.py\n<<<<<<< SEARCH\nreturn a - b\n=======\nreturn a + b\n>>>>>>> REPLACE".to_owned(),
        "```diff\n--- a/calc.py\n+++ b/calc.py\n@@ -40,9 +7,1 @@\n-    return a - b\n+    return a + b\n```".to_owned(),
    ] {
        for (protocol, line_ending) in [("edits", "\n"), ("tools", "\r\n")] {
            let original = CALC.replace('\n', line_ending);
            let project = with_intent(Project::new(&[("calc.py", &original)]), "change code");
            let project = project.config(&format!("[profiles.'*']\nprotocol = '{protocol}'")).script([say(&reply)]);
            project.run(&["Correct add in calc.py"]).assert_success();
            assert_eq!(project.read("calc.py"), fixed.replace('\n', line_ending), "{protocol}: {reply}");
            project.run(&["undo"]).assert_success();
            assert_eq!(project.read("calc.py"), original);
        }
    }
}

#[test]
fn a_question_or_a_plan_changes_no_file() {
    for (arguments, intent) in [
        (&["解释 calc.py"][..], "answer"),
        (&["Beschreibe calc.py"], "no idea"),
        (&["Geht calc.py besser?"], "change code"),
        (&["how do i fix calc.py"], "fix a bug"),
        (&["--plan", "Fix calc.py"], "fix a bug"),
    ] {
        for project in [
            create_small_model_project(&[("calc.py", CALC)], intent),
            with_intent(Project::new(&[("calc.py", CALC)]), intent),
        ] {
            let project = project.script([say(FIX)]);
            project.run(arguments).assert_success();
            assert!(project.model.get_requests()[0].get_last_text().contains("return a - b"));
            assert_eq!(project.read("calc.py"), CALC);
        }
    }
}

#[test]
fn a_small_model_can_ask_for_a_file_and_create_another() {
    let files = [("calc.py", CALC), ("lib/limits.txt", "maximum 9\n")];
    let reply = format!("calc.py\n{FIX}\n\nlib/limit.py\n```python\nLIMIT = 9\n```");
    let project = create_small_model_project(&files, "change code").script([say("READ limits.txt"), say(reply)]);
    let outcome =
        project.run(&["--json", "Correct calc.py, and put the limit in a module"]).assert_success().get_outcome();
    assert!(project.model.get_requests()[1].get_last_text().starts_with("lib/limits.txt:\n```txt\nmaximum 9\n```"));
    assert_eq!(outcome.files_modified, ["calc.py", "lib/limit.py"]);
    assert_eq!(project.read("lib/limit.py"), "LIMIT = 9\n");
}

#[test]
fn code_that_is_broken_or_overwrites_unseen_lines_is_refused() {
    for (reply, feedback) in [
        ("```python\ndef add(a, b:\n    return 1\n```", "syntax error"),
        ("other.py\n```python\ndef f():\n    return 2\n```", "def f():\n    return 1"),
        ("```python\ndef add(a, b):\n    # ... rest of the code unchanged\n    pass\n```", "placeholder"),
    ] {
        let files = [("calc.py", CALC), ("other.py", "def f():\n    return 1\n")];
        let project = create_small_model_project(&files, "change code").script([say(reply), say("I cannot.")]);
        assert!(project.run(&["--json", "Change calc.py"]).assert_exit_code(1).get_outcome().files_modified.is_empty());
        let sent = project.model.get_requests()[1].get_last_text();
        assert!(sent.contains(feedback), "{sent}");
    }
}

#[test]
fn what_the_user_types_during_the_reply_is_not_overwritten() {
    let project = create_small_model_project(&[("calc.py", CALC)], "change code").script([hold().say(FIX), say("No.")]);
    let running = project.spawn(&["Correct calc.py"]);
    project.model.wait_for_hold();
    let typed = CALC.replace("    return a - b", "    print(a)\n    return a - b");
    project.write("calc.py", &typed);
    project.model.release_hold();
    running.wait().assert_exit_code(1);
    assert_eq!(project.read("calc.py"), typed);
    assert!(project.model.get_requests()[1].get_last_text().contains("print(a)"));
}

#[test]
fn a_reply_passes_review_and_the_path_policy() {
    for (flags, reply) in [(&["--review"][..], FIX), (&[], "../escaped.txt\n```\nx\n```\n")] {
        let project = create_small_model_project(&[("calc.py", CALC)], "change code").script([say(reply)]);
        project.run(&[flags, &["Correct calc.py"]].concat()).assert_exit_code(1);
        assert!(project.read("calc.py") == CALC && !project.resolve_path("../escaped.txt").exists());
    }
}

#[test]
fn a_definition_that_a_reply_leaves_out_goes_only_if_the_request_says_so() {
    let reply = "```python\ndef add(a, b):\n    return a + b\n```";
    for (choice, has_neg) in [("delete", false), ("keep", true)] {
        let script = [say(reply), say(json!({"choice": choice}).to_string())];
        let project = create_small_model_project(&[("calc.py", CALC)], "change code").script(script);
        project.run(&["In calc.py, correct add and see to neg"]).assert_success();
        assert_eq!(project.read("calc.py").contains("def neg"), has_neg);
    }
}

#[test]
fn a_new_failure_is_handed_back_and_a_second_one_restarts_from_the_original() {
    let build_reply =
        |body: &str| say(format!("```python\ndef helper():\n    return 0\n\ndef add(a, b):\n    return {body}\n```"));
    let script = [build_reply("a * b + helper()"), build_reply("a + helper()"), say(FIX)];
    let project = create_small_model_project(PYTHON, "fix a bug").script(script);
    let outcome = project.run(&["--json", "Mach das wieder grün."]).assert_success().get_outcome();
    assert_eq!(outcome.status, ExecutionStatus::Success);
    assert_eq!(project.read("calc.py"), "def add(a, b):\n    return a + b\n");
    let requests = project.model.get_requests();
    assert!(requests[1].get_last_text().contains("AssertionError: 2 != 3"), "{}", requests[1].get_last_text());
    assert_eq!(requests[2].messages(), requests[0].messages());
}

#[test]
fn a_change_task_without_a_change_is_sent_back_once_and_then_fails() {
    let project =
        with_intent(Project::new(&[("calc.py", CALC)]), "change code").script([say("I fixed it."), say("Really.")]);
    let outcome = project.run(&["--json", "Corrige calc.py"]).assert_exit_code(1).get_outcome();
    assert_eq!(outcome.ending, Ending::Stalled);
    assert!(outcome.message.unwrap().contains("no file changed"));

    let script = [call_edit_file("calc.py", "a - b", "a + b"), say("Now let me fix neg:"), say("接下来修改 neg：")];
    with_intent(Project::new(&[("calc.py", CALC)]), "change code")
        .script(script)
        .run(&["Fix both"])
        .assert_exit_code(1);

    let script = [call_shell_command("rm calc.py"), say(format!("This is gone:\n{FIX}"))];
    with_intent(Project::new(&[("calc.py", CALC)]), "change code")
        .script(script)
        .run(&["--yes", "Remove it"])
        .assert_success();
}

#[test]
fn a_runaway_reply_is_cut_early() {
    let runaway = (0..200).fold(say("Well. "), |step, _| step.say("I will fix it. "));
    let project = Project::new(&[]).script([runaway, say("No.")]);
    assert!(collect_streamed_text(&project.run(&["--json", "Is it so?"]).assert_success()).len() < 600);
}
