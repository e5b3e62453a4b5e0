//! What a fresh attempt costs besides the model, and what parallel attempts save.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use scripted_model::{Facts, ModelApi, Script, Step, computed, say};

use super::measure::{collect_samples, measure, print_header, print_times};
use super::{Bench, ScratchProject};
use crate::rigs::{DJANGO, Rigs};
use crate::shell::{Run, write_file};

const REPLY_TIME: Duration = Duration::from_secs(2);
const SOURCE: &str = "def add(a, b):\n    return a - b\n";
const CHECK: &str = "grep -q 'a + b' calc.py";

pub fn run(bench: &Bench) -> Result<()> {
    print_header();
    let small = bench.create_project(&[])?;
    for (label, wrong_count) in [("One attempt", 0), ("Four parallel attempts, of which the last passes", 3)] {
        let runs = collect_samples(bench.runs.min(5), || {
            let replies = (0..=wrong_count).map(|index| {
                computed(move |_| {
                    std::thread::sleep(REPLY_TIME);
                    build_reply(if index == wrong_count { "a + b".to_owned() } else { format!("a * {index}") })
                })
            });
            run_task(&small, replies.collect(), 4, &["--attempts", &(wrong_count + 1).to_string()])
        })?;
        print_times(&format!("{label}, with replies of {} s", REPLY_TIME.as_secs()), runs);
    }

    let django = bench.create_project(&[])?;
    Command::new("cp").arg("-R").arg(Rigs::new()?.get(&DJANGO)?.join(".")).arg(&django.dir).run()?;
    std::thread::sleep(Duration::from_secs(3));
    for (label, slot_count) in [("in sequence", 1), ("four in parallel", 4)] {
        let delays = collect_samples(bench.runs.min(5), || {
            // The first reply changes nothing, so no test run lies between the two requests.
            let replies = [build_reply("a - b".to_owned())]
                .into_iter()
                .chain((0..slot_count).map(|_| build_reply("a + b".to_owned())));
            run_task(&django, replies.collect(), slot_count, &[])?;
            let requests = django.model.get_requests();
            Ok(requests[1].received - requests[0].received)
        })?;
        print_times(&format!("From a failed reply to the next attempt's request, {label}, Django"), delays);
    }
    Ok(())
}

fn build_reply(expression: String) -> Step {
    say(format!("```python\ndef add(a, b):\n    return {expression}\n```"))
}

fn run_task(scratch: &ScratchProject, steps: Vec<Step>, slot_count: u32, flags: &[&str]) -> Result<Duration> {
    write_file(&scratch.dir.join("calc.py"), SOURCE)?;
    let facts = Facts {
        llama_server: true,
        slot_count,
        parameter_count: 3_000_000_000,
        intent: "fix a bug".into(),
        ..Facts::default()
    };
    scratch.model.load_script(Script { steps, facts, otherwise: Some(scripted_model::hold()) });
    scratch.model.set_route(
        "/v1/models",
        scripted_model::respond(
            200,
            serde_json::json!({"data": [{"id": "scripted", "meta": {"n_params": 3_000_000_000_u64}}]}),
        ),
    );
    let mut command = scratch.build_command(flags);
    let run = measure(command.envs(scratch.model.get_env_variables(ModelApi::OpenAi)).args([
        "--check",
        CHECK,
        "Fix calc.py so that the test passes.",
    ]))?;
    ensure!(std::fs::read_to_string(scratch.dir.join("calc.py"))?.contains("a + b"), "no attempt passed");
    Ok(run.wall)
}
