//! Safety checks in `write_file` and `edit_file`.

use std::fs;

use serde_json::json;

use super::script::*;
use crate::support::*;

#[test]
fn an_edit_error_includes_the_context_for_a_retry() {
    let project = Project::new(&[("a.txt", "north = 1\nside = 0\nsouth = 1\nside = 0\n")]);
    let valid_edit = || edit("a.txt", "south = 1", "south = 1\neast = 3");
    let steps =
        [edit("a.txt", "side = 0", "side = 1"), edit("a.txt", "south = 7", "south = 2"), valid_edit(), valid_edit()];
    let results = run_turn(&project, &[], steps);
    assert_contains(&results[0], "at lines 2, 4");
    assert_contains(&results[1], "3\tsouth = 1\n");
    assert_contains(&results[2], " south = 1\n+east = 3\n");
    assert_contains(&results[3], "already applied");
    assert_eq!(project.read("a.txt"), "north = 1\nside = 0\nsouth = 1\neast = 3\nside = 0\n");
}

#[test]
fn only_a_fully_read_file_is_overwritten() {
    let project = Project::new(&[("a.txt", "one\r\ntwo\r\n")]);
    let first_line = call("read_file", json!({"path": "a.txt", "end_line": 1}));
    let results = run_turn(&project, &[], [write("a.txt", "1\n"), first_line, write("a.txt", "2\n"), read("a.txt")]);
    assert_contains(&results[0], "you have not read it");
    assert_contains(&results[2], "Read on from line 2");

    let stale_write = after_change(&project, "a.txt", "the user's\r\n", write("a.txt", "5\n"));
    let results = run_turn(&project, &[], [edit("a.txt", "one", "3"), write("a.txt", "4\n"), stale_write]);
    assert_contains(&results[1], "Wrote a.txt");
    assert_contains(&results[2], "has changed since you read it");
    assert_eq!(project.read("a.txt"), "the user's\r\n");

    run_turn(&project, &[], [read("a.txt"), write("a.txt", "6\n")]);
    assert_eq!(project.read("a.txt"), "6\r\n");
}

#[test]
fn placeholders_and_truncated_calls_are_not_written() {
    let text: String = (1..=300).map(|number| format!("step({number});\n")).collect();
    let project = Project::new(&[("a.js", &text)]);
    let start = &text[..text.find("step(21)").unwrap()];
    let steps = [
        read("a.js"),
        write("a.js", &format!("{start}// ... rest unchanged\n")),
        write("a.js", &format!("{start}[Lines 1-20 of 300; 280 more lines not shown. Read on with start_line=21.]\n")),
        call("write_file", json!(r#"{"path":"a.js","content":"step(1); ste"#)).cut_off(),
    ];
    let results = run_turn(&project, &[], steps);
    results[1..3].iter().for_each(|result| assert_contains(result, "is a placeholder"));
    assert_eq!(project.read("a.js"), text);

    run_turn(&project, &[], [write("a.js", &format!("// previous content\n{text}"))]);
    assert!(project.read("a.js").starts_with("// previous content\nstep(1);"));
}

#[test]
fn a_formatter_change_is_reported_and_preserved_by_the_next_edit() {
    let project = Project::new(&[("a.py", "x = 1\ny = 2\n")]);
    let second = after_change(&project, "a.py", "x = \"a\"\ny = 2\n", edit("a.py", "y = 2", "y = 3"));
    let results = run_turn(&project, &[], [read("a.py"), edit("a.py", "x = 1", "x = 'a'"), second]);
    assert!(!results[1].contains("changed after"));
    assert_contains(&results[2], "a.py changed after you last saw it");
    assert_eq!(project.read("a.py"), "x = \"a\"\ny = 3\n");
}

#[test]
fn a_syntax_error_is_reported_by_the_edit_that_introduced_it() {
    let project = Project::new(&[("a.rs", "fn a() {\n    b(1);\n}\nfn c() {}\n")]);
    let results = run_turn(&project, &[], [read("a.rs"), edit("a.rs", "b(1)", "b(1"), edit("a.rs", "fn c", "fn d")]);
    assert_contains(&results[1], "syntax error. Fix it next.\nline 2:");
    assert!(!results[2].contains("syntax error"), "{}", results[2]);

    project.write("a.py", "def a(n):\n    if n < 1:\n        return 0\n    return n\n");
    let results = run_turn(&project, &[], [read("a.py"), edit("a.py", "n < 1:", "n < 1")]);
    assert_contains(&results[1], "2\t    if n < 1");
    assert_eq!(results[1].matches("\nline ").count(), 1, "{}", results[1]);
}

#[test]
fn an_unencodable_character_is_rejected() {
    let project = Project::new(&[]);
    project.write("a.txt", b"caf\xE9 au lait\n");
    let results =
        run_turn(&project, &[], [edit("a.txt", "au lait", "→ noir"), edit("a.txt", "café au lait", "café crème")]);
    assert_contains(&results[0], "has no '→'");
    assert_eq!(fs::read(project.resolve_path("a.txt")).unwrap(), b"caf\xE9 cr\xE8me\n");
}

#[cfg(unix)]
#[test]
fn modes_and_symlinks_are_preserved_and_a_read_only_file_is_not_modified() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::new(&[("run.sh", "echo a\n"), ("fixed.txt", "a\n")]);
    for (path, mode) in [("run.sh", 0o750), ("fixed.txt", 0o444)] {
        fs::set_permissions(project.resolve_path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    symlink("run.sh", project.resolve_path("link")).unwrap();
    let results = run_turn(&project, &[], [edit("link", "echo a", "echo b"), edit("fixed.txt", "a", "b")]);
    assert!(project.resolve_path("link").is_symlink());
    assert_eq!(project.read("run.sh"), "echo b\n");
    assert_eq!(project.resolve_path("run.sh").metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_contains(&results[1], "read-only");
    assert_eq!(project.read("fixed.txt"), "a\n");
    assert_eq!(fs::read_dir(&project.dir).unwrap().count(), 3);
}

#[test]
fn a_syntax_breaking_edit_to_an_unread_file_is_rejected_with_an_excerpt() {
    let source = "fn a() {\n    b(1);\n}\n";
    let project = Project::new(&[("a.rs", source)]);
    assert_contains(
        &run_turn(&project, &[], [edit("a.rs", "b(1)", "b(1")])[0],
        "The code there is:\n1\tfn a() {\n2\t    b(1);",
    );
    assert_eq!(project.read("a.rs"), source);
}
