use kairo_protocol::Ending;

use super::*;

const FILES: &[(&str, &str)] = &[("a.rs", "fn marker() {}\nfn second() {}\n")];

/// Streams `text` as one frame per character.
fn stream_by_character(text: &str) -> Step {
    text.chars().fold(Step::default(), Step::say)
}

#[test]
fn every_text_call_format_runs_once_and_displays_no_markup() {
    for wire in ModelApi::BOTH {
        for sample in include_str!("../../server/models/src/tool_call_parser/shapes.txt").split("\n--\n") {
            let project = Project::new(FILES)
                .with_api(wire)
                .script([stream_by_character(&format!("I'll look.\n{sample}")), say("Done.")]);
            project.model.update_facts(|facts| facts.byte_by_byte = true);
            let output = project.run(&["--json", "read the file"]).assert_success();
            assert_eq!(collect_tool_calls(&output), ["read_file a.rs"], "{sample}");
            assert_eq!(collect_streamed_text(&output), "I'll look.Done.", "{sample}");
            assert!(project.model.get_requests()[1].get_last_text().contains("marker"), "{sample}");
        }
    }
}

#[test]
fn a_call_parsed_from_text_is_subject_to_the_permission_policy() {
    let project = Project::new(FILES)
        .script([stream_by_character("[write_file(path='../out.txt', content='x')]"), say("Refused.")]);
    project.run(&["write it"]).assert_success();
    assert!(!project.resolve_path("../out.txt").exists());
}

#[test]
fn quoted_calls_never_run_and_a_call_sent_as_text_and_natively_runs_once() {
    let write_markup = r#"<tool_call>{"name":"write_file","arguments":{"path":"m","content":"x"}}</tool_call>"#;
    let read_markup = r#"<tool_call>{"name":"read_file","arguments":{"path":"notes.md"}}</tool_call>"#;
    let answer = format!(
        "The notes end so.\n{write_markup}\n\nFor example:\n{}\n\nThat writes a file.",
        write_markup.replace("\"m\"", "\"n\"")
    );
    let project = Project::new(&[("notes.md", write_markup)]).script([
        stream_by_character(read_markup).call("read_file", json!({"path": "notes.md"})),
        stream_by_character(&answer),
    ]);
    let output = project.run(&["--json", "explain the notes"]).assert_success();
    assert_eq!(collect_tool_calls(&output), ["read_file notes.md"]);
    assert_eq!(collect_streamed_text(&output), answer);
}

