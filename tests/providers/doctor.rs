//! `kairo doctor`, and the first run.

use super::*;

#[track_caller]
fn assert_finding(output: &Output, status: &str, topic: &str, expected: &str) {
    let is_match = |line: &str| line.split_whitespace().take(2).eq([status, topic]) && line.contains(expected);
    assert!(output.stdout.lines().any(is_match), "{status} {topic} {expected} in:\n{}", output.stdout);
}

#[test]
fn a_valid_setup_passes() {
    for wire in ModelApi::BOTH {
        let project = create_project(wire).config("ollama.context_window = 32768").script([
            say("Hi."),
            say("1 2 3"),
            call("read_file", json!({"path": "README.md"})),
        ]);
        let output = project.run(&["doctor"]).assert_success();
        assert_finding(&output, "ok", "config", "config.toml is valid");
        assert_finding(&output, "ok", "server", &project.model.get_url());
        assert_finding(&output, "ok", "model", "scripted, on this machine");
        assert_finding(&output, "ok", "tools", "native");
        assert_finding(&output, "ok", "window", "32768");
        assert!(output.stdout.contains("first token after") && output.stdout.contains("sandbox"));
    }
}

#[test]
fn tools_are_ok_only_after_a_real_call() {
    for (reply, status, code) in [(say("I cannot."), "warn", 0), (http_error(400, "no functions here"), "FAIL", 1)] {
        let project = create_project(ModelApi::OpenAi).script([say("Hi."), say("1 2 3"), reply]);
        assert_finding(&project.run(&["doctor"]).assert_exit_code(code), status, "tools", "");
    }
}

#[test]
fn non_fatal_problems_are_warnings_with_a_fix() {
    let project = create_project(ModelApi::Ollama).config("modle = 'x'").script([say("Hi."), say("1 2 3")]);
    project.model.update_facts(|facts| (facts.window, facts.capabilities) = (2048, vec!["completion".into()]));
    let output = project.run(&["doctor", "--no-sandbox"]).assert_success();
    assert_finding(&output, "warn", "config", "modle");
    assert_finding(&output, "warn", "tools", "a model trained for tools");
    assert_finding(&output, "warn", "window", "context_window");
    assert_finding(&output, "warn", "sandbox", "--no-sandbox");
}

#[test]
fn fatal_problems_are_failures_with_a_fix() {
    let missing = create_project(ModelApi::Ollama).env("OLLAMA_MODEL", "absent").config("roles.completion = 'gone'");
    let output = missing.run(&["doctor"]).assert_exit_code(1);
    assert_finding(&output, "FAIL", "model", "ollama pull absent");
    assert_finding(&output, "FAIL", "role", "ollama pull gone");

    let keyless = create_project(ModelApi::OpenAi);
    keyless.model.update_facts(|facts| facts.api_key = Some("key".into()));
    assert_finding(&keyless.run(&["doctor"]).assert_exit_code(1), "FAIL", "server", "OPENAI_API_KEY");

    let broken = create_project(ModelApi::Ollama).config("model = [");
    assert_finding(&broken.run(&["doctor"]).assert_exit_code(2), "FAIL", "config", "config.toml");
}

#[test]
fn a_corrupt_thread_database_is_a_failure_that_names_the_file_and_the_fix() {
    // Offset 0 corrupts the header. Offset 4096 corrupts only tables, so the file still opens.
    for offset in [0, 4096] {
        let project = create_project(ModelApi::Ollama);
        project.model.set_default_step(say("Hi."));
        project.run(&["Say hi."]).assert_success();
        let state = kairo_store::StateDirectory::new(&project.home);
        let path = state.create_project_directory(&project.dir).unwrap().join("threads.db");
        let connection = kairo_store::open_database(&path, &["SELECT 1"]).unwrap();
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        drop(connection);
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[offset..].fill(0xff);
        std::fs::write(&path, bytes).unwrap();

        let output = project.run(&["doctor"]).assert_exit_code(1);
        assert_finding(&output, "FAIL", "state", path.to_str().unwrap());
        assert_finding(&output, "FAIL", "state", "move it");
        std::fs::rename(&path, path.with_extension("corrupt")).unwrap();
        assert_finding(&project.run(&["doctor"]).assert_success(), "ok", "state", "intact");
    }
}

#[test]
fn which_model_generates_nothing() {
    let output = ollama::create_unconfigured_project().run(&["doctor", "--which-model"]).assert_success();
    let model_info: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(model_info, json!({"name": "scripted", "tools": true, "configured": false}));
}

#[test]
fn no_model_is_downloaded_without_interactive_approval() {
    let project = ollama::create_unconfigured_project();
    project.model.update_facts(|facts| facts.models.clear());
    assert!(project.run(&["--yes", "say hello"]).assert_exit_code(1).stderr.contains("ollama pull"));
    assert!(project.model.get_all_requests().iter().all(|request| request.path != "/api/pull"));
}
