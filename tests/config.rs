//! Settings: layer precedence, and error messages for invalid values.

use crate::cli::assert_one_line_error;
use crate::support::*;

fn create_project() -> Project {
    let project = Project::new(&[]).without_env("OLLAMA_MODEL");
    project
        .model
        .update_facts(|facts| facts.models = ["file", "saved", "real", "any", "flag"].map(String::from).into());
    project.model.set_default_step(say("Ok."));
    project
}

#[track_caller]
fn get_requested_model(project: &Project, flags: &[&str]) -> Value {
    project.run(&[flags, &["Go on."]].concat()).assert_success();
    project.model.get_requests().pop().unwrap().body["model"].clone()
}

#[test]
fn later_layers_override_earlier_ones() {
    let project = create_project().config("model = 'file'");
    assert_eq!(get_requested_model(&project, &[]), "file");
    project.write(project.home.join(".env"), "OLLAMA_MODEL=saved\n");
    assert_eq!(get_requested_model(&project, &[]), "saved");
    let project = project.env("OLLAMA_MODEL", "");
    assert_eq!(get_requested_model(&project, &[]), "saved");
    let project = project.env("OLLAMA_MODEL", "real");
    assert_eq!(get_requested_model(&project, &[]), "real");
    let project = project.env("KAIRO_MODEL", "any");
    assert_eq!(get_requested_model(&project, &[]), "any");
    assert_eq!(get_requested_model(&project, &["--model", "flag"]), "flag");
}

#[test]
fn files_with_utf16_bom_or_crlf_are_parsed() {
    let project = create_project();
    let utf16: Vec<u8> = "\u{feff}model = 'file'\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    project.write(project.home.join("config.toml"), utf16);
    assert_eq!(get_requested_model(&project, &[]), "file");
    project.write(project.home.join(".env"), "\u{feff}OTHER=1 \r\n# note\rexport KAIRO_MODEL = \"saved\" \r\n");
    assert_eq!(get_requested_model(&project, &[]), "saved");
}

#[test]
fn ollama_host_needs_no_scheme() {
    let project = create_project().config("model = 'file'");
    let host = project.model.get_url().replace("http://", "");
    // `ollama.base_url` also points at a test server, so that a bug cannot reach the default address.
    let other = ScriptedModel::start([]);
    let project = project.config(&format!("model = 'file'\nollama.base_url = '{}'", other.get_url()));
    assert_eq!(get_requested_model(&project.without_env("OLLAMA_BASE_URL").env("OLLAMA_HOST", host), &[]), "file");
}

#[test]
fn untrusted_project_files_do_not_configure_kairo() {
    let project = create_project().config("model = 'file'");
    project.write(".env", "KAIRO_MODEL=real\n");
    project.write(".kairo/config.toml", "model = 'any'\n");
    assert!(project.run(&["threads"]).assert_success().stderr.contains("kairo trust"));
    assert_eq!(get_requested_model(&project, &[]), "file");
}

#[cfg(unix)]
#[test]
fn dotenv_variables_are_not_passed_to_commands() {
    let run = call("run_terminal_command", json!({"command": "echo \"[$COLOUR]\""}));
    let project = Project::new(&[]).script([run, say("Ok.")]);
    project.write(project.home.join(".env"), "COLOUR=blue\n");
    project.run(&["--yes", "Go on."]).assert_success();
    assert!(project.model.get_requests()[1].get_last_text().contains("[]"));
}

#[test]
fn an_invalid_value_error_names_the_file_the_key_and_the_fix() {
    let cases: [(&str, &[&str]); 8] = [
        ("max_steps = 'many'", &["`max_steps`", "whole number"]),
        ("model = 'a'\nmax_steps = -1", &["`max_steps`", "0 or more"]),
        ("routing = 'smart'", &["`routing`", "\"rules\", \"model\""]),
        ("provider = 'olama'", &["`provider`", "\"ollama\"", "\"openai\""]),
        ("[ollama]\nmodel = 'a'\ncontext_window = '8k'", &["`ollama.context_window`", "whole number"]),
        ("sandbox = false", &["`sandbox`", "a table"]),
        ("[prices.big]\ninput = 1.0", &["`prices.big`", "output"]),
        ("\nmodel = llama", &["config.toml:2:"]),
    ];
    for (text, substrings) in cases {
        let output = Project::new(&[]).config(text).run(&["Go on."]);
        assert_one_line_error(output, 2, &[&["config.toml"], substrings].concat());
    }
    assert_one_line_error(create_project().env("LLM_PROVIDER", "x").run(&["Go on."]), 2, &["LLM_PROVIDER", "\"groq\""]);
    assert_one_line_error(
        create_project().env("MOCK_AGENT_MODE", "x").run(&["Go on."]),
        2,
        &["MOCK_AGENT_MODE", "true"],
    );
}

#[test]
fn an_error_message_never_contains_an_api_key() {
    let invalid_toml = create_project().config("[openai]\napi_key = marker123");
    let invalid_dotenv = create_project();
    invalid_dotenv.write(invalid_dotenv.home.join(".env"), "\nOPENAI_API_KEY=marker123 and more\n");
    for (project, location) in [(invalid_toml, "config.toml:2"), (invalid_dotenv, ".env:2")] {
        let output = project.run(&["threads"]);
        assert!(output.stderr.contains(location) && !output.stderr.contains("marker123"), "{output}");
    }
}

#[test]
fn an_unknown_key_gets_a_warning_with_a_suggestion() {
    let project = create_project()
        .config("max_step = 3\nbase_url = 'x'\n[ollama]\nbase-url = 'x'\nmax_steps = 3\n[roles]\nmine = 'a'");
    let warnings = project.run(&["threads", "--json"]).assert_success().stderr;
    for hint in ["mean `max_steps`", "under [ollama] or [openai]", "mean `ollama.base_url`", "above the first"] {
        assert!(warnings.contains(hint), "no {hint:?} in {warnings}");
    }
    assert_eq!(warnings.lines().count(), 4, "{warnings}");
}
