//! The code index on Django's source and on 50,000 files: build time, query latency, and overhead in a task.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use scripted_model::{Script, Step, call, computed, say};
use serde_json::json;
use walkdir::WalkDir;

use super::measure::{collect_samples, measure, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::rigs::{RIPGREP, Rigs, release};
use crate::shell::write_file;

const DJANGO: &str = "Django==4.1.4";
const LARGE_PROJECT_FILE_COUNT: usize = 50_000;
const LINES_PER_FILE: usize = 100;
const QUERIES: [&str; 4] = [
    "get_object_or_404",
    "where is the session cookie signed and checked?",
    "Ordering by a related field gives the wrong direction\nWith `ordering = ['-pk']` on the parent model, \
     Child.objects.all() returns its rows in ascending order. I expected the query to sort them in descending order.",
    "Traceback (most recent call last):\n  File \"/srv/django/urls/base.py\", line 88, in reverse\n\
     django.urls.exceptions.NoReverseMatch: Reverse for 'detail' with no arguments not found",
];
const PATTERNS: [&str; 3] = ["get_object_or_404", r"def \w+_cookie\(", r"class \w+\(.*Error\)"];
/// The pause after a first search, in which the index starts to watch for changes.
const WATCH_START_DELAY: Duration = Duration::from_secs(2);

pub fn run(bench: &Bench) -> Result<()> {
    let rigs = Rigs::new()?;
    let (source, ripgrep) = (release::install_wheel(&rigs, DJANGO)?, rigs.get(&RIPGREP)?);
    let (django, mut lines) = (bench.create_project(&[])?, Vec::new());
    for file in WalkDir::new(&source).sort_by_file_name().into_iter().flatten().filter(|entry| entry.path().is_file()) {
        let bytes = fs::read(file.path())?;
        if file.path().extension().is_some_and(|extension| extension == "py") {
            lines.extend(String::from_utf8_lossy(&bytes).lines().map(|line| format!("{line}\n")));
        }
        write_file(&django.dir.join(file.path().strip_prefix(&source)?), bytes)?;
    }
    print_header();
    measure_project(bench, &django, "Django", bench.runs.min(5), &ripgrep)?;

    let large_project = bench.create_project(&[])?;
    for (number, chunk) in lines.chunks(LINES_PER_FILE).cycle().take(LARGE_PROJECT_FILE_COUNT).enumerate() {
        // Unique names make the vocabulary grow, as in a real project.
        let text = chunk.concat().replace("def ", &format!("def v{number}_"));
        write_file(&large_project.dir.join(format!("p{}/m{}/f{number}.py", number / 1_000, number / 20)), text)?;
    }
    measure_project(bench, &large_project, "50,000 files", 1, &ripgrep)
}

fn measure_project(
    bench: &Bench,
    scratch: &ScratchProject,
    name: &str,
    cold_runs: usize,
    ripgrep: &Path,
) -> Result<()> {
    let first_request = || {
        scratch.model.load_script(Script { steps: vec![say("Done.")], ..Script::default() });
        let run = measure(&mut scratch.build_command(&[QUERIES[2]]))?;
        Ok(scratch.model.get_requests()[0].received - run.started)
    };
    print_times(&format!("{name}: start to first request, no index"), collect_samples(bench.runs, first_request)?);

    let search = || scratch.build_command(&["search", QUERIES[1]]);
    let cold = collect_samples(cold_runs, || measure(search().env("KAIRO_HOME", tempfile::tempdir()?.path())))?;
    print_times(&format!("{name}: cold index, wall time"), cold.iter().map(|run| run.wall));
    print_times(&format!("{name}: cold index, CPU time"), cold.iter().map(|run| run.cpu));
    print_row(&format!("{name}: cold index, peak memory"), "MiB", cold.iter().map(|run| run.peak_mib));
    print_times(
        &format!("{name}: `kairo search`, indexed"),
        collect_samples(bench.runs, || Ok(measure(&mut search())?.wall))?,
    );
    print_times(&format!("{name}: start to first request, indexed"), collect_samples(bench.runs, first_request)?);

    // Each call differs, or the task would be stopped as a loop.
    let query = |number: usize| format!("{}{}", QUERIES[number % QUERIES.len()], " ".repeat(number));
    let queries = (0..bench.runs).map(|number| call("search_code", json!({"query": query(number)})));
    print_times(&format!("{name}: warm query"), time_calls(scratch, queries, |_| ".py:".to_owned())?);

    let word = |number: usize| format!("zeppelin{number}x");
    let changes = (0..bench.runs).map(|number| {
        let (path, text) = (scratch.dir.join("changed.py"), format!("def {}():\n    pass\n", word(number)));
        computed(move |_| {
            let filler = "\n\ndef other(first, second):\n    return first + second\n".repeat(100);
            fs::write(&path, format!("{text}{filler}")).expect("the scratch project is writable");
            call("search_code", json!({"query": word(number)}))
        })
    });
    let update_times = time_calls(scratch, changes, |number| format!("def {}", word(number)))?;
    print_times(&format!("{name}: change a file and find it"), update_times);

    let pattern = |number: usize| format!("{}|absent{number}", PATTERNS[number % PATTERNS.len()]);
    let greps = (0..bench.runs).map(|number| call("search_code", json!({"query": pattern(number), "regex": true})));
    print_times(&format!("{name}: regex search"), time_calls(scratch, greps, |_| ".py:".to_owned())?);
    let by_ripgrep = (0..bench.runs).map(|number| {
        let started = std::time::Instant::now();
        let output = Command::new(ripgrep).args(["--hidden", "-n", &pattern(number)]).arg(&scratch.dir).output()?;
        ensure!(output.status.success(), "ripgrep found nothing");
        Ok(started.elapsed())
    });
    print_times(&format!("{name}: the same with ripgrep"), by_ripgrep.collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// The time from each model request to the next around these calls, in one running Kairo.
fn time_calls(
    scratch: &ScratchProject,
    calls: impl Iterator<Item = Step>,
    expected: impl Fn(usize) -> String,
) -> Result<Vec<Duration>> {
    let delay_step = computed(|_| {
        std::thread::sleep(WATCH_START_DELAY);
        call("search_code", json!({"query": "settle", "regex": true}))
    });
    let warm_up = [call("search_code", json!({"query": "warm up"})), delay_step];
    let skipped = warm_up.len();
    scratch.model.load_script(Script {
        steps: warm_up.into_iter().chain(calls).chain([say("Done.")]).collect(),
        ..Script::default()
    });
    scratch.model.update_facts(|facts| facts.window = 1_000_000);
    let config = "max_steps = 1000\n[ollama]\ncontext_window = 1000000\n";
    write_file(&scratch.root.path().join("kairo/config.toml"), config)?;
    measure(&mut scratch.build_command(&["Look around."]))?;
    let requests = scratch.model.get_requests();
    let steps = requests[skipped..].windows(2).enumerate().map(|(number, pair)| {
        ensure!(
            pair[1].get_last_text().contains(&expected(number)),
            "unexpected search result: {}",
            pair[1].get_last_text()
        );
        Ok(pair[1].received - pair[0].received)
    });
    steps.collect()
}
