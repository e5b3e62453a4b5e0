//! A project's state follows its directory within a file system.

use std::fs;

use crate::support::*;

fn list_thread_ids(project: &Project) -> Vec<String> {
    let listing = project.run(&["threads"]).assert_success().stdout;
    listing
        .lines()
        .filter(|line| line.contains("1 turn"))
        .map(|line| line.split(' ').next().unwrap().to_owned())
        .collect()
}

fn create_thread(project: &Project, id: &str) {
    project.model.append_steps([say("Hi.")]);
    project.run(&["--thread-id", id, "Say hi."]).assert_success();
}

fn move_project(project: &mut Project, name: &str) {
    let destination = project.dir.with_file_name(name);
    fs::rename(&project.dir, &destination).unwrap();
    project.dir = destination;
}

#[test]
fn a_moved_project_retains_threads_undo_memory_and_approvals() {
    let write = call("write_file", json!({"path": "a.md", "content": "a\n"}));
    let mut project = Project::new(&[(".kairo/config.toml", "tick_seconds = 9\n")]);
    project.model.append_steps([write, say("Written."), say("Blue.")]);
    project.run(&["trust"]).assert_success();
    project.run(&["/remember Deploy to the blue cluster"]).assert_success();
    project.run(&["--thread-id", "notes", "Write a note."]).assert_success();

    move_project(&mut project, "renamed");
    assert!(list_thread_ids(&project).contains(&"notes".to_owned()));
    move_project(&mut project, "project");
    project.run(&["undo"]).assert_success();
    assert!(!project.resolve_path("a.md").exists());
    move_project(&mut project, "renamed-again");
    let output = project.run(&["How do I deploy?"]).assert_success();
    assert!(!output.stderr.contains("kairo trust"), "{output}");
    assert!(project.model.get_requests()[2].get_text().contains("blue cluster"));
}

#[test]
fn a_copy_is_a_new_project_even_if_the_original_is_deleted() {
    let mut project = Project::new(&[("a.md", "a\n")]);
    create_thread(&project, "original");
    // Deleting first lets the file system reuse the inode number.
    fs::remove_dir_all(&project.dir).unwrap();
    project.dir.set_file_name("copy");
    project.write("a.md", "a\n");
    assert!(list_thread_ids(&project).is_empty());
}

#[test]
fn projects_that_swap_paths_retain_their_own_threads() {
    let mut project = Project::new(&[]);
    create_thread(&project, "first");
    project.dir.set_file_name("other");
    project.write("a.md", "a\n");
    create_thread(&project, "second");

    move_project(&mut project, "temporary");
    project.dir.set_file_name("project");
    move_project(&mut project, "other");
    assert_eq!(list_thread_ids(&project), ["first"]);
    project.dir.set_file_name("temporary");
    move_project(&mut project, "project");
    assert_eq!(list_thread_ids(&project), ["second"]);
}

#[test]
fn state_without_an_owner_follows_a_move_once_the_project_has_been_opened() {
    let mut project = Project::new(&[]);
    create_thread(&project, "old");
    let directory = kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap();
    fs::remove_dir_all(project.home.join("roots-v1")).unwrap();
    let mut entries = fs::read_dir(directory).unwrap().flatten();
    fs::remove_file(entries.find(|entry| entry.file_name().to_string_lossy().starts_with("owner-")).unwrap().path())
        .unwrap();

    assert_eq!(list_thread_ids(&project), ["old"]);
    move_project(&mut project, "renamed");
    assert_eq!(list_thread_ids(&project), ["old"]);
}
