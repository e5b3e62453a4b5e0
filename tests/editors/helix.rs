//! Real Helix in tmux, set up with the files in editors/helix.

use super::*;
use crate::terminal::tmux::Terminal;

fn create_project(files: &[(&str, &str)], steps: impl IntoIterator<Item = Step>) -> Project {
    let project = with_kairo_on_path(files, steps);
    let config_directory = project.user_home.join(".config/helix");
    project.write(config_directory.join("languages.toml"), include_str!("../../editors/helix/languages.toml"));
    project.write(config_directory.join("config.toml"), include_str!("../../editors/helix/config.toml"));
    project
}

struct Helix<'a>(Terminal<'a>);

impl<'a> Helix<'a> {
    fn start(project: &'a Project, files: &[&str]) -> Self {
        let helix = Self(Terminal::start_program(project, &get_dependency_path("KAIRO_RIG_HX"), files));
        helix.0.run_tmux(&["resize-window", "-x", "150", "-y", "50"]);
        helix.0.wait_for("NOR");
        wait_until("Kairo to answer", || {
            helix.send_keys(" ix");
            helix.0.capture_text().contains("nothing is running").then_some(())
        });
        helix
    }

    fn send_keys(&self, keys: &str) {
        self.0.run_tmux(&["send-keys", "-l", "--", keys]);
    }

    fn send_line(&self, keys: &str) {
        self.send_keys(keys);
        self.0.send_keys(&["Enter"]);
    }

    /// Waits for normal mode after Escape, because a key sent immediately after it is parsed as Alt+key.
    fn insert_text(&self, keys: &str) {
        self.send_keys(keys);
        self.0.wait_for(" INS ");
        self.0.send_keys(&["Escape"]);
        wait_until("normal mode", || (!self.0.capture_text().contains(" INS ")).then_some(()));
    }

    /// Waits for `title` in the code action menu, then selects the entry at `menu_index`.
    fn select_code_action(&self, title: &str, menu_index: usize) {
        self.send_keys(" a");
        self.0.wait_for(title);
        self.0.send_keys(&vec!["Down"; menu_index]);
        self.0.send_keys(&["Enter"]);
    }

    fn save_and_wait_for_text(&self, project: &Project, file: &str, text: &str) {
        self.send_line(":wa");
        wait_until(text, || (project.read(file) == text).then_some(()));
    }
}

