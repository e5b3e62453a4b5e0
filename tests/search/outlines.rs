//! Reading a long file without a line range returns its first lines and its outline.

use super::*;

fn generate_functions(count: usize) -> String {
    let body = "    total = first + second\n".repeat(8);
    (0..count).map(|number| format!("def step_{number}(first, second):\n{body}\n")).collect()
}

#[test]
fn reading_a_long_file_returns_its_outline_and_the_next_start_line() {
    let project = Project::new(&[("short.py", &generate_functions(5)), ("long.py", &generate_functions(150))]);
    project.write("vast.py", generate_functions(3_000));
    project.write("long.log", "a line\n".repeat(3_000));
    let read = |path: &str| call("read_file", json!({"path": path}));
    let range_read = call("read_file", json!({"path": "long.py", "start_line": 1491, "end_line": 1499}));
    project.model.update_facts(|facts| facts.window = 128_000);
    let results =
        run_tool_calls(&project, [read("short.py"), read("long.py"), range_read, read("vast.py"), read("long.log")]);
    assert!(!results[0].contains('['), "{}", results[0]);
    for expected in ["1\tdef step_0(", "start_line=", "\n1491-1499 def step_149(first, second)\n"] {
        assert!(results[1].contains(expected), "{}", results[1]);
    }
    assert!(results[2].starts_with("1491\tdef step_149") && !results[2].contains("Outline"), "{}", results[2]);
    assert!(results[3].contains("more definitions") && results[3].len() < 16_000, "{}", results[3]);
    assert!(results[4].contains("start_line=1001") && !results[4].contains("Outline"), "{}", results[4]);
}
