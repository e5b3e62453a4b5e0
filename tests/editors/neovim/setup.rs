//! Installation, health check, project trust and help.

use super::*;

#[test]
#[ignore = "needs Neovim"]
fn the_plugin_installs_with_vim_pack_and_its_help_lists_every_subcommand() {
    let project = with_kairo_on_path(&[("a.py", "")], []);
    let origin = project.resolve_path("../origin");
    let commit_script = r#"mkdir "$1" && cd "$1" && mkdir editors && cp -r "$0/plugin" . && cp -r "$0/editors/nvim" editors &&
        git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm plugin"#;
    ChildProcess::start(project.build_program_command("sh").args(["-c", commit_script, REPOSITORY_ROOT]).arg(&origin))
        .wait()
        .assert_success();
    let config = format!("vim.pack.add({{ 'file://{}' }}, {{ confirm = false }})", origin.display());
    let neovim = Neovim::with_config(&project, &config, &["a.py"]).wait_until_attached();

    let subcommands = neovim.evaluate_lua("vim.fn.join(vim.fn.getcompletion('Kairo ', 'cmdline'))");
    assert!(subcommands.contains("refactor"), "{subcommands}");
    neovim.run_command("help :Kairo");
    let help = neovim.wait_for_text("*kairo.txt*");
    subcommands.split(' ').for_each(|name| assert!(help.contains(&format!("Kairo {name}")), "{name}"));
    neovim.evaluate_lua("vim.cmd.helptags(vim.fn.expand('%:h'))");
    let tags = Path::new(&neovim.evaluate_lua("vim.fn.expand('%:p:h')")).join("tags");
    assert_eq!(project.read(tags), include_str!("../../../editors/nvim/doc/tags"), "run :helptags");
}

#[test]
#[ignore = "needs Neovim"]
fn checkhealth_reports_the_model_and_the_untrusted_config() {
    let project = with_kairo_on_path(&[(".kairo/config.toml", "roles.completion = 'own'")], []);
    let neovim = Neovim::start(&project, &[]);
    neovim.run_command("checkhealth kairo");
    assert!(neovim.wait_for_text(":Kairo trust").contains("model: scripted"));
    neovim.run_command("Kairo trust");
    neovim.wait_for_text("roles.completion = 'own'");
    neovim.send_keys("gy");
    neovim.wait_for_message("is trusted");
    neovim.run_command("checkhealth kairo");
    neovim.wait_for_text("completion model: own");
}

#[test]
#[ignore = "needs Neovim"]
fn a_missing_executable_or_an_invalid_option_is_reported() {
    let project = with_kairo_on_path(&[], []);
    let neovim = Neovim::start(&project, &[]);
    neovim.run_command("lua require('kairo').setup({ cmd = { 'no-kairo' }, width = 'wide' })");
    neovim.run_command("Kairo hello");
    neovim.wait_for_message("`no-kairo` is not on PATH");
    neovim.run_command("checkhealth kairo");
    neovim.wait_for_text("width must be a number");
}
