//! Real editors, each configured as documented in docs/ and launching `kairo` from `PATH`.

mod helix;
mod neovim;

use std::path::Path;

use crate::support::*;

const ADD_SOURCE: &str = "add() { echo $(($1 - $2)); }\n";
const ADD_TEST_SOURCE: &str = ". ./add.sh\n[ \"$(add 2 3)\" = 5 ] && echo passed\n";
const EMOJI_CRLF_SOURCE: &str = "s = '😀μ'\r\nif s:\r\n    print('😀', s+s)\r\nend = 1\r\n";

fn with_kairo_on_path(files: &[(&str, &str)], steps: impl IntoIterator<Item = Step>) -> Project {
    let binary_directory = Path::new(env!("CARGO_BIN_EXE_kairo")).parent().unwrap().to_owned();
    let inherited_path = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths([binary_directory].into_iter().chain(std::env::split_paths(&inherited_path))).unwrap();
    let mut project = Project::new(files).env("PATH", path).script(steps);
    for kind in ["CONFIG", "DATA", "STATE", "CACHE"] {
        project = project.without_env(&format!("XDG_{kind}_HOME"));
    }
    project
}

/// Returns steps that edit add.sh, write a test for it and run the test.
fn script_add_fix() -> [Step; 5] {
    [
        call("read_file", json!({"path": "add.sh"})),
        call("edit_file", json!({"path": "add.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"})),
        call("write_file", json!({"path": "tests/add.sh", "content": ADD_TEST_SOURCE})),
        call("run_terminal_command", json!({"command": "sh tests/add.sh"})),
        say("Fixed."),
    ]
}

fn enable_completion(project: Project, text: &str) -> Project {
    project.model.update_facts(|facts| facts.capabilities.push("insert".into()));
    project.model.set_default_step(say(text));
    project.config("roles.completion = 'scripted'")
}
