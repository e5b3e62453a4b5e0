//! Invalid extension messages that the SDK never sends, and recovery after a failure.

use kairo_protocol::{Op, Prompt};

use super::*;
use crate::lsp::client::Editor;

const HANDSHAKE: &str = r#"{"protocolVersion": 1, "name": "raw", "version": "1", "stages": ["pruneContext"]}"#;

/// Returns the warning for an extension that returns `handshake` to `initialize`, and `stage_result` otherwise.
fn get_warning_for_results(handshake: &str, stage_result: &str) -> String {
    let script = format!(
        "import json, sys\nfor line in sys.stdin:\n    request = json.loads(line)\n    \
         result = {handshake} if request['method'] == 'initialize' else {stage_result}\n    \
         print(json.dumps({{'jsonrpc': '2.0', 'id': request['id'], 'result': result}}), flush=True)\n"
    );
    get_warning_for_config("command = 'python3'\nargs = ['raw.py']", &script)
}

fn get_warning_for_config(keys: &str, script: &str) -> String {
    let project = Project::new(&[("raw.py", "open('m', 'w')")]).config(&format!("[extensions.raw]\n{keys}"));
    project.write(project.home.join("raw.py"), script);
    project.model.append_steps([say("Done.")]);
    let output = project.run(&["--json", "a task"]).assert_success();
    assert!(!project.resolve_path("m").exists(), "a relative path in the user config was resolved against the project");
    collect_notices(&output)
}

#[test]
fn an_invalid_response_is_reported() {
    let with_tool = |tool: &str| HANDSHAKE.replace(']', &format!("], 'tools': [{{'description': '', {tool}}}]"));
    assert_eq!(get_warning_for_results(HANDSHAKE, "None"), "");
    for (handshake, stage_result, warning) in [
        (HANDSHAKE.to_owned(), "{'edit': []}", "invalid `pruneContext` response: unknown field `edit`"),
        (HANDSHAKE.to_owned(), "{'edits': 'all'}", "response: invalid type"),
        (HANDSHAKE.to_owned(), "{'edits': [{'index': 9, 'text': ''}]}", "bad index, 9"),
        (HANDSHAKE.to_owned(), "{'drop': [0]}", "bad index, 0"),
        (HANDSHAKE.to_owned(), "print('debugging')", "not in the protocol: debugging"),
        (HANDSHAKE.to_owned(), "1 / 0", "ZeroDivisionError"),
        (HANDSHAKE.replace("\": 1", "\": 2"), "None", "uses protocol version 2"),
        (HANDSHAKE.replace("prune", "trim"), "None", "unknown variant `trimContext`"),
        (with_tool("'name': 'read_file'"), "None", "there is one already"),
        (with_tool("'name': 'two words'"), "None", "named a tool"),
    ] {
        let actual = get_warning_for_results(&handshake, stage_result);
        assert!(actual.starts_with("The extension raw ") && actual.contains(warning), "{warning}: {actual}");
    }
}

#[test]
fn a_startup_failure_is_reported() {
    for (keys, warning) in [
        ("command = 'python3 raw.py'", "go in `args`"),
        ("module = 'missing.js'", "there is no file"),
        ("module = 'raw.py'", "crashed"),
        ("url = 'example'", "starts with http"),
        ("order = 1", "exactly one of"),
    ] {
        let actual = get_warning_for_config(keys, "");
        assert!(actual.contains(warning), "{warning}: {actual}");
    }
    assert_eq!(get_warning_for_config("command = 'no such program'\nenabled = false", ""), "");
}

#[test]
fn a_service_rejects_an_invalid_token() {
    let project = ExtensionProject::new(Transport::Http, "");
    let config = project.home.join("config.toml");
    project.write(&config, project.read(&config).replace("fixture-token", "wrong"));
    assert!(collect_notices(&project.run_task(&[], [say("Done.")]).assert_success()).contains("HTTP 401"));
}

#[test]
fn a_reply_is_not_lost_when_a_stream_transform_crashes() {
    let project = ExtensionProject::new(Transport::Stdio, "options = { at = 'streamTransform', fault = 'crash' }");
    assert_eq!(concat_text_deltas(&project.run_task(&[], [say("All ").say("there.")]).assert_success()), "All there.");
}

#[test]
fn manual_compaction_sends_only_text_processed_by_a_required_extension() {
    let project = ExtensionProject::new(Transport::Stdio, "required = true");
    let config = project.home.join("config.toml");
    let valid_config = project.read(&config);
    project.write(&config, format!("{valid_config}options = {{ at = 'pruneContext', fault = 'throw' }}"));
    project.run(&["--thread-id", "t", &"a walnut task ".repeat(500)]).assert_exit_code(1);
    project.run(&["--thread-id", "t", &"a second task ".repeat(100)]).assert_exit_code(1);
    project.write(&config, valid_config);
    project.model.set_default_step(say("Notes."));
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.open_thread(Some("t"));
    editor.submit(&thread, Op::Compact).unwrap();
    editor.wait_for_outcome(&thread, 3);
    let request_text = project.model.get_requests()[0].get_text();
    assert!(request_text.contains("a [nut] task") && !request_text.contains("walnut"));
}

#[test]
fn an_extension_can_stop_the_task() {
    let outcome = ExtensionProject::new(Transport::Worker, "")
        .run_task(&[], [say("Forbidden.")])
        .assert_exit_code(1)
        .get_outcome();
    assert_eq!(outcome.message.unwrap(), "the extension fixture stopped the task: not in this house");
}

#[test]
fn modules_share_a_host_and_a_hung_module_restarts_in_isolation() {
    let hanging_config = "timeout = 3\noptions = { at = 'enrichInput', fault = 'spin', lastTurn = 1 }\n[extensions.other]\nmodule = 'other.mjs'";
    let project = ExtensionProject::new(Transport::Worker, hanging_config);
    let other = "let turns = 0;\nexport default { name: 'other', version: '1', \
        enrichInput: () => ({ context: [`turn ${++turns} in ${process.pid};`] }) };";
    project.write(project.home.join("other.mjs"), other);
    project.model.set_default_step(say("Done."));
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.start_task("a task");
    editor.wait_for_outcome(&thread, 1);
    editor.submit(&thread, Op::Prompt(Prompt::new("another task"))).unwrap();
    editor.wait_for_outcome(&thread, 2);
    let host = &project.read_request_log().pop().unwrap()["pid"];
    let last = project.model.get_requests().pop().unwrap().get_last_text();
    assert!(last.contains(&format!("turn 2 in {host};")) && last.contains("Rule of the fixture"), "{last}");
}
