//! The `kairo/*` methods that plugins call.

use kairo_protocol::sidecar::*;
use kairo_protocol::{Ending, Event, EventKind, Op, Prompt};

use super::client::Editor;
use super::*;

fn collect_streamed_text(events: &[Event]) -> String {
    let text = |event: &Event| {
        if let EventKind::TextDelta { text } = &event.kind { text.clone() } else { String::new() }
    };
    events.iter().map(text).collect()
}

fn list_thread_titles(editor: &mut Editor, folder: Option<String>, query: Option<&str>) -> Vec<String> {
    let params = ListThreadsParams { folder, query: query.map(str::to_owned) };
    editor.request::<method::ListThreads>(params).unwrap().threads.into_iter().map(|thread| thread.title).collect()
}

fn request_status(editor: &mut Editor) -> StatusResponse {
    editor.request::<method::Status>(FolderParams::default()).unwrap()
}

#[test]
fn reopening_a_thread_during_a_turn_loses_no_events() {
    let project = Project::new(&[]).script([say("One, two,").hold().say(" three.")]);
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.start_task("Count.");
    editor.wait_for("the first text delta", |editor| {
        (collect_streamed_text(&editor.collect_events(&thread)) == "One, two,").then_some(())
    });
    assert!(editor.collect_events(&thread).iter().zip(1..).all(|(event, seq)| event.seq == seq));

    editor.received.clear();
    editor.open_thread(Some(&thread));
    project.model.release_hold();
    assert_eq!(editor.wait_for_outcome(&thread, 1).ending, Ending::Done);
    assert_eq!(collect_streamed_text(&editor.collect_events(&thread)), "One, two, three.");
}

#[test]
fn a_thread_can_be_resumed_after_a_crash() {
    let project = Project::new(&[]).script([hold(), say("Back.")]);
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.start_task("Start.");
    project.model.wait_for_hold();
    drop(editor);

    let mut editor = Editor::with_plugin(&project);
    editor.open_thread(Some(&thread));
    assert_eq!(editor.wait_for_outcome(&thread, 1).ending, Ending::Interrupted);
    editor.submit(&thread, Op::Prompt(Prompt::new("Go on."))).unwrap();
    assert_eq!(editor.wait_for_outcome(&thread, 2).ending, Ending::Done);
}

#[test]
fn threads_are_listed_searched_and_deleted_per_workspace_folder() {
    let project = Project::new(&[("other/b.py", "")]).script([say("Äpfel und Birnen."), say("Nothing.")]);
    let mut editor = Editor::with_plugin(&project);
    let threads = ["Name fruit.", "Say less."].map(|task| {
        let thread = editor.start_task(task);
        editor.wait_for_outcome(&thread, 1);
        thread
    });
    assert_eq!(list_thread_titles(&mut editor, None, None), ["Say less.", "Name fruit."]);
    assert_eq!(list_thread_titles(&mut editor, None, Some("FRUIT äpfel")), ["Name fruit."]);

    let added = json!([{"uri": editor.resolve_uri("other"), "name": "other"}]);
    editor.notify("workspace/didChangeWorkspaceFolders", json!({"event": {"added": added, "removed": []}}));
    let other_folder_uri = Some(editor.resolve_uri("other/b.py"));
    assert!(list_thread_titles(&mut editor, other_folder_uri, None).is_empty());

    editor.request::<method::DeleteThread>(ThreadParams { folder: None, thread: threads[0].clone() }).unwrap();
    assert_eq!(list_thread_titles(&mut editor, None, None), ["Say less."]);
}