#[test]
fn a_truncated_call_writes_nothing_and_is_requested_again() {
    for reply in [
        stream_by_character("<function=write_file><parameter=path> b.rs <parameter=content> fn"),
        call("write_file", json!(r#"{"path":"b.rs","content":"fn main() { pri"#)),
        call("write_file", json!({"path": "b.rs", "content": "fn main() { pri"})).cut_off(),
    ] {
        let project = Project::new(FILES).with_api(ModelApi::OpenAi).script([reply, say("Sorry.")]);
        project.run(&["write it"]).assert_success();
        assert!(!project.resolve_path("b.rs").exists());
        let request = &project.model.get_requests()[1];
        assert!(request.get_last_text().contains("cut off"), "{}", request.get_last_text());
        assert_eq!(request.messages()[2]["tool_calls"][0]["function"]["arguments"], "{}");
    }
}

#[test]
fn a_call_that_ends_the_reply_runs_whatever_words_precede_it() {
    let reply = "Reading the file you mentioned:\n{\"name\":\"read_file\",\"arguments\":{\"path\":\"a.rs\"}}";
    let project = Project::new(FILES).script([say(reply), say("Done.")]);
    assert_eq!(collect_tool_calls(&project.run(&["--json", "read it"]).assert_success()), ["read_file a.rs"]);
}

/// The parser's own tests check every mutant; this checks a seeded sample through to the files and the answer.
#[test]
fn a_call_with_one_misplaced_tag_or_bracket_never_corrupts_a_file_or_ends_as_the_answer() {
    let mut mutants = generate_call_mutants(include_str!("../../server/models/src/tool_call_parser/shapes.txt"));
    let is_unclosed_qwen_call =
        |mutant: &&String| mutant.starts_with("<tool_call>\n<function=") && mutant.contains("first\n\n</function>");
    let unclosed_qwen_call = mutants.iter().find(is_unclosed_qwen_call).unwrap().clone();
    fastrand::Rng::with_seed(1).shuffle(&mut mutants);
    for mutant in mutants.into_iter().take(80).chain([unclosed_qwen_call]) {
        let project = Project::new(&[]).script([say(&mutant), say("Done.")]);
        let output = project.run(&["write them"]).assert_success();
        assert_eq!(
            (output.stdout.lines().last(), project.model.count_remaining_steps()),
            (Some("Done."), 0),
            "{mutant}"
        );
        for entry in std::fs::read_dir(&project.dir).unwrap().flatten() {
            let file = (entry.file_name().into_string().unwrap(), project.read(entry.path()));
            assert!(MUTANT_FILES.contains(&(&file.0, &file.1)), "{file:?} from {mutant}");
        }
    }
}

#[test]
fn an_argument_that_a_tool_lacks_is_translated_or_refused_by_name() {
    let run_in =
        |directory: &str| call("run_terminal_command", json!({"command": "true; echo x > out.txt", "cwd": directory}));
    let project = Project::new(&[("my pkg/a", "one\ntwo\nthree\n")]).script([
        run_in("my pkg"),
        run_in("missing"),
        call("read_file", json!({"path": "my pkg/a", "offset": 2, "limit": 1})),
        call("write_file", json!({"path": "b", "content": "x", "append": true})),
        say("Done."),
    ]);
    project.run(&["--yes", "do it"]).assert_success();
    assert_eq!(project.read("my pkg/out.txt"), "x\n");
    let results = project.model.get_requests()[4].get_tool_results();
    assert!(results[2].starts_with("2\ttwo\n[Lines 2-2") && results[3].contains("no argument `append`"), "{results:?}");
    assert!(!project.resolve_path("out.txt").exists() && !project.resolve_path("b").exists());
}

#[test]
fn arguments_are_decoded_by_the_schema_and_content_stays_text() {
    let double_encoded = json!(json!(r#"{"file_path":"a.rs","start_line":"2"}"#).to_string());
    let project = Project::new(FILES).with_api(ModelApi::OpenAi).script([
        call("read_file", double_encoded).call("write_file", json!({"path": "b.json", "content": "{\"a\":  [1]}\n"})),
        call("assistant<|channel|>analysis", json!({})).call("write_file", json!({"path": "c", "content": {"a": 1}})),
        say("Done."),
    ]);
    project.run(&["do it"]).assert_success();
    assert_eq!(project.read("b.json"), "{\"a\":  [1]}\n");
    let results = project.model.get_requests()[2].get_tool_results();
    assert!(results[0].contains("second") && !results[0].contains("marker"), "{}", results[0]);
    assert!(results[2].contains("read_file, write_file"), "{}", results[2]);
    assert!(results[3].contains("content: string") && !project.resolve_path("c").exists(), "{}", results[3]);
}

#[test]
fn server_parse_failures_cause_a_hint_then_a_schema_then_a_model_error() {
    let project = Project::new(FILES);
    project.model.set_default_step(http_error(500, "error parsing tool call: raw='{'"));
    let outcome = project.run(&["--json", "do it"]).assert_exit_code(1).get_outcome();
    assert_eq!(outcome.ending, Ending::ModelError);
    let requests = project.model.get_requests();
    assert_eq!(requests.len(), 4);
    assert!(requests[1].get_last_text().contains("could not be parsed"));
    assert!(requests[2].get_schema().is_none() && requests[3].get_schema().is_some());
}

#[test]
fn repeated_malformed_calls_switch_to_a_schema() {
    let malformed_call = |name: &str| call("read_file", json!({name: 1}));
    let project = Project::new(FILES).script([
        malformed_call("a"),
        malformed_call("b"),
        malformed_call("c"),
        say(r#"{"answer":"Done."}"#),
    ]);
    assert_eq!(collect_streamed_text(&project.run(&["--json", "do it"]).assert_success()), "Done.");
    let last = project.model.get_requests().pop().unwrap();
    assert!(last.get_schema().is_some() && last.get_tool_names().is_empty());
}

#[test]
fn a_model_without_tool_support_uses_schema_constrained_calls() {
    for wire in ModelApi::BOTH {
        let project = Project::new(FILES).with_api(wire).script([
            stream_by_character(r#"{"name": "read_file", "arguments": {"path": "a.rs"}}"#),
            stream_by_character(r#" { "answer" : "It has \"marker\"\n\ud83d\ude00" }"#),
            say(r#"{"answer":"Yes."}"#),
        ]);
        project
            .model
            .update_facts(|facts| (facts.capabilities, facts.llama_server) = (vec!["completion".into()], true));
        let output = project.run(&["--json", "--thread-id", "t", "what is in it"]).assert_success();
        assert_eq!(collect_streamed_text(&output), "It has \"marker\"\n😀");
        project.run(&["--thread-id", "t", "are you sure"]).assert_success();

        let requests = project.model.get_requests();
        assert!(requests[0].get_tool_names().is_empty() && requests[0].get_text().contains("read_file(path: string"));
        assert_eq!(requests[0].get_schema().unwrap()["anyOf"][0]["properties"]["name"]["const"], "read_file");
        assert!(requests[1].get_last_text().contains("marker") && requests[1].get_tool_results().is_empty());
        requests.windows(2).for_each(|pair| assert_extends(&pair[1], &pair[0]));
    }
}

#[test]
fn thinking_is_excluded_from_the_answer_and_tags_in_file_content_are_preserved() {
    let write_markup = r#"<think>hm</think><tool_call>{"name":"write_file","arguments":{"path":"b","content":"<think>a</think>"}}</tool_call>"#;
    let project = Project::new(FILES).script([
        stream_by_character(write_markup),
        stream_by_character("<think>hm</think>Done"),
        stream_by_character("hm</think>Done"),
    ]);
    assert_eq!(project.run(&["write it"]).assert_success().stdout.trim(), "Done");
    assert_eq!(project.read("b"), "<think>a</think>");
    let output = project.run(&["--json", "once more"]).assert_success();
    assert!(output.parse_event_kinds().iter().any(|kind| matches!(kind, EventKind::WorkerFinished { worker_outputs, .. } if worker_outputs["coder_agent"].summary == "Done")));
}
