//! Editor context: unsaved buffers, selections, diagnostics and input completion.

use kairo_protocol::sidecar::{CompleteInputParams, method};
use kairo_protocol::{Op, Prompt, Selection};

use crate::lsp::client::Editor;
use crate::support::*;

#[test]
fn selections_and_diagnostics_come_from_the_editor() {
    let files = [("a.py", "saved\n"), ("private.py", ""), (".env", ""), (".kairoignore", "private.py\n")];
    let project = Project::new(&files).script([say("Done.")]);
    let mut editor = Editor::with_plugin(&project);
    editor.open_with("a.py", "first\ntyped\nlast\n");
    editor.open_with(".env", "KEY=fake-marker-123\n");
    for (name, message) in [("a.py", "no such name"), ("private.py", "hidden-marker")] {
        let diagnostics = json!([{"line": 2, "severity": "error", "message": message}]);
        editor.notify("kairo/diagnostics", json!({"uri": editor.resolve_uri(name), "diagnostics": diagnostics}));
    }
    let select = |name, line| Selection { path: editor.resolve_uri(name), start_line: line, end_line: line };
    let selections = vec![select("a.py", 2), select(".env", 1)];
    let thread = editor.open_thread(None);
    editor.submit(&thread, Op::Prompt(Prompt { selections, ..Prompt::new("Fix @problems") })).unwrap();
    editor.wait_for_outcome(&thread, 1);
    let text = project.model.get_requests()[0].get_last_text();
    assert!(
        text.contains("2\ttyped") && text.contains("KEY=") && text.contains("a.py:2: error: no such name"),
        "{text}"
    );
    assert!(!text.contains("first") && !text.contains("-marker"), "{text}");
}

#[test]
fn completion_offers_commands_files_and_symbols_but_nothing_hidden() {
    let project = Project::new(&[
        (".kairo/commands/ship.md", "---\nargument-hint: [version]\n---\n# Ship it"),
        ("src/my cart.py", "def grand_total():\n    pass\n"),
        ("src/deep/cartography.py", ""),
        ("private/cart.py", "def grand_plan():\n    pass\n"),
        (".kairoignore", "private/\n"),
    ]);
    let mut editor = Editor::with_plugin(&project);
    let mut complete = |text: &str| {
        let response = editor.request::<method::CompleteInput>(CompleteInputParams { folder: None, text: text.into() });
        response.unwrap().candidates.into_iter().map(|candidate| candidate.insert).collect::<Vec<_>>()
    };
    assert_eq!(complete("/shi"), ["/ship "]);
    assert_eq!(complete("see @cart"), ["@src/deep/cartography.py ", "@\"src/my cart.py\" "]);
    assert_eq!(complete("see @\"src/my c"), ["@\"src/my cart.py\" "]);
    assert_eq!(complete("@src/")[..2], ["@src/deep/", "@\"src/my cart.py\" "]);
    assert_eq!(complete("@dif")[0], "@diff ");
    assert!(complete("me@cart").is_empty() && complete("@cart done").is_empty());
    let symbols = wait_until("the index", || Some(complete("@grand_")).filter(|candidates| !candidates.is_empty()));
    assert_eq!(symbols, ["@grand_total "]);
}
