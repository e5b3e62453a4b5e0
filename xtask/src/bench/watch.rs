//! The cost of the scanners and the watcher, on Django's source and during a build that writes to ignored directories.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use scripted_model::say;

use super::measure::{collect_samples, measure, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::rigs::server_process::create_loopback_client;
use crate::rigs::{DJANGO, Rigs};
use crate::shell::{Run, write_file};

const TOKEN: &str = "benchmark";
/// Long enough to include one timer tick.
const IDLE_DURATION: Duration = Duration::from_secs(305);
const IGNORED_DIRECTORY_COUNT: usize = 40_000;
const SOURCE_FILE_COUNT: usize = 200;

pub fn run(bench: &Bench) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "this benchmark reads /proc, so it needs Linux");
    let django = bench.create_project(&[])?;
    Command::new("cp").arg("-R").arg(Rigs::new()?.get(&DJANGO)?.join(".")).arg(&django.dir).run()?;
    let built = bench.create_project(&[(".gitignore", "build/\n")])?;
    for number in 0..SOURCE_FILE_COUNT {
        write_file(&built.dir.join(format!("src/{}/{number}.go", number % 20)), "package main\n")?;
    }
    (0..IGNORED_DIRECTORY_COUNT)
        .try_for_each(|number| fs::create_dir_all(get_ignored_directory(&built.dir, number)))?;
    commit_project(&django)?;
    commit_project(&built)?;

    print_header();
    let scans = collect_samples(bench.runs.min(5), || measure(&mut django.build_command(&["scan", "--json"])))?;
    print_times("Django: `kairo scan`, wall time", scans.iter().map(|scan| scan.wall));
    print_times("Django: `kairo scan`, CPU time", scans.iter().map(|scan| scan.cpu));

    let watchers =
        [("Django", WatchProcess::start(&django)?), ("40,000 ignored directories", WatchProcess::start(&built)?)];
    let before = watchers.iter().map(|(_, process)| process.read_usage()).collect::<Result<Vec<_>>>()?;
    simulate_build_during(&built.dir, || sleep(IDLE_DURATION))?;
    for ((name, process), (cpu, requests)) in watchers.iter().zip(before) {
        let (cpu_after, requests_after) = process.read_usage()?;
        let share = (cpu_after - cpu).as_secs_f64() / IDLE_DURATION.as_secs_f64() * 100.0;
        println!("| {name}: idle CPU | {share:.3}% | {share:.3}% |");
        print_row(&format!("{name}: idle memory"), "MiB", [process.read_resident_mib()?]);
        print_row(&format!("{name}: model requests while idle"), "requests", [(requests_after - requests) as f64]);
        print_row(&format!("{name}: directories watched"), "directories", [process.count_watches()? as f64]);
    }
    print_times("Django: from a save to its finding", watchers[0].1.time_saves(bench.runs)?);
    Ok(())
}

fn get_ignored_directory(project: &Path, number: usize) -> std::path::PathBuf {
    project.join(format!("build/{}/{}", number % 200, number % IGNORED_DIRECTORY_COUNT))
}

fn commit_project(scratch: &ScratchProject) -> Result<()> {
    let identity = ["-c", "user.name=Kairo", "-c", "user.email=kairo@example.com", "-c", "commit.gpgSign=false"];
    [&["init", "-q"][..], &["add", "."], &["commit", "-qnm", "Start"]].iter().try_for_each(|step| {
        Command::new("git").current_dir(&scratch.dir).args(identity).args(["-c", "gc.auto=0"]).args(*step).run()
    })
}

/// Writes about 100 files a second into the ignored directories.
fn simulate_build_during(project: &Path, wait: impl FnOnce()) -> Result<()> {
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let build = scope.spawn(|| {
            (0..).take_while(|_| !stop.load(Ordering::Relaxed)).try_for_each(|number| {
                sleep(Duration::from_millis(10));
                fs::write(get_ignored_directory(project, number).join("out.go"), "// TODO: generated\n")
            })
        });
        wait();
        stop.store(true, Ordering::Relaxed);
        Ok(build.join().expect("the build panicked")?)
    })
}

/// A `kairo watch` process that has completed its first tick. It is killed on drop.
struct WatchProcess<'a> {
    scratch: &'a ScratchProject,
    kairo: Child,
    url: String,
}

impl<'a> WatchProcess<'a> {
    fn start(scratch: &'a ScratchProject) -> Result<Self> {
        scratch.model.set_default_step(say(r#"{"action": "sleep"}"#));
        let mut command = scratch.build_command(&["watch", "--port", "0"]);
        let mut kairo = command.env("KAIRO_TOKEN", TOKEN).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(kairo.stdout.take().context("no stdout")?).lines();
        let mut process = Self { scratch, kairo, url: String::new() };
        process.url = lines.next().context("Kairo did not start")??.rsplit(' ').next().unwrap_or_default().into();
        std::thread::spawn(move || lines.count());
        let mut statuses = process.stream_statuses()?;
        statuses
            .find(|status| status.contains("\"nextTick\":") && !status.contains("\"nextTick\":null"))
            .context("no tick")?;
        Ok(process)
    }

    fn stream_statuses(&self) -> Result<impl Iterator<Item = String> + use<>> {
        let request = create_loopback_client().get(format!("{}/api/status/events", self.url));
        let body = request.header("Authorization", format!("Bearer {TOKEN}")).call()?.into_body();
        Ok(BufReader::new(body.into_reader()).lines().map_while(Result::ok))
    }

    /// From writing a TODO until the dashboard's stream has it.
    fn time_saves(&self, runs: usize) -> Result<Vec<Duration>> {
        let file = self.scratch.dir.join("django/db/models/query.py");
        let source = fs::read_to_string(&file)?;
        let mut statuses = self.stream_statuses()?;
        let mut number = 0;
        collect_samples(runs, || {
            // The tick that follows a save must not overlap the next one.
            sleep(Duration::from_secs(2));
            number += 1;
            let marker = format!("save number {number}.");
            let started = Instant::now();
            fs::write(&file, format!("{source}# TODO: {marker}\n"))?;
            statuses.find(|status| status.contains(&marker)).context("the status stream ended without the finding")?;
            Ok(started.elapsed())
        })
    }

    /// The CPU time of Kairo and its Git subprocesses, and the model request count.
    fn read_usage(&self) -> Result<(Duration, usize)> {
        let stat = self.read_proc_file("stat")?;
        let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(4);
        let clock_ticks = fields.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        Ok((Duration::from_millis(clock_ticks * 10), self.scratch.model.get_requests().len()))
    }

    fn read_resident_mib(&self) -> Result<f64> {
        let rollup = self.read_proc_file("smaps_rollup")?;
        let kib = rollup.split_whitespace().skip_while(|word| *word != "Rss:").nth(1);
        Ok(kib.context("no resident size")?.parse::<f64>()? / 1024.0)
    }

    fn count_watches(&self) -> Result<usize> {
        let descriptors = fs::read_dir(format!("/proc/{}/fdinfo", self.kairo.id()))?;
        let fd_infos = descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok());
        Ok(fd_infos.map(|text| text.matches("inotify wd:").count()).sum())
    }

    fn read_proc_file(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.kairo.id()))?)
    }
}

impl Drop for WatchProcess<'_> {
    fn drop(&mut self) {
        let _ = self.kairo.kill();
        let _ = self.kairo.wait();
    }
}
