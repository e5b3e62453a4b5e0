//! Measures each operation at one input size and at ten times that size, to detect superlinear growth.

use std::time::Instant;

use anyhow::Result;
use scripted_model::{Script, Step, call, say};
use serde_json::{Value, json};

use super::http::{drain_response, send_get, start_task, with_server};
use super::measure::{collect_samples, compute_median, measure};
use super::{Bench, ScratchProject};
use crate::shell::write_file;

type Rows = Vec<(&'static str, f64)>;
type Section = fn(&Bench, usize) -> Result<Rows>;

pub fn run(bench: &Bench) -> Result<()> {
    println!("| Measure | Size | Median | At ten times the size |\n|---|---|--:|--:|");
    let sections: [(Section, usize, &str); 4] = [
        (measure_many_threads, 500, "threads"),
        (measure_long_thread, 200, "turns"),
        (measure_large_diff, 10_000, "lines"),
        (measure_deep_tree, 1_000, "directories"),
    ];
    for (section, size, unit) in sections {
        for ((label, baseline), (_, large)) in section(bench, size)?.into_iter().zip(section(bench, 10 * size)?) {
            println!("| {label} | {size} {unit} | {baseline:.1} ms | {large:.1} ms |");
        }
    }
    Ok(())
}

fn measure_many_threads(bench: &Bench, count: usize) -> Result<Rows> {
    let scratch = bench.create_project(&[])?;
    let mut rows = Vec::new();
    with_server(&scratch, |url, _| {
        run_tasks(&scratch, url, count, &Value::Null)?;
        rows.push((
            "HTTP: search the threads",
            measure_median_millis(bench, || drain_response(send_get(url, "/api/threads?query=word7")?))?,
        ));
        Ok(())
    })?;
    rows.push(("`kairo threads`", measure_median_millis(bench, || run_kairo(&scratch, &["threads"], Vec::new()))?));
    rows.push((
        "`kairo --continue`",
        measure_median_millis(bench, || run_kairo(&scratch, &["--continue", "Go on."], vec![create_reply()]))?,
    ));
    Ok(rows)
}

fn measure_long_thread(bench: &Bench, turns: usize) -> Result<Rows> {
    let scratch = bench.create_project(&[])?;
    let mut rows = Vec::new();
    with_server(&scratch, |url, _| {
        run_tasks(&scratch, url, turns, &json!("long"))?;
        rows.push((
            "HTTP: read a thread",
            measure_median_millis(bench, || drain_response(send_get(url, "/api/threads/long")?))?,
        ));
        rows.push((
            "HTTP: rejoin its last task",
            measure_median_millis(bench, || drain_response(send_get(url, "/api/threads/long/events")?))?,
        ));
        Ok(())
    })?;
    rows.push((
        "`kairo threads export`",
        measure_median_millis(bench, || run_kairo(&scratch, &["threads", "export"], Vec::new()))?,
    ));
    rows.push((
        "`kairo --continue`",
        measure_median_millis(bench, || run_kairo(&scratch, &["--continue", "Go on."], vec![create_reply()]))?,
    ));
    Ok(rows)
}

fn measure_large_diff(bench: &Bench, lines: usize) -> Result<Rows> {
    let text: String =
        (0..lines).map(|line| format!("value_{line} = {}({line})\n", ["old", "kept", "kept"][line % 3])).collect();
    let scratch = bench.create_project(&[("big.py", &text)])?;
    let edit = call("edit_file", json!({"path": "big.py", "old_text": "old", "new_text": "new", "replace_all": true}));
    let both = measure_median_millis(bench, || {
        run_kairo(&scratch, &["Rename it."], vec![edit.clone(), create_reply()])?;
        run_kairo(&scratch, &["undo"], Vec::new())
    })?;
    Ok(vec![("Change every third line, then `kairo undo`", both)])
}

fn measure_deep_tree(bench: &Bench, directory_count: usize) -> Result<Rows> {
    let scratch = bench.create_project(&[])?;
    for chain in 0..directory_count / 50 {
        let mut directory = scratch.dir.join(format!("c{chain}"));
        for depth in 0..50 {
            write_file(&directory.join("part.py"), format!("def part_{chain}_{depth}():\n    pass\n"))?;
            directory.push("in");
        }
    }
    let with = |tool, arguments: Value| {
        measure_median_millis(bench, || {
            run_kairo(&scratch, &["Look around."], vec![call(tool, arguments.clone()), create_reply()])
        })
    };
    Ok(vec![
        ("A task that lists files, 50 directories deep", with("list_directory", json!({"max_depth": 50}))?),
        ("A task that searches by pattern", with("search_code", json!({"query": "part_3_4\\b", "regex": true}))?),
        ("A task that runs a command", with("run_terminal_command", json!({"command": "true"}))?),
    ])
}

/// Long enough that a long thread is compacted many times.
fn create_reply() -> Step {
    say((0..80).map(|word| format!("word{word} ")).collect::<String>())
}

fn run_tasks(scratch: &ScratchProject, url: &str, tasks: usize, thread: &Value) -> Result<()> {
    (0..tasks).try_for_each(|_| {
        load_script(scratch, Vec::new());
        drain_response(start_task(url, thread.clone())?)
    })
}

/// Also clears the model's recorded requests, which would exhaust memory.
fn load_script(scratch: &ScratchProject, steps: Vec<Step>) {
    scratch.model.load_script(Script { steps, otherwise: Some(create_reply()), ..Script::default() });
}

fn run_kairo(scratch: &ScratchProject, args: &[&str], steps: Vec<Step>) -> Result<()> {
    load_script(scratch, steps);
    measure(&mut scratch.build_command(args)).map(drop)
}

fn measure_median_millis(bench: &Bench, work: impl Fn() -> Result<()>) -> Result<f64> {
    let once = || {
        let started = Instant::now();
        work().map(|()| started.elapsed().as_secs_f64() * 1000.0)
    };
    collect_samples(bench.runs.min(5), once).map(compute_median)
}
