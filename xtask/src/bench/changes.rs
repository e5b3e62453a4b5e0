//! The cost of the change log: the latency of a turn's first command, storage growth, and a bulk rewrite with its undo.

use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::commands::{SANDBOX_MODES, create_command_step, run_script};
use super::measure::{collect_samples, measure, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::rigs::{DJANGO, Rigs};
use crate::shell::{Run, write_file};

const LARGE_PROJECT_FILE_COUNT: usize = 50_000;
const REWRITTEN_FILE_COUNT: usize = 10_000;
/// SQLite files grow by pages and reuse their write-ahead log, so growth is averaged over this many turns.
const GROWTH_TURN_COUNT: usize = 50;
/// Kairo does not trust the cached metadata of a file that was modified more recently than this.
const TIMESTAMP_MARGIN: Duration = Duration::from_secs(3);

pub fn run(bench: &Bench) -> Result<()> {
    let django = create_project(bench, 0)?;
    Command::new("cp").arg("-R").arg(Rigs::new()?.get(&DJANGO)?.join(".")).arg(&django.dir).run()?;
    print_header();
    measure_first_command(bench, &django, "Django", 50)?;
    measure_state_growth(&django, "Django")?;

    let large_project = create_project(bench, LARGE_PROJECT_FILE_COUNT)?;
    let label = format!("{LARGE_PROJECT_FILE_COUNT} files");
    measure_first_command(bench, &large_project, &label, 300)?;
    measure_state_growth(&large_project, &label)?;

    measure_bulk_rewrite(bench)
}

fn create_project(bench: &Bench, file_count: usize) -> Result<ScratchProject> {
    let scratch = bench.create_project(&[])?;
    // Otherwise a change would start the project's test suite.
    write_file(&scratch.get_kairo_home().join("config.toml"), "verify = false\n")?;
    for number in 0..file_count {
        write_file(&scratch.dir.join(format!("{}/{number}.txt", number / 50)), format!("note {number}\n"))?;
    }
    Ok(scratch)
}

/// Each sample is a new process. The warm-up run of `collect_samples` makes the project known.
fn measure_first_command(bench: &Bench, scratch: &ScratchProject, project: &str, target_millis: u32) -> Result<()> {
    std::thread::sleep(TIMESTAMP_MARGIN);
    for (mode, flags) in SANDBOX_MODES {
        let samples = collect_samples(bench.runs, || {
            let round_trip = measure_command(scratch, flags, "date +%s%N")?;
            let requests = scratch.model.get_requests();
            let result = requests[1].get_last_text();
            let nanoseconds = result.lines().find_map(|line| line.parse().ok());
            let nanoseconds = nanoseconds.with_context(|| format!("`date` printed no timestamp: {result}"))?;
            let requested = SystemTime::now() - requests[0].received.elapsed();
            Ok(((UNIX_EPOCH + Duration::from_nanos(nanoseconds)).duration_since(requested)?, round_trip))
        })?;
        print_times(
            &format!("First command starts, {mode}, {project} (target: under {target_millis} ms)"),
            samples.iter().map(|(start_delay, _)| *start_delay),
        );
        print_times(
            &format!("First command returns, {mode}, {project}"),
            samples.iter().map(|(_, round_trip)| *round_trip),
        );
    }
    Ok(())
}

fn measure_state_growth(scratch: &ScratchProject, project: &str) -> Result<()> {
    let initial_kib = measure_state_kib(scratch)?;
    for number in 0..GROWTH_TURN_COUNT {
        measure_command(scratch, &[], &format!("echo {number} >> changed.txt"))?;
    }
    let growth_kib = (measure_state_kib(scratch)? - initial_kib) / GROWTH_TURN_COUNT as f64;
    print_row(&format!("State directory before any change, {project}"), "MiB", [initial_kib / 1024.0]);
    print_row(&format!("Mean growth for a turn that changes one file, {project}"), "KiB", [growth_kib]);
    Ok(())
}

fn measure_state_kib(scratch: &ScratchProject) -> Result<f64> {
    let sizes = WalkDir::new(scratch.get_kairo_home()).into_iter().map(|entry| Ok(entry?.metadata()?.len()));
    Ok(sizes.sum::<Result<u64>>()? as f64 / 1024.0)
}

fn measure_bulk_rewrite(bench: &Bench) -> Result<()> {
    let (scratch, runs) = (create_project(bench, REWRITTEN_FILE_COUNT)?, bench.runs.min(5));
    // Each command writes new content, so that deduplication cannot skip storing it.
    let mut command_count = 0;
    let mut build_command_line = || {
        command_count += 1;
        format!("find . -name '*.txt' -exec sed -i -e 's/$/ {command_count}/' {{}} +")
    };
    let label = format!("Rewrite {REWRITTEN_FILE_COUNT} files");
    let bare_runs = collect_samples(runs, || {
        measure(Command::new("sh").args(["-c", &build_command_line()]).current_dir(&scratch.dir))
    })?;
    print_times(&format!("{label}, without Kairo"), bare_runs.iter().map(|run| run.wall));

    let read_first_file = || std::fs::read(scratch.dir.join("0/0.txt"));
    for (mode, flags) in SANDBOX_MODES {
        let samples = collect_samples(runs, || {
            let original = read_first_file()?;
            let command_time = measure_command(&scratch, flags, &build_command_line())?;
            let undo_time = measure(&mut scratch.build_command(&["undo"]))?.wall;
            ensure!(read_first_file()? == original, "`kairo undo` did not restore 0/0.txt");
            Ok((command_time, undo_time))
        })?;
        print_times(&format!("{label}, {mode}"), samples.iter().map(|(command_time, _)| *command_time));
        print_times(&format!("{label}, {mode}: `kairo undo`"), samples.iter().map(|(_, undo_time)| *undo_time));
    }
    Ok(())
}

/// Runs a turn of one command, and returns the time from the first model request to the one with its result.
fn measure_command(scratch: &ScratchProject, flags: &[&str], line: &str) -> Result<Duration> {
    run_script(scratch, flags, vec![create_command_step(line)])?;
    let requests = scratch.model.get_requests();
    Ok(requests[1].received - requests[0].received)
}
