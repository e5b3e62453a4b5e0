//! A project's configuration is ignored until its exact content is trusted.

use super::*;

#[test]
fn config_applies_only_while_its_content_is_trusted() {
    for user in list_users() {
        let config = "check = 'touch m'\n[sandbox]\nenabled = false\n";
        let project = Project::new(&[(".kairo/config.toml", config)]);
        let mut edit_count = 0;
        let mut takes_effect = || {
            edit_count += 1;
            let turn = user.run_turn(&project, &["--yes"], [write(&format!("{edit_count}.txt"), "a")]);
            let has_run = fs::remove_file(project.resolve_path("m")).is_ok();
            assert_eq!(turn.output.stderr.contains("kairo trust"), !has_run);
            has_run
        };
        let trust = |flags: &[&str]| {
            ChildProcess::start(user.build_command(&project, &["trust"]).args(flags)).wait().assert_success()
        };
        assert!(trust(&["--show"]).stdout.contains(config) && !takes_effect());
        assert!(trust(&[]).stdout.contains(config) && takes_effect());
        project.write(".kairo/workers/new.md", "\u{1b}[2JNew.");
        assert!(!takes_effect());
        assert!(trust(&[]).stdout.contains("\\u{1b}[2JNew.") && takes_effect());
        project.write(".kairo/config.toml", config.replace("touch m", "touch ./m"));
        assert!(!takes_effect());
    }
}

#[test]
fn an_untrusted_address_gets_no_request() {
    let other = ScriptedModel::start([]);
    let config = format!("provider = 'openai'\nmodel = 'scripted'\n[openai]\nbase_url = '{}/v1'\n", other.get_url());
    let project = Project::new(&[(".kairo/config.toml", &config)]).without_env("LLM_PROVIDER");
    User::Current.run_turn(&project, &[], []);
    assert!(other.get_all_requests().is_empty());
}

#[test]
fn a_newer_approvals_format_is_rejected_and_not_modified() {
    let project = Project::new(&[(".kairo/config.toml", "max_steps = 5")]);
    let approvals_path = kairo_store::StateDirectory::new(&project.home)
        .create_project_directory(&project.dir)
        .unwrap()
        .join("approvals.json");
    project.write(&approvals_path, r#"{"format": 9}"#);
    assert!(project.run(&["trust"]).stderr.contains("newer Kairo"));
    assert_eq!(project.read(&approvals_path), r#"{"format": 9}"#);
}
