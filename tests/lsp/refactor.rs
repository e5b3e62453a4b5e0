//! "Refactor with Kairo", and the other actions that rewrite a selection.

use super::client::Editor;
use super::*;

const SOURCE: &str = "def f(a):\n    return a+a\n\nprint(f(1))\n";

fn refactor_selection(editor: &mut Editor, name: &str, selected: &str) {
    editor.execute_command("kairo.refactor", json!([editor.select_text(name, selected)]));
}

#[test]
fn the_selection_is_replaced_by_one_small_versioned_edit() {
    for wire in ModelApi::BOTH {
        let project = Project::new(&[("a.py", SOURCE)]).with_api(wire).script([hold().say("```\nreturn a*2\n```")]);
        let mut editor = Editor::without_plugin(&project);
        editor.open("a.py");
        let mut selection = editor.select_text("a.py", "return a+a");
        selection["instruction"] = json!("multiply instead");
        // The command returns while the model's reply is still blocked.
        editor.execute_command("kairo.refactor", json!([selection]));
        project.model.wait_for_hold();
        project.model.release_hold();
        editor.wait_for_text("a.py", &SOURCE.replace("a+a", "a*2"));

        let change = &editor.get_received_params("workspace/applyEdit")[0]["edit"]["documentChanges"][0];
        assert_eq!(change["textDocument"]["version"], 1);
        assert_eq!(change["edits"][0]["newText"], "*2");
        let request = &project.model.get_requests()[0];
        assert!(request.get_tool_names().is_empty() && request.get_last_text().contains("multiply instead"));
        assert_eq!(project.read("a.py"), SOURCE);
    }
}

#[test]
fn a_client_that_does_not_declare_document_changes_gets_plain_changes() {
    let project = Project::new(&[("a.py", SOURCE)]).script([say("```\nreturn a*2\n```")]);
    let mut editor = Editor::start(&project, json!({"capabilities": {}}));
    editor.open("a.py");
    let mut selection = editor.select_text("a.py", "return a+a");
    selection["instruction"] = json!("multiply instead");
    editor.execute_command("kairo.refactor", json!([selection]));
    editor.wait_for_text("a.py", &SOURCE.replace("a+a", "a*2"));
    assert!(editor.get_received_params("workspace/applyEdit")[0]["edit"]["documentChanges"].is_null());
}

#[test]
fn positions_are_correct_in_every_encoding() {
    for encoding in ["utf-8", "utf-16", "utf-32"] {
        let project = Project::new(&[("a.py", "#\r\nlet s=\"😀μ\"; b\r\n")]).script([hold().say("```\n漢\n😁\n```")]);
        let workspace = json!({"workspaceEdit": {"documentChanges": true}});
        let capabilities = json!({"general": {"positionEncodings": [encoding]}, "workspace": workspace});
        let mut editor = Editor::start(&project, json!({"capabilities": capabilities}));
        assert_eq!(editor.capabilities["positionEncoding"], encoding);
        editor.open("a.py");
        refactor_selection(&mut editor, "a.py", "b");
        project.model.wait_for_hold();
        editor.type_after("a.py", "μ", "é😀");
        project.model.release_hold();
        editor.wait_for_text("a.py", "#\r\nlet s=\"😀μé😀\"; 漢\r\n😁\r\n");
        assert!(project.model.get_requests()[0].get_last_text().ends_with("```python\nb\n```"));
    }
}

#[test]
fn concurrent_typing_is_preserved_regardless_of_the_applied_flag() {
    for reports_applied in [false, true] {
        let project = Project::new(&[("a.py", SOURCE)]).script([reply_with_code("return a*2")]);
        let mut editor = Editor::without_plugin(&project);
        (editor.concurrent_input, editor.reports_skipped_edit_as) = (Some("import os\n"), reports_applied);
        editor.open("a.py");
        refactor_selection(&mut editor, "a.py", "return a+a");
        editor.wait_for_text("a.py", &format!("import os\n{}", SOURCE.replace("a+a", "a*2")));
    }
}

#[test]
fn an_edit_that_is_never_applied_is_reported_as_a_failure() {
    for reports_applied in [false, true] {
        let project = Project::new(&[("a.py", SOURCE)]).script([reply_with_code("return a*2")]);
        let mut editor = Editor::without_plugin(&project);
        (editor.ignores_edits, editor.reports_skipped_edit_as) = (true, reports_applied);
        editor.open("a.py");
        refactor_selection(&mut editor, "a.py", "return a+a");
        editor.wait_for_message("did not apply");
    }
}

