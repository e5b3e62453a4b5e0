//! Everything that `cargo xtask test` runs, quickest first.

use super::Action::*;
use super::{Suite, define_suite};
use crate::rigs::*;
use crate::{codegen, demo, eval, nvim, vscode};

/// Each suite has a name, its test dependencies, and an action.
#[rustfmt::skip]
pub const SUITES: &[Suite] = &[
    define_suite("fmt", &[], Cargo(&["fmt", "--all", "--check"])),
    define_suite("codegen", &[], Function(|_| codegen::check())),
    define_suite("clippy", &[], Cargo(&["clippy", "--workspace", "--all-targets", "--locked", "--", "-D", "warnings"])),
    define_suite("rust", &[PYTHON, NPM], Cargo(&["test", "--workspace", "--no-fail-fast"])),
    define_suite("no-forgotten-tests", &[], Function(|_| super::action::check_ignored_tests_have_suites())),
    define_suite("terminal", &[TMUX], Ignored("terminal::")),
    #[cfg(target_os = "linux")]
    define_suite("sandboxed-runners", &[NPM, PYTEST, GO, POSTGRES], Ignored("safety::runners::")),
    define_suite("mcp-lint", &[NPM], Npm("tests/mcp", "lint")),
    define_suite("mcp-official", &[NPM, PYTHON], NpmWithKairo("tests/mcp", "test")),
    define_suite("mcp-browser", &[NPM, CHROMIUM], NpmWithKairo("tests/mcp", "test:browser")),
    define_suite("acp-lint", &[NPM], Npm("tests/acp", "lint")),
    define_suite("acp", &[NPM], NpmWithKairo("tests/acp", "test")),
    define_suite("sdk-lint", &[NPM], Npm("sdk", "lint")),
    define_suite("sdk-python-lint", &[RUFF, MYPY], Function(crate::sdk::lint_python)),
    define_suite("sdk-test", &[NPM, PYTHON, CHROMIUM], NpmWithKairo("sdk", "test")),
    define_suite("demo", &[], Function(|_| demo::check())),
    define_suite("archive", &[], Function(|_| crate::dist::check())),
    define_suite("workflows", &[ACTIONLINT], Program(ACTIONLINT, &[])),
    define_suite("eval", &[PYTHON, NPM], Function(eval::check)),
    define_suite("embeddings", &[OLLAMA, EMBEDDING_MODELS], Ignored("search::embeddings::")),
    define_suite("neovim-lint", nvim::LINT_DEPENDENCIES, Function(nvim::lint)),
    define_suite("neovim-editor", &[NVIM], Ignored("editors::neovim::")),
    define_suite("helix", &[HELIX, TMUX], Ignored("editors::helix::")),
    define_suite("watcher-lint", &[NPM], Npm("tests/watcher-rigs", "lint")),
    define_suite("watcher-github", &[NPM], NpmWithKairo("tests/watcher-rigs", "github")),
    define_suite("watcher-dashboard", &[NPM, CHROMIUM], NpmWithKairo("tests/watcher-rigs", "dashboard")),
    #[cfg(target_os = "linux")]
    define_suite("watcher-desktop", &[NPM, XVFB, XDOTOOL, DBUS, DUNST], NpmWithKairo("tests/watcher-rigs", "desktop")),
    define_suite("chat-templates", &[LLAMA_SERVER, GGUF, CHAT_TEMPLATES], Ignored("chat_templates::")),
    define_suite("real-servers", &[OLLAMA, OLLAMA_MODELS, LLAMA_SERVER, GGUF], Ignored("real_servers::")),
    define_suite("vscode-lint", vscode::BUILD_DEPENDENCIES, NpmAfter(vscode::create_lint_command)),
    define_suite("vscode-editor", vscode::TEST_DEPENDENCIES, NpmAfter(vscode::create_test_command)),
];

/// Ignored tests that no suite runs, because they need an external data file.
pub const EXTERNAL_DATA_TESTS: &[&str] = &["edits::matching::given_cases_pass_through_edit_file"];