#[test]
#[ignore = "needs Helix and tmux"]
fn typing_during_a_slow_refactor_loses_nothing() {
    let source = EMOJI_CRLF_SOURCE;
    let project = create_project(&[("[id].py", source)], [hold().say("```python\nprint('😀', s * 2)\n```")]);
    let helix = Helix::start(&project, &["[id].py"]);
    helix.send_keys("jjx");
    helix.select_code_action("Refactor with Kairo", 0);
    project.model.wait_for_hold();
    helix.insert_text("ggO# 漢😁");
    helix.send_keys("geA  # one");
    project.model.release_hold();
    helix.send_keys(" two");
    helix.0.wait_for("s * 2");
    helix.insert_text(" three");
    let typed = format!("# 漢😁\r\n{}", source.replace("end = 1", "end = 1  # one two three"));
    helix.save_and_wait_for_text(&project, "[id].py", &typed.replace("s+s", "s * 2"));
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_key_binding_accepts_an_instruction_and_one_undo_reverts_the_rewrite() {
    let project = create_project(&[("a.py", "a = 1\nb = 2\nc = 3\nd = 4\n")], [say("```\nx = 1\nb = 2\nz = 3\n```")]);
    let helix = Helix::start(&project, &["a.py"]);
    helix.send_line("xxx irrename 100%% of them");
    helix.0.wait_for("z = 3");
    let prompt = project.model.get_requests()[0].get_last_text();
    assert!(prompt.contains("rename 100% of them") && prompt.ends_with("a = 1\nb = 2\nc = 3\n```"), "{prompt}");
    helix.send_keys("u");
    assert!(helix.0.wait_for("c = 3").contains("a = 1"));
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_task_edits_a_buffer_creates_a_file_and_tests_what_was_saved() {
    let project = create_project(&[("add.sh", ADD_SOURCE)], script_add_fix());
    let helix = Helix::start(&project, &["add.sh"]);
    helix.send_line(" itfix add, and test it");
    assert!(helix.0.wait_for("Save add.sh").contains("$1 + $2"));
    assert_eq!((project.read("add.sh"), project.read("tests/add.sh")), (ADD_SOURCE.into(), ADD_TEST_SOURCE.into()));
    helix.send_line(":wa");
    helix.0.wait_for("changed add.sh, tests/add.sh");
    assert!(project.model.get_requests()[4].get_last_text().contains("passed"));

    helix.send_keys(" iu");
    helix.0.wait_for("$1 - $2");
    wait_until("the new file to be deleted", || (!project.resolve_path("tests/add.sh").exists()).then_some(()));
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_chat_streams_while_the_next_message_is_typed() {
    let long_reply = (1..=80).map(|line| format!("line {line} 😀\n")).collect::<String>();
    let project = create_project(
        &[("add.sh", ADD_SOURCE)],
        [say("It subtracts.\n").hold().say(long_reply + "The end."), say("Glad.")],
    );
    let helix = Helix::start(&project, &["add.sh"]);
    helix.send_keys(" ic");
    helix.0.wait_for("Your next message");
    helix.insert_text("iWhat does add do?");
    helix.select_code_action("Send to Kairo", 0);
    helix.0.wait_for("It subtracts.");
    helix.send_keys("iThank");
    project.model.release_hold();
    helix.send_keys("s a");
    helix.0.wait_for("line 1 😀");
    helix.insert_text(" lot");
    // Helix scrolls to the cursor only on a key press, and the end of the reply may arrive after the last one.
    wait_until("the end of the reply", || {
        helix.0.send_keys(&["Escape"]);
        std::thread::sleep(std::time::Duration::from_millis(100));
        helix.0.capture_text().contains("The end.").then_some(())
    });
    helix.send_keys(" is");
    helix.0.wait_for("Glad.");
    let requests = project.model.get_requests();
    assert_eq!(requests[0].get_last_text().lines().next(), Some("What does add do?"));
    assert_eq!(requests[1].get_last_text(), "Thanks a lot");
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_question_can_be_approved_or_denied() {
    for (menu_index, is_read) in [(0, true), (1, false)] {
        let steps = [call("read_file", json!({"path": "../outside.txt"})), say("That is all.")];
        let project = create_project(&[("add.sh", ADD_SOURCE), ("../outside.txt", "far away")], steps);
        let helix = Helix::start(&project, &["add.sh"]);
        helix.send_line(" itread it");
        helix.0.wait_for("answer with a code action");
        helix.select_code_action("Yes: ", menu_index);
        helix.0.wait_for("That is all.");
        assert_eq!(project.model.get_requests()[1].get_last_text().contains("far away"), is_read);
    }
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_task_started_from_a_comment_can_be_cancelled() {
    let project = create_project(&[("add.sh", &format!("# kairo: make it add\n{ADD_SOURCE}"))], [hold()]);
    let helix = Helix::start(&project, &["add.sh"]);
    helix.select_code_action("Do what this comment says", 0);
    project.model.wait_for_hold();
    helix.0.wait_for("asking scripted");
    helix.send_keys(" ix");
    project.model.wait_for_disconnect();
    helix.0.wait_for("stopped at your request");
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_finding_is_displayed_and_sent_to_the_agent() {
    let project = create_project(&[("main.py", "# TODO: handle it\n")], [say("Handled.")]);
    let helix = Helix::start(&project, &["main.py"]);
    wait_until("the hint", || (helix.0.capture_text().matches("handle it").count() > 1).then_some(()));
    helix.select_code_action("Fix with Kairo: ", 0);
    helix.0.wait_for("Handled.");
    assert!(project.model.get_requests()[0].get_last_text().contains("main.py:1"));
}

#[test]
#[ignore = "needs Helix and tmux"]
fn a_completion_appears_in_the_menu() {
    let project = enable_completion(create_project(&[("a.py", "total = \n")], []), "m(prices)");
    let helix = Helix::start(&project, &["a.py"]);
    helix.send_keys("Asu");
    helix.0.wait_for("sum(prices)");
    helix.0.send_keys(&["Tab", "Enter"]);
    helix.insert_text("");
    helix.save_and_wait_for_text(&project, "a.py", "total = sum(prices)\n");
}
