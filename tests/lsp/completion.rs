//! Fill-in-the-middle completions.

use super::client::Editor;
use super::*;

const INLINE_COMPLETION_METHOD: &str = "textDocument/inlineCompletion";

fn create_project(steps: impl IntoIterator<Item = Step>) -> Project {
    let project = Project::new(&[("a.py", "total = su\nprint(total)\n")]).config("roles.completion = 'scripted'");
    project.model.update_facts(|facts| facts.capabilities.push("insert".into()));
    project.script(steps)
}

/// Sends an automatically triggered `method` request at the end of the first line.
fn send_completion_request(editor: &mut Editor, name: &str, method: &str) -> i64 {
    let text = editor.get_text(name);
    let position = editor.offset_to_position(&text, text.find('\n').unwrap());
    let params =
        json!({"textDocument": {"uri": editor.resolve_uri(name)}, "position": position, "context": {"triggerKind": 2}});
    editor.send_request(method, params)
}

pub fn request_suggestion(editor: &mut Editor, name: &str) -> Value {
    let id = send_completion_request(editor, name, INLINE_COMPLETION_METHOD);
    editor.wait_for_response(id).unwrap()["items"][0]["insertText"].clone()
}

#[test]
fn completion_is_disabled_until_a_model_is_configured() {
    let project = create_project([]).config("");
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    assert_eq!(request_suggestion(&mut editor, "a.py"), Value::Null);
    assert!(project.model.get_all_requests().is_empty());
}

#[test]
fn typing_a_prefix_of_the_suggestion_sends_no_new_request() {
    let project = create_project([say("m(prices)\nprint(total)\n"), say("(2)")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    assert_eq!(request_suggestion(&mut editor, "a.py"), "m(prices)");
    editor.type_after("a.py", "su", "m(");
    assert_eq!(request_suggestion(&mut editor, "a.py"), "prices)");
    let [request] = &project.model.get_requests()[..] else { panic!("more than one request") };
    assert_eq!((&request.body["prompt"], &request.body["suffix"]), (&json!("total = su"), &json!("\nprint(total)\n")));

    editor.type_after("a.py", "sum(", "x");
    assert_eq!(request_suggestion(&mut editor, "a.py"), "(2)");
}

#[test]
fn a_keystroke_or_a_cancel_closes_the_connection() {
    for by_typing in [true, false] {
        let project = create_project([hold()]);
        let mut editor = Editor::with_plugin(&project);
        editor.open("a.py");
        let id = send_completion_request(&mut editor, "a.py", INLINE_COMPLETION_METHOD);
        project.model.wait_for_hold();
        if by_typing {
            editor.type_after("a.py", "su", "b");
            assert_eq!(editor.wait_for_response(id).unwrap()["items"], json!([]));
        } else {
            editor.notify("$/cancelRequest", json!({"id": id}));
            assert_eq!(editor.wait_for_response(id).unwrap_err()["code"], -32800);
        }
        project.model.wait_for_disconnect();
    }
}

#[test]
fn a_standard_client_receives_a_completion_item_that_includes_the_typed_prefix() {
    let project = create_project([say("m(prices)")]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    let id = send_completion_request(&mut editor, "a.py", "textDocument/completion");
    let edit = editor.wait_for_response(id).unwrap()["items"][0]["textEdit"].take();
    assert_eq!(edit, json!({"newText": "sum(prices)", "range": editor.select_text("a.py", "su")["range"]}));
}

#[test]
fn a_model_without_fill_in_middle_is_reported_once() {
    let project = create_project([]);
    project.model.update_facts(|facts| facts.capabilities.retain(|name| name != "insert"));
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    for _ in 0..2 {
        assert_eq!(request_suggestion(&mut editor, "a.py"), Value::Null);
    }
    editor.wait_for_message("roles.completion");
    assert!(editor.get_received_params("window/showMessage").is_empty());
}

#[test]
fn completion_yields_to_a_task_on_the_same_server_and_uses_the_same_context_window() {
    let project = create_project([hold().say("Done."), say("m()")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    let thread = editor.start_task("Think.");
    project.model.wait_for_hold();
    assert_eq!(request_suggestion(&mut editor, "a.py"), Value::Null);
    project.model.release_hold();
    editor.wait_for_outcome(&thread, 1);
    assert_eq!(request_suggestion(&mut editor, "a.py"), "m()");
    let [task, completion] = &project.model.get_requests()[..] else { panic!("not two requests") };
    assert_eq!(task.body["options"]["num_ctx"].as_u64().unwrap(), completion.body["options"]["num_ctx"]);
}

#[test]
fn completion_goes_on_after_an_error() {
    let project = create_project([http_error(400, "busy"), say("m(prices)")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    assert_eq!(request_suggestion(&mut editor, "a.py"), Value::Null);
    assert_eq!(request_suggestion(&mut editor, "a.py"), "m(prices)");
}
