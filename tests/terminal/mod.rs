//! The chat and a task's questions, in a real terminal.
#![cfg(unix)]

pub mod tmux;

use self::tmux::Terminal;
use crate::support::*;

fn start_chat<'a>(project: &'a Project, arguments: &[&str]) -> Terminal<'a> {
    let terminal = Terminal::start(project, arguments);
    terminal.wait_for_prompt_after("/help");
    terminal
}

#[test]
#[ignore = "needs tmux"]
fn markdown_is_rendered_as_it_streams_and_a_long_reply_scrolls_once() {
    let items: String = (1..=60).map(|number| format!("- item {number};\n")).collect();
    let reply = say("# Title\n\nSome **bold** words").hold().say(format!("\n\n{items}")).hold().say("\nThe end.");
    let project = Project::new(&[]).script([reply]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["tell me", "Enter"]);
    terminal.wait_for("Some bold words");
    assert!(terminal.capture_styled_text().contains("\x1b[1mbold"));
    project.model.release_hold();
    terminal.wait_for("item 60;");
    project.model.release_hold();

    let text = terminal.wait_for_prompt_after("The end.");
    for expected in (1..=60).map(|number| format!("• item {number};")).chain(["Title".into(), "tell me".into()]) {
        assert_eq!(text.matches(&expected).count(), 1, "{expected} in\n{text}");
    }
    assert!(!text.contains("is writing"), "{text}");
    terminal.send_keys(&["C-d"]);
    terminal.wait_for("exit 0 icanon");
}

#[test]
#[ignore = "needs tmux"]
fn a_discarded_reply_is_erased_from_the_screen() {
    let project = Project::new(&[]).script([say("First try").hold().disconnect(), say("Second try")]);
    let terminal = Terminal::start(&project, &["Go on."]);
    terminal.wait_for("First try");
    project.model.release_hold();
    let text = terminal.wait_for("exit 0");
    assert!(text.contains("Second try") && !text.contains("First try"), "{text}");
}

#[test]
#[ignore = "needs tmux"]
fn several_lines_are_typed_pasted_and_recalled_after_a_restart() {
    let project = Project::new(&[]).script([say("Got one."), say("Got two."), say("Got three.")]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["a", "C-j", "b", "M-Enter", "c\\", "Enter", "d", "Enter"]);
    terminal.wait_for_prompt_after("Got one.");
    terminal.run_tmux(&["set-buffer", "pasted é\n\tsecond"]);
    terminal.run_tmux(&["paste-buffer", "-p"]);
    terminal.send_keys(&["Enter"]);
    terminal.wait_for_prompt_after("Got two.");
    terminal.send_keys(&["/exit", "Enter"]);
    terminal.wait_for("exit 0");
    drop(terminal);

    let terminal = start_chat(&project, &["--continue"]);
    terminal.wait_for_prompt_after("Got two.");
    terminal.send_keys(&["Up", "Up", "Enter"]);
    terminal.wait_for("Got three.");
    let sent: Vec<_> = project.model.get_requests().iter().map(Request::get_last_text).collect();
    assert!(sent[0].contains("a\nb\nc\nd"), "{sent:?}");
    assert!(sent[1..].iter().all(|text| text.contains("pasted é\n\tsecond")), "{sent:?}");
}

#[test]
#[ignore = "needs tmux"]
fn ctrl_c_cancels_the_turn_and_preserves_the_chat_and_pending_input() {
    let project = Project::new(&[]).script([say("Slowly").hold(), say("Again.")]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["start", "Enter"]);
    terminal.wait_for("Slowly");
    terminal.send_keys(&["next one", "C-c"]);
    project.model.wait_for_disconnect();
    terminal.wait_for("Stopped\n\n> next one");
    terminal.send_keys(&["Enter"]);
    terminal.wait_for_prompt_after("Again.");
    assert!(project.model.get_requests()[1].get_last_text().contains("next one"));
}

