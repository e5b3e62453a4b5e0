//! The overhead of one extension hook call, for each transport.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use scripted_model::{Script, call, say};
use serde_json::{Value, json};

use super::measure::{collect_samples, measure, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::shell::{get_repository_root, write_file};

const STEP_COUNT: usize = 50;
/// pruneContext, injectTools, configModel, streamTransform, executeTool twice, refineTurn and persistContext.
const CALLS_PER_STEP: usize = 8;

struct Service(Child);

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let scratch = bench.create_project(&[])?;
    (0..STEP_COUNT).try_for_each(|number| write_file(&scratch.dir.join(format!("{number}.txt")), "A note.\n"))?;
    let idle = get_repository_root().join("sdk/tests/fixtures/idle.js");
    let mut service = Service(Command::new("node").arg(&idle).arg("http").stdout(Stdio::piped()).spawn()?);
    let url = BufReader::new(service.0.stdout.take().context("no stdout")?).lines().next().context("no address")??;

    print_header();
    for (name, mut settings) in [
        ("stdio", json!({"command": "node", "args": [idle, "stdio"]})),
        ("worker", json!({"module": idle})),
        ("HTTP", json!({"url": url, "token": "idle"})),
    ] {
        // A run in which the extension failed must not be counted as a fast run.
        settings["required"] = true.into();
        let pairs = collect_samples(bench.runs, || {
            Ok((run_script(&scratch, json!({}))?, run_script(&scratch, json!({"idle": settings}))?))
        })?;
        let added = pairs.iter().map(|((_, without), (_, with))| {
            (with.as_secs_f64() - without.as_secs_f64()) * 1e6 / (STEP_COUNT * CALLS_PER_STEP) as f64
        });
        print_row(&format!("{name}: added by one call"), "µs", added);
        print_times(&format!("{name}: start to first request"), pairs.iter().map(|(_, (start, _))| *start));
    }
    Ok(())
}

/// The time to the first request, and from that to the last.
fn run_script(scratch: &ScratchProject, extensions: Value) -> Result<(Duration, Duration)> {
    let reads = (0..STEP_COUNT).map(|number| call("read_file", json!({"path": format!("{number}.txt")})));
    scratch.model.load_script(Script { steps: reads.chain([say("Read.")]).collect(), ..Script::default() });
    let run = measure(scratch.build_command(&["Read them all."]).env("KAIRO_EXTENSIONS", extensions.to_string()))?;
    let requests = scratch.model.get_requests();
    ensure!(requests.len() == STEP_COUNT + 1, "Kairo exited before the last scripted step");
    Ok((requests[0].received - run.started, requests[STEP_COUNT].received - requests[0].received))
}
