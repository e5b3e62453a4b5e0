//! Compares Kairo with pi and Codex in one run, with one zero-latency model.

pub mod agents;
mod first_token;
mod table;
mod tokens;
mod trial;

use anyhow::{Result, ensure};

use self::agents::{Action, Agent, Codex, Kairo, Pi};
use self::trial::{Trial, TrialResult};
use super::Bench;
use crate::rigs::{CODEX, GGUF, LLAMA_SERVER, PI, Rigs};
use crate::shell::{is_offline, restart_offline, write_file};

const BUGGY_SOURCE: &str = "add() { echo $(($1 - $2)); }\n";
const TEST: &str = ". ./add.sh\necho \"sum=$(add 2 3)\"\n";
const SMALL_PROJECT_FILES: [(&str, &str); 3] =
    [("add.sh", BUGGY_SOURCE), ("test.sh", TEST), ("README.md", "Adds numbers.\n")];
const READ_COUNT: usize = 50;
const LARGE_PROJECT_FILE_COUNT: usize = 50_000;

/// The same rows for Kairo alone, which needs no download.
pub fn run_kairo_only(bench: &Bench) -> Result<()> {
    compare_agents(bench, &[&Kairo(&bench.kairo)])
}

pub fn run(bench: &Bench) -> Result<()> {
    let rigs = Rigs::new()?;
    let (pi, codex) = (Pi::from_program(&rigs.get(&PI)?)?, Codex::from_launcher(&rigs.get(&CODEX)?)?);
    let (server, weights) = (rigs.get(&LLAMA_SERVER)?, rigs.get(&GGUF)?);
    if !is_offline() {
        return restart_offline(bench.build_arguments("peers"));
    }
    let kairo = Kairo(&bench.kairo);
    compare_agents(bench, &[&kairo, &pi, &codex])?;
    println!();
    first_token::compare_agents(&server, &weights, bench.runs.min(3), &[&kairo, &pi])
}

fn compare_agents(bench: &Bench, agents: &[&dyn Agent]) -> Result<()> {
    table::print_header(agents);
    let small = Trial::new(agents, &SMALL_PROJECT_FILES)?;
    let to_first_request = |result: &TrialResult| to_millis(result.received[0] - result.run.started);

    let answers = small.run_rounds(bench.runs, |agent| small.run_actions(agent, &[]))?;
    table::print_row("Start to first request, small project", "ms", Some(0.2), &answers, to_first_request);

    // Run first, while xtask uses little memory: a child's reported peak memory is at least its parent's.
    let fixes = small.run_rounds(bench.runs, |agent| run_fix_task(&small, agent))?;
    let task_requests = small.run_rounds(1, |agent| run_fix_task(&small, agent).map(|_| small.model.get_requests()))?;

    let large = Trial::new(agents, &SMALL_PROJECT_FILES)?;
    for number in 0..LARGE_PROJECT_FILE_COUNT {
        let path = format!("src/area{}/part{}/unit{number}.py", number % 50, number / 50 % 40);
        write_file(&large.dir.join(path), format!("def unit{number}(value):\n    return value + {number}\n"))?;
    }
    large.commit()?;
    let answers = large.run_rounds(bench.runs, |agent| large.run_actions(agent, &[]))?;
    table::print_row("The same in 50,000 files", "ms", Some(0.25), &answers, to_first_request);
    table::print_row("Read, edit, test, answer", "ms", Some(0.2), &fixes, |result| to_millis(result.run.wall));

    table::print_row("The same in CPU time", "ms", None, &fixes, |result| to_millis(result.run.cpu));

    let notes: Vec<_> = (0..READ_COUNT).map(|number| format!("notes/{number}.txt")).collect();
    notes.iter().try_for_each(|path| write_file(&small.dir.join(path), format!("Text of {path}.\n")))?;
    let reads: Vec<_> = notes.iter().map(|path| Action::Read(path)).collect();
    let read_runs = small.run_rounds(bench.runs, |agent| {
        let result = small.run_actions(agent, &reads)?;
        let unread = notes.iter().find(|path| !result.last_request.contains(&format!("Text of {path}.")));
        ensure!(unread.is_none(), "{} did not read {unread:?}", agent.name());
        Ok(result)
    })?;
    table::print_row("Reply to next request, over 50 reads", "ms", Some(0.5), &read_runs, |result| {
        let gaps = result.received[1..].iter().zip(&result.replied).map(|(next, reply)| *next - *reply);
        to_millis(gaps.sum()) / READ_COUNT as f64
    });
    table::print_row("Peak memory", "MiB", Some(0.2), &fixes, |result| result.run.peak_mib);

    let count = tokens::Counter::new()?;
    table::print_row("Tokens in the first request", "", Some(0.5), &task_requests, |requests| {
        count.count_uncached(&requests[..1])
    });
    table::print_row("Uncached tokens over that task", "", Some(0.6), &task_requests, |requests| {
        count.count_uncached(requests)
    });
    let sizes = small.run_rounds(1, |agent| agent.get_installed_bytes())?;
    table::print_row("Installed size", "MiB", Some(0.25), &sizes, |bytes| *bytes as f64 / f64::from(1 << 20));
    Ok(())
}

fn run_fix_task(trial: &Trial, agent: &dyn Agent) -> Result<TrialResult> {
    write_file(&trial.dir.join("add.sh"), BUGGY_SOURCE)?;
    let edit = Action::Edit { path: "add.sh", old: BUGGY_SOURCE.trim(), new: "add() { echo $(($1 + $2)); }" };
    let result = trial.run_actions(agent, &[Action::Read("add.sh"), edit, Action::Run("sh test.sh")])?;
    // Every agent can exit with 0 after a tool has failed.
    ensure!(result.last_request.contains("sum=5"), "{} did not fix the test: {}", agent.name(), result.last_request);
    Ok(result)
}

fn to_millis(time: std::time::Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