#[test]
#[ignore = "needs tmux"]
fn a_message_sent_during_a_turn_reaches_the_model() {
    let project = Project::new(&[]).script([say("Working").hold(), say("Noted.")]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["start", "Enter"]);
    terminal.wait_for("Working");
    terminal.send_keys(&["use tabs", "Enter"]);
    terminal.wait_for("queued: use tabs");
    project.model.release_hold();
    assert!(terminal.wait_for_prompt_after("Noted.").contains("> use tabs"));
    assert!(project.model.get_requests()[1].get_last_text().contains("use tabs"));
}

#[test]
#[ignore = "needs tmux"]
fn one_key_answers_a_question_and_an_early_key_does_not() {
    let write = |step: Step, path: &str| step.call("write_file", json!({"path": path, "content": "x"}));
    let script = [write(hold(), "../refused"), write(say(""), "../allowed"), write(say(""), "../stopped")];
    let project = Project::new(&[]).script(script);
    let terminal = Terminal::start(&project, &["Write them."]);
    project.model.wait_for_hold();
    terminal.send_keys(&["y"]);
    project.model.release_hold();
    for (name, key) in [("refused", "n"), ("allowed", "y"), ("stopped", "C-c")] {
        wait_until(name, || terminal.capture_text().split_once(name)?.1.contains("[y]es").then_some(()));
        terminal.send_keys(&[key]);
    }
    terminal.wait_for("exit 130 icanon");
    assert_eq!(
        ["refused", "allowed", "stopped"].map(|name| project.resolve_path("..").join(name).exists()),
        [false, true, false]
    );
}

#[test]
#[ignore = "needs tmux"]
fn slash_commands_control_the_chat() {
    let edit = || call("edit_file", json!({"path": "a.txt", "old_text": "old", "new_text": "new"}));
    let project = Project::new(&[("a.txt", "old\n")]).script([edit(), say("Planned."), edit(), say("Edited.")]);
    project.model.update_facts(|facts| facts.models.push("larger".into()));
    let terminal = start_chat(&project, &["--thread-id", "first"]);
    let send = |text: &str, reply: &str| {
        terminal.send_keys(&[text, "Enter"]);
        terminal.wait_for_prompt_after(reply)
    };
    terminal.send_keys(&["/mo", "Tab"]);
    terminal.wait_for("> /model");
    send("", "* scripted\n  larger");
    send("/model absent", "error:");
    send("/model larger", "go to larger");
    send("/plan", "only reads");
    send("change it", "Planned.");
    assert_eq!(project.read("a.txt"), "old\n");
    send("/plan", "is off");
    send("change it", "Edited.");
    send("/diff", "changed a.txt +1 -1");
    send("/new", "new thread");
    send("/threads", "2 turns  change it");
    terminal.send_keys(&["/threads fi", "Enter"]);
    wait_until("the replay", || (terminal.capture_text().matches("Edited.").count() == 2).then_some(()));
    assert_eq!(project.model.get_requests()[0].body["model"], "larger");
}

#[test]
#[ignore = "needs tmux"]
fn no_color_is_honoured() {
    let write = call("write_file", json!({"path": "a.txt", "content": "x\n"}));
    let project = Project::new(&[]).env("NO_COLOR", "1").script([write, say("# Head\n\nSee `a.txt`.")]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["write it", "Enter"]);
    terminal.wait_for_prompt_after("# Head\n\nSee `a.txt`.");
    assert!(!terminal.capture_styled_text().contains('\x1b'), "{:?}", terminal.capture_styled_text());
}

