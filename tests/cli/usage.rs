use super::assert_one_line_error;
use crate::support::*;

#[test]
fn a_usage_error_prints_one_line_and_sends_no_request() {
    let project = Project::new(&[("file", "")]);
    let cases: [(&[&str], &[&str]); 9] = [
        (&["--dir", "nowhere", "Go on."], &["nowhere", "--dir"]),
        (&["-d", "file", "threads"], &["it is a file"]),
        (&["thraeds"], &["kairo threads"]),
        (&["udno"], &["kairo undo"]),
        (&["thread", "list"], &["kairo threads"]),
        (&["fix", "the", "bug"], &["in quotes"]),
        (&[""], &["empty"]),
        (&["--worker", "nobody", "Go on."], &["nobody", "coder_agent"]),
        (&["--thread-id", "", "Go on."], &["thread id"]),
    ];
    for (arguments, substrings) in cases {
        assert_one_line_error(project.run(arguments), 2, substrings);
    }
    project.run(&["--plan", "--review", "Go on."]).assert_exit_code(2);
    assert!(project.model.get_requests().is_empty());
}

#[test]
fn a_word_that_is_not_a_subcommand_typo_is_a_task() {
    let project = Project::new(&[]).script([say("Hi."), say("Hi."), say("Hi.")]);
    for arguments in [&["hello"][..], &["test"], &["--", "thraeds"]] {
        assert_eq!(project.run(arguments).assert_success().stdout, "Hi.\n");
    }
}

#[test]
fn an_unavailable_model_is_a_one_line_error() {
    let project = Project::new(&[]);
    assert_one_line_error(project.run(&["--model", "absent", "Go on."]), 1, &["absent", "pull"]);
    let project = Project::new(&[]).with_api(ModelApi::OpenAi).env("OPENAI_API_KEY", "wrong");
    project.model.update_facts(|facts| facts.api_key = Some("right".into()));
    assert_one_line_error(project.run(&["Go on."]), 1, &["OPENAI_API_KEY"]);
}

#[cfg(unix)]
#[test]
fn help_and_completions_use_the_binary_alias() {
    let project = Project::new(&[]);
    let link = project.home.join("codeagent");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kairo"), &link).unwrap();
    let run = |arguments: &[&str]| {
        ChildProcess::start(project.build_program_command(&link).args(arguments)).wait().assert_success().stdout
    };
    assert!(run(&["--help"]).contains("Usage: codeagent"));
    assert!(run(&["completions", "fish"]).contains("complete -c codeagent"));
}
