//! The agent edits buffers, and commands never run on stale files without a warning.
#![cfg(unix)]

use kairo_protocol::{Answer, EventKind, Op, QuestionKind};

use super::client::Editor;
use super::*;

fn get_last_tool_result(project: &Project) -> String {
    project.model.get_requests().pop().unwrap().get_tool_results().pop().unwrap()
}

fn script_edit_then_print(old: &str) -> [Step; 4] {
    [call_read_file("a.py"), call_edit_file("a.py", old, "x = 3"), call_shell_command("cat a.py"), say("Done.")]
}

#[test]
fn a_buffer_that_only_kairo_changed_is_saved_without_approval() {
    let project = Project::new(&[("a.py", "x = 1\r\n")]).script(script_edit_then_print("x = 1"));
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    let thread = editor.start_task("Change x.");
    editor.wait_for_outcome(&thread, 1);
    assert_eq!((editor.get_text("a.py"), project.read("a.py")), ("x = 3\r\n".into(), "x = 3\r\n".into()));
    assert!(get_last_tool_result(&project).contains("x = 3"));
}

#[test]
fn user_edits_are_saved_only_with_approval_which_is_requested_once() {
    for (answer, on_disk) in [(Answer::Yes, "x = 4\n"), (Answer::No, "x = 1\n")] {
        let steps = [call_read_file("a.py"), call_edit_file("a.py", "x = 2", "x = 3"), call_shell_command("cat a.py")];
        let more_steps = [call_edit_file("a.py", "x = 3", "x = 4"), call_shell_command("cat ./a.py"), say("Done.")];
        let project = Project::new(&[("a.py", "x = 1\n")]).script(steps.into_iter().chain(more_steps));
        let mut editor = Editor::with_plugin(&project);
        editor.open("a.py");
        editor.replace_text("a.py", 4..5, "2");
        let thread = editor.start_task("Change x.");
        let (id, question) = editor.wait_for_question(&thread);
        assert_eq!((question.kind, project.read("a.py")), (QuestionKind::SaveBuffers, "x = 1\n".into()));
        editor.submit(&thread, Op::Answer { question: id, answer: answer.clone() }).unwrap();
        editor.wait_for_outcome(&thread, 1);

        assert_eq!((editor.get_text("a.py"), project.read("a.py")), ("x = 4\n".into(), on_disk.into()));
        assert_eq!(get_last_tool_result(&project).contains("disk is behind"), answer == Answer::No);
    }
}

#[test]
fn a_buffer_opened_with_unsaved_changes_counts_as_user_edited() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script([call_shell_command("cat a.py")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open_with("a.py", "x = 2\n");
    let thread = editor.start_task("Show it.");
    assert!(editor.wait_for_question(&thread).1.text.contains("a.py"));
}

#[test]
fn a_standard_client_is_prompted_to_save_and_the_command_waits() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script(script_edit_then_print("x = 1"));
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.execute_command("kairo.task", json!(["Change x."]));
    editor.wait_for_message("Save a.py");
    assert_eq!(project.read("a.py"), "x = 1\n");
    editor.save("a.py");
    editor.wait_for_message("changed a.py");
    assert!(get_last_tool_result(&project).contains("x = 3") && !get_last_tool_result(&project).contains("behind"));
}

#[test]
fn the_model_is_notified_when_a_standard_client_declines_to_save() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script(script_edit_then_print("x = 1"));
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.execute_command("kairo.task", json!(["Change x."]));
    editor.wait_for_message("Save a.py");
    editor.run_action("a.py", "x", "Go on without saving");
    editor.wait_for_message("changed a.py");
    assert!(
        get_last_tool_result(&project).contains("x = 1") && get_last_tool_result(&project).contains("disk is behind")
    );
}

#[test]
fn an_unchanged_buffer_does_not_hide_what_a_command_wrote() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script([
        call_shell_command("echo x = 55 > a.py"),
        call_read_file("a.py"),
        say("Done."),
    ]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    let thread = editor.start_task("Rewrite it.");
    editor.wait_for_outcome(&thread, 1);
    assert!(get_last_tool_result(&project).contains("x = 55"));
}

#[test]
fn an_edit_is_matched_again_after_typing_and_a_rejected_edit_fails() {
    let project = Project::new(&[("a.py", "y = 0\nx = 1\n")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    editor.concurrent_input = Some("# note\n");
    for (rejects_edit, old, new) in [(false, "x = 1", "x = 3"), (true, "x = 3", "x = 4")] {
        project.model.append_steps([call_read_file("a.py"), call_edit_file("a.py", old, new), say("Done.")]);
        editor.ignores_edits = rejects_edit;
        let thread = editor.start_task("Change x.");
        assert_eq!(editor.wait_for_outcome(&thread, 1).files_modified.is_empty(), rejects_edit);
        let failed = |event: &kairo_protocol::Event| matches!(event.kind, EventKind::ToolFinished { failed: true, .. });
        assert_eq!(editor.collect_events(&thread).iter().any(failed), rejects_edit);
        assert_eq!(
            (editor.get_text("a.py"), project.read("a.py")),
            ("# note\ny = 0\nx = 3\n".into(), "y = 0\nx = 1\n".into())
        );
    }
}

#[test]
fn an_undo_is_saved_to_disk_unless_the_buffer_has_user_edits() {
    for typed in ["", "# mine\n"] {
        let project = Project::new(&[("a.py", "y = 0\n\nx = 1\n")]).script(script_edit_then_print("x = 1"));
        let mut editor = Editor::with_plugin(&project);
        editor.open("a.py");
        let thread = editor.start_task("Change x.");
        editor.wait_for_outcome(&thread, 1);
        if !typed.is_empty() {
            editor.replace_text("a.py", 0..0, typed);
        }
        editor.submit(&thread, Op::Undo(Default::default())).unwrap();
        editor.wait_for_outcome(&thread, 2);
        assert_eq!(editor.get_text("a.py"), format!("{typed}y = 0\n\nx = 1\n"));
        assert_eq!(project.read("a.py").contains("x = 1"), typed.is_empty());
    }
}