#[test]
fn a_selection_that_the_user_changed_is_not_rewritten() {
    let project = Project::new(&[("a.py", SOURCE)]).script([hold().say("```\nreturn a*2\n```")]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    refactor_selection(&mut editor, "a.py", "return a+a");
    editor.type_after("a.py", "a+", "1+");
    editor.sync();
    project.model.wait_for_hold();
    project.model.release_hold();
    editor.wait_for_message("selection was changed");
    assert!(editor.get_received_params("workspace/applyEdit").is_empty());
}

#[test]
fn a_reply_without_complete_code_is_never_applied() {
    let project = Project::new(&[("a.py", SOURCE)]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    for (reply, reason) in [
        (say("return a*2"), "no code fence"),
        (say("```\nreturn a*2\n```").cut_off(), "cut off"),
        (say("```python\nreturn a"), "ends inside"),
        (say("<think>\n```\nreturn 0\n```\n</think>I cannot."), "no code fence"),
        (think("```\nreturn 0\n```"), "no code fence"),
        (say("```\n# ... rest of the code unchanged\n```"), "left code out"),
        (http_error(400, "no such luck"), "no such luck"),
    ] {
        project.model.append_steps([reply]);
        refactor_selection(&mut editor, "a.py", "return a+a");
        editor.wait_for_message(reason);
    }
    assert!(editor.get_received_params("workspace/applyEdit").is_empty());
}

#[test]
fn thinking_is_stripped_and_think_tags_in_code_are_preserved() {
    let project = Project::new(&[]);
    let mut editor = Editor::without_plugin(&project);
    editor.open_with("untitled:1", "a\n");
    for (reply, expected) in [
        ("<think>Maybe\n```\nwrong\n```\n</think>\n```\nb\n```", "b\n"),
        ("Maybe\n```\nwrong\n```\n</think>\n```\nc\n```", "c\n"),
        ("```\ntags = '<think>', '</think>'\n```", "tags = '<think>', '</think>'\n"),
        ("```\nend = '</think>'\n```", "end = '</think>'\n"),
    ] {
        project.model.append_steps([say(reply)]);
        let buffer_text = editor.get_text("untitled:1");
        refactor_selection(&mut editor, "untitled:1", &buffer_text);
        editor.wait_for_text("untitled:1", expected);
    }
}

#[test]
fn the_scripted_model_rewrites_a_selection_that_contains_a_code_fence() {
    let text = "s = '''\n```\ncode\n```\n'''";
    let project = Project::new(&[("a.py", &format!("import os\n{text}\nend = 1\n"))]).env("MOCK_AGENT_MODE", "true");
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    refactor_selection(&mut editor, "a.py", text);
    let comment = "# Kairo's scripted model left this code as it was.";
    editor.wait_for_text("a.py", &format!("import os\n{comment}\n{text}\nend = 1\n"));
}

#[test]
fn any_uri_encoding_resolves_the_document_and_edits_use_the_editors_uri() {
    let project = Project::new(&[("[id] (x)#é.py", "a\n")]).script([reply_with_code("b")]);
    let mut editor = Editor::without_plugin(&project);
    let (partly_encoded_uri, fully_encoded_uri) =
        (editor.resolve_uri("") + "[id] (x)%23é.py", editor.resolve_uri("") + "%5Bid%5D%20%28x%29%23%C3%A9.py");
    editor.open_with(&partly_encoded_uri, "a\n");
    assert_eq!(
        editor.request_code_actions(&partly_encoded_uri, "a", json!({"diagnostics": []}))[0]["command"]["arguments"][0]
            ["uri"],
        partly_encoded_uri
    );
    editor.execute_command(
        "kairo.refactor",
        json!([{"uri": fully_encoded_uri, "range": editor.select_text(&partly_encoded_uri, "a")["range"]}]),
    );
    editor.wait_for_text(&partly_encoded_uri, "b\n");
}

#[test]
fn fix_rewrites_the_lines_of_the_diagnostic_and_sends_its_message() {
    let project = Project::new(&[("a.py", SOURCE)]).script([reply_with_code("print(f(2))")]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    assert!(editor.request_code_actions("a.py", "", json!({"diagnostics": [], "triggerKind": 2})).is_empty());
    let diagnostic = json!({"range": editor.select_text("a.py", "1")["range"], "severity": 1, "message": "one is odd"});
    let fix =
        editor.request_code_actions("a.py", "1", json!({"diagnostics": [diagnostic], "only": ["quickfix"]})).remove(0);
    assert_eq!(fix["title"], "Fix with Kairo");
    editor.execute_command("kairo.fix", fix["command"]["arguments"].clone());
    editor.wait_for_text("a.py", &SOURCE.replace("f(1)", "f(2)"));
    assert!(project.model.get_requests()[0].get_last_text().contains("one is odd"));
}

#[test]
fn cancelling_the_progress_token_closes_the_connection() {
    let project = Project::new(&[("a.py", SOURCE)]).script([hold()]);
    let mut editor = Editor::start(&project, json!({"capabilities": {"window": {"workDoneProgress": true}}}));
    editor.open("a.py");
    editor.execute_command("kairo.refactor", json!(["a.py", "1-2", "shorter"]));
    let progress = editor.wait_for("progress", |editor| editor.get_received_params("$/progress").pop());
    project.model.wait_for_hold();
    editor.notify("window/workDoneProgress/cancel", json!({"token": progress["token"]}));
    project.model.wait_for_disconnect();
    editor.wait_for("the end of the progress", |editor| {
        editor.get_received_params("$/progress").pop().filter(|last| last["value"]["kind"] == "end")
    });
    assert!(project.model.get_requests()[0].get_last_text().ends_with("def f(a):\n    return a+a\n```"));
}
