//! The agent in an editor with no plugin.

use super::client::Editor;
use super::*;

fn wait_for_chat_uri(editor: &mut Editor) -> String {
    editor.wait_for("the chat", |editor| editor.get_received_params("window/showDocument").pop())["uri"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn wait_for_chat_text(editor: &mut Editor, chat_uri: &str, expected: &str) {
    editor.wait_for(expected, |editor| editor.get_text(chat_uri).contains(expected).then_some(()));
}

#[test]
fn a_reply_streams_in_above_what_the_user_is_typing() {
    let reply = say("First.\n## Your next message\n").hold().say("Second 😀.");
    let project = Project::new(&[]).script([reply, say("Third.")]);
    let mut editor = Editor::without_plugin(&project);
    editor.execute_command("kairo.chat", json!([]));
    let chat_uri = wait_for_chat_uri(&mut editor);
    editor.type_after(&chat_uri, "", "Hello\n");
    editor.run_action(&chat_uri, "", "Send to Kairo");
    wait_for_chat_text(&mut editor, &chat_uri, "First.");
    editor
        .wait_for("an empty draft", |editor| editor.get_text(&chat_uri).trim_end().ends_with("message").then_some(()));
    editor.type_after(&chat_uri, "", "And");
    editor.concurrent_input = Some("mine\n");
    project.model.release_hold();
    wait_for_chat_text(&mut editor, &chat_uri, "Second 😀.");
    editor.type_after(&chat_uri, "", " then?");
    editor.execute_command("kairo.send", json!([]));
    wait_for_chat_text(&mut editor, &chat_uri, "Third.");

    let text = editor.get_text(&chat_uri);
    let expected_transcript = "## You\n\nHello\n\n## Kairo\n\nFirst.\n## Your next message\nSecond 😀.\n\n## You\n\nAnd then?\n\n## Kairo\n\nThird.";
    assert!(text.starts_with("mine\n# Kairo") && text.contains(expected_transcript), "{text}");
    assert!(project.model.get_requests()[1].get_text().contains("Hello"));
    assert!(std::fs::read_dir(&project.dir).unwrap().next().is_none());
}

#[test]
fn the_last_chat_is_restored_after_a_restart() {
    let project = Project::new(&[]).script([say("Forty-two.")]);
    let mut editor = Editor::without_plugin(&project);
    editor.execute_command("kairo.task", json!(["What is it?"]));
    // A task that modifies no file opens the chat to display its answer.
    let chat_uri = wait_for_chat_uri(&mut editor);
    wait_for_chat_text(&mut editor, &chat_uri, "Forty-two.");
    drop(editor);

    let mut editor = Editor::without_plugin(&project);
    editor.execute_command("kairo.lastChat", json!([]));
    assert_eq!(wait_for_chat_uri(&mut editor), chat_uri);
    assert_eq!(editor.get_text(&chat_uri).matches("Forty-two.").count(), 1);
}

#[test]
fn a_question_is_answered_by_a_code_action_or_a_dialog() {
    for (supports_dialog, button) in [(false, "Yes"), (false, "No"), (true, "Yes"), (true, "No")] {
        let project = Project::new(&[("a.py", "x\n"), ("../outside.txt", "far away")]);
        project.model.append_steps([call_read_file("../outside.txt"), say("Done.")]);
        let window = if supports_dialog { json!({"showMessage": {}}) } else { json!({}) };
        let mut editor = Editor::start(&project, json!({"capabilities": {"window": window}}));
        editor.dialog_choice = Some(button);
        editor.open("a.py");
        editor.execute_command("kairo.task", json!(["Read it."]));
        if !supports_dialog {
            editor.wait_for_message("outside.txt");
            let stale_command = json!({"command": "kairo.yes", "arguments": ["an-earlier-question"]});
            editor.call("workspace/executeCommand", stale_command).unwrap_err();
            editor.run_action("a.py", "x", button);
        }
        editor.wait_for_message("done");
        assert_eq!(project.model.get_requests()[1].get_last_text().contains("far away"), button == "Yes");
        assert_eq!(editor.get_received_params("window/showMessageRequest").len(), usize::from(supports_dialog));
    }
}

#[test]
fn a_comment_starts_a_task_that_can_be_cancelled() {
    let project = Project::new(&[("a.py", "x = 1\n# kairo: add a docstring\n")]).script([hold()]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.run_action("a.py", "docstring", "Do what this comment says");
    project.model.wait_for_hold();
    editor.run_action("a.py", "x", "Stop Kairo");
    project.model.wait_for_disconnect();
    editor.wait_for_message("stopped");
    let prompt = project.model.get_requests()[0].get_last_text();
    assert!(prompt.contains("line 2 of a.py") && prompt.contains("add a docstring"), "{prompt}");
}
