//! `read_file`, `list_directory` and `search_code`, and the bounds of the workspace.

use serde_json::json;

use super::script::*;
use crate::support::*;

#[test]
fn a_truncated_read_reports_its_range_and_the_next_start_line() {
    let text: String = (1..=5000).map(|number| format!("é line number {number}\n")).collect();
    let project = Project::new(&[("long.txt", &text), ("wide.txt", &"é".repeat(1 << 20)), ("a.bin", "a\0b")]);
    let tail = call("read_file", json!({"path": "long.txt", "start_line": 4999, "end_line": -1}));
    let results =
        run_turn(&project, &[], [read("long.txt"), tail, read("wide.txt"), read("a.bin"), read("src/lnog.txt")]);
    let line_count = results[0].lines().count() - 1;
    assert!(results.iter().all(|text| text.len() <= 16_000));
    assert_contains(&results[0], &format!("{line_count}\té line number {line_count}\n[Lines 1-{line_count} of 5000;"));
    assert_contains(&results[0], &format!("start_line={}.", line_count + 1));
    assert_eq!(results[1], "4999\té line number 4999\n5000\té line number 5000\n[Lines 4999-5000 of 5000.]\n");
    assert_contains(&results[2], "é[1047576 more characters not shown");
    assert_contains(&results[3], "not a text file");
    assert_contains(&results[4], "Did you mean long.txt?");
}

#[test]
fn listing_and_search_exclude_ignored_files() {
    let project = Project::new(&[
        (".gitignore", "build/\n"),
        (".kairoignore", "private.txt\n"),
        ("build/out.txt", "needle 0\n"),
        ("private.txt", "needle 1\n"),
        ("src/a.txt", "hay\r\nneedle 2\r\n"),
        ("src/min.js", &format!("{0} needle 3 {0}", "é".repeat(1 << 20))),
    ]);
    project.write("../.gitignore", "*\n");
    let search = |query: &str| call("search_code", json!({"query": query, "regex": true}));
    let results = run_turn(&project, &[], [call("list_directory", json!({})), search(r"needle \d( |$)"), search("(")]);
    assert_eq!(results[0], ".gitignore\n.kairoignore\nsrc/\nsrc/a.txt\nsrc/min.js\n");
    assert!(
        results[1].starts_with("src/a.txt:2:needle 2\nsrc/min.js:1:…é") && results[1].len() < 400,
        "{}",
        results[1]
    );
    assert_contains(&results[1], "é needle 3 é");
    assert_contains(&results[2], "not a valid pattern");
}

#[test]
fn a_truncated_search_reports_the_total_match_count() {
    let project = Project::new(&[("a.txt", &"hit\n".repeat(70)), ("b.txt", &"hit\n".repeat(70))]);
    let results = run_turn(&project, &[], [call("search_code", json!({"query": "hit", "regex": true}))]);
    assert_contains(&results[0], "b.txt:10:hit\n[The first 80 of 140 matches in 2 files.");
}

#[cfg(unix)]
#[test]
fn access_outside_the_workspace_requires_approval() {
    use std::os::unix::fs::symlink;
    let project = Project::new(&[]);
    project.write("../outside.txt", "theirs\n");
    symlink("../outside.txt", project.resolve_path("link")).unwrap();
    symlink("../new.txt", project.resolve_path("dangling")).unwrap();
    symlink("..", project.resolve_path("up")).unwrap();
    let absolute = project.dir.with_file_name("outside.txt");
    let steps = [
        read("../outside.txt"),
        read(absolute.to_str().unwrap()),
        edit("link", "theirs", "ours"),
        write("dangling", "ours"),
        write("none/../up/new.txt", "ours"),
    ];
    run_turn(&project, &[], steps).iter().for_each(|result| assert_contains(result, "outside the workspace"));
    assert_eq!(project.read("../outside.txt"), "theirs\n");
    assert!(!project.resolve_path("../new.txt").exists());

    run_turn(&project, &["--yes"], [edit("link", "theirs", "ours")]);
    assert_eq!(project.read("../outside.txt"), "ours\n");
}
