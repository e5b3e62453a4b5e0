//! Concurrent tasks through `kairo serve`, with and without stalled clients.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use scripted_model::say;
use serde_json::{Value, json};

use super::measure::{collect_samples, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::rigs::server_process::create_loopback_client;

const THREAD_COUNT: usize = 200;
const REPLY_WORD_COUNT: usize = 300;
const STALLED_CLIENTS: usize = 10;
const TOKEN: &str = "benchmark";

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.create_project(&[("README.md", "Nothing here.\n")])?;
    with_server(&scratch, |url, process_id| {
        let reply: String = (0..REPLY_WORD_COUNT).map(|word| format!("w{word} ")).collect();
        let runs = bench.runs.min(5);
        print_header();
        scratch.model.set_default_step(say(&reply));
        print_times("One task, start to end", collect_samples(bench.runs, || run_concurrent_tasks(url, 1, &reply))?);
        print_times(
            &format!("{THREAD_COUNT} tasks at once, {REPLY_WORD_COUNT} deltas each"),
            collect_samples(runs, || run_concurrent_tasks(url, THREAD_COUNT, &reply))?,
        );

        print_peak_memory("Peak memory so far", process_id);

        // Each stalled client is sent far more than the socket buffer holds.
        scratch.model.set_default_step(say((0..20_000).map(|word| format!("{word:0200} ")).collect::<String>()));
        let mut stalled = Vec::new();
        for number in 0..STALLED_CLIENTS {
            let thread = json!(format!("stalled-{number}"));
            let mut stream = BufReader::new(start_task(url, thread.clone())?);
            stream.by_ref().lines().find(|line| line.as_ref().is_ok_and(|line| line.contains("textDelta")));
            drain_response(send_get(url, &format!("/api/threads/stalled-{number}/events"))?)?;
            stalled.push(stream);
        }
        scratch.model.set_default_step(say(&reply));
        print_times(
            &format!("The same beside {STALLED_CLIENTS} stalled clients"),
            collect_samples(runs, || run_concurrent_tasks(url, THREAD_COUNT, &reply))?,
        );
        drop(stalled);
        print_times(
            "The same once they have gone",
            collect_samples(runs, || run_concurrent_tasks(url, THREAD_COUNT, &reply))?,
        );
        print_peak_memory("Peak memory over all of it", process_id);
        Ok(())
    })
}

/// Calls `work` with the URL and the process id of a `kairo serve` in `scratch`.
pub fn with_server(scratch: &ScratchProject, work: impl FnOnce(&str, u32) -> Result<()>) -> Result<()> {
    let mut command = scratch.build_command(&["serve", "--port", "0"]);
    let mut kairo = command.env("KAIRO_TOKEN", TOKEN).stdout(Stdio::piped()).spawn()?;
    let mut stdout_lines = BufReader::new(kairo.stdout.take().context("no stdout")?).lines();
    let first_line = stdout_lines.next().and_then(Result::ok).context("Kairo did not start");
    let result = first_line.and_then(|line| work(line.rsplit(' ').next().unwrap_or_default(), kairo.id()));
    kairo.kill()?;
    kairo.wait()?;
    result
}

pub fn start_task(url: &str, thread: Value) -> Result<impl Read + use<>> {
    let request = create_loopback_client()
        .post(format!("{url}/api/orchestrate/"))
        .header("Authorization", format!("Bearer {TOKEN}"));
    let body = json!({"message": "Count up.", "thread_id": thread}).to_string();
    Ok(request.content_type("application/json").send(body)?.into_body().into_reader())
}

pub fn send_get(url: &str, path: &str) -> Result<impl Read + use<>> {
    let request = create_loopback_client().get(format!("{url}{path}"));
    Ok(request.header("Authorization", format!("Bearer {TOKEN}")).call()?.into_body().into_reader())
}

pub fn drain_response(mut response: impl Read) -> Result<()> {
    Ok(std::io::copy(&mut response, &mut std::io::sink()).map(drop)?)
}

fn run_concurrent_tasks(url: &str, clients: usize, reply: &str) -> Result<Duration> {
    let started = Instant::now();
    std::thread::scope(|scope| {
        let clients: Vec<_> =
            (0..clients).map(|_| scope.spawn(|| verify_stream(start_task(url, Value::Null)?, reply))).collect();
        clients.into_iter().try_for_each(|client| client.join().expect("a client panicked"))
    })?;
    Ok(started.elapsed())
}

/// Fails if an event is lost or out of order.
fn verify_stream(stream: impl Read, reply: &str) -> Result<()> {
    let (mut text, mut last_id, mut last) = (String::new(), 0, Value::Null);
    for line in BufReader::new(stream).lines() {
        let line = line?;
        if let Some(id) = line.strip_prefix("id: ") {
            last_id += 1;
            ensure!(id.parse() == Ok(last_id), "expected event id {last_id}, got {id}");
        } else if let Some(data) = line.strip_prefix("data: ") {
            last = serde_json::from_str(data)?;
            text.extend(last["text"].as_str().filter(|_| last["event"] == "textDelta"));
        }
    }
    ensure!(last["event"] == "completed" && text == reply, "the stream ended with {last}");
    Ok(())
}

fn print_peak_memory(label: &str, process_id: u32) {
    if let Some(peak) = read_peak_mib(process_id) {
        print_row(label, "MiB", [peak]);
    }
}

/// `None` except on Linux.
fn read_peak_mib(process_id: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}
