//! The offline model that `--mock` selects.

use super::*;

#[test]
fn the_mock_model_reads_any_project_and_identifies_itself_as_scripted() {
    let project = Project::new(&[("README.md", "# Notes\n"), ("a.txt", "alpha\n")]).config("routing = 'model'");
    let output = project.run(&["--mock", "--json", "add a feature"]).assert_success();
    assert_eq!(collect_tool_subjects(&output).last().unwrap(), "README.md");
    let answer = project.run(&["--mock", "add a feature"]).assert_success().stdout;
    assert!(answer.contains("scripted") && answer.contains("a.txt"), "{answer}");
    assert!(output.get_outcome().files_modified.is_empty() && project.model.get_all_requests().is_empty());
}

#[test]
fn the_mock_model_fixes_the_failing_test_in_the_demo_project() {
    let project = Project::new(&[
        ("Cargo.toml", include_str!("../../xtask/demo/Cargo.toml.in")),
        ("src/lib.rs", include_str!("../../xtask/demo/src/lib.rs")),
    ]);
    let output = project.run(&["--mock", "--yes", "--json", "Make the failing test pass."]).assert_success();
    assert!(get_final_answer(&output).contains("the tests pass"), "{}", get_final_answer(&output));
    assert_eq!(output.get_outcome().files_modified, ["Cargo.lock", "src/lib.rs"]);
}
