//! The chat buffer, questions and cancellation.

use super::*;

#[test]
#[ignore = "needs Neovim"]
fn a_reply_streams_while_the_next_message_is_typed_and_is_restored_after_a_restart() {
    let steps = [say("It subtracts.\n").hold().say("The end 😀"), say("Glad.")];
    let project = with_kairo_on_path(&[("add.sh", ADD_SOURCE)], steps);
    let neovim = Neovim::start(&project, &["add.sh"]);
    neovim.send_keys("V:Kairo<CR>");
    neovim.wait_for_text("add.sh:1-1");
    neovim.send_keys("What does it do?<C-s>");
    neovim.wait_for_text("It subtracts.");
    neovim.send_keys("Thank");
    project.model.release_hold();
    neovim.wait_for_text("The end 😀");
    neovim.wait_for_text("<C-s> send");
    neovim.send_keys("s<CR>a lot<Esc><CR>");
    neovim.wait_for_text("Glad.");
    let requests = project.model.get_requests();
    assert!(requests[0].get_last_text().contains("What does it do?"));
    assert_eq!(requests[1].get_last_text(), "Thanks\na lot");
    drop(neovim);

    let neovim = Neovim::start(&project, &[]);
    neovim.run_command("Kairo continue");
    assert!(neovim.wait_for_text("Glad.").contains("It subtracts.\nThe end 😀"));
}

#[test]
#[ignore = "needs Neovim"]
fn a_question_can_be_approved_or_denied_but_not_from_insert_mode() {
    for (keys, is_read) in [(":Kairo yes<CR>", true), ("<C-w>lgn", false)] {
        let steps = [hold().call("read_file", json!({"path": "../%{outside}"})), say("That is all.")];
        let project = with_kairo_on_path(&[("add.sh", ADD_SOURCE), ("../%{outside}", "far away")], steps);
        let neovim = Neovim::start(&project, &["add.sh"]);
        neovim.send_keys(":Kairo read it<CR>O");
        project.model.wait_for_hold();
        project.model.release_hold();
        neovim.wait_for_text("gy yes");
        neovim.send_keys("gy 1 yes<Esc>");
        neovim.wait_for_text("gy 1 yes\nadd");
        assert_eq!(project.model.get_requests().len(), 1);
        neovim.send_keys(keys);
        neovim.wait_for_text("That is all.");
        assert_eq!(project.model.get_requests()[1].get_last_text().contains("far away"), is_read);
    }
}

#[test]
#[ignore = "needs Neovim"]
fn a_task_and_a_rewrite_can_be_cancelled() {
    for command in ["Kairo explain", "Kairo refactor"] {
        let project = with_kairo_on_path(&[("add.sh", ADD_SOURCE)], [hold()]);
        let neovim = Neovim::start(&project, &["add.sh"]);
        neovim.run_command(command);
        project.model.wait_for_hold();
        if command == "Kairo explain" {
            neovim.wait_for_text("asking scripted");
        }
        neovim.run_command("Kairo stop");
        project.model.wait_for_disconnect();
        neovim.wait_for("require('kairo').status() == ''", "true");
        neovim.save_and_assert_text("add.sh", ADD_SOURCE);
    }
}

#[test]
#[ignore = "needs Neovim"]
fn the_thread_continues_after_the_server_exits() {
    let project = with_kairo_on_path(&[("add.sh", ADD_SOURCE)], [say("First."), say("Second.")]);
    let neovim = Neovim::start(&project, &["add.sh"]);
    neovim.run_command("Kairo one");
    neovim.wait_for_text("First.");
    neovim.run_command("lua vim.lsp.get_clients()[1]:stop(true)");
    neovim.wait_for("#vim.lsp.get_clients()", "0");
    neovim.run_command("Kairo two");
    assert_eq!(neovim.wait_for_text("Second.").matches("First.").count(), 1);
    assert_eq!(neovim.evaluate_lua("#vim.lsp.get_clients({ bufnr = 1 })"), "1");
}

#[test]
#[ignore = "needs Neovim"]
fn a_mention_is_completed_as_it_is_typed() {
    let project = with_kairo_on_path(&[("src/ledger.py", "balance = 12345\n")], [say("Read.")]);
    let neovim = Neovim::start(&project, &[]);
    neovim.run_command("Kairo");
    neovim.wait_for_text("<C-s> send");
    neovim.send_keys("See @ledg");
    neovim.wait_for("vim.inspect(vim.fn.complete_info().items)", "@src/ledger.py");
    neovim.send_keys("<C-n><C-y><C-s>");
    neovim.wait_for_text("Read.");
    assert!(project.model.get_requests()[0].get_last_text().contains("12345"));
}