#[test]
fn new_settings_apply_after_the_running_turn_and_preserve_the_event_sequence() {
    let project = Project::new(&[]).with_api(ModelApi::OpenAi).script([hold(), say("Hello.")]);
    let mut editor = Editor::with_plugin(&project);
    let thread = editor.start_task("Wait.");
    project.model.wait_for_hold();
    let api_keys = Some([("openai".to_owned(), "from-the-editor".to_owned())].into());
    editor.request::<method::Configure>(ClientSettings { api_keys, ..Default::default() }).unwrap();
    editor.submit(&thread, Op::Cancel).unwrap();
    assert_eq!(editor.wait_for_outcome(&thread, 1).ending, Ending::Cancelled);

    editor.submit(&thread, Op::Prompt(Prompt::new("Greet."))).unwrap();
    editor.wait_for_outcome(&thread, 2);
    assert_eq!(project.model.get_requests()[1].headers["authorization"], "Bearer from-the-editor");
    assert!(editor.collect_events(&thread).iter().zip(1..).all(|(event, seq)| event.seq == seq));
}

#[test]
fn status_reports_the_model_or_the_setup_problem() {
    let project = Project::new(&[]);
    let mut editor = Editor::with_plugin(&project);
    let initial_status = request_status(&mut editor);
    assert!(initial_status.problem.is_none() && initial_status.models.contains(&initial_status.model.unwrap()));

    let settings = Some(json!({"model": "absent:1b"}));
    editor.request::<method::Configure>(ClientSettings { settings, ..Default::default() }).unwrap();
    let problem = request_status(&mut editor).problem.unwrap();
    assert_eq!((problem.kind, problem.pull.as_deref()), (SetupProblemKind::MissingModel, Some("absent:1b")));

    let lines = [r#"{"status":"pulling","digest":"a","total":10,"completed":5}"#, r#"{"status":"success"}"#];
    project.model.set_route("/api/pull", raw(lines.map(|line| format!("{line}\n"))));
    editor.request::<method::PullModel>(PullModelParams { folder: None, model: "absent:1b".into() }).unwrap();
    let progress =
        editor.wait_for("progress", |editor| editor.get_received_params("kairo/pullProgress").first().cloned());
    assert_eq!(progress["fraction"], 0.5);

    project.write(project.home.join("config.toml"), "provider = 'nobody'");
    assert_eq!(request_status(&mut editor).problem.unwrap().kind, SetupProblemKind::Settings);
}

#[test]
fn a_restricted_workspace_is_read_only() {
    let write = call("write_file", json!({"path": "new.py", "content": "x"}));
    let project = Project::new(&[]).script([write, say("Done.")]);
    let mut editor = Editor::start(&project, json!({"initializationOptions": {"plugin": true, "restricted": true}}));
    let thread = editor.start_task("Write it.");
    editor.wait_for_outcome(&thread, 1);
    let direct_call = Op::CallTool { name: "write_file".into(), arguments: json!({"path": "new.py", "content": "x"}) };
    assert!(editor.submit(&thread, direct_call).is_err() && !project.resolve_path("new.py").exists());
}

#[test]
fn a_proposal_changes_nothing_until_it_is_accepted() {
    let project = Project::new(&[("a.py", "x = 1\n")]).script([reply_with_code("x = 2"), reply_with_code("x = 3")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    for (accept, expected_proposal, after) in [(false, "x = 2\n", "x = 1\n#\n"), (true, "x = 3\n#\n", "x = 3\n#\n#\n")]
    {
        let selection = serde_json::from_value(editor.select_text("a.py", "x = 1")).unwrap();
        let params = RewriteParams { kind: RewriteKind::Refactor, selection };
        let Proposal { id, file } = editor.request::<method::ProposeRewrite>(params).unwrap();
        assert_eq!((file.before, &*file.after), (editor.get_text("a.py"), expected_proposal));
        editor.type_after("a.py", "", "#\n");
        editor.request::<method::ResolveProposal>(ResolveProposalParams { id, accept }).unwrap();
        assert_eq!(editor.get_text("a.py"), after);
    }
}

#[test]
fn a_code_block_is_merged_into_the_matching_range_of_a_long_file() {
    let function = |number| format!("def step_{number}(x):\n    return x\n\n");
    let text: String = (0..2000).map(function).collect();
    let project = Project::new(&[("a.py", &text)]).script([reply_with_code("def step_70(x, y):\n    return x")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    let params = ProposeCodeParams { uri: editor.resolve_uri("a.py"), code: "def step_70(x, y):\n    # ...".into() };
    let proposal = editor.request::<method::ProposeCode>(params).unwrap();
    assert_eq!(proposal.file.after, text.replace("step_70(x)", "step_70(x, y)"));
}

#[test]
fn explain_starts_a_thread_for_the_plugin_to_show() {
    let project = Project::new(&[("a.py", "x = 1\ny = 2\n")]).script([say("It sets y.")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open("a.py");
    editor.run_action("a.py", "y = 2\n", "Explain");
    let params = editor.wait_for("the thread", |editor| editor.get_received_params("kairo/showThread").pop());
    let thread = editor.open_thread(params["thread"].as_str());
    editor.wait_for_outcome(&thread, 1);
    assert_eq!(collect_streamed_text(&editor.collect_events(&thread)), "It sets y.");
    assert!(project.model.get_requests()[0].get_last_text().starts_with("Explain line 2 of a.py"));
}

#[test]
fn only_new_errors_from_other_servers_are_sent_to_the_agent() {
    let steps = [
        call_read_file("a.py"),
        call_edit_file("a.py", "x = 1", "x = y"),
        hold().say("Done."),
        say("Those are not mine."),
    ];
    let project = Project::new(&[("a.py", "x = 1\n")]).script(steps);
    let mut editor = Editor::with_plugin(&project);
    let report = |editor: &mut Editor, entries: &[(u32, &str, &str)]| {
        let diagnostics =
            entries.iter().map(|(line, severity, text)| json!({"line": line, "severity": severity, "message": text}));
        editor.notify(
            "kairo/diagnostics",
            json!({"uri": editor.resolve_uri("a.py"), "diagnostics": diagnostics.collect::<Vec<_>>()}),
        );
    };
    editor.open("a.py");
    report(&mut editor, &[(1, "error", "old fault")]);
    let thread = editor.start_task("Change x.");
    editor.wait_for_text("a.py", "x = y\n");
    report(&mut editor, &[(2, "error", "old fault"), (1, "error", "y is undefined"), (1, "warning", "unused")]);
    editor.sync();
    project.model.wait_for_hold();
    project.model.release_hold();
    assert_eq!(editor.wait_for_outcome(&thread, 1).ending, Ending::Done);
    let feedback = project.model.get_requests()[3].get_last_text();
    assert!(feedback.ends_with(":\na.py:1: y is undefined"), "{feedback}");
}

#[test]
fn an_invalid_api_key_is_a_setup_problem() {
    let project = Project::new(&[]).with_api(ModelApi::OpenAi);
    project.model.update_facts(|facts| facts.api_key = Some("another".into()));
    assert_eq!(request_status(&mut Editor::with_plugin(&project)).problem.unwrap().kind, SetupProblemKind::Key);
}

#[test]
fn a_project_config_applies_only_after_its_current_digest_is_trusted() {
    let project = Project::new(&[(".kairo/config.toml", "roles.completion = 'first'")]);
    let mut editor = Editor::with_plugin(&project);
    let trust = |editor: &mut Editor, displayed_config: UntrustedConfig| {
        editor.request::<method::TrustProject>(TrustProjectParams { folder: None, digest: displayed_config.digest })
    };
    let displayed_config = request_status(&mut editor).untrusted.unwrap();
    assert!(displayed_config.text.contains("'first'"));
    project.write(".kairo/config.toml", "roles.completion = 'second'");
    trust(&mut editor, displayed_config).unwrap_err();

    let untrusted_status = request_status(&mut editor);
    assert_eq!(untrusted_status.completion_model, None);
    trust(&mut editor, untrusted_status.untrusted.unwrap()).unwrap();
    let trusted_status = request_status(&mut editor);
    assert!(trusted_status.untrusted.is_none() && trusted_status.completion_model.unwrap() == "second");
}
