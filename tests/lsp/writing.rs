//! Chat input completion and commit message generation.

use kairo_protocol::sidecar::*;

use super::client::Editor;
use super::*;

#[test]
fn commands_and_mentions_are_completed() {
    let project = Project::new(&[("src/ledger.py", "")]);
    let mut editor = Editor::with_plugin(&project);
    for (text, expected) in [("/un", "/undo"), ("/expl", "/explore"), ("Why is @ledg", "@src/ledger.py")] {
        let params = CompleteInputParams { folder: None, text: text.into() };
        assert_eq!(editor.request::<method::CompleteInput>(params).unwrap().candidates[0].insert.trim(), expected);
    }
}

#[test]
fn a_commit_message_request_covers_every_staged_file_and_contains_no_secret() {
    let lockfile = (0..20_000).map(|line| format!("package {line}\n")).collect::<String>();
    let files =
        [("a.lock", &*lockfile), (".env", "KEY=fake-marker-123\n"), ("z.py", "staged = 1\n"), ("y.py", "loose")];
    let project = Project::new(&files).script([say("<think>Hm.</think>```\nAdd z\n\nIt is needed.\n```")]);
    let git = |arguments: &[&str]| {
        ChildProcess::start(project.build_program_command("git").args(arguments)).wait().assert_success()
    };
    let mut editor = Editor::with_plugin(&project);
    let mut message =
        || editor.request::<method::CommitMessage>(FolderParams::default()).map(|response| response.message);
    assert!(message().unwrap_err().contains("not in a Git repository"));
    git(&["init"]);
    assert!(message().unwrap_err().contains("nothing is staged"));

    git(&["add", "a.lock", ".env", "z.py"]);
    assert_eq!(message().unwrap(), "Add z\n\nIt is needed.");
    let prompt = project.model.get_requests()[0].get_last_text();
    assert!(prompt.contains("+staged = 1") && !prompt.contains("loose") && !prompt.contains("fake-marker"));
    assert!(prompt.len() < 25_000);
}
