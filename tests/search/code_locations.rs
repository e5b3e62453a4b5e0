//! Confident search results are attached to a task's message, without blocking on the index.

use super::*;

const TASK: &str = "Make retry_with_backoff log each failed request";
const CODE: &str = "def retry_with_backoff(send, attempts):\n    # Doubles the delay";

fn run_and_get_prompt(project: &Project, arguments: &[&str]) -> String {
    project.model.append_steps([say("Done.")]);
    project.run(arguments).assert_success();
    project.model.get_requests().last().unwrap().get_last_text()
}

#[test]
fn a_confident_match_is_attached_once_in_a_thread() {
    let project = create_shop_project();
    let message = run_and_get_prompt(&project, &[TASK]);
    assert!(message.starts_with(TASK) && message.contains(CODE), "{message}");
    assert!(message.len() < TASK.len() + 400, "{message}");
    assert_eq!(run_and_get_prompt(&project, &["--continue", TASK]), TASK);
}

#[test]
fn a_vague_task_has_no_attachment() {
    let project = create_shop_project();
    for task in ["Hello there", "Fix the failing test.", "What time is it in Oslo?", "Add a licence file"] {
        assert_eq!(run_and_get_prompt(&project, &[task]), task);
    }
}

#[test]
fn a_large_project_is_indexed_while_the_model_works() {
    let project = create_large_shop_project().script([hold().say("Done.")]);
    let running = project.spawn(&[TASK]);
    assert_eq!(project.model.wait_for_requests(1)[0].get_last_text(), TASK);
    wait_until("the index", || list_index_files(&project).into_iter().find(|file| file.ends_with("manifest.json")));
    project.model.release_hold();
    running.wait().assert_success();
    assert!(run_and_get_prompt(&project, &[TASK]).contains(CODE));
}

#[test]
fn a_persistent_index_never_returns_stale_code() {
    let project = create_large_shop_project();
    search_files(&project, "price");
    project.write("shop/net/retry.py", format!("import os\nimport sys\n{RETRY_SOURCE}"));
    let message = run_and_get_prompt(&project, &[TASK]);
    assert!(message.contains("import os\nimport sys") && message.contains(CODE), "{message}");
    fs::remove_file(project.resolve_path("shop/net/retry.py")).unwrap();
    assert!(!run_and_get_prompt(&project, &[TASK]).contains("shop/net/retry.py"));
}

#[test]
fn a_method_of_a_long_file_is_attached_with_its_class_and_callees() {
    let project = create_shop_project();
    let filler: String = (0..200).map(|number| format!("    def other_{number}(self):\n        pass\n\n")).collect();
    let method = "    def wait_until(self, hour):\n        self.other_7()";
    project.write("clock.py", format!("class Clock:\n{filler}{method}\n"));
    let message = run_and_get_prompt(&project, &["Document wait_until"]);
    let expected = format!("class Clock:\n\n    def other_7(self):\n        pass\n\n{method}\n```");
    assert!(message.contains("clock.py (lines 1-1, 23-24, 602-603):") && message.ends_with(&expected), "{message}");
}
