//! Very large files and input: results report truncation, and errors name the limit that was exceeded.

use super::*;

#[test]
fn a_long_line_a_binary_and_a_long_file_return_bounded_results_with_a_notice() {
    for user in list_users() {
        let long: String = (1..=5000).map(|number| format!("é {number}\n")).collect();
        let wide = format!("{0}needle{0}\n", "é".repeat(500_000));
        let project = Project::new(&[("long.txt", &long), ("wide.js", &wide)]);
        project.write("a.bin", [0, 159, 146, 150].repeat(100_000));
        let search = call("search_code", json!({"query": "needle", "regex": true}));
        let turn = user.run_turn(&project, &[], [search, read("wide.js"), read("a.bin"), read("long.txt")]);
        turn.assert_result_contains(0, "éneedleé")
            .assert_result_contains(2, "not a text file")
            .assert_result_contains(3, "é 1000\n")
            .assert_result_contains(3, "start_line=1001");
        for result in &turn.results {
            assert!(result.len() < 17_000 && !result.contains('\u{fffd}'), "{result}");
        }
        assert_eq!(project.model.get_requests()[4].get_last_text(), turn.results[3]);
    }
}

#[test]
fn input_over_a_limit_is_rejected_with_the_limit_in_the_message() {
    let project = Project::new(&[]);
    fs::File::create(project.resolve_path("huge")).unwrap().set_len(1 << 30).unwrap();
    let nested_evals = (0..10).fold("true".to_owned(), |inner, _| format!("eval {inner}"));
    let turn = User::Current.run_turn(&project, &[], [read("huge"), shell(&nested_evals)]);
    assert!(turn.assert_result_contains(0, "up to 32 MiB").questions[0].text.contains("too deeply"));

    let output = project.run_with_stdin(&["-"], "a".repeat(9 << 20)).assert_exit_code(2);
    assert!(output.stderr.contains("8 MiB"), "{output}");
    project.write(".kairo/config.toml", "#".repeat(2 << 20));
    assert!(project.run(&["trust"]).stderr.contains("1 MiB a file"));
}
