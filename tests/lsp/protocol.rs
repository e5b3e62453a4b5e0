//! Initialization, invalid messages and shutdown.

use kairo_protocol::sidecar::{METHOD_NAMES, command};

use super::client::Editor;
use super::*;

#[test]
fn initialize_does_not_access_settings_store_or_model() {
    let project = Project::new(&[("a.py", "x = 1\n")]).config("this is not toml");
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    let actions = editor.request_code_actions("a.py", "x = 1", json!({"diagnostics": [], "only": ["refactor"]}));
    let [action] = &actions[..] else { panic!("{actions:#?}") };
    assert_eq!((&action["title"], &action["kind"]), (&json!("Refactor with Kairo"), &json!("refactor.rewrite")));
    assert_eq!(action["command"]["command"], "kairo.refactor");
    assert_eq!(editor.capabilities["textDocumentSync"]["change"], 2);
    assert!(project.model.get_all_requests().is_empty() && !project.home.join("projects").exists());
}

#[test]
fn an_invalid_config_is_reported_and_can_be_fixed_without_a_restart() {
    let project = Project::new(&[("a.py", "x = 1\n")]).config("max_steps = 'many'").script([reply_with_code("x = 2")]);
    let mut editor = Editor::without_plugin(&project);
    editor.open("a.py");
    editor.run_action("a.py", "x = 1", "Refactor");
    editor.wait_for_message("max_steps");
    project.write(project.home.join("config.toml"), "max_steps = 5");
    editor.run_action("a.py", "x = 1", "Refactor");
    editor.wait_for_text("a.py", "x = 2\n");
}

#[test]
fn invalid_messages_return_errors_and_the_server_keeps_running() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script([reply_with_code("x = 2")]);
    let mut editor = Editor::without_plugin(&project);
    for (bytes, code) in [
        (&b"Content-Length: 5\r\n\r\n{nope"[..], -32700),
        (b"Content-Length: 2\r\n\r\n\xff\xfe", -32700),
        (b"Content-Length: 2\r\n\r\n[]", -32600),
        (b"Content-Length: 4\r\n\r\nnull", -32600),
        (b"Content-Length: 12\r\n\r\n{\"method\":7}", -32600),
        (b"Content-Length: 99999999999999\r\n\r\n", -32700),
        (b"Content-Type: text\r\n\r\n{\"left\": \"over\"}", -32700),
    ] {
        editor.connection.send_bytes(bytes);
        assert_eq!(editor.connection.receive(WAIT_TIMEOUT).unwrap()["error"]["code"], code, "{}", bytes.escape_ascii());
    }
    let execute = "workspace/executeCommand";
    for (method, params, code) in [
        ("kairo/unknown", json!({}), -32601),
        ("$/unknown", json!({}), -32601),
        ("kairo/submit", json!({"thread": 1}), -32602),
        (execute, json!({"command": "kairo.unknown"}), -32602),
        (execute, json!({"command": "kairo.refactor", "arguments": [{"uri": 3}]}), -32602),
    ] {
        assert_eq!(editor.call(method, params).unwrap_err()["code"], code, "{method}");
    }
    editor.notify("textDocument/didOpen", json!({"textDocument": 5}));
    editor.notify("textDocument/didChange", json!({"textDocument": {"uri": "file:///never", "version": 2}}));

    editor.open("a.py");
    let out_of_bounds_range =
        json!({"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 4000000000_u32}});
    editor
        .execute_command("kairo.refactor", json!([{"uri": editor.resolve_uri("a.py"), "range": out_of_bounds_range}]));
    editor.wait_for_text("a.py", "x = 2\n");
}

#[test]
fn the_exit_code_indicates_whether_shutdown_preceded_exit() {
    let project = Project::new(&[]);
    for (shuts_down, code) in [(true, 0), (false, 1)] {
        let mut editor = Editor::without_plugin(&project);
        if shuts_down {
            editor.call("shutdown", Value::Null).unwrap();
        }
        editor.notify("exit", Value::Null);
        assert_eq!(editor.connection.wait_for_exit_code(), Some(code));
    }
}

#[test]
fn the_server_exits_during_a_task_when_stdin_closes() {
    let project = Project::new(&[]).script([hold()]);
    let mut editor = Editor::with_plugin(&project);
    editor.start_task("Wait.");
    project.model.wait_for_hold();
    editor.connection.close_stdin();
    assert_eq!(editor.connection.wait_for_exit_code(), Some(0));
}

#[cfg(unix)]
#[test]
fn the_server_exits_when_the_editor_process_exits_with_stdin_still_open() {
    let project = Project::new(&[]);
    let process = ChildProcess::start(&mut project.build_program_command("cat"));
    let mut editor = Editor::start(&project, json!({"processId": process.id()}));
    editor.sync();
    process.kill();
    assert_eq!(editor.connection.wait_for_exit_code(), Some(0));
}

#[test]
fn every_method_and_command_is_documented() {
    let page = include_str!("../../docs/lsp.md");
    for name in [METHOD_NAMES, command::SELECTION_COMMANDS, command::STANDARD_CLIENT_COMMANDS].concat() {
        assert!(page.contains(&format!("`{name}`")), "docs/lsp.md lacks {name}");
    }
}
