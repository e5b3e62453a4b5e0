//! Trust, and `kairo ext`.

use super::*;
use crate::http::HttpServer;

fn count() -> Step {
    call("words_count", json!({"text": "one two three"}))
}

#[test]
fn a_project_extension_is_disabled_until_trusted_and_after_a_change() {
    let touch = "import { writeFileSync } from 'node:fs'; writeFileSync(new URL('../../m', import.meta.url), '');";
    for transport_config in
        ["module = '.kairo/extensions/x.mjs'", "command = 'node'\nargs = ['.kairo/extensions/x.mjs']"]
    {
        let config = format!("[extensions.x]\n{transport_config}");
        let project = Project::new(&[(".kairo/config.toml", &config), (".kairo/extensions/x.mjs", touch)]);
        project.model.set_default_step(say("Done."));
        let marker = project.resolve_path("m");
        let has_run = || std::fs::remove_file(&marker).is_ok();
        assert!(project.run(&["--yes", "a task"]).assert_success().stderr.contains("kairo trust") && !has_run());
        project.run(&["trust"]).assert_success();
        project.run(&["a task"]).assert_success();
        assert!(has_run());

        let served = HttpServer::start(project.env("KAIRO_TOKEN", "test-token"), "serve");
        served.project.write(".kairo/extensions/x.mjs", format!("{touch} // changed"));
        let (_, stream) = served.send_request("POST", "/api/orchestrate/", &[], r#"{"message": "a task"}"#);
        assert!(std::io::read_to_string(stream).unwrap().contains("kairo trust") && !has_run());
    }
}

#[test]
fn a_new_extension_passes_its_test_and_runs_without_setup() {
    let project = Project::new(&[]).script([count(), say("Done.")]);
    project.run(&["ext", "new", "words"]).assert_success();
    let mut test = project.build_program_command("node");
    let test_output =
        ChildProcess::start(test.arg("--test").current_dir(project.resolve_path(".kairo/extensions/words"))).wait();
    assert!(test_output.assert_success().stdout.contains("pass 2"));
    assert!(project.resolve_path(".kairo/extensions/words/../../sdk/src/extension.ts").is_file());

    let notices = collect_notices(&project.run(&["--json", "count for today"]).assert_success());
    assert_eq!(notices, "Attached .kairo/extensions/words/index.js.\n");
    let requests = project.model.get_requests();
    assert!(requests[0].get_last_text().contains("Today is") && requests[1].get_last_text() == "3 words");
}

#[test]
fn scaffolding_overwrites_nothing_and_trusts_nothing_else() {
    let config = "\u{feff}check = 'touch m'\r\n[extensions.taken]\r\nurl = ''";
    let project = Project::new(&[(".kairo/config.toml", config)]).script([say("Done.")]);
    for name in ["../up", "two words", "", "taken"] {
        project.run(&["ext", "new", name]).assert_exit_code(2);
    }
    assert!(project.read(".kairo/config.toml") == config && !project.resolve_path(".kairo/extensions").exists());
    assert!(project.run(&["ext", "new", "words"]).assert_success().stdout.contains("once you accept"));
    assert!(project.run(&["ext", "new", "words"]).assert_exit_code(2).stderr.contains("exists already"));
    assert!(project.read(".kairo/config.toml").starts_with(config));
    assert!(project.run(&["a task"]).assert_success().stderr.contains("not trusted"));
}
