//! Reviewing and undoing a turn's changes.

use kairo_protocol::sidecar::*;
use kairo_protocol::{Ending, Op, Prompt};

use super::client::Editor;
use super::*;

#[test]
fn undo_edits_the_buffer_and_preserves_user_edits() {
    let steps = [call_read_file("a.py"), call_edit_file("a.py", "x = 1", "x = 2"), say("Done.")];
    let project = Project::new(&[("a.py", "x = 1\n\n\ny = 1\n")]).script(steps);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    let thread = editor.start_task("Change x.");
    editor.wait_for_outcome(&thread, 1);
    let changes = |editor: &mut Editor| {
        editor
            .request::<method::TurnChanges>(TurnParams { folder: None, thread: thread.clone(), turn: 1 })
            .unwrap()
            .files
    };
    let file = changes(&mut editor).remove(0);
    assert_eq!((file.uri, &file.before[..5], &file.after[..5]), (editor.resolve_uri("a.py"), "x = 1", "x = 2"));

    editor.type_after("a.py", "y = 1", "0");
    editor.submit(&thread, Op::Prompt(Prompt::new("/undo"))).unwrap();
    assert_eq!(editor.wait_for_outcome(&thread, 2).ending, Ending::Done);
    assert_eq!(editor.get_text("a.py"), "x = 1\n\n\ny = 10\n");
    assert!(changes(&mut editor).is_empty());
}

#[test]
fn a_format_on_save_change_is_reported_to_the_model_and_the_next_edit_applies() {
    let second_edit = hold().call("edit_file", json!({"path": "a.py", "old_text": "y = 1", "new_text": "y = 2"}));
    let steps = [call_read_file("a.py"), call_edit_file("a.py", "x = 1", "x = 'a'"), second_edit, say("Done.")];
    let project = Project::new(&[("a.py", "x = 1\ny = 1\n")]).script(steps);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.execute_command("kairo.task", json!(["Change both."]));
    editor.wait_for_text("a.py", "x = 'a'\ny = 1\n");
    project.model.wait_for_hold();
    editor.replace_text("a.py", 4..7, "\"a\"");
    editor.save("a.py");
    editor.sync();
    project.model.release_hold();
    editor.wait_for_message("changed a.py");
    assert_eq!(editor.get_text("a.py"), "x = \"a\"\ny = 2\n");
    let tool_result = project.model.get_requests()[3].get_last_text();
    assert!(tool_result.contains("changed after you last saw it"), "{tool_result}");
}
