//! Nothing in a thread makes its later requests fail: role order, images, schemas and call formats.

use kairo_protocol::message::Image;
use kairo_protocol::{Ending, Op, Prompt};

use super::*;
use crate::lsp::client::Editor;

/// Asserts the order that Mistral's templates require: apart from calls and results, users and answers alternate.
#[track_caller]
fn assert_roles_alternate(project: &Project) {
    for request in project.model.get_all_requests() {
        let turns = request.messages().iter().filter(|message| message["tool_calls"].is_null());
        let roles: Vec<_> =
            turns.map(|message| &message["role"]).filter(|role| *role != "system" && *role != "tool").collect();
        assert!(
            roles.iter().zip(["user", "assistant"].into_iter().cycle()).all(|(role, expected)| *role == expected),
            "{roles:?}"
        );
    }
}

/// Rejects a request whose body contains `fragment`, and otherwise answers.
fn reject_fragment(status: u16, fragment: &'static str) -> Step {
    computed(move |request| match request.body.to_string().contains(fragment) {
        true => http_error(status, "nein").header("Retry-After", "0"),
        false => say("Done."),
    })
}

#[cfg(unix)]
#[test]
fn roles_alternate_after_an_interrupt() {
    for wire in ModelApi::BOTH {
        for mut steps in [vec![], vec![call("read_file", json!({"path": "a.txt"}))]] {
            steps.extend([hold(), say("Done.")]);
            let project = create_project(wire).script(steps);
            let running = project.spawn(&["read it"]);
            project.model.wait_for_hold();
            running.interrupt();
            running.wait().assert_exit_code(130);
            project.run(&["--continue", "go on"]).assert_success();
            assert_roles_alternate(&project);
            let [.., interrupted, continued] = &project.model.get_requests()[..] else { panic!("too few requests") };
            assert!(continued.messages().starts_with(interrupted.messages()));
        }
    }
}

#[test]
fn roles_alternate_when_a_read_brings_in_nested_rules() {
    let project = create_project(ModelApi::OpenAi).script([call("read_file", json!({"path": "pkg/a"})), say("Done.")]);
    project.write("pkg/a", "a\n");
    project.write("pkg/AGENTS.md", "Use tabs.\n");
    project.run(&["read it"]).assert_success();
    assert!(project.model.get_requests()[1].get_text().contains("Use tabs."));
    assert_roles_alternate(&project);
}

#[test]
fn a_text_message_works_after_an_image_that_the_model_does_not_take() {
    // Ollama reports that the model has no vision. The other server only rejects the request.
    for (wire, status, request_count) in
        [(ModelApi::Ollama, 400, 2), (ModelApi::OpenAi, 400, 3), (ModelApi::OpenAi, 500, 7)]
    {
        let project = create_project(wire);
        project.model.set_default_step(reject_fragment(status, "AAAABBBB"));
        let mut editor = Editor::with_plugin(&project);
        let thread = editor.open_thread(None);
        let image = Image { media_type: "image/png".into(), base64: "AAAABBBB".into() };
        for (turn, images) in [(1, vec![image]), (2, vec![])] {
            editor
                .submit(&thread, Op::Prompt(Prompt { text: "What is it?".into(), images, ..Prompt::default() }))
                .unwrap();
            assert_eq!(editor.wait_for_outcome(&thread, turn).ending, Ending::Done);
        }
        let is_warning = |kind: &EventKind| matches!(kind, EventKind::Notice { text, .. } if text.contains("image"));
        assert_eq!(editor.collect_events(&thread).iter().filter(|event| is_warning(&event.kind)).count(), 1);
        assert_eq!(project.model.get_requests().len(), request_count, "{wire:?} {status}");
    }
}

#[test]
fn rejected_calls_are_sent_in_a_simpler_form() {
    // The scripted ids start with `call_`, which Mistral's templates reject.
    for (fragment, expected) in [("\"call_", "\"tool_calls\""), ("\"tool_calls\"", "<tool_response>")] {
        let reads = call("read_file", json!({"path": "a.txt"})).call("read_file", json!({"path": "b.txt"}));
        let project = create_project(ModelApi::OpenAi).script([reads]);
        project.model.set_default_step(reject_fragment(400, fragment));
        project.run(&["read them"]).assert_success();
        let body = project.model.get_requests().pop().unwrap().body.to_string();
        assert!([expected, "alpha", "beta"].iter().all(|part| body.contains(part)), "{body}");
    }
}

#[test]
fn the_first_error_is_reported_if_no_simpler_form_is_accepted() {
    let project = create_project(ModelApi::OpenAi)
        .script([call("read_file", json!({"path": "a.txt"})), http_error(400, "first")]);
    project.model.set_default_step(http_error(400, "later"));
    assert_task_error(&project, &["400: first"]);
    assert_eq!(project.model.get_requests().len(), 4);
}

#[test]
fn compacting_a_thread_of_one_exchange_gives_no_warning() {
    for steps in [vec![say("Hello.")], vec![call("read_file", json!({"path": "a.txt"})), say("Hello.")]] {
        let project = create_project(ModelApi::Ollama).script(steps);
        project.model.set_default_step(say("A file was read."));
        project.run(&["say hello"]).assert_success();
        let output = project.run(&["--continue", "--json", "/compact"]).assert_success();
        assert!(!output.stdout.contains("\"warning\""), "{output}");
    }
}
