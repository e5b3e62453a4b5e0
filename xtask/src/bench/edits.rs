//! The latency of `edit_file` on large files, and of a regex search in a large project.

use std::time::Duration;

use anyhow::{Result, ensure};
use scripted_model::{Script, Step, call, say};
use serde_json::json;

use super::measure::{collect_samples, measure, print_header, print_times};
use super::{Bench, ScratchProject};
use crate::shell::write_file;

const TREE_FILES: usize = 50_000;

pub fn run(bench: &Bench) -> Result<()> {
    type Line = fn(usize) -> String;
    let shapes: [(&str, Line); 3] = [
        ("varied", |n| format!("{}total_{} = weigh(crate_{n}, {});\n", "    ".repeat(n % 4), n % 97, n * 7919 % 1000)),
        ("near-identical", |n| format!("    register(handlers, \"route\", {n});\n")),
        ("identical", |_| "    register(handlers, \"route\", 0);\n".to_owned()),
    ];
    print_header();
    for (shape, line) in shapes {
        for lines in [20_000, 200_000] {
            let scratch = bench.create_project(&[("a.txt", &(0..lines).map(line).collect::<String>())])?;
            let block = |middle: &str| {
                let around = |rows: std::ops::Range<usize>| rows.map(|row| line(lines / 2 + row)).collect::<String>();
                format!("{}{middle}\n{}", around(0..10), around(11..20))
            };
            let edit = json!({"path": "a.txt", "old_text": block("absent(1);"), "new_text": block("absent(2);")});
            let times = collect_samples(bench.runs, || {
                measure_step(&scratch, call("edit_file", edit.clone()), "closest lines")
            })?;
            print_times(&format!("A miss in {lines} {shape} lines"), times);
        }
    }

    let text: String = (0..20_000).map(shapes[0].1).collect();
    let scratch = bench.create_project(&[])?;
    let hits = collect_samples(bench.runs, || {
        write_file(&scratch.dir.join("a.txt"), &text)?;
        let edit = json!({"path": "a.txt", "old_text": "crate_10000,", "new_text": "barrel,"});
        measure_step(&scratch, call("edit_file", edit), "barrel")
    })?;
    print_times("An edit in 20000 lines, recorded and synced", hits);

    for number in 0..TREE_FILES {
        write_file(&scratch.dir.join(format!("{}/{number}.txt", number / 50)), format!("note {number}\n"))?;
    }
    let search = || call("search_code", json!({"query": "note 4999\\d", "regex": true}));
    let searches = collect_samples(bench.runs, || measure_step(&scratch, search(), "49999.txt"))?;
    print_times(&format!("A regex search of {TREE_FILES} files"), searches);
    Ok(())
}

/// The time from the request that is answered with `step` to the request that contains its result.
fn measure_step(scratch: &ScratchProject, step: Step, expected: &str) -> Result<Duration> {
    scratch.model.load_script(Script { steps: vec![step, say("Done.")], ..Script::default() });
    measure(&mut scratch.build_command(&["--yes", "Work."]))?;
    let requests = scratch.model.get_requests();
    let result = requests[1].get_last_text();
    ensure!(result.contains(expected), "the tool result does not contain `{expected}`: {result}");
    Ok(requests[1].received - requests[0].received)
}
