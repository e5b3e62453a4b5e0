//! Secrets in open documents are never sent to a model, and masks are never written to a file.

use super::client::Editor;
use super::completion::request_suggestion;
use super::*;

const SECRET: &str = "fake-marker-123";
const SOURCE: &str = "token = 'fake-marker-123'\nx = 1\n";

fn create_project() -> Project {
    let files = [(".env", "KEY=fake-marker-123\n"), ("a.py", SOURCE), (".kairoignore", "b.py\n"), ("b.py", "y\n")];
    let project = Project::new(&files).config("roles.completion = 'scripted'");
    project.model.update_facts(|facts| facts.capabilities.push("insert".into()));
    project
}

fn assert_never_sent(project: &Project, text: &str) {
    assert!(project.model.get_all_requests().iter().all(|request| !request.body.to_string().contains(text)));
}

/// Returns the first line of the last message of `request` that starts with `prefix`.
fn find_line(request: &Request, prefix: &str) -> String {
    request.get_last_text().lines().find(|line| line.starts_with(prefix)).unwrap().to_owned()
}

#[test]
fn a_rewrite_unmasks_only_the_secrets_in_its_selection() {
    let project = create_project().script([
        computed(|request| reply_with_code(&find_line(request, "token").replacen("token", "key", 1))),
        computed(|request| reply_with_code(&find_line(request, "key").replacen("key", "x", 1))),
    ]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.execute_command("kairo.refactor", json!(["a.py", 1]));
    editor.wait_for_text("a.py", &SOURCE.replace("token", "key"));
    editor.execute_command("kairo.refactor", json!(["a.py", 2]));
    editor.wait_for_message("masked secret");
    assert_never_sent(&project, SECRET);
}

#[test]
fn a_selection_that_splits_a_secret_or_is_in_an_ignored_file_is_rejected() {
    let project = create_project();
    let mut editor = Editor::without_plugin(&project);
    for (name, selected, reason) in
        [("a.py", "'fake-marker", "splits a secret"), ("b.py", "y", "excluded from model requests")]
    {
        editor.open(name);
        editor.execute_command("kairo.refactor", json!([editor.select_text(name, selected)]));
        editor.wait_for_message(reason);
    }
    assert!(project.model.get_requests().is_empty());
}

#[test]
fn a_secret_that_is_only_in_an_unsaved_buffer_is_masked_too() {
    let project = create_project()
        .script([computed(|request| reply_with_code(&format!("# Note\n{}", find_line(request, "TOKEN"))))]);
    let mut editor = Editor::without_plugin(&project);
    editor.open_with(".env", "TOKEN=typed-just-now-456\n");
    editor.execute_command("kairo.document", json!([".env", 1]));
    editor.wait_for_text(".env", "# Note\nTOKEN=typed-just-now-456\n");
    assert_never_sent(&project, "typed-just-now");
}

#[test]
fn completion_skips_secret_files_and_never_offers_a_mask() {
    let project = create_project().script([computed(|request| say(request.body["prompt"].as_str().unwrap()))]);
    let mut editor = Editor::with_plugin(&project);
    for name in [".env", "b.py", "a.py"] {
        editor.open(name);
        assert_eq!(request_suggestion(&mut editor, name), Value::Null);
    }
    assert_eq!(project.model.get_requests().len(), 1);
    assert_never_sent(&project, SECRET);
}
