//! Real headless Neovim, which receives keys and expressions through its RPC socket.

mod chat;
mod editing;
mod setup;

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::*;

const REPOSITORY_ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The init.lua of a user without the plugin.
const CONFIG_WITHOUT_PLUGIN: &str = "vim.lsp.config('kairo', { cmd = { 'kairo', 'lsp' } }) vim.lsp.enable('kairo')";

struct Neovim<'a> {
    project: &'a Project,
    socket: PathBuf,
    _process: ChildProcess,
}

impl<'a> Neovim<'a> {
    /// Starts Neovim with this repository installed as a native package.
    fn start(project: &'a Project, files: &[&str]) -> Self {
        let package_directory = project.user_home.join(".config/nvim/pack/test/start");
        std::fs::create_dir_all(&package_directory).unwrap();
        let _ = std::os::unix::fs::symlink(REPOSITORY_ROOT, package_directory.join("kairo"));
        Self::with_config(project, "", files).wait_until_attached()
    }

    fn with_config(project: &'a Project, config: &str, files: &[&str]) -> Self {
        project.write(project.user_home.join(".config/nvim/init.lua"), config);
        let socket = project.home.join("nvim");
        let _ = std::fs::remove_file(&socket);
        let mut command = project.build_program_command(get_dependency_path("KAIRO_RIG_NVIM"));
        let process = ChildProcess::start(command.args(["--headless", "-n", "--listen"]).arg(&socket).args(files));
        wait_until("Neovim's socket", || socket.exists().then_some(()));
        let neovim = Self { project, socket, _process: process };
        neovim.wait_for("vim.v.vim_did_enter", "1");
        neovim
    }

    fn wait_until_attached(self) -> Self {
        self.wait_for("vim.fn.bufname() == '' or #vim.lsp.get_clients({ bufnr = 0 }) > 0", "true");
        self
    }

    #[track_caller]
    fn run_remote(&self, option: &str, argument: &str) -> String {
        let mut command = self.project.build_program_command(get_dependency_path("KAIRO_RIG_NVIM"));
        command.args(["--clean", "--headless", "--server"]).arg(&self.socket).args([option, argument]);
        ChildProcess::start(&mut command).wait().assert_success().stdout
    }

    /// `keys` uses Vim's key notation, such as `<Esc>`.
    fn send_keys(&self, keys: &str) {
        self.run_remote("--remote-send", keys);
    }

    fn run_command(&self, line: &str) {
        self.send_keys(&format!("<C-\\><C-n>:{line}<CR>"));
    }

    #[track_caller]
    fn evaluate_lua(&self, expression: &str) -> String {
        self.run_remote("--remote-expr", &format!("luaeval('tostring({})')", expression.replace('\'', "''")))
    }

    #[track_caller]
    fn wait_for(&self, expression: &str, expected: &str) -> String {
        let start = Instant::now();
        loop {
            let value = self.evaluate_lua(expression);
            if value.contains(expected) {
                return value;
            }
            assert!(
                start.elapsed() < WAIT_TIMEOUT,
                "no {expected:?} in {value:?}\n{}",
                self.evaluate_lua(MESSAGES_EXPRESSION)
            );
        }
    }

    /// Waits until a buffer or winbar in the current tab page contains `expected`.
    #[track_caller]
    fn wait_for_text(&self, expected: &str) -> String {
        let text = "vim.iter(vim.api.nvim_tabpage_list_wins(0)):map(function(window) \
            return vim.wo[window].winbar .. '\\n' .. vim.fn.join(vim.fn.getbufline(vim.fn.winbufnr(window), 1, '$'), '\\n') \
            end):join('\\n')";
        self.wait_for(text, expected)
    }

    #[track_caller]
    fn wait_for_message(&self, expected: &str) {
        self.wait_for(MESSAGES_EXPRESSION, expected);
    }

    #[track_caller]
    fn save_and_assert_text(&self, file: &str, text: &str) {
        self.run_command("wall");
        self.wait_for(&format!("vim.fn.getbufvar(vim.fn.bufadd('{file}'), '&modified')"), "0");
        assert_eq!(self.project.read(file), text);
    }
}

const MESSAGES_EXPRESSION: &str = "vim.fn.execute('messages')";

/// A callback error is only written to `:messages`, so check them at the end of every test.
impl Drop for Neovim<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let messages = self.evaluate_lua(MESSAGES_EXPRESSION);
            assert!(!messages.contains("traceback") && !messages.contains("ERROR"), "{messages}");
        }
    }
}
