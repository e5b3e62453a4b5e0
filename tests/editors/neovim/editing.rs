//! Rewrites, a task's edits, saving and review.

use super::*;

fn type_during_a_slow_refactor(project: &Project, neovim: &Neovim, refactor_keys: &str) {
    neovim.send_keys(&format!("jjV{refactor_keys}"));
    project.model.wait_for_hold();
    neovim.send_keys("<Esc>ggO# 漢😁<Esc>GA  # one");
    project.model.release_hold();
    neovim.send_keys(" two");
    neovim.wait_for_text("s * 2");
    neovim.send_keys(" three<Esc>");
    let typed = format!("# 漢😁\r\n{}", EMOJI_CRLF_SOURCE.replace("end = 1", "end = 1  # one two three"));
    neovim.save_and_assert_text("[id].py", &typed.replace("s+s", "s * 2"));
}

#[test]
#[ignore = "needs Neovim"]
fn typing_during_a_slow_refactor_loses_nothing_with_the_plugin_or_without() {
    let project =
        || with_kairo_on_path(&[("[id].py", EMOJI_CRLF_SOURCE)], [hold().say("```\nprint('😀', s * 2)\n```")]);
    let (with_plugin, without_plugin) = (project(), project());
    type_during_a_slow_refactor(&with_plugin, &Neovim::start(&with_plugin, &["[id].py"]), ":Kairo refactor<CR>");
    let action = "<Cmd>lua vim.lsp.buf.code_action({ apply = true, context = { only = { 'refactor' } } })<CR>";
    type_during_a_slow_refactor(
        &without_plugin,
        &Neovim::with_config(&without_plugin, CONFIG_WITHOUT_PLUGIN, &["[id].py"]).wait_until_attached(),
        action,
    );
}

#[test]
#[ignore = "needs Neovim"]
fn edits_at_the_start_or_end_of_a_file_produce_the_exact_text() {
    let texts = ["a\nb\n", "a\nb\nc\n", "a\nb\nc\n\n\nd😀\n", "a\n", "z\na\ny\n", "y\n", "y\n\n", "q\n", "q\nq\n"];
    for (initial_text, line_ending) in [(texts[0], "\n"), ("a\r\nb\r\n", "\r\n"), ("a\nb", "\n"), ("", "\n")] {
        let texts = texts.map(|text| text.replace('\n', line_ending));
        let write = |text| [call("write_file", json!({"path": "a.txt", "content": text})), say("Done.")];
        let steps = [call("read_file", json!({"path": "a.txt"}))].into_iter().chain(texts[1..].iter().flat_map(write));
        let project = with_kairo_on_path(&[("a.txt", initial_text)], steps);
        let neovim = Neovim::start(&project, &["a.txt"]);
        for (turn, text) in texts[1..].iter().enumerate() {
            neovim.run_command("Kairo write it");
            wait_until("the edit", || (project.model.get_requests().len() == 2 * turn + 3).then_some(()));
            neovim.wait_for("require('kairo').status() == ''", "true");
            neovim.save_and_assert_text("a.txt", text);
            let tool_result = project.model.get_requests()[2 * turn + 2].get_last_text();
            assert!(!tool_result.contains("did not apply"), "{tool_result}");
        }
    }
}

#[test]
#[ignore = "needs Neovim"]
fn a_rewrite_accepts_an_instruction_and_is_one_undo_step() {
    let project =
        with_kairo_on_path(&[("a.py", "a = 1\nb = 2\nc = 3\nd = 4\n")], [say("```\nx = 1\nb = 2\nz = 3\n```")]);
    let neovim = Neovim::start(&project, &["a.py"]);
    neovim.run_command("1,3Kairo refactor rename \"100%\" | of them");
    neovim.wait_for_text("z = 3");
    let prompt = project.model.get_requests()[0].get_last_text();
    assert!(prompt.contains("rename \"100%\" | of them") && prompt.ends_with("c = 3\n```"), "{prompt}");
    neovim.send_keys("u");
    neovim.wait_for_text("a = 1\nb = 2\nc = 3");
}

#[test]
#[ignore = "needs Neovim"]
fn in_review_mode_a_rewrite_waits_for_approval() {
    let project = with_kairo_on_path(&[("a.py", "a = 1\n")], [say("```\nb = 1\n```"), hold().say("```\nc = 1\n```")]);
    let neovim = Neovim::start(&project, &["a.py"]);
    neovim.run_command("Kairo mode review");
    neovim.run_command("Kairo refactor");
    neovim.wait_for_text("b = 1");
    neovim.send_keys("gn:Kairo refactor<CR>o");
    project.model.wait_for_hold();
    project.model.release_hold();
    neovim.wait_for_message("opens in normal mode");
    neovim.send_keys("gy<Esc>");
    neovim.wait_for_text("gy accept");
    neovim.send_keys("gy");
    neovim.wait_for("vim.fn.getline(1)", "c = 1");
    neovim.save_and_assert_text("a.py", "c = 1\ngy\n");
}

