//! `kairo scan`.

mod comments;
mod env;
mod javascript;
mod python;
mod rescan;
mod rust;

use kairo_watch::{Finding, FindingKind};

use crate::support::*;

fn run_scan(project: &Project) -> Vec<Finding> {
    serde_json::from_str(&project.run(&["scan", "--json"]).assert_success().stdout).unwrap()
}

/// Returns the findings of `kind`, formatted as `kairo scan` prints them.
fn format_findings(project: &Project, kind: FindingKind) -> Vec<String> {
    run_scan(project).iter().filter(|finding| finding.kind == kind).map(Finding::to_string).collect()
}

fn find_unused_files(files: &[(&str, &str)]) -> Vec<String> {
    let findings = run_scan(&Project::new(files)).into_iter();
    findings.filter(|finding| finding.kind == FindingKind::UnusedFile).map(|finding| finding.path).collect()
}

/// Returns each dangling import as `path:line import`.
fn find_dangling_imports(files: &[(&str, &str)]) -> Vec<String> {
    let lines = format_findings(&Project::new(files), FindingKind::DanglingImport);
    lines.iter().map(|line| line.replace(": The import", "").replace(" leads to no file", "")).collect()
}

#[test]
fn the_output_format_is_stable_and_ignored_files_are_excluded() {
    let project = Project::new(&[
        (".gitignore", "out/\n"),
        ("out/a.py", "# TODO: ignored\n"),
        ("node_modules/a/index.js", "// TODO: installed\n"),
        ("main.py", "x = 1\n# TODO: \u{1b}[31mone\n"),
        ("old stuff/b.py", "y = 2\n"),
        ("blob.py", "\0# TODO: binary\n"),
    ]);
    let printed: serde_json::Value =
        serde_json::from_str(&project.run(&["scan", "--json"]).assert_success().stdout).unwrap();
    let expected = serde_json::json!([
        {"kind": "todo", "path": "main.py", "line": 2, "message": "TODO:  [31mone"},
        {"kind": "unused_file", "path": "old stuff/b.py", "line": null, "message": "Nothing imports old stuff/b.py"},
    ]);
    assert_eq!(printed, expected);
    assert!(project.run(&["scan"]).assert_success().stdout.starts_with("main.py:2: TODO:"));
    assert_eq!(Project::new(&[]).run(&["scan", "--json"]).assert_success().stdout, "[]\n");
    assert!(project.model.get_requests().is_empty());
}