#[test]
#[ignore = "needs tmux"]
fn tab_completes_paths_and_custom_commands() {
    let files = [
        ("src/my parser.py", "PARSER = 1\n"),
        ("src/lexer.py", ""),
        (".kairo/commands/greet.md", "---\ndescription: Says hello\n---\nSay hello to $ARGUMENTS"),
    ];
    let project = Project::new(&files).script([say("Hello."), say("Explored.")]);
    let terminal = start_chat(&project, &[]);
    terminal.send_keys(&["/help", "Enter"]);
    let help = terminal.wait_for_prompt_after("Ctrl-R");
    for command in "/model /plan /explore /review /undo /diff /compact /new /threads /remember /greet".split(' ') {
        assert!(help.contains(&format!("  {command} ")), "no {command} in\n{help}");
    }
    terminal.send_keys(&["/gr", "Tab"]);
    terminal.wait_for("> /greet");
    terminal.send_keys(&["é @pars", "Tab"]);
    terminal.wait_for("> /greet é @\"src/my parser.py\"");
    terminal.send_keys(&["Enter"]);
    terminal.wait_for_prompt_after("Hello.");
    let sent = project.model.get_requests()[0].get_last_text();
    assert!(sent.contains("Say hello to é") && sent.contains("PARSER = 1"), "{sent}");

    terminal.send_keys(&["/explore the lexer", "Enter"]);
    terminal.wait_for_prompt_after("Explored.");
}

#[test]
#[ignore = "needs tmux"]
fn a_review_applies_only_the_selected_hunks_and_undo_reverts_them() {
    let text = format!("first\n{}last\n", "same\n".repeat(10));
    let uppercased = text.replace("first", "FIRST").replace("last", "LAST");
    let edit = call("edit_file", json!({"path": "a.txt", "old_text": text, "new_text": uppercased}));
    let project = Project::new(&[("a.txt", &text)]).script([edit, say("Edited.")]);
    let terminal = start_chat(&project, &["--review"]);
    terminal.send_keys(&["shout", "Enter"]);
    for (expected, key) in [("[p]ick hunks", "p"), ("Keep hunk 1 of 2?", "n"), ("Keep hunk 2 of 2?", "y")] {
        terminal.wait_for(expected);
        assert_eq!(project.read("a.txt"), text);
        terminal.send_keys(&[key]);
    }
    terminal.wait_for_prompt_after("Edited.");
    assert_eq!(project.read("a.txt"), text.replace("last", "LAST"));
    let tool_result = project.model.get_requests()[1].get_last_text();
    assert!(tool_result.contains("+LAST") && !tool_result.contains("+FIRST"), "{tool_result}");

    terminal.send_keys(&["/undo", "Enter"]);
    wait_until("the undo", || (project.read("a.txt") == text).then_some(()));
    terminal.wait_for_prompt_after("/undo");
    terminal.send_keys(&["/diff", "Enter"]);
    terminal.wait_for("no file changes");
}

#[test]
#[ignore = "needs tmux"]
fn a_missing_model_is_pulled_only_after_confirmation() {
    for (answer, ending) in [("n", "exit 1"), ("y", "exit 0")] {
        let project = Project::new(&[]).env("OLLAMA_MODEL", "scripted");
        project.model.set_default_step(say("Here."));
        project.model.update_facts(|facts| facts.models = vec!["another".into()]);
        let progress = "{\"status\":\"pulling\",\"digest\":\"d\",\"total\":100,\"completed\":50}\n";
        project.model.set_route("/api/pull", Step::default().raw(progress).hold().raw("{\"status\":\"success\"}\n"));
        let terminal = Terminal::start(&project, &["--yes", "Go on."]);
        terminal.wait_for("Ollama does not have scripted. Download it? [Y/n]");
        terminal.send_keys(&[answer, "Enter"]);
        if answer == "y" {
            terminal.wait_for("50 B/100 B");
            project.model.update_facts(|facts| facts.models.push("scripted".into()));
            project.model.release_hold();
        }
        let text = terminal.wait_for(ending);
        assert_eq!((text.contains("Downloaded scripted."), text.contains("Here.")), (answer == "y", answer == "y"));
    }
}