#[test]
#[ignore = "needs Neovim"]
fn a_task_saves_its_edit_with_no_formatter_runs_the_test_and_is_reviewed() {
    let project = with_kairo_on_path(&[("add.sh", ADD_SOURCE)], script_add_fix());
    let neovim = Neovim::start(&project, &["add.sh"]);
    neovim.run_command("autocmd BufWritePre * call setline(1, 'formatted')");
    neovim.run_command("Kairo fix add, and test it");
    neovim.wait_for_text("changed add.sh, tests/add.sh");
    assert!(project.model.get_requests()[4].get_last_text().contains("passed"));
    assert_eq!(
        (project.read("add.sh"), project.read("tests/add.sh")),
        (ADD_SOURCE.replace('-', "+"), ADD_TEST_SOURCE.into())
    );

    neovim.run_command("Kairo diff");
    let window_text = neovim.wait_for_text("1/2");
    assert!(window_text.contains("$1 - $2") && window_text.contains("$1 + $2"), "{window_text}");
    neovim.send_keys("]f");
    neovim.wait_for_text("echo passed");
    neovim.send_keys("R");
    wait_until("the new file to be deleted", || (!project.resolve_path("tests/add.sh").exists()).then_some(()));
    neovim.wait_for_text("1/1");
    neovim.send_keys("q");
    neovim.wait_for("require('kairo').status() == '' and not vim.wo.diff", "true");
    neovim.run_command("Kairo undo");
    neovim.wait_for("vim.fn.getline(1)", "$1 - $2");
}

#[test]
#[ignore = "needs Neovim"]
fn user_edits_are_saved_only_with_approval_and_files_changed_by_a_command_are_reloaded() {
    let command = "cat notes; echo changed > other";
    let steps = [call("run_terminal_command", json!({"command": command})), say("Done.")];
    let project = with_kairo_on_path(&[("notes", "old\n"), ("other", "same\n")], steps);
    let neovim = Neovim::start(&project, &["-o", "notes", "other"]);
    neovim.send_keys("ccunsaved<Esc>:Kairo run it<CR>");
    neovim.wait_for_text("gy yes");
    assert_eq!(project.read("notes"), "old\n");
    neovim.run_command("Kairo yes");
    neovim.wait_for("vim.fn.getbufoneline('other', 1)", "changed");
    neovim.wait_for_text("Done.");
    assert!(project.model.get_requests()[1].get_last_text().contains("unsaved"));
}

#[test]
#[ignore = "needs Neovim"]
fn diagnostics_from_other_servers_are_sent_to_the_model() {
    let steps = [
        say("```\nx = y\n```"),
        call("read_file", json!({"path": "a.py"})),
        call("edit_file", json!({"path": "a.py", "old_text": "x = y", "new_text": "x = z"})),
        hold().say("Done."),
        say("I see."),
    ];
    let project = with_kairo_on_path(&[("a.py", "x = w\n")], steps);
    let neovim = Neovim::start(&project, &["a.py"]);
    let report = |text: &str| {
        let diagnostics = format!("{{ {{ lnum = 0, col = 0, message = '{text}' }} }}");
        neovim.run_command(&format!("lua vim.diagnostic.set(vim.api.nvim_create_namespace('x'), 1, {diagnostics})"));
        neovim.wait_for("vim.inspect(vim.diagnostic.get(1))", text);
    };
    report("w is undefined");
    neovim.run_command("Kairo fix");
    neovim.wait_for_text("x = y");
    assert!(project.model.get_requests()[0].get_last_text().contains("w is undefined"));

    neovim.run_command("Kairo use z");
    project.model.wait_for_hold();
    report("z is undefined");
    project.model.release_hold();
    neovim.wait_for_text("I see.");
    assert!(project.model.get_requests()[4].get_last_text().contains("a.py:1: z is undefined"));
}

#[test]
#[ignore = "needs Neovim"]
fn ghost_text_is_accepted_with_a_key() {
    let project = enable_completion(with_kairo_on_path(&[("a.py", "total = \n")], []), "m(prices)");
    let neovim = Neovim::start(&project, &["a.py"]);
    neovim.send_keys("Asu");
    neovim.wait_for("vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true }))", "m(prices)");
    neovim.send_keys("<C-l>");
    neovim.wait_for_text("sum(prices)");
    neovim.save_and_assert_text("a.py", "total = sum(prices)\n");
}

#[test]
#[ignore = "needs Neovim"]
fn a_finding_is_a_hint_until_it_is_dismissed() {
    let project = with_kairo_on_path(&[("main.py", "# TODO: handle it\n")], []);
    let neovim = Neovim::start(&project, &["main.py"]);
    neovim.wait_for("vim.inspect(vim.diagnostic.get(0, { severity = 4 }))", "handle it");
    let filter_option = "filter = function(action) return action.title:find('^Dismiss') end";
    neovim.run_command(&format!("lua vim.lsp.buf.code_action({{ apply = true, {filter_option} }})"));
    neovim.wait_for("#vim.diagnostic.get(0)", "0");
}
