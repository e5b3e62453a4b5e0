//! Kairo as a client of `offerings.js`.

use std::fs;

use kairo_protocol::sidecar::{CompleteInputParams, method};

use super::client::{create_project_with_cached_tools, run_task};
use crate::lsp::client::Editor;
use crate::support::*;

fn create_project(server_id: &str) -> Project {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/mcp/offerings.js");
    create_project_with_cached_tools(json!({server_id: {"command": "node", "args": [script]}}))
}

fn wait_for_cache(project: &Project, text: &str) {
    let directory = kairo_store::StateDirectory::new(&project.home).create_project_directory(&project.dir).unwrap();
    let has_text = |file: fs::DirEntry| {
        file.file_name().to_string_lossy().starts_with("mcp-")
            && fs::read_to_string(file.path()).unwrap().contains(text)
    };
    wait_until(text, || fs::read_dir(&directory).unwrap().flatten().any(has_text).then_some(()));
}

#[test]
fn instructions_structured_content_and_images_reach_the_model() {
    let project = create_project("1st").with_api(ModelApi::OpenAi);
    run_task(&project, &[], [call("_1st__count", json!({})), call("_1st__shot", json!({}))]);
    let requests = project.model.get_requests();
    assert_eq!(requests[0].body["tools"].to_string().matches("Count before you ask.").count(), 1);
    assert_eq!(requests[1].get_last_text(), "Counted.\n{\"total\":42}");
    assert!(requests[2].body.to_string().contains("data:image/png;base64,AAAABBBB"));
}

#[test]
fn required_input_is_a_question_to_the_user() {
    let project = create_project("f");
    for (flags, expected) in
        [(&[][..], r#"{"action":"decline"}"#), (&["--yes"], r#"{"action":"accept","content":{"sure":true}}"#)]
    {
        let task = run_task(&project, flags, [call("f__ask", json!({}))]);
        assert_eq!(task.tool_results[0], format!("[\"asked\",{expected}]"));
        assert_eq!(task.questions[0].text, "The MCP server f asks: Sure?");
    }
}

#[test]
fn a_changed_tool_list_is_fetched() {
    let project = create_project("f").script([call("f__grow", json!({})), hold().say("Done.")]);
    let running = project.spawn(&["Go."]);
    wait_for_cache(&project, "grown");
    project.model.release_hold();
    running.wait().assert_success();
}

#[test]
fn a_schema_that_a_server_rejects_is_simplified_and_its_tool_is_named() {
    let project = create_project("f").with_api(ModelApi::OpenAi);
    let task = run_task(&project, &[], [call("f__either", json!({"id": "seven"}))]);
    assert_eq!(task.tool_results[0], "seven");
    assert_eq!(task.output.matches("schema of f__either, f__match,").count(), 1, "{}", task.output);
    let tools = project.model.get_requests()[0].body["tools"].to_string();
    assert!(!tools.contains("anyOf") && !tools.contains("\"pattern\"") && tools.contains("\"odd\""), "{tools}");

    project.model.set_default_step(computed(|request| match request.body["tools"].to_string().contains("\"odd\"") {
        true => http_error(400, "unknown format"),
        false => say("Done."),
    }));
    assert!(project.run(&["Go."]).assert_success().stderr.contains("f__format"));
}

#[test]
fn prompts_are_slash_commands_and_resources_are_mentions() {
    let project = create_project("f");
    project.model.set_default_step(say("Done."));
    let send_message = |text: &str| {
        let output = project.run(&[text]).assert_success();
        (project.model.get_requests().pop().unwrap().get_last_text(), output.stderr)
    };
    assert!(send_message("/f:plan \"New York\" by bike, slowly").0.starts_with("Plan New York: by bike, slowly"));
    assert!(project.run(&["/f:plan"]).assert_exit_code(2).stderr.contains("CITY [WISHES]"));
    let (text, warnings) = send_message("Sum up @f:db://host:1/orders, not @f:db://host:1/gone.");
    assert!(
        text.contains("Seven orders.") && warnings.contains("f:db://host:1/gone could not be attached"),
        "{text}{warnings}"
    );
    assert!(!warnings.contains("matches no file"), "{warnings}");

    let mut editor = Editor::with_plugin(&project);
    editor.start_task("Hello.");
    for (text, expected) in [("/f:p", "/f:plan "), ("see @orders", "@f:db://host:1/orders ")] {
        wait_until(expected, || {
            let response =
                editor.request::<method::CompleteInput>(CompleteInputParams { folder: None, text: text.into() });
            response.unwrap().candidates.iter().any(|candidate| candidate.insert == expected).then_some(())
        });
    }
}
