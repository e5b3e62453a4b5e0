use super::assert_one_line_error;
use crate::support::*;

#[test]
fn a_thread_resumes_after_a_restart() {
    let project = Project::new(&[]).script([say("One."), say("Other."), say("Two."), say("Three.")]);
    assert_one_line_error(project.run(&["--continue", "Go on."]), 2, &["no thread to continue"]);
    project.run(&["--thread-id", "work", "Say one."]).assert_success();
    project.run(&["Something else."]).assert_success();
    project.run(&["--thread-id", "work", "Say two."]).assert_success();
    project.run(&["--continue", "Say three."]).assert_success();

    let requests = project.model.get_requests();
    assert!(requests[2].messages().starts_with(requests[0].messages()));
    assert!(requests[3].messages().starts_with(requests[2].messages()));
    assert!(requests[3].get_text().contains("Two.") && !requests[3].get_text().contains("Other."));
}

#[test]
fn continue_resumes_the_last_used_thread_after_the_clock_goes_back() {
    let project = Project::new(&[]).script([say("One."), say("Two."), say("Three.")]);
    project.run(&["Say one."]).assert_success();
    // Moving the stored time forward is equivalent to setting the clock back.
    let directory = kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap();
    let connection = kairo_store::open_database(&directory.join("threads.db"), &["SELECT 1"]).unwrap();
    assert_eq!(connection.execute("UPDATE threads SET updated = updated + 3600000", []).unwrap(), 1);
    project.run(&["Say two."]).assert_success();
    project.run(&["--continue", "Go on."]).assert_success();
    let text = project.model.get_requests()[2].get_text();
    assert!(text.contains("Two.") && !text.contains("One."), "{text}");
}

#[test]
fn threads_are_listed_exported_and_deleted() {
    let write = say("Writing.").call("write_file", json!({"path": "a.md", "content": "```\n"}));
    let project = Project::new(&[]).script([write, say("Void").disconnect(), say("Written.")]);
    project.run(&["--thread-id", "notes", "Write a note."]).assert_success();

    let listing = project.run(&["threads"]).assert_success().stdout;
    assert!(listing.starts_with("notes ") && listing.ends_with("1 turn  Write a note.\n"), "{listing}");
    let markdown = project.run(&["threads", "export", "no"]).assert_success().stdout;
    assert!(markdown.starts_with("## You\n\nWrite a note.\n\n## Kairo\n\nWriting.\n\n````diff\n"), "{markdown}");
    assert!(markdown.ends_with("\n\nWritten.\n") && !markdown.contains("Void"), "{markdown}");
    let events: Value = serde_json::from_str(&project.run(&["threads", "export", "--json"]).stdout).unwrap();
    assert_eq!(events[0]["op"]["text"], "Write a note.");

    assert_one_line_error(project.run(&["threads", "delete", "no"]), 2, &["no thread no"]);
    project.run(&["threads", "delete", "notes"]).assert_success();
    assert_eq!(project.run(&["threads", "--json"]).assert_success().stdout, "[]\n");
}

#[test]
fn processes_share_the_store_and_a_thread_is_locked_until_its_writer_exits() {
    let project = Project::new(&[]).script([hold(), say("Beside."), say("After.")]);
    let writer = project.spawn(&["--thread-id", "a", "Hold on."]);
    project.model.wait_for_hold();
    assert_one_line_error(project.run(&["--thread-id", "a", "Me too."]), 1, &["busy"]);
    assert_one_line_error(project.run(&["threads", "delete", "a"]), 1, &["busy"]);
    assert_eq!(project.run(&["--thread-id", "b", "Work beside it."]).assert_success().stdout, "Beside.\n");

    writer.kill();
    project.run(&["--thread-id", "a", "Go on."]).assert_success();
    assert!(project.model.get_requests()[2].get_text().contains("Hold on."));
}

#[test]
fn a_newer_store_version_is_rejected_and_not_modified() {
    let project = Project::new(&[]);
    project.run(&["threads"]).assert_success();
    let directory = std::fs::read_dir(project.home.join("projects")).unwrap().next().unwrap().unwrap().path();
    let path = directory.join("threads.db");
    drop(kairo_store::open_database(&path, &["SELECT 1"; 99]).unwrap());

    let read_files = || ["threads.db", "threads.db-wal"].map(|name| std::fs::read(directory.join(name)).unwrap());
    let before = read_files();
    assert_one_line_error(project.run(&["Go on."]), 1, &["newer Kairo", "upgrade"]);
    assert!(read_files() == before);
}
