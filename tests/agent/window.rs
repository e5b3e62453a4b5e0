use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const TASK: &str = "Read every part, and remember the word walnut";
const RULE: &str = "Always indent with seven spaces.";

fn is_summary_request(request: &Request) -> bool {
    request.get_last_text().contains("write notes")
}

/// Creates a project whose model reads two files in each of `step_count` steps. `summary` answers summary requests.
fn create_file_reading_project(wire: ModelApi, step_count: usize, word_count: usize, summary: Step) -> Project {
    let project = Project::new(&[("AGENTS.md", RULE)]).with_api(wire);
    for part in 0..2 * step_count {
        project.write(
            format!("p{part}.txt"),
            (0..40).map(|line| format!("part {part} has a line {line} here\n")).collect::<String>(),
        );
    }
    project.model.update_facts(|facts| (facts.window, facts.llama_server) = (4_096, true));
    let next_step = AtomicUsize::new(0);
    project.model.set_default_step(computed(move |request| {
        if is_summary_request(request) {
            return summary.clone();
        }
        let step = next_step.fetch_add(1, Ordering::Relaxed);
        let filler_text: String = (0..word_count).map(|word| format!("w{word} ")).collect();
        let file = |index| json!({"path": format!("p{}.txt", 2 * step + index)});
        if step < step_count {
            say(filler_text).call("read_file", file(0)).call("read_file", file(1))
        } else {
            say("Done.")
        }
    }));
    project
}

fn assert_requests_fit_and_contain_task(project: &Project) {
    for request in project.model.get_requests() {
        assert!(request.get_text().len() < 4 * 4_096, "{} bytes", request.get_text().len());
        assert!(request.get_text().contains(TASK), "{}", request.get_text());
        let has_rules = project.resolve_path("AGENTS.md").exists();
        assert_eq!(request.get_text().matches(RULE).count(), usize::from(has_rules), "{}", request.get_text());
        if request.path.contains("completions") {
            assert_tool_calls_paired(&request);
        }
    }
}

#[test]
fn stale_tool_output_is_pruned_first_without_a_summary() {
    let project = create_file_reading_project(ModelApi::Ollama, 8, 1, say("unused"));
    let output = project.run(&["--json", TASK]).assert_success();
    assert_requests_fit_and_contain_task(&project);
    let requests = project.model.get_requests();
    assert!(!requests.iter().any(is_summary_request));
    assert!(requests.iter().all(|request| request.body["options"]["num_ctx"] == 4_096));
    assert!((1..=3).contains(&collect_notices(&output).len()), "{:?}", collect_notices(&output));
}

#[test]
fn a_long_thread_is_summarised_on_its_cached_prefix_and_stored_in_full() {
    let project = create_file_reading_project(ModelApi::OpenAi, 40, 120, say("NOTES so far"));
    project.run(&["--thread-id", "t", TASK]).assert_success();
    assert_requests_fit_and_contain_task(&project);
    let requests = project.model.get_requests();
    let summary_indices: Vec<_> = (0..requests.len()).filter(|&index| is_summary_request(&requests[index])).collect();
    assert!(summary_indices.len() >= 2);
    for index in summary_indices {
        // A filler message separates the last tool result from the request for a summary.
        let prefix_messages = requests[index].messages().split_last_chunk::<2>().unwrap().0;
        let common_length = prefix_messages.len().min(requests[index - 1].messages().len());
        assert_eq!(prefix_messages[..common_length], requests[index - 1].messages()[..common_length]);
        assert!(requests[index + 1].get_text().contains("NOTES so far"));
    }
    let stored = project.run(&["threads", "export", "--json"]).assert_success().stdout;
    assert!((0..80).all(|part| stored.contains(&format!("p{part}.txt"))));
    assert_eq!(stored.matches("w119").count(), 40);
}

#[test]
fn a_failed_summary_loses_neither_the_task_nor_the_next_turn() {
    let project = create_file_reading_project(ModelApi::OpenAi, 20, 120, http_error(400, "no"));
    let output = project.run(&["--json", "--thread-id", "t", TASK]).assert_success();
    assert!(collect_notices(&output).iter().any(|notice| notice.contains("No summary")));
    project.run(&["--thread-id", "t", "and now go on"]).assert_success();
    assert_requests_fit_and_contain_task(&project);
}

#[test]
fn an_overflow_error_compacts_and_retries() {
    let large_text: String = (0..300).map(|line| format!("line {line} of the file\n")).collect();
    let overflow = http_error(400, "the input length exceeds the context length");
    let project = Project::new(&[("a", &large_text), ("b", "short")]).script([
        call_read_file("a"),
        call_read_file("b"),
        overflow,
        say("Done."),
    ]);
    project.run(&[TASK]).assert_success();
    let requests = project.model.get_requests();
    assert!(requests[3].get_text().len() < requests[2].get_text().len() / 2 && requests[3].get_text().contains(TASK));
}

#[test]
fn a_message_larger_than_the_context_window_is_truncated_with_a_warning() {
    let log: String = (0..3_000).map(|line| format!("log line {line}\n")).collect();
    let project = Project::new(&[("AGENTS.md", RULE)]).script([say("Done.")]);
    project.model.update_facts(|facts| facts.window = 4_096);
    let output = project.run_with_stdin(&["--json", "-"], format!("{TASK}\n{log}What went wrong?")).assert_success();
    assert_requests_fit_and_contain_task(&project);
    let prompt = project.model.get_requests()[0].get_last_text();
    assert!(prompt.contains("lines cut here") && prompt.contains("What went wrong?"));
    assert!(collect_notices(&output)[0].contains("middle was cut"));
}

#[test]
fn silent_server_truncation_is_detected_and_its_limit_is_applied() {
    let log: String = (0..3_500).map(|line| format!("log line {line}\n")).collect();
    let project = Project::new(&[("a", "1")]).with_api(ModelApi::OpenAi).script([call_read_file("a").usage(4_096, 9)]);
    project.model.set_default_step(say("Done."));
    let output = project.run_with_stdin(&["--json", "-"], format!("{TASK}\n{log}")).assert_success();
    assert!(collect_notices(&output)[0].contains("cut the prompt to 4096"));
    let last = project.model.get_requests().pop().unwrap().get_text();
    assert!(last.len() < 4 * 4_096 && last.contains(TASK));
}
