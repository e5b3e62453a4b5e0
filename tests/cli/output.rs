use std::process::Stdio;

use crate::support::*;

#[test]
fn only_the_final_reply_is_written_to_a_pipe() {
    for script in [vec![say("Half a").disconnect(), say("Done")], vec![say("hm").say("</think>").say("Done")]] {
        let project = Project::new(&[]).script(script);
        assert_eq!(project.run(&["Go on."]).assert_success().stdout, "Done\n");
    }
}

#[test]
fn a_pause_flushes_the_text_and_a_retry_does_not_duplicate_it() {
    let project = Project::new(&[]).script([say("One two").hold().disconnect(), say("One").say(" two three")]);
    let mut running = project.spawn(&["Count up."]);
    running.wait_for_stdout("One two");
    project.model.release_hold();
    assert_eq!(running.wait().assert_success().stdout, "One two three\n");
}

#[test]
fn a_heartbeat_is_printed_while_the_model_is_unresponsive() {
    let project = Project::new(&[]).script([hold().say("Here.")]);
    let mut running = project.spawn(&["Go on."]);
    running.wait_for_stderr("waiting for scripted");
    project.model.release_hold();
    assert_eq!(running.wait().assert_success().stdout, "Here.\n");
}

#[test]
fn control_sequences_in_untrusted_text_are_sanitized() {
    let write = call("write_file", json!({"path": "a.txt", "content": "x\u{1b}[2Jy\n"}));
    let read = call("read_file", json!({"path": "b\u{1b}[31m.txt"}));
    let project = Project::new(&[]).script([write, read, say("a\u{1b}]0;ti").say("tle\u{7}b\rc")]);
    let output = project.run(&["--verbose", "Go on."]).assert_success();
    assert_eq!(output.stdout, "abc\n");
    assert!(output.stderr.contains("+x\\u{1b}[2Jy") && !output.stderr.contains('\u{1b}'), "{output}");
}

#[cfg(unix)]
#[test]
fn long_command_output_shows_its_start_and_end() {
    let project = Project::new(&[]).script([call("run_terminal_command", json!({"command": "seq 300"})), say("Ok.")]);
    let output = project.run(&["--yes", "Count up."]).assert_success();
    assert!(output.stderr.contains("│ 1\n") && output.stderr.contains("│ 300\n"), "{output}");
    assert!(output.stderr.lines().count() < 20, "{output}");
}

#[test]
fn a_closed_stdout_exits_141_with_empty_stderr() {
    for arguments in [&["Go on."][..], &["--json", "Go on."], &["completions", "bash"]] {
        let project = Project::new(&[]).script([say("Words.")]);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = project.build_kairo_command(arguments).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(141), ""));
    }
}

#[test]
fn a_piped_chat_is_unstyled_and_reads_one_message_per_line() {
    let project = Project::new(&[]).script([say("**One**"), say("Two"), say("Three")]);
    let output = project.run_with_stdin(&[], "first\r\n\n/unknown thing\n/new\nthird\n").assert_success();
    assert_eq!((output.stdout.as_str(), output.stderr.contains('\u{1b}')), ("**One**\nTwo\nThree\n", false));
    let requests = project.model.get_requests();
    assert!(requests[1].get_text().contains("first") && requests[1].get_last_text().contains("/unknown thing"));
    assert!(!requests[2].get_text().contains("first"));
}
