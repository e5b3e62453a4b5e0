//! The watcher's findings and nudges in an editor.

use kairo_protocol::sidecar::*;

use super::client::Editor;
use super::*;

const SOURCE: &str = "x = '😀'\r\nif x:\r\n    pass  # TODO: handle it\r\n";

/// Waits until main.py has hints on exactly `lines`.
#[track_caller]
fn wait_for_hints(editor: &mut Editor, lines: &[u32]) -> Vec<Value> {
    editor.wait_for("the hints", |editor| {
        let notifications = editor.get_received_params("textDocument/publishDiagnostics");
        let last = notifications.iter().rfind(|params| params["uri"] == editor.resolve_uri("main.py"))?;
        let hints = last["diagnostics"].as_array()?;
        hints.iter().map(|hint| &hint["range"]["start"]["line"]).eq(lines).then(|| hints.clone())
    })
}

#[track_caller]
fn run_hint_action(editor: &mut Editor, hints: Vec<Value>, title: &str) {
    let actions = editor.request_code_actions("main.py", "TODO", json!({"diagnostics": hints}));
    let mut matching_actions = actions.iter().filter(|action| action["title"].as_str().unwrap().starts_with(title));
    let command = &matching_actions.next().unwrap()["command"];
    assert!(matching_actions.next().is_none());
    editor.execute_command(command["command"].as_str().unwrap(), command["arguments"].clone());
}

#[test]
fn a_finding_is_a_hint_that_tracks_unsaved_text_and_can_be_sent_to_the_agent() {
    let project = Project::new(&[("main.py", SOURCE)]).script([say("Handled.")]);
    let mut editor = Editor::without_plugin(&project);
    editor.open_with("main.py", &format!("# unsaved\r\n{SOURCE}"));
    let hint = wait_for_hints(&mut editor, &[3]).remove(0);
    assert_eq!((&hint["severity"], &hint["range"]["start"]["character"]), (&json!(4), &json!(4)));
    assert!(project.model.get_requests().is_empty());

    run_hint_action(&mut editor, vec![hint], "Fix with Kairo");
    editor.wait_for_message("done");
    assert!(project.model.get_requests()[0].get_last_text().contains("handle it"));

    let start = editor.get_text("main.py").find("    pass").unwrap();
    editor.replace_text("main.py", start..editor.get_text("main.py").len(), "");
    wait_for_hints(&mut editor, &[]);
}

#[test]
fn saves_and_dismissals_in_one_editor_update_hints_in_another() {
    let project = Project::new(&[("main.py", SOURCE)]);
    let (mut first_editor, mut second_editor) = (Editor::without_plugin(&project), Editor::with_plugin(&project));
    for editor in [&mut first_editor, &mut second_editor] {
        editor.open("main.py");
        wait_for_hints(editor, &[2]);
    }
    let hints = wait_for_hints(&mut second_editor, &[2]);
    run_hint_action(&mut second_editor, hints, "Dismiss");
    wait_for_hints(&mut first_editor, &[]);

    // The remaining server continues ticking, regardless of which one was ticking before.
    drop(first_editor);
    second_editor.type_after("main.py", "if x:", "  # FIXME: or y");
    second_editor.save("main.py");
    wait_for_hints(&mut second_editor, &[1]);
    assert!(project.model.get_requests().is_empty());
}

#[test]
fn a_new_finding_nudges_a_plugin_until_it_is_dismissed() {
    let project = Project::new(&[("main.py", SOURCE)]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("main.py");
    wait_for_hints(&mut editor, &[2]);
    project.write("main.py", format!("from . import gone\r\n{SOURCE}"));
    let nudge = |editor: &Editor| {
        let last: NudgesParams = serde_json::from_value(editor.get_received_params("kairo/nudges").pop()?).unwrap();
        last.nudges.into_iter().find(|nudge| nudge.text.contains("gone"))
    };
    let id = editor.wait_for("a nudge", nudge).id;
    editor.request::<method::Dismiss>(DismissParams { folder: None, id }).unwrap();
    editor.wait_for("the nudge to be removed", |editor| nudge(editor).is_none().then_some(()));
}

#[test]
fn disabling_editor_watch_clears_the_hints() {
    let project = Project::new(&[("main.py", SOURCE)]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("main.py");
    wait_for_hints(&mut editor, &[2]);
    editor.call("kairo/configure", json!({"settings": {"editor_watch": "off"}})).unwrap();
    wait_for_hints(&mut editor, &[]);
}
