//! `kairo mcp`, driven with raw JSON-RPC over stdio.

use crate::support::*;

pub fn start_server(project: &Project, flags: &[&str]) -> ChildProcess {
    let mut running = ChildProcess::start(project.build_kairo_command(&["mcp"]).args(flags));
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client});
    running.write_stdin(format!(
        "{}\r\n",
        json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": params})
    ));
    running
}

pub fn format_tool_request(id: usize, name: &str, arguments: Value) -> String {
    let params = json!({"name": name, "arguments": arguments});
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}))
}

/// Panics if a line of stdout is not JSON.
pub fn wait_for_response(running: &mut ChildProcess, id: usize) -> Value {
    running.wait_for("a response", |output| {
        let lines = output.stdout.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap()).find(|message| message["id"] == id)
    })
}

#[test]
fn pipelined_calls_execute_in_order() {
    let project = Project::new(&[("a", "step 0.\n")]);
    let edit =
        |n: usize| json!({"path": "a", "old_text": format!("step {n}."), "new_text": format!("step {}.", n + 1)});
    let mut running = start_server(&project, &[]);
    running.write_stdin((0..40).map(|n| format_tool_request(n, "edit_file", edit(n))).collect::<String>());
    running.write_stdin(format_tool_request(40, "run_terminal_command", json!({"cmd": "cat a"})));
    assert_eq!(wait_for_response(&mut running, 40)["result"]["content"][0]["text"], "step 40.\n[exit code 0]");
    running.wait().assert_success();
}

#[test]
fn invalid_input_returns_errors_and_the_session_continues() {
    let project = Project::new(&[("a", "a\n")]);
    let mut running = start_server(&project, &[]);
    running.write_stdin(format!("not json\n\n{}\n", "[".repeat(100_000)));
    running.write_stdin(format_tool_request(1, "nothing", json!({})));
    running.write_stdin(format_tool_request(2, "read_file", json!({})));
    running.write_stdin(format_tool_request(3, "write_file", json!({"path": "b", "content": "b".repeat(65 << 20)})));
    running.write_stdin(format_tool_request(4, "orchestrate_coding_task", json!({"prompt": " "})));
    running.write_stdin(format_tool_request(5, "read_file", json!({"path": "a"})));
    assert!(wait_for_response(&mut running, 1)["error"]["message"].as_str().unwrap().contains("read_file"));
    assert!(wait_for_response(&mut running, 3)["error"].is_object() && !project.resolve_path("b").exists());
    for (id, is_error, text) in [(2, true, "`path` is missing"), (4, true, "empty"), (5, false, "1\ta")] {
        let result = &wait_for_response(&mut running, id)["result"];
        assert!(
            result["isError"] == is_error && result["content"][0]["text"].as_str().unwrap().contains(text),
            "{result}"
        );
    }
}

#[test]
fn a_client_disconnect_terminates_its_commands_and_leaves_no_resumable_thread() {
    let project = Project::new(&[]);
    let mut running = start_server(&project, &[]);
    running.write_stdin(format_tool_request(
        1,
        "run_terminal_command",
        json!({"command": "flock held sh -c 'touch up; sleep 600'"}),
    ));
    wait_until("the command to start", || project.resolve_path("up").exists().then_some(()));
    running.wait().assert_success();
    let lock_file = std::fs::File::open(project.resolve_path("held")).unwrap();
    wait_until("the command to end", || lock_file.try_lock().ok());
    project.run(&["--continue", "Go on."]).assert_exit_code(2);
}
