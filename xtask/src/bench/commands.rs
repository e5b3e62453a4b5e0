//! The sandbox's overhead per command, and the cost of very large output.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use anyhow::{Result, ensure};
use scripted_model::{Script, Step, call, say};
use serde_json::json;

use super::measure::{Measurement, collect_samples, measure, print_header, print_row, print_times};
use super::{Bench, ScratchProject};
use crate::shell::write_file;

const COMMAND_COUNT: usize = 20;
const DOWNLOAD_MIB: usize = 256;
const DIRECTORY_COUNT: usize = 2000;
pub(super) const SANDBOX_MODES: [(&str, &[&str]); 2] = [("sandboxed", &[]), ("no sandbox", &["--no-sandbox", "--yes"])];

pub fn run(bench: &Bench) -> Result<()> {
    let scratch =
        bench.create_project(&[(".env", "API_KEY=made-up-1234\n"), (".git/HEAD", "ref: refs/heads/main\n")])?;
    print_header();
    time_commands(bench, &scratch, "small project")?;

    let large_output_runs =
        collect_samples(1, || run_script(&scratch, &[], vec![create_command_step("yes | head -c 2000000000")]))?;
    print_times("2 GB of output: wall time", large_output_runs.iter().map(|run| run.wall));
    print_row("2 GB of output: peak memory", "MiB", large_output_runs.iter().map(|run| run.peak_mib));

    time_download(bench, &scratch)?;

    for number in 0..DIRECTORY_COUNT {
        std::fs::create_dir_all(scratch.dir.join(format!("{}/{number}", number % 40)))?;
    }
    // Kairo does not cache the listing of a recently modified directory.
    std::thread::sleep(Duration::from_secs(2));
    time_commands(bench, &scratch, &format!("{DIRECTORY_COUNT} directories"))
}

/// The server is on loopback, which is the worst case for a relay: a real network is far slower than copying.
fn time_download(bench: &Bench, scratch: &ScratchProject) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        let block = vec![7; 1 << 20];
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 4096]);
            let _ = write!(
                client,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                DOWNLOAD_MIB << 20
            );
            let _ = (0..DOWNLOAD_MIB).try_for_each(|_| client.write_all(&block));
        }
    });
    write_file(
        &scratch.get_kairo_home().join("config.toml"),
        format!("[sandbox]\nallowed_hosts = ['localhost:{port}']"),
    )?;
    let line = format!(
        "f=$(mktemp); NO_PROXY= no_proxy= curl -s -o $f -w '%{{speed_download}}\\n' http://localhost:{port}/; rm $f"
    );
    for (label, flags) in SANDBOX_MODES {
        let speeds = collect_samples(bench.runs.min(5), || {
            run_script(scratch, flags, vec![create_command_step(&line)])?;
            Ok(scratch.model.get_requests()[1].get_last_text().lines().next().unwrap_or_default().parse::<f64>()?)
        })?;
        print_row(
            &format!("Downloading {DOWNLOAD_MIB} MiB to a file, {label}"),
            "ms",
            speeds.into_iter().map(|speed| (DOWNLOAD_MIB << 20) as f64 / speed * 1e3),
        );
    }
    Ok(())
}

fn time_commands(bench: &Bench, scratch: &ScratchProject, project: &str) -> Result<()> {
    for (label, flags) in SANDBOX_MODES {
        let steps = collect_samples(bench.runs, || {
            run_script(
                scratch,
                flags,
                (0..COMMAND_COUNT).map(|number| create_command_step(&format!("echo {number}"))).collect(),
            )?;
            let requests = scratch.model.get_requests();
            Ok(requests.windows(2).map(|pair| pair[1].received - pair[0].received).collect::<Vec<_>>())
        })?;
        print_times(&format!("First command, {label}, {project}"), steps.iter().map(|run| run[0]));
        print_times(&format!("Later command, {label}, {project}"), steps.iter().flat_map(|run| run[1..].to_vec()));
    }
    Ok(())
}

pub(super) fn create_command_step(line: &str) -> Step {
    call("run_terminal_command", json!({"command": line}))
}

pub(super) fn run_script(scratch: &ScratchProject, flags: &[&str], mut steps: Vec<Step>) -> Result<Measurement> {
    steps.push(say("Done."));
    scratch.model.load_script(Script { steps, ..Script::default() });
    let run = measure(scratch.build_command(flags).arg("Run them."))?;
    let result =
        scratch.model.get_requests().last().map(|request| request.get_last_text().to_owned()).unwrap_or_default();
    ensure!(result.contains("[exit code 0]"), "the command did not run: {result}");
    Ok(run)
}
