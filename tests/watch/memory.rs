//! `/remember`, recall and `kairo dream`, with no watcher running.

use super::*;

fn with_logs(logs: &[(&str, &str)]) -> (Project, PathBuf) {
    let project = Project::new(&[("a.py", "x = 1\n")]);
    let memory_directory = get_state_directory(&project).join("memory");
    logs.iter().for_each(|(day, text)| project.write(memory_directory.join(format!("logs/{day}.md")), text));
    (project, memory_directory)
}

#[test]
fn a_remembered_fact_is_sent_only_with_relevant_tasks() {
    let project = Project::new(&[]).script([say("One."), say("Two."), say("Three.")]);
    project.run(&["--thread-id", "t", "Say hello"]).assert_success();
    let output = project.run(&["/remember Deploys go through\nthe blue cluster"]).assert_success();
    assert!(format!("{output}").contains("Remembered") && !output.stderr.contains("error"), "{output}");
    project.run(&["/remember"]).assert_exit_code(2);
    project.run(&["--thread-id", "t", "How do I deploy?"]).assert_success();
    project.run(&["Rename the parser"]).assert_success();

    let requests = project.model.get_requests();
    assert!(requests[1].get_last_text().contains("Deploys go through the blue cluster"));
    assert!(requests[1].messages().starts_with(requests[0].messages()));
    assert!(!requests[2].get_text().contains("blue"));
}

#[test]
fn a_logged_task_is_recalled_after_the_dream() {
    let (project, _) = with_logs(&[]);
    project.model.append_steps([
        call("edit_file", json!({"path": "a.py", "old_text": "1", "new_text": "2"})),
        say("The retry limit is x."),
        reply_with_topic("Retries", &["The retry limit is x in a.py."]),
        say("Done."),
    ]);
    project.run(&["Raise the retry limit"]).assert_success();
    assert!(project.run(&["dream"]).assert_success().stdout.contains("retries"));
    assert!(project.run(&["dream"]).assert_success().stdout.contains("Nothing to fold"));
    project.run(&["Where are retries set?"]).assert_success();

    let requests = project.model.get_requests();
    assert!(
        requests[2].get_last_text().contains("task: Raise the retry limit => The retry limit is x. (changed a.py)")
    );
    assert!(requests[3].get_last_text().contains("retries: The retry limit is x in a.py."));
}

#[test]
fn memory_can_be_disabled() {
    let (project, memory_directory) = with_logs(&[]);
    let project = project.config("memory = false").script([say("Done.")]);
    project.write(memory_directory.join("topics/deploys.md"), "- Use the blue cluster\n");
    project.run(&["How do I deploy?"]).assert_success();
    assert!(!project.model.get_requests()[0].get_text().contains("blue") && !memory_directory.join("logs").exists());
}

#[test]
fn an_invalid_reply_loses_no_logs_and_manual_edits_are_preserved() {
    let (project, memory_directory) =
        with_logs(&[("2020-01-01", "- 09:00 task: first day\n"), ("2020-01-03", "\u{feff}by hand\r\n")]);
    project.write(memory_directory.join("MEMORY.md"), "# Mine\nKeep this.");
    project.write(memory_directory.join("topics/build.md"), "My own note\n");
    let pages =
        || [project.read(memory_directory.join("MEMORY.md")), project.read(memory_directory.join("topics/build.md"))];
    let before = pages();
    for invalid_reply in
        [say("Sweet dreams!"), say("{}"), say(r#"{"topics": [{"topic": "x"}]}"#), http_error(400, "no")]
    {
        project.model.append_steps([invalid_reply]);
        assert!(project.run(&["dream"]).assert_exit_code(1).stderr.contains("logs are kept"));
        assert_eq!(pages(), before);
    }
    project.model.append_steps([reply_with_topic("../../Build", &["Use make.\n# Not a heading"])]);
    assert!(project.run(&["dream"]).assert_success().stdout.contains("2 days"));
    let prompt = project.model.get_requests().pop().unwrap().get_last_text();
    assert!(prompt.contains("first day") && prompt.contains("- 2020-01-03 by hand\n"));
    assert_eq!(
        pages(),
        [
            "# Mine\nKeep this.\n- [build](topics/build.md): What it covers\n",
            "My own note\n- Use make. # Not a heading\n"
        ]
    );
}

#[test]
fn a_long_log_is_consolidated_in_chunks_and_an_empty_reply_loses_no_task() {
    let log: String = (0..200).map(|number| format!("- 09:00 task: job {number} {}\n", "word ".repeat(20))).collect();
    let (project, memory_directory) = with_logs(&[("2020-01-01", &log)]);
    project.model.append_steps([say("{\"topics\": [").cut_off()]);
    project.model.set_default_step(say(r#"{"topics": []}"#));
    project.run(&["dream"]).assert_success();
    let requests = project.model.get_requests();
    assert!(requests.len() > 3 && requests[1].get_text().len() < requests[0].get_text().len());
    assert_eq!(project.read(memory_directory.join("topics/history.md")).matches("- 2020-01-01: job").count(), 200);
}
